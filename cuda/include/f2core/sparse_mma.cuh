// The eight floating-point forms of mma.sp::ordered_metadata: D = A * B + C for a warp, where A is
// 16 x K and half zeros, and B is K x 8. Needs sm_80 or later, CUDA 12.5 or later, and C++17.
//
// This header is public: f2core.floats.get_include() names its folder, and docs/sparse-mma.md says
// which lane holds what.
#pragma once

#include <cstdint>

namespace f2core::sparse {

struct F16 {
  static constexpr int kBytes = 2;
};
struct BF16 {
  static constexpr int kBytes = 2;
};
struct TF32 {
  static constexpr int kBytes = 4;
};
struct F32 {
  static constexpr int kBytes = 4;
};

// A lane's share of each matrix. Two 16-bit entries share a register, the first in its low half.
template <class Input, int kDepth>
struct FragmentA {
  uint32_t registers[kDepth * Input::kBytes / 16];
};

template <class Input, int kDepth>
struct FragmentB {
  uint32_t registers[kDepth * Input::kBytes / 16];
};

template <class Sum>
struct Accumulator;

template <>
struct Accumulator<F16> {
  uint32_t registers[2];
};

template <>
struct Accumulator<F32> {
  float registers[4];
};

// Which lanes of each group of four supply the metadata.
template <int kValue>
struct Selector {};

namespace detail {
// A template, so that an older nvcc refuses a call and not the whole header.
#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1205
template <int>
constexpr bool kIsAvailable = false;
#else
template <int>
constexpr bool kIsAvailable = true;
#endif
}  // namespace detail

// The assembler takes operands by position, so each size of fragment and of sum has its own text.
#define F2CORE_SPARSE_TEXT_2_F16 " {%0, %1}, {%2, %3}, {%4, %5}, {%6, %7}, %8, %9;"
#define F2CORE_SPARSE_TEXT_4_F16 \
  " {%0, %1}, {%2, %3, %4, %5}, {%6, %7, %8, %9}, {%10, %11}, %12, %13;"
#define F2CORE_SPARSE_TEXT_2_F32 \
  " {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%8, %9, %10, %11}, %12, %13;"
#define F2CORE_SPARSE_TEXT_4_F32 \
  " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%12, %13, %14, %15}, %16, %17;"
#define F2CORE_SPARSE_2(kind, x) kind(x.registers[0]), kind(x.registers[1])
#define F2CORE_SPARSE_4(kind, x) \
  F2CORE_SPARSE_2(kind, x), kind(x.registers[2]), kind(x.registers[3])
#define F2CORE_SPARSE_F16(mode, x) F2CORE_SPARSE_2(mode "r", x)
#define F2CORE_SPARSE_F32(mode, x) F2CORE_SPARSE_4(mode "f", x)

// ptxas accepts a selector that is out of range, and the result is then undefined.
#define F2CORE_SPARSE_FORM(depth, Sum, Input, types, size, selectors)                              \
  template <int kSelector>                                                                         \
  __device__ __forceinline__ void mma(Accumulator<Sum>& d, const FragmentA<Input, depth>& a,       \
                                      const FragmentB<Input, depth>& b, const Accumulator<Sum>& c, \
                                      uint32_t metadata, Selector<kSelector>) {                    \
    static_assert(detail::kIsAvailable<kSelector>,                                                 \
                  "mma.sp::ordered_metadata needs CUDA 12.5 or later");                            \
    static_assert(0 <= kSelector && kSelector < selectors,                                         \
                  "m16n8k" #depth "." types " takes a selector from 0 to below " #selectors);      \
    asm volatile("mma.sp::ordered_metadata.sync.aligned.m16n8k" #depth                             \
                 ".row.col." types F2CORE_SPARSE_TEXT_##size##_##Sum                               \
                 : F2CORE_SPARSE_##Sum("=", d)                                                     \
                 : F2CORE_SPARSE_##size("r", a), F2CORE_SPARSE_##size("r", b),                     \
                   F2CORE_SPARSE_##Sum("", c), "r"(metadata), "n"(kSelector));                     \
  }

// K, the sum's type, the inputs', both in PTX, the registers of a fragment, and the selectors.
F2CORE_SPARSE_FORM(16, F16, F16, "f16.f16.f16.f16", 2, 4)
F2CORE_SPARSE_FORM(16, F32, F16, "f32.f16.f16.f32", 2, 4)
F2CORE_SPARSE_FORM(16, F32, BF16, "f32.bf16.bf16.f32", 2, 4)
F2CORE_SPARSE_FORM(32, F16, F16, "f16.f16.f16.f16", 4, 2)
F2CORE_SPARSE_FORM(32, F32, F16, "f32.f16.f16.f32", 4, 2)
F2CORE_SPARSE_FORM(32, F32, BF16, "f32.bf16.bf16.f32", 4, 2)
F2CORE_SPARSE_FORM(8, F32, TF32, "f32.tf32.tf32.f32", 2, 4)
F2CORE_SPARSE_FORM(16, F32, TF32, "f32.tf32.tf32.f32", 4, 2)

#undef F2CORE_SPARSE_FORM
#undef F2CORE_SPARSE_F32
#undef F2CORE_SPARSE_F16
#undef F2CORE_SPARSE_4
#undef F2CORE_SPARSE_2
#undef F2CORE_SPARSE_TEXT_4_F32
#undef F2CORE_SPARSE_TEXT_2_F32
#undef F2CORE_SPARSE_TEXT_4_F16
#undef F2CORE_SPARSE_TEXT_2_F16

}  // namespace f2core::sparse
