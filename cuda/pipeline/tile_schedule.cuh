// The order in which a persistent grid visits output tiles.
#pragma once

#include "common/grid.cuh"

namespace f2core {

// A tile of the output, and which range of k to multiply for it.
struct Task {
  int32_t row, col, slice;
};

constexpr Task kNoTask{1 << 30, 0, 0};  // below the last row of any output

// This block's tasks, for a whole warp to walk through together.
//
// A cluster takes a band of kClusterBlocks tiles, one above the other, which share their columns.
// Bands are walked down groups of `group_height`, column by column, so that the clusters at work
// at any moment read few distinct operand rows and find them in L2.
template <int kTileRows, int kTileCols, int kClusterBlocks>
class TileSchedule {
 public:
  __device__ TileSchedule(int64_t rows, int64_t cols, uint32_t slices, uint32_t group_height)
      : bands_((rows + kBandRows - 1) / kBandRows),
        columns_((cols + kTileCols - 1) / kTileCols),
        tasks_(bands_ * columns_ * slices),
        group_height_(group_height) {}

  // For a grid with a block for each task, in which neighbours take the slices of one tile.
  __device__ void put_slices_side_by_side(uint32_t slices) {
    next_ = blockIdx.x % slices * bands_ * columns_ + blockIdx.x / slices;
  }

  __device__ bool finished() const { return next_ >= tasks_; }

  // Finding a task takes as long as a step of the product, so each lane finds one of the next 32.
  __device__ Task take() {
    const uint32_t lane = taken_++ % kWarpSize, clusters = gridDim.x / kClusterBlocks;
    if (lane == 0) found_ = find(min(next_ + threadIdx.x % kWarpSize * clusters, tasks_ - 1));
    next_ += clusters;
    return {__shfl_sync(kAllLanes, found_.row, lane), __shfl_sync(kAllLanes, found_.col, lane),
            __shfl_sync(kAllLanes, found_.slice, lane)};
  }

  __device__ static uint32_t block_rank() { return blockIdx.x % kClusterBlocks; }

 private:
  static constexpr int kBandRows = kTileRows * kClusterBlocks;

  __device__ Task find(uint32_t number) const {
    const uint32_t slice = number / (bands_ * columns_), i = number % (bands_ * columns_);
    const uint32_t group_size = group_height_ * columns_;
    const uint32_t first_band = i / group_size * group_height_, within = i % group_size;
    const uint32_t height = min(group_height_, bands_ - first_band);
    const uint32_t band = first_band + within % height;
    return {int32_t(band * kBandRows + block_rank() * kTileRows),
            int32_t(within / height * kTileCols), int32_t(slice)};
  }

  uint32_t bands_, columns_, tasks_, group_height_;
  uint32_t next_ = blockIdx.x / kClusterBlocks, taken_ = 0;
  Task found_{};
};

}  // namespace f2core
