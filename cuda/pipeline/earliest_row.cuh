// Finds the earliest of the rows that a block's threads offer, and shows it to all of them.
//
// Each warp posts its own earliest row, so that one barrier is enough.
#pragma once

#include "common/grid.cuh"

namespace f2core {

// For an object in shared memory. Every thread takes part in each call, with a row of its own.
template <int kThreads, int kWords>
class EarliestRow {
 public:
  static constexpr int kNone = kThreads;

  struct Found {
    int thread;             // or kNone
    const uint32_t* words;  // they last until the call after the next
  };

  // `turn` starts at zero in every thread. word(i) gives word i of the thread's row.
  template <class Word>
  __device__ Found find(int& turn, bool offers, Word word) {
    const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    Posts& posts = posts_[turn++ % kTurns];
    const uint32_t offering = __ballot_sync(kAllLanes, offers);
    if (lane == max(__ffs(offering) - 1, 0)) {
      posts.threads[warp] = offers ? threadIdx.x : kNone;
#pragma unroll
      for (int i = 0; i < kWords; i++) posts.rows[warp][i] = word(i);
    }
    __syncthreads();
    const int thread = __reduce_min_sync(kAllLanes, lane < kWarps ? posts.threads[lane] : kNone);
    const uint32_t* words = posts.rows[min(thread / kWarpSize, kWarps - 1)];
    return {thread, static_cast<const uint32_t*>(__builtin_assume_aligned(words, 16))};
  }

 private:
  static constexpr int kWarps = kThreads / kWarpSize, kTurns = 4;

  struct Posts {
    alignas(16) uint32_t rows[kWarps][(kWords + 3) / 4 * 4];
    int threads[kWarps];
  };

  Posts posts_[kTurns];
};

}  // namespace f2core
