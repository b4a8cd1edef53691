// What both kernels of the 2:4 product are asked to compute.
#pragma once

#include "common/float_view.cuh"

namespace f2core {

// The depth may be cut into slices, so that a thin product keeps every multiprocessor reading A.
// Each slice then has an output of its own, and float_slices.cu adds them. If they share one
// output, the slices of a tile are the blocks of a cluster, which adds them itself.
struct SparseTask {
  const char* a;
  const FloatView& c;
  const FloatView& bias;  // a column of the inputs' type, or empty
  int64_t slice_bytes;    // from the output of one slice to that of the next
  int entry_bytes;        // of the output
  int steps, slice_steps;
  int group_height;

  __device__ int slices() const { return (steps + slice_steps - 1) / slice_steps; }
  __device__ bool adds_slices() const { return slice_bytes == 0 && slice_steps < steps; }
  __device__ int first_step(int slice) const { return slice * slice_steps; }
  __device__ int steps_in(int slice) const { return min(slice_steps, steps - first_step(slice)); }

  __device__ FloatView output(int slice) const {
    return {c.data + slice * slice_bytes, c.rows, c.cols, c.row_stride, c.col_stride};
  }
};

}  // namespace f2core

// A kernel's parameters, and the task that they make.
#define F2CORE_SPARSE_PARAMETERS                                                              \
  const char *a, const __grid_constant__ FloatView c, const __grid_constant__ FloatView bias, \
      int64_t slice_bytes, int32_t entry_bytes, int32_t steps, int32_t slice_steps,           \
      int32_t group_height
#define F2CORE_SPARSE_TASK \
  SparseTask { a, c, bias, slice_bytes, entry_bytes, steps, slice_steps, group_height }
