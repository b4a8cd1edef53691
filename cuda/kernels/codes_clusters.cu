// Searches connected clusters for words, with a warp for each task. See common/cluster_walk.h.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/cluster_walk.h"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 1024;
constexpr unsigned kAllLanes = ~0u;

template <class Number>
struct Warp {
  using Index = Number;
  static constexpr int kSize = 32, kGroupSize = 8;

  __device__ static int lane() { return threadIdx.x % kSize; }
  __device__ static void sync() { __syncwarp(); }
  __device__ static int32_t sum(int32_t value) { return __reduce_add_sync(kAllLanes, value); }
  __device__ static int32_t least(int32_t value) { return __reduce_min_sync(kAllLanes, value); }

  // Once for the warp. Each lane gets the count before.
  __device__ static int64_t add(int64_t* count, int64_t more) {
    unsigned long long before = 0;
    if (lane() == 0) before = atomicAdd(reinterpret_cast<unsigned long long*>(count), more);
    return __shfl_sync(kAllLanes, before, 0);
  }

  // Returns how many lanes have added their number.
  __device__ static int append_if(Index* end, int32_t number, bool is_kept) {
    const unsigned kept = __ballot_sync(kAllLanes, is_kept);
    if (is_kept) end[__popc(kept & ((1u << lane()) - 1))] = number;
    return __popc(kept);
  }

  // These are for single lanes, several of which may call at once. No score leaves its 15 bits.
  __device__ static void add_score(int16_t* scores, unsigned index, int change) {
    atomicAdd(reinterpret_cast<unsigned*>(scores) + index / 2, unsigned(change) << index % 2 * 16);
  }
  __device__ static int32_t count_one(int32_t* count) { return atomicAdd(count, 1); }
  __device__ static bool set_sign(int16_t* scores, unsigned index) {
    const unsigned bit = 0x8000u << index % 2 * 16;
    return !(atomicOr(reinterpret_cast<unsigned*>(scores) + index / 2, bit) & bit);
  }
};

// Each warp has `bytes` of shared memory.
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    codes_clusters(const ClusterTables* __restrict__ tables, ClusterCourse* course, int32_t* ring,
                   int32_t* words, int64_t shift, int64_t end, int32_t steps, int32_t splits,
                   int32_t bytes) {
  extern __shared__ uint32_t shared[];
  void* const memory = shared + threadIdx.x / 32 * (bytes / 4);
  ClusterWalk<Warp<uint16_t>>(*tables, course, ring, words, memory)
      .run({shift, end, steps, splits});
}
F2CORE_PUBLISH(codes_clusters, {kThreads});

// For long codes. Each warp has a row of `workspaces`.
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    codes_clusters_global(const ClusterTables* __restrict__ tables, ClusterCourse* course,
                          int32_t* ring, int32_t* words, int64_t shift, int64_t end, int32_t steps,
                          int32_t splits, BitView workspaces) {
  void* const memory = workspaces.row((blockIdx.x * blockDim.x + threadIdx.x) / 32);
  ClusterWalk<Warp<int32_t>>(*tables, course, ring, words, memory).run({shift, end, steps, splits});
}
F2CORE_PUBLISH(codes_clusters_global, {kThreads});

}  // namespace f2core
