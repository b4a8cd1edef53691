// What the kernels need from AVX2.
#pragma once

#include <immintrin.h>

#define F2CORE_VECTOR_BYTES 32
#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

F2CORE_INLINE __m128i load_lane(const uint8_t* from) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

F2CORE_INLINE Vector load_lanes(const uint8_t* first, int64_t stride) {
  return Vector(_mm256_set_m128i(load_lane(first + stride), load_lane(first)));
}

F2CORE_INLINE Vector broadcast_lane(const uint8_t* from) {
  return Vector(_mm256_broadcastsi128_si256(load_lane(from)));
}

F2CORE_INLINE Vector look_up(Vector table, Vector indices) {
  return Vector(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
}

F2CORE_INLINE Vector xor_three(Vector a, Vector b, Vector c) { return a ^ b ^ c; }

#ifdef __GFNI__
F2CORE_INLINE Vector affine(Vector bytes, Vector matrices) {
  return Vector(_mm256_gf2p8affine_epi64_epi8(__m256i(bytes), __m256i(matrices), 0));
}
#endif

F2CORE_INLINE uint64_t pack_limb(const uint8_t* entries) {
  const uint32_t low = _mm256_movemask_epi8(__m256i(load(entries) << 7));
  const uint32_t high = _mm256_movemask_epi8(__m256i(load(entries + 32) << 7));
  return low | uint64_t{high} << 32;
}

F2CORE_INLINE void unpack_limb(uint8_t* entries, uint64_t limb) {
  constexpr Vector kFirstBytes{0, kEveryByte, 2 * kEveryByte, 3 * kEveryByte};
  for (int half = 0; half < 2; half++) {
    const Vector bytes = look_up(Vector{} + limb, kFirstBytes + 4 * half * kEveryByte);
    const __m256i bits = __m256i(bytes & 0x8040201008040201);
    store(entries + 32 * half, Vector(_mm256_min_epu8(bits, _mm256_set1_epi8(1))));
  }
}

}  // namespace f2core::F2CORE_ISA
