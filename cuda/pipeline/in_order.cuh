// Takes the pivots of one word of 32 columns, each from the earliest row that can give it.
//
// A block's threads hold a row each. One warp eliminates the earliest 64 rows that are waiting, and
// then every thread repeats those steps on its own row. Dense rows need one such round.
#pragma once

#include "pipeline/word_tables.cuh"

namespace f2core {

// How many earlier threads of the block count. A barrier must come before the next call.
template <int kThreads>
__device__ inline int count_before(bool counts) {
  __shared__ int totals[kThreads / kWarpSize];
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  const uint32_t counting = __ballot_sync(kAllLanes, counts);
  if (lane == 0) totals[warp] = __popc(counting);
  __syncthreads();
  return __reduce_add_sync(kAllLanes, lane < warp ? totals[lane] : 0) +
         __popc(counting & ((1u << lane) - 1));
}

// One word of a row. A column with a pivot keeps its entry, which then says whether the pivot row
// was added in. Pivot rows are added to the rows that have a pivot too.
struct InOrderWord {
  uint32_t entries;
  uint32_t added = 0;  // by their columns, the source rows that are now in it, apart from itself

  __device__ void add_if_holding(uint32_t bit, InOrderWord step) {
    if (entries & bit) entries ^= step.entries, added ^= step.added;
  }
};

// For an object in shared memory. Every thread takes part in each call.
template <int kThreads>
class InOrderSearch {
 public:
  struct Outcome {
    uint32_t pivots = 0;
    int shift = kNoColumn;         // of the row's own pivot, if it has just got one
    uint32_t added_before_it = 0;  // that pivot
  };

  __device__ Outcome run(InOrderWord& word, bool is_waiting) {
    Outcome outcome;
    bool is_stuck = false;  // so this round offers only the holders of one column
    for (int first = 0; first < kWordBits;) {
      const int end = is_stuck ? first + 1 : kWordBits;
      const uint32_t wanted = is_stuck ? 1u << first : ~0u << first;
      const bool offers = is_waiting && outcome.shift == kNoColumn && (word.entries & wanted);
      const int before = count_before<kThreads>(offers), place = offers ? before : kOffers;
      if (place < kOffers) offers_[place] = {word.entries, word.added};
      if (threadIdx.x == kThreads - 1) count_ = before + offers;
      __syncthreads();
      if (threadIdx.x < kWarpSize) eliminate_offers(first, end);
      __syncthreads();
      const int reached = reached_;
#pragma unroll 4
      for (int shift = first; shift < reached; shift++) {
        const uint4 step = steps_[shift];
        if (step.z == place) {
          outcome.shift = shift, outcome.added_before_it = word.added;
        } else {
          word.add_if_holding(step.w, {step.x, step.y});
        }
        outcome.pivots |= step.w;
      }
      const bool has_no_pivot = is_stuck && reached == first;
      is_stuck = !is_stuck && reached == first;
      first = reached + has_no_pivot;
    }
    return outcome;
  }

 private:
  static constexpr int kOffers = 2 * kWarpSize;

  // Stops at a column that no offer holds, since a later row may.
  __device__ void eliminate_offers(int shift, int end) {
    const int lane = threadIdx.x;
    InOrderWord words[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const uint2 offer = i * kWarpSize + lane < count_ ? offers_[i * kWarpSize + lane] : uint2{};
      words[i] = {offer.x, offer.y};
    }
    for (; shift < end; shift++) {
      const uint32_t bit = 1u << shift;
      const bool holds_early = words[0].entries & bit;
      const int own = holds_early ? lane : words[1].entries & bit ? kWarpSize + lane : kOffers;
      const int place = __reduce_min_sync(kAllLanes, own);
      const InOrderWord held = holds_early ? words[0] : words[1];
      const InOrderWord step = {__shfl_sync(kAllLanes, held.entries & -(bit << 1), place),
                                __shfl_sync(kAllLanes, held.added ^ bit, place)};
      if (place == kOffers) break;
      // A source row is added to itself, which clears it.
      words[0].add_if_holding(bit, step), words[1].add_if_holding(bit, step);
      if (lane == 0) steps_[shift] = {step.entries, step.added, uint32_t(place), bit};
    }
    if (lane == 0) reached_ = shift;
  }

  uint4 steps_[kWordBits];  // what a holder adds, the place of the source row, and the column's bit
  uint2 offers_[kOffers];
  int count_, reached_;
};

}  // namespace f2core
