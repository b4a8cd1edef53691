// C = A * Bt^T or C += A * Bt^T over GF(2), on Hopper's binary tensor cores.
// Architectures: sm_90a
//
// The grid is persistent. In each block one thread streams tiles of A and Bt into a ring of stages,
// and two warpgroups each count common bits for 64 rows of the tile and keep the parities.
#include "common/kernel_record.cuh"
#include "pipeline/parity_epilogue.cuh"
#include "pipeline/stage_ring.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/tma.cuh"

namespace f2core {

template <int kClusterBlocks>
struct Product {
  using Mma = ptx::WgmmaBits;
  static constexpr int kConsumers = 2, kStages = 4;
  static constexpr int kTileRows = kConsumers * Mma::kRows, kTileCols = Mma::kCols;
  static constexpr int kDepthBytes = ptx::kSwizzleBytes;
  static constexpr int kLeftBytes = kTileRows * kDepthBytes, kRightBytes = kTileCols * kDepthBytes;
  static constexpr int kThreads = (kConsumers + 1) * ptx::kWarpgroupThreads;
  static constexpr int kProducerRegisters = 40, kConsumerRegisters = 232;

  using Ring = StageRing<kStages, kLeftBytes + kRightBytes, kConsumers, kClusterBlocks>;
  using Schedule = TileSchedule<kTileRows, kTileCols, kClusterBlocks>;

  static constexpr LaunchShape shape() {
    return {kThreads, Ring::kSharedBytes, kClusterBlocks, kTileRows, kTileCols, 8 * kDepthBytes, 1};
  }

  // Each block of the cluster fetches its share of Bt's tile, for all of them.
  __device__ static void load_tile(Ring& ring, const CUtensorMap& a, const CUtensorMap& bt,
                                   TileOrigin tile, int steps) {
    const int share = Schedule::block_rank() * (kTileCols / kClusterBlocks);
    for (int step = 0; step < steps; step++, ring.advance()) {
      const uint32_t barrier = ring.begin_filling();
      ptx::load_box(ring.address(), a, step * kDepthBytes, tile.row, barrier);
      ptx::load_box<kClusterBlocks>(ring.address() + kLeftBytes + share * kDepthBytes, bt,
                                    step * kDepthBytes, tile.col + share, barrier);
    }
  }

  __device__ static void count_tile(Ring& ring, uint32_t (&counts)[Mma::kAccumulators],
                                    int consumer, int steps) {
    for (int step = 0; step < steps; step++, ring.advance()) {
      const uint64_t a = ptx::tile_descriptor(ring.address() + consumer * Mma::kRows * kDepthBytes);
      const uint64_t bt = ptx::tile_descriptor(ring.address() + kLeftBytes);
      ring.wait_until_filled();
      ptx::wgmma_fence();
#pragma unroll
      for (int byte = 0; byte < kDepthBytes; byte += Mma::kDepthBytes) {
        Mma::issue(counts, ptx::advance_descriptor(a, byte), ptx::advance_descriptor(bt, byte),
                   step > 0 || byte > 0);
      }
      ptx::wgmma_commit();
      // This step stays in flight while the stage of the one before goes back to the producer.
      ptx::wgmma_wait<1>();
      if (step > 0) ring.release_previous();
    }
    ptx::wgmma_wait<0>();
    ptx::hold_in_place(counts);
    ring.release_previous();
  }

  __device__ static void run(const CUtensorMap& a, const CUtensorMap& bt, const BitView& c,
                             int steps, int group_height, bool accumulate) {
    extern __shared__ __align__(ptx::kSwizzleAlignment) uint8_t stages[];
    const int warpgroup = threadIdx.x / ptx::kWarpgroupThreads;
    const bool loads = threadIdx.x == kConsumers * ptx::kWarpgroupThreads;
    if (loads) ptx::prefetch_tensor_map(a), ptx::prefetch_tensor_map(bt);
    Ring ring(stages);
    const Schedule schedule(c.rows, c.cols, group_height);
    ptx::wait_for_earlier_kernels();
    ptx::let_next_kernel_start();

    if (warpgroup == kConsumers) {
      ptx::shrink_registers<kProducerRegisters>();
      if (loads) schedule.for_each([&](TileOrigin tile) { load_tile(ring, a, bt, tile, steps); });
    } else {
      ptx::grow_registers<kConsumerRegisters>();
      uint32_t counts[Mma::kAccumulators];
      schedule.for_each([&](TileOrigin tile) {
        count_tile(ring, counts, warpgroup, steps);
        store_parities(counts, c, tile.row + threadIdx.x / kWarpSize * 16, tile.col, accumulate);
      });
    }
    ring.close();
  }
};

// Pairs of blocks share each tile of Bt, which takes a third off the traffic from L2.
extern "C" __global__ __cluster_dims__(2)
    __launch_bounds__(Product<2>::kThreads,
                      1) void product_wgmma_paired(const __grid_constant__ CUtensorMap a,
                                                   const __grid_constant__ CUtensorMap bt,
                                                   BitView c, int32_t steps, int32_t group_height,
                                                   int32_t accumulate) {
  Product<2>::run(a, bt, c, steps, group_height, accumulate);
}
F2CORE_PUBLISH(product_wgmma_paired, Product<2>::shape());

// For outputs one tile high, and for cards that refuse a cluster launch.
extern "C" __global__ __launch_bounds__(Product<1>::kThreads, 1) void product_wgmma_single(
    const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap bt, BitView c,
    int32_t steps, int32_t group_height, int32_t accumulate) {
  Product<1>::run(a, bt, c, steps, group_height, accumulate);
}
F2CORE_PUBLISH(product_wgmma_single, Product<1>::shape());

}  // namespace f2core
