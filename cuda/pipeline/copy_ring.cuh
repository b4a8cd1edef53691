// A ring of shared-memory stages that all of a block's threads fill with cp.async, and then read
// into registers a part ahead of the arithmetic.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// The most shared memory that a block is sure to get: an A100's, or an RTX card's. Tests define the
// macro, to run an RTX card's kernels on any card.
#ifdef F2CORE_AS_RTX_CARD
constexpr bool kIsDataCentreCard = false;
#else
constexpr bool kIsDataCentreCard =
    __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000;
#endif
constexpr int kMostSharedBytes = (kIsDataCentreCard ? 163 : 99) * 1024;

// A stage holds one step of the depth, in kParts parts. The kernel supplies:
//   loader.prepare()              does whatever needs a branch, before a step's copies;
//   loader.copy(stage, i)         queues the i-th of this thread's Loader::kCopies for that step;
//   Fragments::load(stage, part)  reads a part into registers that the part before does not use.
template <int kStages, int kStageBytes, int kParts, class Fragments, int kCopyingParts = kParts - 1>
class CopyRing {
 public:
  static constexpr int kSharedBytes = kStages * kStageBytes;
  static_assert(kSharedBytes <= kMostSharedBytes && kStages > 2 && kParts % 2 == 0);

  __device__ explicit CopyRing(const void* shared) : base_(ptx::shared_address(shared)) {}

  template <class Loader>
  __device__ void open(Loader& loader) {
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; stage++) {
      loader.prepare();
#pragma unroll
      for (int i = 0; i < Loader::kCopies; i++) loader.copy(base_ + stage * kStageBytes, i);
      ptx::commit_copies();
    }
    enter_stage();
  }

  // Calls multiply(fragments, part) for each part of a step, while the part after it loads. The
  // copies go between the loads of the first kCopyingParts, since ptxas keeps that order.
  template <class Loader, class Multiply>
  __device__ void step(Loader& loader, Multiply multiply) {
    loader.prepare();
#pragma unroll
    for (int part = 0; part < kParts - 1; part++) {
      fragments_.load(base_ + current_, part + 1);
#pragma unroll
      for (int i = 0; i < Loader::kCopies; i++) {
        if (i * kCopyingParts / Loader::kCopies == part) loader.copy(base_ + free_, i);
      }
      if (part == kCopyingParts - 1) ptx::commit_copies();
      multiply(fragments_, part);
    }
    // The last part is in registers, so one barrier frees this stage and opens the next.
    free_ = current_;
    current_ = current_ == kSharedBytes - kStageBytes ? 0 : current_ + kStageBytes;
    enter_stage();
    multiply(fragments_, kParts - 1);
  }

  // Afterwards the stages are free for other uses.
  __device__ void close() const {
    ptx::wait_for_copies<0>();
    __syncthreads();
  }

 private:
  __device__ void enter_stage() {
    ptx::wait_for_copies<kStages - 2>();
    __syncthreads();
    fragments_.load(base_ + current_, 0);
  }

  uint32_t base_, current_ = 0, free_ = kSharedBytes - kStageBytes;
  Fragments fragments_;
};

}  // namespace f2core
