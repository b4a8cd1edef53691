// What `f2core bench sparse` times to compare ordered mma.sp with the plain instruction.
// Architectures: sm_80 sm_90 sm_100 sm_120
// Needs: CUDA 12.5
//
// Operands and metadata come from memory, so that the compiler cannot see whether the metadata is
// ordered. Each product adds to the last, so that none can be left out or reordered.
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "include/f2core/sparse_mma.cuh"

namespace f2core {

constexpr int kThreads = 512, kLinks = 8;

using Sum = sparse::Accumulator<sparse::F32>;
using Left = sparse::FragmentA<sparse::F16, 32>;
using Right = sparse::FragmentB<sparse::F16, 32>;

__device__ inline void plain_mma(Sum& sum, const Left& a, const Right& b, uint32_t metadata) {
  float (&d)[4] = sum.registers;
  asm volatile(
      "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0, %1, %2, %3},"
      " {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a.registers[0]), "r"(a.registers[1]), "r"(a.registers[2]), "r"(a.registers[3]),
        "r"(b.registers[0]), "r"(b.registers[1]), "r"(b.registers[2]), "r"(b.registers[3]),
        "r"(metadata));
}

// Each input holds kLinks entries for each lane. Every warp adds their products `rounds` times.
template <bool kIsOrdered>
__device__ inline void run_chain(Sum* sums, const Left* a, const Right* b, const uint32_t* metadata,
                                 int rounds) {
  Left left[kLinks];
  Right right[kLinks];
  uint32_t codes[kLinks];
#pragma unroll
  for (int link = 0; link < kLinks; link++) {
    const int i = link * kWarpSize + threadIdx.x % kWarpSize;
    left[link] = a[i], right[link] = b[i], codes[link] = metadata[i];
  }
  Sum sum{};
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int link = 0; link < kLinks; link++) {
      if constexpr (kIsOrdered) {
        sparse::mma(sum, left[link], right[link], sum, codes[link], sparse::Selector<0>{});
      } else {
        plain_mma(sum, left[link], right[link], codes[link]);
      }
    }
  }
  sums[grid_thread()] = sum;
}

#define F2CORE_CHAIN_KERNEL(kernel, is_ordered)                                             \
  extern "C" __global__ __launch_bounds__(kThreads) void kernel(                            \
      Sum* sums, const Left* a, const Right* b, const uint32_t* metadata, int32_t rounds) { \
    run_chain<is_ordered>(sums, a, b, metadata, rounds);                                    \
  }                                                                                         \
  F2CORE_PUBLISH(kernel, {kThreads, 0, 1, 16, 8, 32 * kLinks})

F2CORE_CHAIN_KERNEL(sparse_chain_ordered, true);
F2CORE_CHAIN_KERNEL(sparse_chain_plain, false);

}  // namespace f2core
