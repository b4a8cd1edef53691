// Copies a tile of floats of any strides, a step at a time, with one line for each unit of depth.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// It is quickest where rows run along the depth: eight lanes then take a sector of one row, and the
// padding spreads their words over the banks. Past the end of the depth a stage gets zeros; past
// the last row, nothing.
template <int kRows, int kStepDepth, int kThreads>
class StridedFeed {
 public:
  static constexpr int kLineBytes = 4 * (kRows + 4), kBytes = kStepDepth * kLineBytes;
  static constexpr int kCopies = kRows * kStepDepth / kThreads;

  // `first` is the tile's first entry, and `rows` and `depth` are what the operand has from there.
  __device__ void start(const void* first, int64_t pitch_bytes, int64_t depth_bytes, int rows,
                        int depth) {
    next_ = static_cast<const char*>(first) + row() * pitch_bytes + entry() * depth_bytes;
    depth_bytes_ = depth_bytes, rows_left_ = rows - row(), depth_left_ = depth - entry();
  }

  __device__ void copy(uint32_t tile, int64_t pitch_bytes, int i) {
    const int along = i * kSector % kStepDepth,
              down = i * kSector / kStepDepth * kThreads / kSector;
    ptx::copy_word(tile + offset_ + along * kLineBytes + 4 * down,
                   next_ + down * pitch_bytes + along * depth_bytes_, along >= depth_left_,
                   down < rows_left_);
    if (i == kCopies - 1) next_ += kStepDepth * depth_bytes_, depth_left_ -= kStepDepth;
  }

 private:
  static constexpr int kSector = 8;

  __device__ static int row() { return threadIdx.x / kSector; }
  __device__ static int entry() { return threadIdx.x % kSector; }

  const uint32_t offset_ = ptx::opaque(entry() * kLineBytes + 4 * row());
  const char* next_;
  int64_t depth_bytes_;
  int rows_left_, depth_left_;
};

}  // namespace f2core
