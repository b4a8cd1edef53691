// GFNI's affine instruction multiplies every byte by an 8 x 8 bit matrix: bit i of the result is
// the parity of the byte ANDed with byte 7 - i of the matrix.
//
// The including file supplies `Vector affine(Vector bytes, Vector matrices)`.
#pragma once

#include "isa/sliced_product.hpp"

namespace f2core::F2CORE_ISA {

struct AffineRule {
  static constexpr int kSliceBits = 8, kMapsPerVector = kVectorLimbs;

  static F2CORE_INLINE Vector slice(Vector bytes, int) { return bytes; }

  // Limb l of maps[j] is the matrix for rows 8l to 8l + 7, in byte column j. The instruction wants
  // those bits transposed, and does that itself when given them as the matrix, last row first.
  static F2CORE_INLINE void build_maps(Vector (&maps)[16], const Slab<kVectorBytes>& b) {
    F2CORE_UNROLL
    for (int i = 0; i < 16; i++) maps[i] = b.rows(i ^ 7);
    transpose_bytes(maps);
    F2CORE_UNROLL
    for (Vector& map : maps) map = affine(Vector{} + 0x0102040810204080, map);
  }

  // Two slices at a time, so that AVX-512 adds both in one three-way XOR.
  template <int kHeight, int kWidth>
  static F2CORE_INLINE void apply(Vector (&sums)[kHeight][kWidth], const Vector* slices,
                                  const Vector* maps) {
    _Pragma("GCC unroll 1") for (int limb = 0; limb < kVectorLimbs;
                                 limb += 2, slices += 2 * kHeight) {
      F2CORE_UNROLL
      for (int j = 0; j < kWidth; j++) {
        const uint64_t* pair = reinterpret_cast<const uint64_t*>(maps + j) + limb;
        Vector first = Vector{} + pair[0], second = Vector{} + pair[1];
        keep_in_register(first), keep_in_register(second);
        F2CORE_UNROLL
        for (int i = 0; i < kHeight; i++) {
          sums[i][j] =
              xor_three(sums[i][j], affine(slices[i], first), affine(slices[kHeight + i], second));
          keep_in_register(sums[i][j]);
        }
      }
    }
  }
};

}  // namespace f2core::F2CORE_ISA
