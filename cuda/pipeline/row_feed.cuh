// Copies a tile of an operand whose rows run along the depth, a step at a time, for ldmatrix.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// One thread's share: a chunk of every kRowsPerPass-th row. Past the end of the depth a stage gets
// zeros. Past the last row it may keep what it held, which reaches no output that exists.
// kWholeChunks reads rows to the end of their last chunk, which saves instructions.
template <int kRows, int kStepBytes, int kThreads, bool kWholeChunks>
class RowFeed {
 public:
  static constexpr int kBytes = kRows * kStepBytes, kCopies = kBytes / ptx::kChunkBytes / kThreads;

  // The XOR spreads any eight rows over all the banks.
  __device__ static uint32_t place(int row, int chunk) {
    return row * kStepBytes + (chunk ^ row / (8 / kChunks) % kChunks) * ptx::kChunkBytes;
  }

  // `first` is the tile's first byte, and `rows` and `bytes` are what the operand has from there.
  __device__ void start(const void* first, int64_t pitch_bytes, int rows, int bytes) {
    next_ = static_cast<const char*>(first) + row() * pitch_bytes + chunk() * ptx::kChunkBytes;
    rows_left_ = rows - row(), bytes_left_ = bytes - chunk() * ptx::kChunkBytes;
  }

  __device__ void stop() { rows_left_ = 0; }

  __device__ void copy(uint32_t tile, int64_t pitch_bytes, int i) {
    const int down = i * kRowsPerPass, bytes = max(0, min(bytes_left_, ptx::kChunkBytes));
    const uint32_t target = tile + offset_ + down * kStepBytes;
    if constexpr (kWholeChunks) {
      ptx::copy_chunk(target, next_ + down * pitch_bytes, bytes_left_ <= 0 || down >= rows_left_);
    } else {
      ptx::copy_part_of_chunk(target, next_ + down * pitch_bytes, bytes, down < rows_left_);
    }
    if (i == kCopies - 1) next_ += kStepBytes, bytes_left_ -= kStepBytes;
  }

 private:
  static constexpr int kChunks = kStepBytes / ptx::kChunkBytes, kRowsPerPass = kThreads / kChunks;
  static_assert(kRowsPerPass % 8 == 0 && kRows % kRowsPerPass == 0);

  __device__ static int row() { return threadIdx.x / kChunks; }
  __device__ static int chunk() { return threadIdx.x % kChunks; }

  const uint32_t offset_ = ptx::opaque(place(row(), chunk()));
  const char* next_ = nullptr;
  int rows_left_ = 0, bytes_left_ = 0;
};

}  // namespace f2core
