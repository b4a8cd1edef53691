// The warpgroup product of a 2:4 sparse A and a dense B (sm_90a).
#pragma once

#include <type_traits>

#include "include/f2core/sparse_mma.cuh"
#include "ptx/wgmma.cuh"

namespace f2core::ptx {

// F2CORE_SUMS binds the accumulators, and is defined where these are used.
// clang-format off
#define F2CORE_WGMMA_SPARSE(shape, sums, operands, add, layout)                              \
  asm volatile("{\n"                                                                         \
               ".reg .pred add;\n"                                                           \
               "setp.ne.b32 add, " add ", 0;\n"                                              \
               "wgmma.mma_async.sp.sync.aligned." shape " {" sums "}, " operands             \
               ", add, 1, 1" layout ";\n"                                                    \
               "}" : F2CORE_SUMS                                                             \
               : "l"(a), "l"(b), "r"(metadata), "n"(kSelector), "r"(int(adds)),              \
                 "n"(int(kRowMajor)))
#define F2CORE_WGMMA_SPARSE_TYPES(n, sums, operands, add, transposed)                            \
  if constexpr (std::is_same_v<Input, sparse::F16>) {                                        \
    F2CORE_WGMMA_SPARSE("m64n" n "k32.f32.f16.f16", sums, operands, add, ", 0, " transposed);    \
  } else if constexpr (std::is_same_v<Input, sparse::BF16>) {                                \
    F2CORE_WGMMA_SPARSE("m64n" n "k32.f32.bf16.bf16", sums, operands, add, ", 0, " transposed);  \
  } else {                                                                                   \
    F2CORE_WGMMA_SPARSE("m64n" n "k16.f32.tf32.tf32", sums, operands, add, "");              \
  }
// clang-format on

// 64 x (2 * kSums) sums over 64 dense bytes of depth, which lanes hold as WgmmaBits says.
// kRowMajor is for a B whose rows run across the depth.
template <class Input, bool kRowMajor, int kSelector, int kSums>
__device__ inline void wgmma_sparse(float (&d)[kSums], uint64_t a, uint64_t b, uint32_t metadata,
                                    bool adds) {
  static_assert(kSelector == 0 || kSelector == 1);
  static_assert(!kRowMajor || Input::kBytes == 2, "only 16-bit operands can be transposed");
  if constexpr (kSums == 128) {
#define F2CORE_SUMS F2CORE_BIND_64("+f", 0), F2CORE_BIND_64("+f", 64)
    F2CORE_WGMMA_SPARSE_TYPES("256", F2CORE_NAME_128, "%128, %129, %130, %131", "%132", "%133")
#undef F2CORE_SUMS
  } else if constexpr (kSums == 64) {
#define F2CORE_SUMS F2CORE_BIND_64("+f", 0)
    F2CORE_WGMMA_SPARSE_TYPES("128", F2CORE_NAME_64, "%64, %65, %66, %67", "%68", "%69")
#undef F2CORE_SUMS
  } else if constexpr (kSums == 32) {
#define F2CORE_SUMS F2CORE_BIND_16("+f", 0), F2CORE_BIND_16("+f", 16)
    F2CORE_WGMMA_SPARSE_TYPES("64", F2CORE_NAME_32, "%32, %33, %34, %35", "%36", "%37")
#undef F2CORE_SUMS
  } else {
    static_assert(kSums == 8);
#define F2CORE_SUMS F2CORE_BIND_4("+f", 0), F2CORE_BIND_4("+f", 4)
    F2CORE_WGMMA_SPARSE_TYPES("16", F2CORE_NAME_8, "%8, %9, %10, %11", "%12", "%13")
#undef F2CORE_SUMS
  }
}

// An instruction reads its metadata register late, but ptxas takes that for free once it is issued,
// and the result can then be silently wrong. Call this after the wait: a store that never runs, and
// that ptxas can neither remove nor move up, keeps the register from any other use.
__device__ inline void keep_metadata(uint32_t metadata) {
  asm volatile(
      "{\n"
      ".reg .pred never;\n"
      "setp.eq.b32 never, %1, 2;\n"
      "@never st.volatile.shared.b32 [%0], %0;\n"
      "}" ::"r"(metadata),
      "r"(gridDim.z)
      : "memory");
}

}  // namespace f2core::ptx
