// Four Russians in registers: a byte shuffle looks up four bits of a in a table of 16 sums.
//
// The including file supplies `Vector broadcast_lane(const uint8_t*)` and
// `Vector look_up(Vector table, Vector indices)`.
#pragma once

#include "isa/sliced_product.hpp"

namespace f2core::F2CORE_ISA {

struct ShuffleRule {
  static constexpr int kSliceBits = 4, kMapsPerVector = kLanes;

  static F2CORE_INLINE Vector slice(Vector bytes, int half) {
    return bytes >> 4 * half & 0x0f0f0f0f0f0f0f0f;
  }

  // Lane l of maps[j] tabulates the sums of rows 4l to 4l + 3, in byte column j.
  static F2CORE_INLINE void build_maps(Vector (&maps)[16], const Slab<4 * kLanes>& b) {
    maps[0] = Vector{};
    F2CORE_UNROLL
    for (int bit = 0; bit < 4; bit++) {
      const Vector row = b.rows(bit);
      F2CORE_UNROLL
      for (int i = 0; i < 1 << bit; i++) maps[(1 << bit) + i] = maps[i] ^ row;
    }
    transpose_bytes(maps);
  }

  template <int kHeight, int kWidth>
  static F2CORE_INLINE void apply(Vector (&sums)[kHeight][kWidth], const Vector* slices,
                                  const Vector* maps) {
    F2CORE_UNROLL
    for (int lane = 0; lane < kLanes; lane++, slices += kHeight) {
      F2CORE_UNROLL
      for (int j = 0; j < kWidth; j++) {
        const Vector table =
            broadcast_lane(reinterpret_cast<const uint8_t*>(maps + j) + lane * kLaneBytes);
        F2CORE_UNROLL
        for (int i = 0; i < kHeight; i++) {
          sums[i][j] ^= look_up(table, slices[i]);
          keep_in_register(sums[i][j]);
        }
      }
    }
  }
};

}  // namespace f2core::F2CORE_ISA
