// A ring of shared-memory stages between one producer thread and several consumer warpgroups.
#pragma once

#include "ptx/barrier.cuh"
#include "ptx/shared_memory.cuh"
#include "ptx/wgmma.cuh"

namespace f2core {

// Every thread keeps its own position in the ring. The blocks of a cluster multicast into each
// other's stages, so a stage is free only when the consumers of all of them have released it.
//
// One thread releases for each kTeam. A whole warpgroup is a team if only wgmma reads the stage,
// since its end shows that all are done. Threads that read the stage themselves release by warps.
template <int kStages, int kStageBytes, int kConsumers, int kClusterBlocks,
          int kTeam = ptx::kWarpgroupThreads>
class StageRing {
 public:
  static_assert(kStageBytes % ptx::kSwizzleAlignment == 0);
  static constexpr int kSharedBytes = kStages * (kStageBytes + 2 * sizeof(uint64_t));

  // Every thread of the cluster takes part.
  __device__ explicit StageRing(const void* shared) : base_(ptx::shared_address(shared)) {
    if (threadIdx.x == 0) {
      for (int stage = 0; stage < kStages; stage++) {
        ptx::barrier_init(filled(stage), 1);
        ptx::barrier_init(released(stage),
                          kConsumers * ptx::kWarpgroupThreads / kTeam * kClusterBlocks);
      }
      ptx::barrier_init_fence();
    }
    if constexpr (kClusterBlocks == 1) {
      __syncthreads();
    } else {
      ptx::cluster_sync();
    }
  }

  // Every thread takes part: a block must outlive its neighbours' arrivals on its barriers.
  __device__ void close() const {
    if constexpr (kClusterBlocks > 1) {
      __syncwarp();
      ptx::cluster_sync();
    }
  }

  __device__ uint32_t address() const { return base_ + stage_ * kStageBytes; }

  __device__ void advance() {
    if (++stage_ == kStages) stage_ = 0, parity_ ^= 1;
  }

  // Producer: waits until the stage is free, and returns the barrier that its loads must credit.
  __device__ uint32_t begin_filling(int bytes = kStageBytes) const {
    ptx::barrier_wait(released(stage_), parity_ ^ 1);
    ptx::barrier_arrive_expecting(filled(stage_), bytes);
    return filled(stage_);
  }

  __device__ void wait_until_filled() const { ptx::barrier_wait(filled(stage_), parity_); }

  // Consumer warpgroup: has finished reading the stage before the current one.
  __device__ void release_previous() const {
    const uint32_t barrier = released(stage_ == 0 ? kStages - 1 : stage_ - 1);
    const uint32_t thread = threadIdx.x % kTeam;
    if constexpr (kTeam < ptx::kWarpgroupThreads) __syncwarp();
    if constexpr (kClusterBlocks == 1) {
      if (thread == 0) ptx::barrier_arrive(barrier);
    } else {
      if (thread < kClusterBlocks) ptx::barrier_arrive_in(barrier, thread);
    }
  }

 private:
  __device__ uint32_t filled(int stage) const { return base_ + kStages * kStageBytes + 8 * stage; }
  __device__ uint32_t released(int stage) const { return filled(kStages + stage); }

  uint32_t base_, stage_ = 0, parity_ = 0;
};

}  // namespace f2core
