// Kernels that stream along rows: sums, weights, and the products for sparse and thin operands.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

template <class Operation>
F2CORE_INLINE void combine_rows(BitView target, BitView a, BitView b, Operation operation) {
  int64_t rows = target.rows, limbs = target.limbs_per_row();
  if (target.pitch == limbs && a.pitch == limbs && b.pitch == limbs) limbs *= rows, rows = 1;
  for (int64_t row = 0; row < rows; row++) {
    uint64_t* out = target.row(row);
    const uint64_t *left = a.row(row), *right = b.row(row);
    int64_t limb = 0;
    for (; limb + kVectorLimbs <= limbs; limb += kVectorLimbs) {
      store(out + limb, operation(load(left + limb), load(right + limb)));
    }
    for (; limb < limbs; limb++) out[limb] = operation(left[limb], right[limb]);
  }
}

inline void xor_rows(BitView target, BitView a, BitView b) {
  combine_rows(target, a, b, [](auto x, auto y) { return x ^ y; });
}

inline void and_rows(BitView target, BitView a, BitView b) {
  combine_rows(target, a, b, [](auto x, auto y) { return x & y; });
}

// Counts within bytes, and adds the bytes up only when one could overflow.
inline int64_t count_ones(const uint64_t* limbs, int64_t count) {
  constexpr uint64_t kEveryPair = 0x0001000100010001;
  int64_t total = 0, limb = 0;
  while (limb + kVectorLimbs <= count) {
    Vector sums{};
    for (int i = 0; i < 31 && limb + kVectorLimbs <= count; i++, limb += kVectorLimbs) {
      Vector x = load(limbs + limb);
      x -= x >> 1 & 0x55 * kEveryByte;
      x = (x & 0x33 * kEveryByte) + (x >> 2 & 0x33 * kEveryByte);
      sums += (x + (x >> 4)) & 0x0f * kEveryByte;
    }
    sums = (sums & 0xff * kEveryPair) + (sums >> 8 & 0xff * kEveryPair);
    uint64_t pairs = 0;
    for (int i = 0; i < kVectorLimbs; i++) pairs += sums[i];
    total += pairs * kEveryPair >> 48;
  }
  for (; limb < count; limb++) total += __builtin_popcountll(limbs[limb]);
  return total;
}

// Adds `count` rows into `out`, kWidth words at a time from `limb` on. Returns where it stopped.
template <class Word, int kWidth>
F2CORE_INLINE int64_t add_rows(uint64_t* out, const uint64_t* const* rows, int count, int64_t limb,
                               int64_t limbs) {
  constexpr int kWordLimbs = sizeof(Word) / 8;
  for (; limb + kWidth * kWordLimbs <= limbs; limb += kWidth * kWordLimbs) {
    Word sums[kWidth], word;
    F2CORE_UNROLL
    for (int j = 0; j < kWidth; j++)
      std::memcpy(&sums[j], out + limb + j * kWordLimbs, sizeof word);
    for (int i = 0; i < count; i++) {
      F2CORE_UNROLL
      for (int j = 0; j < kWidth; j++) {
        std::memcpy(&word, rows[i] + limb + j * kWordLimbs, sizeof word);
        sums[j] ^= word;
      }
    }
    F2CORE_UNROLL
    for (int j = 0; j < kWidth; j++)
      std::memcpy(out + limb + j * kWordLimbs, &sums[j], sizeof word);
  }
  return limb;
}

inline void add_selected_rows(BitView c, BitView a, BitView b) {
  // Rows are added in batches, so that c is read and written once for each batch.
  constexpr int kBatch = 16;
  const uint64_t* batch[kBatch];
  const int64_t limbs = c.limbs_per_row();
  for (int64_t row = 0; row < c.rows; row++) {
    int count = 0;
    const auto add_batch = [&] {
      int64_t limb = add_rows<Vector, 4>(c.row(row), batch, count, 0, limbs);
      limb = add_rows<Vector, 1>(c.row(row), batch, count, limb, limbs);
      add_rows<uint64_t, 1>(c.row(row), batch, count, limb, limbs);
      count = 0;
    };
    const uint64_t* selectors = a.row(row);
    for (int64_t limb = 0, end = a.limbs_per_row(); limb < end; limb++) {
      for (uint64_t bits = selectors[limb]; bits != 0; bits &= bits - 1) {
        batch[count++] = b.row(64 * limb + __builtin_ctzll(bits));
        if (count == kBatch) add_batch();
      }
    }
    if (count > 0) add_batch();
  }
}

