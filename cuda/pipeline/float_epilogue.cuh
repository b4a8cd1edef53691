// From a warp's float accumulators to whole sectors of the output, through shared memory.
//
// Sums come in fragments of 16 x 8, of which lane 4g + q holds, in entry 2h + e, row 8h + g and
// column 2q + e. A box is 16 rows of 128 bytes, swizzled as the copy engine expects.
#pragma once

#include "common/float_types.cuh"
#include "common/grid.cuh"
#include "ptx/mma.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

constexpr int kBoxRows = 16, kBoxRowBytes = 128, kBoxBytes = kBoxRows * kBoxRowBytes;

// The bias of the two rows that a lane holds, in the fragments from `row` on. An empty view is
// zero.
template <class Input>
__device__ inline float2 bias_of_rows(const FloatView& bias, int row) {
  const int own = row + threadIdx.x % kWarpSize / 4;
  return {widened<Input>(bias.padded<BitsOf<Input>>(own, 0)),
          widened<Input>(bias.padded<BitsOf<Input>>(own + 8, 0))};
}

// A whole warp calls each function. A tile of kTileCols columns may not fill the rows of its box.
template <class Output, int kTileCols>
class OutputBox {
 public:
  static constexpr int kBytes = Output::kBytes;
  static constexpr int kCols =
      kTileCols * kBytes < kBoxRowBytes ? kTileCols : kBoxRowBytes / kBytes;

  __device__ explicit OutputBox(uint32_t address) : address_(address) {}

  // Writes the fragments of kCols columns, from `sums` on.
  __device__ void fill(const float* sums, float2 bias) const {
#pragma unroll
    for (int pair = 0; pair < kCols / 4; pair++) {
      const float added = pair % 2 ? bias.y : bias.x;
      auto entries = rounded_pair<Output>(sums[2 * pair] + added, sums[2 * pair + 1] + added);
      at<decltype(entries)>(pair % 2 * 8 + lane() / 4, pair / 2 * 8 + lane() % 4 * 2) = entries;
    }
  }

  // Copies the box to (row, col) of `c`, and no further than its edges. It may then be filled
  // again.
  __device__ void drain(const FloatView& c, int row, int col) const {
    __syncwarp();
    if (c.has_aligned_rows(kBytes) && (col + kCols <= c.cols || c.cols * kBytes % 16 == 0)) {
      copy_along_rows<uint4>(c, row, col);
    } else if (c.transposed().has_aligned_rows(kBytes) && row + kBoxRows <= c.rows) {
      copy_down_columns(c, row, col);
    } else {
      copy_along_rows<BitsOf<Output>>(c, row, col);
    }
    __syncwarp();
  }

 private:
  __device__ static int lane() { return threadIdx.x % kWarpSize; }

  __device__ uint32_t place(int row, int col) const {
    return address_ + row * kBoxRowBytes + (col * kBytes ^ row % 8 * 16);
  }

  template <class Piece>
  __device__ Piece& at(int row, int col) const {
    return ptx::shared_at<Piece>(place(row, col));
  }

  template <class Piece>
  __device__ void copy_along_rows(const FloatView& c, int row, int col) const {
    constexpr int kEntries = sizeof(Piece) / kBytes, kAcross = kCols / kEntries;
#pragma unroll 1
    for (int i = lane(); i < kBoxRows * kAcross; i += kWarpSize) {
      const int down = i / kAcross, across = i % kAcross * kEntries;
      if (c.holds(row + down, col + across)) {
        c.at<Piece>(row + down, col + across) = at<Piece>(down, across);
      }
    }
  }

  // Lane 4g + q stores rows 4q to 4q + 3, of every eighth column from g on.
  __device__ void copy_down_columns(const FloatView& c, int row, int col) const {
    const int down = lane() % 4 * 4, own = lane() / 4;
    if constexpr (kBytes == 2) {
      // Transposing gives a lane two rows of each matrix, so the matrices take pairs of rows in
      // turn.
      const int source = lane() % 8 / 2 * 4 + lane() / 8 % 2 * 2 + lane() % 2;
#pragma unroll 1
      for (int across = 0; across < kCols; across += 16) {
        uint32_t pairs[4];
        ptx::load_matrices_transposed(pairs, place(source, across + lane() / 16 * 8));
#pragma unroll
        for (int i = 0; i < 2; i++) {
          const int target = col + across + 8 * i + own;
          if (target < c.cols) c.at<uint2>(row + down, target) = {pairs[2 * i], pairs[2 * i + 1]};
        }
      }
    } else {
#pragma unroll 1
      for (int j = own; j < kCols && col + j < c.cols; j += 8) {
        c.at<float4>(row + down, col + j) = {at<float>(down, j), at<float>(down + 1, j),
                                             at<float>(down + 2, j), at<float>(down + 3, j)};
      }
    }
  }

  uint32_t address_;
};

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
