// The warpgroup product of dense bfloat16 matrices (sm_90a).
#pragma once

#include "ptx/wgmma.cuh"

namespace f2core::ptx {

// 64 x 128 sums over a depth of 16, which lanes hold as WgmmaBits says. Each warp gives its 16 rows
// of A in registers, which must not change until the instruction has ended.
__device__ inline void wgmma_bfloat16(float (&d)[64], const uint32_t (&a)[4], uint64_t b,
                                      bool adds) {
  asm volatile(
      "{\n"
      ".reg .pred add;\n"
      "setp.ne.b32 add, %69, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
      " {" F2CORE_NAME_64
      "}, {%64, %65, %66, %67}, %68, add, 1, 1, 0;\n"
      "}"
      : F2CORE_BIND_64("+f", 0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(adds)));
}

}  // namespace f2core::ptx