// Adds to each target, kWidth words at a time from `limb` on. Returns where it stopped.
template <class Word, int kWidth>
F2CORE_INLINE int64_t add_to_each(uint64_t* const* targets, int64_t count, const uint64_t* term,
                                  int64_t limb, int64_t end) {
  constexpr int kWordLimbs = sizeof(Word) / 8;
  for (; limb + kWidth * kWordLimbs <= end; limb += kWidth * kWordLimbs) {
    Word terms[kWidth], word;
    F2CORE_UNROLL
    for (int j = 0; j < kWidth; j++)
      std::memcpy(&terms[j], term + limb + j * kWordLimbs, sizeof word);
    for (int64_t i = 0; i < count; i++) {
      uint64_t* const out = targets[i] + limb;
      F2CORE_UNROLL
      for (int j = 0; j < kWidth; j++) {
        std::memcpy(&word, out + j * kWordLimbs, sizeof word);
        word ^= terms[j];
        std::memcpy(out + j * kWordLimbs, &word, sizeof word);
      }
    }
  }
  return limb;
}

inline void add_to_rows(uint64_t* const* targets, int64_t count, const uint64_t* term,
                        int64_t first, int64_t end) {
  first = add_to_each<Vector, 4>(targets, count, term, first, end);
  first = add_to_each<Vector, 1>(targets, count, term, first, end);
  add_to_each<uint64_t, 1>(targets, count, term, first, end);
}

// For rows of at most kLimbs limbs, on which a loop and a vector's sum would cost more than the
// products. Each length gets its own unrolled code.
template <int kLimbs>
F2CORE_INLINE void add_short_dot_products(BitView c, BitView a, BitView bt) {
  if constexpr (kLimbs > 1) {
    if (a.limbs_per_row() < kLimbs) return add_short_dot_products<kLimbs - 1>(c, a, bt);
  }
  for (int64_t row = 0; row < c.rows; row++) {
    for (int64_t first = 0; first < c.cols; first += 64) {
      uint64_t found = 0;
      for (int64_t bit = 0, count = smaller(64, c.cols - first); bit < count; bit++) {
        uint64_t sum = 0;
        F2CORE_UNROLL
        for (int limb = 0; limb < kLimbs; limb++)
          sum ^= a.row(row)[limb] & bt.row(first + bit)[limb];
        found |= uint64_t(__builtin_parityll(sum)) << bit;
      }
      c.row(row)[first / 64] ^= found;
    }
  }
}

// Adds the lanes first, since taking each limb out of a vector is slow.
F2CORE_INLINE uint64_t sum_of_limbs(Vector limbs) {
  typedef uint64_t Lane __attribute__((vector_size(kLaneBytes)));
  Lane sum{};
  F2CORE_UNROLL
  for (int i = 0; i < kLanes; i++) sum ^= Lane{limbs[2 * i], limbs[2 * i + 1]};
  return sum[0] ^ sum[1];
}

// Takes kWidth vectors a turn. The speed of so short a loop depends on the alignment of its code,
// which the attributes keep the same from build to build.
template <int kWidth>
[[gnu::noinline, gnu::aligned(64)]] void add_long_dot_products(BitView c, BitView a, BitView bt) {
  const int64_t limbs = a.limbs_per_row();
  for (int64_t row = 0; row < c.rows; row++) {
    for (int64_t col = 0; col < c.cols; col++) {
      const uint64_t *left = a.row(row), *right = bt.row(col);
      Vector sums{};
      int64_t limb = 0;
      while (kWidth > 1 && limb + kWidth * kVectorLimbs <= limbs) {
        F2CORE_UNROLL
        for (int i = 0; i < kWidth; i++, limb += kVectorLimbs) {
          sums ^= load(left + limb) & load(right + limb);
        }
      }
      for (; limb + kVectorLimbs <= limbs; limb += kVectorLimbs) {
        sums ^= load(left + limb) & load(right + limb);
      }
      uint64_t sum = 0;
      for (; limb < limbs; limb++) sum ^= left[limb] & right[limb];
      sum ^= sum_of_limbs(sums);
      c.row(row)[col / 64] ^= uint64_t(__builtin_parityll(sum)) << col % 64;
    }
  }
}

inline void add_dot_products(BitView c, BitView a, BitView bt) {
  constexpr int kMostShortLimbs = kVectorLimbs + 3;  // about where vectors begin to win
  const int64_t limbs = a.limbs_per_row();
  // AVX-512 is limited by its loads, so unrolling gains nothing there.
  if (kVectorLimbs < 8 && limbs >= 8 * kVectorLimbs) return add_long_dot_products<4>(c, a, bt);
  if (limbs > kMostShortLimbs) return add_long_dot_products<1>(c, a, bt);
  if (limbs > 0) add_short_dot_products<kMostShortLimbs>(c, a, bt);
}

}  // namespace f2core::F2CORE_ISA
