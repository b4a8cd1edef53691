// Copies between float matrices of any strides, at memory speed whichever way each one lies.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256, kTile = 64;

// Calls visit(row, col) over a tile, with neighbouring threads on the view's neighbouring entries.
template <class Visit>
__device__ inline void for_each_entry(const FloatView& view, Visit visit) {
  const bool is_row_major = abs(view.col_stride) <= abs(view.row_stride);
#pragma unroll
  for (int pass = 0; pass < kTile; pass += kThreads / kTile) {
    const int near = threadIdx.x % kTile, far = pass + threadIdx.x / kTile;
    visit(is_row_major ? far : near, is_row_major ? near : far);
  }
}

// Where the source is the smaller, the target gets zeros.
template <class Entry>
__device__ inline void copy_tile(const FloatView& target, const FloatView& source) {
  __shared__ Entry tile[kTile][kTile + 4 / sizeof(Entry)];
  const uint32_t tiles_across = (target.cols + kTile - 1) / kTile;
  const int64_t top = blockIdx.x / tiles_across * kTile, left = blockIdx.x % tiles_across * kTile;
  for_each_entry(source, [&](int row, int col) {
    tile[row][col] = source.padded<Entry>(top + row, left + col);
  });
  __syncthreads();
  for_each_entry(target, [&](int row, int col) {
    if (target.holds(top + row, left + col))
      target.at<Entry>(top + row, left + col) = tile[row][col];
  });
}

extern "C" __global__ void float_copy_2(FloatView target, FloatView source) {
  copy_tile<uint16_t>(target, source);
}
F2CORE_PUBLISH(float_copy_2, {kThreads, 0, 1, kTile, kTile});

extern "C" __global__ void float_copy_4(FloatView target, FloatView source) {
  copy_tile<uint32_t>(target, source);
}
F2CORE_PUBLISH(float_copy_4, {kThreads, 0, 1, kTile, kTile});

}  // namespace f2core
