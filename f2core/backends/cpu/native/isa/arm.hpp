// What the kernels need from NEON.
#pragma once

#include <arm_neon.h>

#define F2CORE_VECTOR_BYTES 16
#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

F2CORE_INLINE Vector load_lanes(const uint8_t* first, int64_t) { return load(first); }

F2CORE_INLINE Vector broadcast_lane(const uint8_t* from) { return load(from); }

F2CORE_INLINE Vector look_up(Vector table, Vector indices) {
  return Vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
}

constexpr Vector kBitOfEachByte{0x8040201008040201, 0x8040201008040201};

// Each entry becomes its own bit of a byte, and three rounds of pairwise sums join eight of them.
F2CORE_INLINE uint64_t pack_limb(const uint8_t* entries) {
  uint8x16_t bits[4];
  for (int i = 0; i < 4; i++) {
    bits[i] = vtstq_u8(vld1q_u8(entries + 16 * i), vdupq_n_u8(1)) & uint8x16_t(kBitOfEachByte);
  }
  const uint8x16_t nibbles = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
  return Vector(vpaddq_u8(nibbles, nibbles))[0];
}

F2CORE_INLINE void unpack_limb(uint8_t* entries, uint64_t limb) {
  for (uint64_t i = 0; i < 4; i++) {
    const Vector bytes = look_up(Vector{limb, limb}, Vector{0, kEveryByte} + 2 * i * kEveryByte);
    vst1q_u8(entries + 16 * i, vminq_u8(uint8x16_t(bytes & kBitOfEachByte), vdupq_n_u8(1)));
  }
}

}  // namespace f2core::F2CORE_ISA
