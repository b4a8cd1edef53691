// What the kernels need from AVX-512 F and BW.
#pragma once

#include <immintrin.h>

#define F2CORE_VECTOR_BYTES 64
#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

// A masked broadcast from memory can use either vector port, where an insert needs the shuffle one.
F2CORE_INLINE Vector merge_lane(Vector into, __mmask16 words, const uint8_t* from) {
  const __m128i lane = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return Vector(_mm512_mask_broadcast_i32x4(__m512i(into), words, lane));
}

F2CORE_INLINE Vector broadcast_lane(const uint8_t* from) {
  return merge_lane(Vector{}, 0xffff, from);
}

F2CORE_INLINE Vector load_lanes(const uint8_t* first, int64_t stride) {
  Vector lanes = broadcast_lane(first);
  F2CORE_UNROLL
  for (int i = 1; i < kLanes; i++) lanes = merge_lane(lanes, 0xf << 4 * i, first + i * stride);
  return lanes;
}

F2CORE_INLINE Vector look_up(Vector table, Vector indices) {
  return Vector(_mm512_shuffle_epi8(__m512i(table), __m512i(indices)));
}

F2CORE_INLINE Vector xor_three(Vector a, Vector b, Vector c) {
  return Vector(_mm512_ternarylogic_epi64(__m512i(a), __m512i(b), __m512i(c), 0x96));
}

#ifdef __GFNI__
F2CORE_INLINE Vector affine(Vector bytes, Vector matrices) {
  return Vector(_mm512_gf2p8affine_epi64_epi8(__m512i(bytes), __m512i(matrices), 0));
}
#endif

F2CORE_INLINE uint64_t pack_limb(const uint8_t* entries) {
  return _mm512_test_epi8_mask(__m512i(load(entries)), _mm512_set1_epi8(1));
}

F2CORE_INLINE void unpack_limb(uint8_t* entries, uint64_t limb) {
  store(entries, Vector(_mm512_maskz_set1_epi8(limb, 1)));
}

}  // namespace f2core::F2CORE_ISA
