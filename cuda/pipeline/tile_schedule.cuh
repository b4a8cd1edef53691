// The order in which a persistent grid visits output tiles.
#pragma once

#include <cstdint>

namespace f2core {

struct TileOrigin {
  int32_t row, col;
};

// A cluster takes a band of kClusterBlocks tiles, one above the other, which share their columns.
// Bands are walked down groups of `group_height`, column by column, so that the clusters at work
// at any moment read few distinct operand rows and find them in L2.
template <int kTileRows, int kTileCols, int kClusterBlocks>
class TileSchedule {
 public:
  __device__ TileSchedule(int64_t rows, int64_t cols, uint32_t group_height)
      : bands_((rows + kBandRows - 1) / kBandRows),
        columns_((cols + kTileCols - 1) / kTileCols),
        group_height_(group_height) {}

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    const uint32_t clusters = gridDim.x / kClusterBlocks, group_size = group_height_ * columns_;
    for (uint32_t i = blockIdx.x / kClusterBlocks; i < bands_ * columns_; i += clusters) {
      const uint32_t first_band = i / group_size * group_height_, within = i % group_size;
      const uint32_t height = min(group_height_, bands_ - first_band);
      const uint32_t band = first_band + within % height;
      visit(TileOrigin{int32_t(band * kBandRows + block_rank() * kTileRows),
                       int32_t(within / height * kTileCols)});
    }
  }

  __device__ static uint32_t block_rank() { return blockIdx.x % kClusterBlocks; }

 private:
  static constexpr int kBandRows = kTileRows * kClusterBlocks;
  uint32_t bands_, columns_, group_height_;
};

}  // namespace f2core
