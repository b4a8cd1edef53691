// Adds up the sums of a cluster's blocks in its first, in the order that float_slices.cu does.
#pragma once

#include "common/grid.cuh"
#include "ptx/barrier.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// Each warp has `room` for its sums, at the same place in every block's shared memory.
// The warps without sums call `stand_by_cluster_sum`.
template <int kCount>
__device__ inline void cluster_sum(float (&sums)[kCount], uint32_t room, int rank, int blocks) {
  const auto place = [&](int i) {
    return room + 4 * (i * kWarpSize + threadIdx.x % kWarpSize * 4);
  };
#pragma unroll
  for (int i = 0; i < kCount; i += 4) {
    ptx::shared_at<float4>(place(i)) = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
  }
  ptx::cluster_sync();
  for (int other = 1; rank == 0 && other < blocks; other++) {
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      const float4 terms = ptx::load_in(place(i), other);
      sums[i] += terms.x, sums[i + 1] += terms.y, sums[i + 2] += terms.z, sums[i + 3] += terms.w;
    }
  }
  ptx::cluster_sync();  // a block must outlive the reads of its memory
}

__device__ inline void stand_by_cluster_sum() { ptx::cluster_sync(), ptx::cluster_sync(); }

}  // namespace f2core
