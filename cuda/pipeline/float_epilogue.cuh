// From a warp's float accumulators to whole cache lines of the output, through shared memory.
//
// Sums come in fragments of 16 x 8, of which lane 4g + q holds, in entry 2h + e, row 8h + g and
// column 2q + e. A box is 16 rows of 128 bytes, swizzled as the copy engine expects.
#pragma once

#include <type_traits>

#include "common/float_view.cuh"
#include "common/grid.cuh"
#include "include/f2core/sparse_mma.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

constexpr int kBoxRows = 16, kBoxRowBytes = 128, kBoxBytes = kBoxRows * kBoxRowBytes;

__device__ inline uint32_t box_place(int row, int byte) {
  return row * kBoxRowBytes + (byte ^ row % 8 * 16);
}

template <class Output>
__device__ inline auto rounded_pair(float first, float second) {
  uint32_t pair;
  if constexpr (std::is_same_v<Output, sparse::F16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  } else if constexpr (std::is_same_v<Output, sparse::BF16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  } else {
    return float2{first, second};
  }
}

// Writes as many fragments, from `sums` on, as fill a box.
template <class Output>
__device__ inline void fill_box(uint32_t box, const float* sums) {
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int pair = 0; pair < kBoxRowBytes / Output::kBytes / 4; pair++) {
    const int row = pair % 2 * 8 + lane / 4, col = pair / 2 * 8 + lane % 4 * 2;
    auto rounded = rounded_pair<Output>(sums[2 * pair], sums[2 * pair + 1]);
    ptx::shared_at<decltype(rounded)>(box + box_place(row, col * Output::kBytes)) = rounded;
  }
}

// Copies a box to (row, col) of `c`, a Piece at a time, and no further than its edges.
template <class Piece, int kEntryBytes>
__device__ inline void copy_box(const FloatView& c, uint32_t box, int row, int col) {
  constexpr int kAcross = kBoxRowBytes / sizeof(Piece);
#pragma unroll 1
  for (int i = threadIdx.x % kWarpSize; i < kBoxRows * kAcross; i += kWarpSize) {
    const int down = i / kAcross, byte = i % kAcross * sizeof(Piece);
    if (c.holds(row + down, col + byte / kEntryBytes)) {
      c.at<Piece>(row + down, col + byte / kEntryBytes) =
          ptx::shared_at<Piece>(box + box_place(down, byte));
    }
  }
}

// The same for any output. The whole warp calls it, and may then fill the box again.
template <class Output>
__device__ inline void drain_box(const FloatView& c, uint32_t box, int row, int col) {
  using Entry = std::conditional_t<Output::kBytes == 2, uint16_t, uint32_t>;
  __syncwarp();
  if (c.has_aligned_rows(Output::kBytes) && col + kBoxRowBytes / Output::kBytes <= c.cols) {
    copy_box<uint4, Output::kBytes>(c, box, row, col);
  } else {
    copy_box<Entry, Output::kBytes>(c, box, row, col);
  }
  __syncwarp();
}

// Calls store(Output{}) with the inputs' own type, or with float32.
template <class Input, class Store>
__device__ inline void with_output_type(int entry_bytes, Store store) {
  if (Input::kBytes == 2 && entry_bytes == 2) {
    store(Input{});
  } else {
    store(sparse::F32{});
  }
}

}  // namespace f2core
