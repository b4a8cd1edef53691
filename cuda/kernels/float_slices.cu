// Adds up the slices of a depth, always in the same order, so that a call repeats its bits.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/float_types.cuh"
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "ptx/launch_order.cuh"

namespace f2core {

constexpr int kThreads = 256, kRun = 4;

// C = alpha * sum + beta * addend. `slices` holds float32 sums of C's shape, one above another, in
// rows that are padded to whole runs. The addend has C's type, and with no beta it is not read.
template <class Output>
__device__ inline void add_slices(const FloatView& c, const FloatView& slices,
                                  const FloatView& addend, Scales scales) {
  using Bits = BitsOf<Output>;
  ptx::let_next_kernel_start();
  ptx::wait_for_earlier_kernels();
  for_each_cell(c.rows, (c.cols + kRun - 1) / kRun, [&](int64_t row, int64_t run) {
    const int64_t col = run * kRun;
    float values[kRun] = {}, sums[kRun] = {};
#pragma unroll
    for (int i = 0; i < kRun; i++) {
      if (scales.beta != 0) values[i] = widened<Output>(addend.padded<Bits>(row, col + i));
    }
#pragma unroll 4
    for (int64_t below = row; below < slices.rows; below += c.rows) {
      const float4 terms = slices.at<float4>(below, col);
      sums[0] += terms.x, sums[1] += terms.y, sums[2] += terms.z, sums[3] += terms.w;
    }
#pragma unroll
    for (int i = 0; i < kRun; i++) {
      scales.store(values[i], sums[i]);
      if (col + i < c.cols) c.at<Bits>(row, col + i) = rounded<Output>(values[i]);
    }
  });
}

#define F2CORE_ADDING_KERNEL(dtype, Output)                                        \
  extern "C" __global__ __launch_bounds__(kThreads) void float_add_slices_##dtype( \
      FloatView c, FloatView slices, FloatView addend, float alpha, float beta) {  \
    add_slices<sparse::Output>(c, slices, addend, {alpha, beta});                  \
  }                                                                                \
  F2CORE_PUBLISH(float_add_slices_##dtype, {kThreads, 0, 1, 1, kRun, 0, 1})

F2CORE_ADDING_KERNEL(float16, F16);
F2CORE_ADDING_KERNEL(bfloat16, BF16);
F2CORE_ADDING_KERNEL(float32, F32);

}  // namespace f2core
