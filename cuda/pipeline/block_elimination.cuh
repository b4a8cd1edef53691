// Gauss-Jordan elimination inside one block of 1024 threads, each with a row in its registers.
//
// It works in place: once a column has a pivot, its bit in any row no longer holds an entry, which
// is known, but says whether that pivot's original row has been added in.
//
// Columns go 32 at a time. One warp finds a word's pivots by votes, on that word alone; then Four
// Russians tables apply all of them to the whole rows, so there is no barrier for each pivot.
#pragma once

#include "common/grid.cuh"

namespace f2core {

template <int kWords>
class BlockElimination {
 public:
  static constexpr int kRows = kWarpSize * kWarpSize;
  static_assert(kWords <= kWarpSize);

  // For an object in shared memory. Every thread takes part. Returns the column that the thread's
  // row is the pivot of, or -1.
  __device__ int run(uint32_t (&row)[kWords]) {
    column_of_[threadIdx.x] = -1;
    if (threadIdx.x == 0) offer_count_ = 0;
    __syncthreads();
    int own_column = -1;
    // Registers cannot be indexed, so the row is rotated to keep the current word first.
#pragma unroll 1
    for (int word = 0; word < kWords; word++) {
      offer(own_column < 0 ? row[0] : 0);
      __syncthreads();
      if (warp() == 0) find_pivots(word);
      __syncthreads();
      const int new_bit = own_column < 0 ? column_of_[threadIdx.x] - 32 * word : -1;
      own_column = column_of_[threadIdx.x];
      if (pivots_[word] != 0) apply_pivots(row, pivots_[word], new_bit);
      const uint32_t finished = row[0];
#pragma unroll
      for (int i = 0; i + 1 < kWords; i++) row[i] = row[i + 1];
      row[kWords - 1] = finished;
    }
    return own_column;
  }

  // After `run`: the mask of the pivot columns in a word.
  __device__ uint32_t pivots(int word) const { return pivots_[word]; }

 private:
  static constexpr int kTableBits = 4, kTables = 32 / kTableBits, kEntries = 1 << kTableBits;
  // An odd pitch puts the same word of different entries in different banks.
  static constexpr int kPitch = kWarpSize + 1;

  __device__ static int lane() { return threadIdx.x % kWarpSize; }
  __device__ static int warp() { return threadIdx.x / kWarpSize; }

  __device__ void offer(uint32_t entries) {
    const uint32_t offering = __ballot_sync(kAllLanes, entries != 0);
    uint32_t first = 0;
    if (lane() == 0 && offering != 0) first = atomicAdd(&offer_count_, __popc(offering));
    const int place = __shfl_sync(kAllLanes, first, 0) + __popc(offering & ((1u << lane()) - 1));
    if (entries != 0) offers_[place] = {entries, threadIdx.x};
  }

  // Lane j keeps the word of the pivot row for bit j, and each lane also works on one offer.
  __device__ void find_pivots(int word) {
    const int count = offer_count_;
    uint32_t pivots = 0, reduced = 0;
    for (int first = 0; first < count && pivots != ~0u; first += kWarpSize) {
      const uint2 taken = first + lane() < count ? offers_[first + lane()] : uint2{};
      uint32_t rest = taken.x & ~pivots;
      if (pivots != 0) {
#pragma unroll
        for (int bit = 0; bit < 32; bit++) {
          const uint32_t pivot_word = __shfl_sync(kAllLanes, reduced, bit);
          if (taken.x >> bit & 1) rest ^= pivot_word;
        }
      }
      while (const uint32_t live = __ballot_sync(kAllLanes, rest & ~pivots)) {
        const int winner = 31 - __clz(live);
        const uint32_t won = __shfl_sync(kAllLanes, rest, winner);
        const uint32_t mask = won & ~pivots & -(won & ~pivots);
        if (rest & mask) rest ^= won ^ mask;
        if (reduced & mask) reduced ^= won ^ mask;
        if (mask == 1u << lane()) reduced = won;
        if (lane() == winner) rest = 0, column_of_[taken.y] = 32 * word + __ffs(mask) - 1;
        pivots |= mask;
      }
    }
    reduced_[lane()] = reduced;
    __syncwarp();
    if (lane() == 0) pivots_[word] = pivots, offer_count_ = 0;
  }

  // `new_bit` is the bit that this thread's row has just become the pivot of, or negative.
  __device__ void apply_pivots(uint32_t (&row)[kWords], uint32_t pivots, int new_bit) {
    uint32_t selector = row[0] & pivots;
    row[0] &= ~pivots;
    if (new_bit >= 0) {
      selector = 1u << new_bit;
#pragma unroll
      for (int i = 0; i < kWords; i++) chosen_[new_bit][i] = row[i], row[i] = 0;
    }
    __syncthreads();
    build_tables(pivots);
#pragma unroll 2
    for (int t = 0; t < kTables; t++, selector >>= kTableBits) {
      if (!__any_sync(kAllLanes, selector % kEntries)) continue;  // as in sparse input
      const uint32_t* entry = tables_[t][selector % kEntries];
#pragma unroll
      for (int i = 0; i < kWords; i++) row[i] ^= entry[i];
    }
  }

  // Here a lane stands for a word, and a warp for a pivot row and then for some table entries.
  __device__ void build_tables(uint32_t pivots) {
    const int word = min(lane(), kWords - 1);
    uint32_t sum = 0;
    for (uint32_t bits = reduced_[warp()] & pivots; bits != 0; bits &= bits - 1) {
      sum ^= chosen_[__ffs(bits) - 1][word];
    }
    pivot_rows_[warp()][lane()] = lane() == 0 ? reduced_[warp()] : sum;
    __syncthreads();
    constexpr int kWarpsPerTable = kWarpSize / kTables;
    const int table = warp() / kWarpsPerTable;
    uint32_t parts[kTableBits];
#pragma unroll
    for (int bit = 0; bit < kTableBits; bit++)
      parts[bit] = pivot_rows_[table * kTableBits + bit][lane()];
#pragma unroll
    for (int i = 0; i < kEntries / kWarpsPerTable; i++) {
      const int entry = i * kWarpsPerTable + warp() % kWarpsPerTable;
      sum = 0;
#pragma unroll
      for (int bit = 0; bit < kTableBits; bit++) sum ^= entry >> bit & 1 ? parts[bit] : 0;
      tables_[table][entry][lane()] = sum;
    }
    __syncthreads();
  }

  uint2 offers_[kRows];  // a row's current word, and its thread
  uint32_t offer_count_;
  int32_t column_of_[kRows];
  uint32_t pivots_[kWords], reduced_[32];
  uint32_t chosen_[32][kPitch], pivot_rows_[32][kWarpSize], tables_[kTables][kEntries][kPitch];
};

}  // namespace f2core
