// Weighs the sum of each row of one list with each row of another.
#pragma once

#include "isa/vector.hpp"
#include "search/kernels.hpp"

namespace f2core::F2CORE_ISA {

// One row of the left list. It is held in registers if kLimbs is its length, and not if that is 0.
template <int kLimbs>
class LeftRow {
 public:
  F2CORE_INLINE LeftRow(RowPairs pairs, int i) : row_(pairs.left + i * pairs.limbs) {
    for (int limb = 0; limb < kLimbs; limb++) held_[limb] = row_[limb];
  }

  F2CORE_INLINE int64_t weigh_with(RowPairs pairs, int64_t j) const {
    const int limbs = kLimbs ? kLimbs : pairs.limbs;
    int64_t weight = 0;
    for (int limb = 0; limb < limbs; limb++) {
      weight += __builtin_popcountll((kLimbs ? held_ : row_)[limb] ^ pairs.right[j * limbs + limb]);
    }
    return weight;
  }

 private:
  const uint64_t* row_;
  uint64_t held_[kLimbs ? kLimbs : 1];
};

template <int kLimbs>
int next_light_pair_of(RowPairs pairs, int first, int bound) {
  for (int i = first / pairs.width, start = first % pairs.width; i < pairs.height; i++, start = 0) {
    const LeftRow<kLimbs> row(pairs, i);
    _Pragma("GCC unroll 4") for (int64_t j = start; j < pairs.width; j++) {
      if (__builtin_expect(row.weigh_with(pairs, j) <= bound, 0)) return i * pairs.width + int(j);
    }
  }
  return pairs.height * pairs.width;
}

template <int kLimbs>
void count_pairs_of(RowPairs pairs, uint32_t* counts) {
  for (int i = 0; i < pairs.height; i++) {
    const LeftRow<kLimbs> row(pairs, i);
    int64_t j = 0;
    for (; j + kCountCopies <= pairs.width; j += kCountCopies) {
      F2CORE_UNROLL
      for (int copy = 0; copy < kCountCopies; copy++) {
        counts[kCountCopies * row.weigh_with(pairs, j + copy) + copy]++;
      }
    }
    for (; j < pairs.width; j++) counts[kCountCopies * row.weigh_with(pairs, j)]++;
  }
}

inline int next_light_pair(RowPairs pairs, int first, int bound) {
  if (pairs.limbs == 1) return next_light_pair_of<1>(pairs, first, bound);
  if (pairs.limbs == 2) return next_light_pair_of<2>(pairs, first, bound);
  return next_light_pair_of<0>(pairs, first, bound);
}

inline void count_pairs(RowPairs pairs, uint32_t* counts) {
  if (pairs.limbs == 1) return count_pairs_of<1>(pairs, counts);
  if (pairs.limbs == 2) return count_pairs_of<2>(pairs, counts);
  return count_pairs_of<0>(pairs, counts);
}

}  // namespace f2core::F2CORE_ISA
