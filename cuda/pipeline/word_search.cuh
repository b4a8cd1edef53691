// Finds the pivots in one word of 32 columns, among the rows that a block's threads hold.
//
// It works in place: once a column has a pivot, its bit in any row no longer holds an entry, which
// is known, but says whether the pivot's source row has been added in. One warp eliminates 64 rows,
// and Four Russians tables pass the result on to the others. Dense rows need one such round.
#pragma once

#include "pipeline/word_tables.cuh"

namespace f2core {

// For an object in shared memory. Every thread takes part in each call.
//
// With kWords above 1, the rows' later words come along. The warp that finds the pivots then makes
// their tables too, which saves the block two barriers.
template <int kRowsPerThread, int kWords = 1>
class WordSearch {
 public:
  using Rows = uint32_t[kRowsPerThread][kWords];

  // A barrier must follow this before `run`.
  __device__ void start() {
    if (threadIdx.x >= kWarpSize) return;
    offer_counts_[lane()] = 0, pivot_rows_[0][lane()] = 0;
    // A word without a pivot builds no tables, and its multipliers select these entries.
    for (int w = 1; w < kWords && lane() < kTables; w++) tables_[w].entries[lane()][0] = 0;
  }

  // Eliminates the first word of `rows`. `multipliers` gets which source rows are added to each,
  // and `add_to_later_words` must add them to the rest. `columns` says which column each row is the
  // source of, and gains this word's pivots.
  __device__ void run(Rows& rows, uint32_t (&multipliers)[kRowsPerThread],
                      int (&columns)[kRowsPerThread], int first_column) {
    uint32_t pivots = 0;
    for (bool is_finished = false; !is_finished;) {
      int places[kRowsPerThread];
      if (!__syncthreads_or(offer(rows, columns, pivots, places))) break;
      // The vote tells the compiler that the whole warp goes in.
      if (__all_sync(kAllLanes, threadIdx.x < kWarpSize)) eliminate_offers(pivots);
      __syncthreads();
      const uint32_t found = found_;
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) {
        const int bit = places[i] < kOffers ? bit_of_offer_[places[i]] : kNoColumn;
        uint32_t& word = rows[i][0];
        word = (word & ~found) ^ tables_[0].sum(word & found);
        if (bit != kNoColumn) word = pivot_rows_[0][bit], columns[i] = first_column + bit;
      }
      pivots |= found;
      is_finished = pivots == ~0u || took_all_;
    }
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      // A source row already holds itself.
      const uint32_t own = columns[i] >= first_column ? 1u << (columns[i] - first_column) : 0;
      multipliers[i] = (rows[i][0] & pivots) ^ own;
      rows[i][0] = (rows[i][0] & ~pivots) | own;
    }
  }

  // After `run`, for the `count` words that follow the first.
  __device__ void add_to_later_words(Rows& rows, const uint32_t (&multipliers)[kRowsPerThread],
                                     int count) const {
#pragma unroll
    for (int w = 1; w < kWords; w++) {
      if (w > count) break;
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) rows[i][w] ^= tables_[w].sum(multipliers[i]);
    }
  }

 private:
  static constexpr int kOffers = 2 * kWarpSize;

  __device__ static int lane() { return threadIdx.x % kWarpSize; }

  // Rows that could give a new pivot take places, and those below kOffers are eliminated.
  __device__ bool offer(const Rows& rows, const int (&columns)[kRowsPerThread], uint32_t pivots,
                        int (&places)[kRowsPerThread]) {
    int count = 0;
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      const bool offers = columns[i] == kNoColumn && (rows[i][0] & ~pivots) != 0;
      const uint32_t offering = __ballot_sync(kAllLanes, offers);
      places[i] = offers ? count + __popc(offering & ((1u << lane()) - 1)) : kOffers;
      count += __popc(offering);
    }
    if (count == 0) return false;
    const int first = __shfl_sync(kAllLanes, atomicAdd(&offer_counts_[lane()], count), 0);
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      places[i] += first;
      if (places[i] >= kOffers) continue;
#pragma unroll
      for (int w = 0; w < kWords; w++) offers_[w][places[i]] = rows[i][w];
    }
    return true;
  }

  // Each lane holds two offers. The first 32 are taken in turn, which needs no vote. They usually
  // leave a column or two without a pivot, and a vote finds those among the other 32.
  __device__ void eliminate_offers(uint32_t old_pivots) {
    const int count = offer_counts_[0];
    uint32_t words[2], later[2][kWords], own_bits[2] = {}, pivots = old_pivots;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int place = i * kWarpSize + lane();
#pragma unroll
      for (int w = 0; w < kWords; w++) later[i][w] = offers_[w][place];
      words[i] = place < count ? later[i][0] : 0;
    }
    // The compiler would otherwise work out all 32 comparisons with it once, and then unpack them.
    int own_lane = lane();
    asm volatile("" : "+r"(own_lane));
    // Returns what was added, and to the rows with which bit.
    const auto take = [&](int half, int owner, uint32_t taken) -> uint2 {
      const uint32_t rest = taken & ~pivots, bit = rest & -rest;
#pragma unroll
      for (int i = 0; i < 2; i++) {
        if (!(i == half && own_lane == owner) && (words[i] & bit)) words[i] ^= taken ^ bit;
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
      if (own_lane == 0) taken_bits_[owner] = bit;  // this costs less than keeping it in its lane
    }
    __syncwarp();
    own_bits[0] = taken_bits_[lane()];
    while (const uint32_t live = __ballot_sync(kAllLanes, !own_bits[1] && (words[1] & ~pivots))) {
      const int owner = 31 - __clz(live);
      const uint32_t bit = take(1, owner, __shfl_sync(kAllLanes, words[1], owner)).y;
      if (own_lane == owner) own_bits[1] = bit;
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int bit = __ffs(own_bits[i]) - 1;
      bit_of_offer_[i * kWarpSize + lane()] = bit;
      if (bit == kNoColumn) continue;
#pragma unroll
      for (int w = 0; w < kWords; w++) pivot_rows_[w][bit] = w == 0 ? words[i] : later[i][w];
    }
    __syncwarp();
    if (lane() == 0) found_ = pivots & ~old_pivots, took_all_ = count <= kOffers;
    offer_counts_[lane()] = 0;
#pragma unroll
    for (int w = 0; w < kWords; w++) tables_[w].build(pivot_rows_[w]);
  }

  WordTables tables_[kWords];
  // By their bit. The first word is reduced, and the later ones are those of the source row.
  alignas(16) uint32_t pivot_rows_[kWords][kWordBits];
  alignas(16) uint32_t taken_bits_[kWarpSize];
  uint32_t offers_[kWords][kOffers], found_;
  int bit_of_offer_[kOffers];
  // Only the first counts. With one for each lane, adding to it needs neither a branch nor a vote.
  int offer_counts_[kWarpSize];
  bool took_all_;
};

}  // namespace f2core
