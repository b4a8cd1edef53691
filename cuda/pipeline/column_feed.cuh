// Copies a tile of an operand whose rows run across the depth, a step at a time.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// One thread's share: a chunk of every kRowsPerPass-th row. Rows end with a chunk, and a stage
// gets zeros past all edges.
template <int kStepRows, int kRowBytes, int kThreads, int kPadding = 0>
class ColumnFeed {
 public:
  static constexpr int kLineBytes = kRowBytes + kPadding, kBytes = kStepRows * kLineBytes;
  static constexpr int kCopies = kStepRows * kRowBytes / ptx::kChunkBytes / kThreads;

  // `first` is the tile's first byte, and `rows` and `bytes` are what the operand has from there.
  __device__ void start(const void* first, int64_t pitch_bytes, int rows, int bytes) {
    next_ = static_cast<const char*>(first) + row() * pitch_bytes + chunk() * ptx::kChunkBytes;
    rows_left_ = chunk() * ptx::kChunkBytes < bytes ? rows - row() : 0;
  }

  __device__ void copy(uint32_t tile, int64_t pitch_bytes, int i) {
    const int down = i * kRowsPerPass;
    ptx::copy_chunk(tile + offset_ + down * kLineBytes, next_, down >= rows_left_);
    next_ += kRowsPerPass * pitch_bytes;
    if (i == kCopies - 1) rows_left_ -= kStepRows;
  }

 private:
  static constexpr int kChunks = kRowBytes / ptx::kChunkBytes, kRowsPerPass = kThreads / kChunks;
  static_assert(kStepRows % kRowsPerPass == 0);

  __device__ static int row() { return threadIdx.x / kChunks; }
  __device__ static int chunk() { return threadIdx.x % kChunks; }

  const uint32_t offset_ = ptx::opaque(row() * kLineBytes + chunk() * ptx::kChunkBytes);
  const char* next_;
  int rows_left_;
};

}  // namespace f2core
