// A ring of shared-memory stages that all of a block's threads fill with cp.async, and then read
// into two sets of register fragments in turn.
#pragma once

#include "ptx/async_copy.cuh"

namespace f2core {

// The most shared memory that an RTX card gives a block.
constexpr int kPortableSharedBytes = 99 * 1024;

// A stage holds one step of the depth, in kParts parts. The kernel supplies:
//   loader.copy_step(stage)       queues this thread's copies of the next step;
//   Fragments::load(stage, part)  reads a part into registers.
template <int kStages, int kStageBytes, int kParts, class Fragments>
class CopyRing {
 public:
  static constexpr int kSharedBytes = kStages * kStageBytes;
  static_assert(kSharedBytes <= kPortableSharedBytes && kParts % 2 == 0);

  __device__ explicit CopyRing(const void* shared) : base_(__cvta_generic_to_shared(shared)) {}

  template <class Loader>
  __device__ void open(Loader& loader) {
#pragma unroll 1
    for (int stage = 0; stage < kStages; stage++) {
      loader.prepare();
      loader.copy_step(base_ + stage * kStageBytes);
      ptx::commit_copies();
    }
    ptx::wait_for_copies<kStages - 1>();
    __syncthreads();
    fragments_[0].load(base_, 0);
  }

  // Calls multiply(fragments) for each part of a step, while the part after it loads. Once the last
  // part is in registers the stage is free, so one barrier serves for reading and for writing.
  template <class Loader, class Multiply>
  __device__ void step(Loader& loader, Multiply multiply) {
    loader.prepare();
#pragma unroll
    for (int part = 0; part < kParts - 1; part++) {
      fragments_[(part + 1) % 2].load(base_ + offset_, part + 1);
      multiply(fragments_[part % 2]);
    }
    const uint32_t freed = base_ + offset_;
    offset_ = offset_ == kSharedBytes - kStageBytes ? 0 : offset_ + kStageBytes;
    ptx::wait_for_copies<kStages - 2>();
    __syncthreads();
    fragments_[0].load(base_ + offset_, 0);
    loader.copy_step(freed);
    ptx::commit_copies();
    multiply(fragments_[1]);
  }

  __device__ void close() const { ptx::wait_for_copies<0>(); }

 private:
  uint32_t base_, offset_ = 0;
  Fragments fragments_[2];
};

}  // namespace f2core
