// Makes a block's consumer warpgroups use the tensor cores strictly in turn.
//
// Left alone they share the cores evenly, finish a tile together, and leave them idle while they
// all store. In turn they finish one after another, and each stores while the next one counts.
#pragma once

#include "ptx/wgmma.cuh"

namespace f2core {

template <int kConsumers>
class Turns {
 public:
  __device__ Turns(int consumer, bool enabled) : consumer_(consumer), enabled_(enabled) {
    if (consumer == kConsumers - 1) pass();
  }

  __device__ void take() const {
    if (enabled_) asm volatile("bar.sync %0, %1;" ::"r"(barrier(consumer_)), "n"(kPair) : "memory");
  }

  __device__ void pass() const {
    const int next = barrier(consumer_ == kConsumers - 1 ? 0 : consumer_ + 1);
    if (enabled_) asm volatile("bar.arrive %0, %1;" ::"r"(next), "n"(kPair) : "memory");
  }

  // Leaves no barrier half complete.
  __device__ void close() const {
    if (consumer_ == 0) take();
  }

 private:
  static constexpr int kPair = 2 * ptx::kWarpgroupThreads;
  __device__ static int barrier(int consumer) { return 1 + consumer; }  // 0 is __syncthreads

  int consumer_;
  bool enabled_;
};

}  // namespace f2core
