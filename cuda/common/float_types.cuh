// Conversions between float and the types that tensor cores read.
#pragma once

#include <type_traits>

#include "common/float_view.cuh"
#include "include/f2core/sparse_mma.cuh"

namespace f2core {

template <class Type>
using BitsOf = std::conditional_t<Type::kBytes == 2, uint16_t, uint32_t>;

template <class Type>
__device__ inline float widened(BitsOf<Type> bits) {
  if constexpr (std::is_same_v<Type, sparse::F16>) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  } else {
    return __uint_as_float(uint32_t{bits} << (32 - 8 * Type::kBytes));
  }
}

// Two neighbouring entries, each rounded to the nearest.
template <class Type>
__device__ inline auto rounded_pair(float first, float second) {
  uint32_t pair;
  if constexpr (std::is_same_v<Type, sparse::F16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  } else if constexpr (std::is_same_v<Type, sparse::BF16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  } else {
    return float2{first, second};
  }
}

template <class Type>
__device__ inline BitsOf<Type> rounded(float value) {
  if constexpr (Type::kBytes == 2) {
    return rounded_pair<Type>(value, 0);
  } else {
    return __float_as_uint(value);
  }
}

// C = alpha * sum + beta * C.
struct Scales {
  float alpha, beta;

  // With no beta the old value is not read, so a NaN there does not spread.
  __device__ void store(float& target, float sum) const {
    target = beta == 0 ? alpha * sum : fmaf(beta, target, alpha * sum);
  }
};

}  // namespace f2core
