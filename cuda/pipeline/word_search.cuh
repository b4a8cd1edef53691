// Finds the pivots in one word of 32 columns, among the rows that a block's threads hold.
//
// It works in place: once a column has a pivot, its bit in any row no longer holds an entry, which
// is known, but says whether the pivot's source row has been added in. One warp eliminates 64 rows,
// and Four Russians tables pass the result on to the others. Dense rows need one such round.
#pragma once

#include "pipeline/word_tables.cuh"

namespace f2core {

// For an object in shared memory. Every thread takes part in each call.
template <int kRowsPerThread>
class WordSearch {
 public:
  // A barrier must follow this before `run`.
  __device__ void start() {
    if (threadIdx.x == 0) offer_count_ = 0;
    if (threadIdx.x < kWordBits) reduced_[threadIdx.x] = 0;
  }

  // `words` come as the rows' entries, and leave as multipliers: which source rows to add to each.
  // `columns` says which column each row is the source of, and gains this word's pivots.
  __device__ void run(uint32_t (&words)[kRowsPerThread], int (&columns)[kRowsPerThread],
                      int first_column) {
    uint32_t pivots = 0;
    for (bool is_finished = false; !is_finished;) {
      int places[kRowsPerThread];
      if (!__syncthreads_or(offer(words, columns, pivots, places))) break;
      if (threadIdx.x < kWarpSize) eliminate_offers(pivots);
      __syncthreads();
      const uint32_t found = found_;
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) {
        const int bit = places[i] < kOffers ? bit_of_offer_[places[i]] : kNoColumn;
        words[i] = (words[i] & ~found) ^ tables_.sum(words[i] & found);
        if (bit != kNoColumn) words[i] = reduced_[bit], columns[i] = first_column + bit;
      }
      pivots |= found;
      is_finished = pivots == ~0u || took_all_;
    }
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      words[i] &= pivots;
      // A source row already holds itself.
      if (columns[i] >= first_column) words[i] ^= 1u << (columns[i] - first_column);
    }
  }

 private:
  static constexpr int kOffers = 2 * kWarpSize;

  __device__ static int lane() { return threadIdx.x % kWarpSize; }

  // Rows that could give a new pivot take places, and those below kOffers are eliminated.
  __device__ bool offer(const uint32_t (&words)[kRowsPerThread],
                        const int (&columns)[kRowsPerThread], uint32_t pivots,
                        int (&places)[kRowsPerThread]) {
    int count = 0;
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      const bool offers = columns[i] == kNoColumn && (words[i] & ~pivots) != 0;
      const uint32_t offering = __ballot_sync(kAllLanes, offers);
      places[i] = offers ? count + __popc(offering & ((1u << lane()) - 1)) : kOffers;
      count += __popc(offering);
    }
    if (count == 0) return false;
    const int first = __shfl_sync(kAllLanes, lane() == 0 ? atomicAdd(&offer_count_, count) : 0, 0);
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      places[i] += first;
      if (places[i] < kOffers) offers_[places[i]] = words[i];
    }
    return true;
  }

  // Each lane holds two offers. The first 32 are taken in turn, which needs no vote. They usually
  // leave a column or two without a pivot, and a vote finds those among the other 32.
  __device__ void eliminate_offers(uint32_t old_pivots) {
    const int count = offer_count_;
    uint32_t words[2], own_bits[2] = {}, pivots = old_pivots;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      words[i] = i * kWarpSize + lane() < count ? offers_[i * kWarpSize + lane()] : 0;
    }
    // Returns what was added, and to the rows with which bit.
    const auto take = [&](int half, int owner, uint32_t taken) -> uint2 {
      const uint32_t rest = taken & ~pivots, bit = rest & -rest;
#pragma unroll
      for (int i = 0; i < 2; i++) {
        if (i == half && lane() == owner) {
          own_bits[i] = bit;
        } else if (words[i] & bit) {
          words[i] ^= taken ^ bit;
        }
      }
      pivots |= bit;
      return {taken ^ bit, bit};
    };
    // Every lane fetches the next row early and updates it itself, so no step waits for a shuffle.
    uint32_t taken = __shfl_sync(kAllLanes, words[0], 0);
#pragma unroll
    for (int owner = 0; owner < kWarpSize; owner++) {
      const uint32_t next = __shfl_sync(kAllLanes, words[0], owner + 1);
      const auto [added, bit] = take(0, owner, taken);
      taken = next & bit ? next ^ added : next;
    }
    while (const uint32_t live = __ballot_sync(kAllLanes, !own_bits[1] && (words[1] & ~pivots))) {
      const int owner = 31 - __clz(live);
      take(1, owner, __shfl_sync(kAllLanes, words[1], owner));
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int bit = __ffs(own_bits[i]) - 1;
      bit_of_offer_[i * kWarpSize + lane()] = bit;
      if (bit != kNoColumn) reduced_[bit] = words[i];
    }
    __syncwarp();
    if (lane() == 0) found_ = pivots & ~old_pivots, took_all_ = count <= kOffers, offer_count_ = 0;
    tables_.build(reduced_);
  }

  WordTables tables_;
  alignas(16) uint32_t reduced_[kWordBits];  // the pivot rows, by their bit
  uint32_t offers_[kOffers], found_;
  int bit_of_offer_[kOffers], offer_count_;
  bool took_all_;
};

}  // namespace f2core
