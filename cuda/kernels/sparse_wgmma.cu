// C = A * B for a compressed 2:4 sparse A, on Hopper's sparse tensor cores.
// Architectures: sm_90a
// Needs: CUDA 12.2
//
// The grid is persistent. In each block one thread streams units of A and tiles of B into a ring of
// stages, and each of two consumer warpgroups multiplies one unit by the tile.
#include "common/kernel_record.cuh"
#include "common/sparse_layout.cuh"
#include "pipeline/float_epilogue.cuh"
#include "pipeline/stage_ring.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma_sparse.cuh"

namespace f2core {

using namespace sparse_layout;

struct SparseOutput {
  const FloatView& view;
  const CUtensorMap& map;  // of its bytes, if `is_mapped`
  int entry_bytes;
  bool is_mapped;
};

// kRowMajor says that B's rows run across the depth.
template <class Input, bool kRowMajor, int kTileCols, int kStages, int kClusterBlocks>
struct SparseProduct {
  static constexpr int kConsumers = 2, kThreads = (kConsumers + 1) * ptx::kWarpgroupThreads;
  static constexpr int kWarpgroupWarps = ptx::kWarpgroupThreads / kWarpSize;
  static constexpr int kProducerRegisters = 40, kConsumerRegisters = 232;
  static constexpr int kTileRows = kConsumers * kUnitRows, kStepDepth = kStepBytes / Input::kBytes;
  static constexpr int kRightBytes = kTileCols * kStepBytes, kLeftBytes = kConsumers * kUnitBytes;
  // A row-major B comes in squares whose rows are as wide as the swizzle.
  static constexpr int kSquareBytes = kStepDepth * ptx::kSwizzleBytes;
  static constexpr int kOutputBytes = kConsumers * kWarpgroupWarps * kBoxBytes;

  using Ring = StageRing<kStages, kRightBytes + kLeftBytes, kConsumers, kClusterBlocks, kWarpSize>;
  using Schedule = TileSchedule<kTileRows, kTileCols, kClusterBlocks>;
  using Sums = float[kTileCols / 2];

  static constexpr LaunchShape shape() {
    constexpr int kSharedBytes = kOutputBytes + Ring::kSharedBytes;
    return {kThreads, kSharedBytes, kClusterBlocks, kTileRows, kTileCols, kStepDepth, 1};
  }

  // Each block of the cluster fetches its share of B's tile, for all of them.
  __device__ static void load_right(uint32_t stage, const CUtensorMap& b, int step, int col,
                                    uint32_t barrier) {
    if constexpr (kRowMajor) {
      const int share = Schedule::block_rank() * (kStepDepth / kClusterBlocks);
#pragma unroll
      for (int square = 0; square < kRightBytes / kSquareBytes; square++) {
        ptx::load_box<kClusterBlocks>(stage + square * kSquareBytes + share * ptx::kSwizzleBytes, b,
                                      col * Input::kBytes + square * ptx::kSwizzleBytes,
                                      step * kStepDepth + share, barrier);
      }
    } else {
      const int share = Schedule::block_rank() * (kTileCols / kClusterBlocks);
      ptx::load_box<kClusterBlocks>(stage + share * kStepBytes, b, step * kStepBytes, col + share,
                                    barrier);
    }
  }

  // The whole warp walks the schedule, and its first lane loads. Every other tile takes its steps
  // backwards, and so begins with the units that are still in L2.
  __device__ static void produce(Ring& ring, Schedule schedule, const char* a, const CUtensorMap& b,
                                 int64_t rows, int steps) {
    for (bool backwards = false; !schedule.finished(); backwards = !backwards) {
      const Task task = schedule.take();
      // The second tile of a cluster may lie wholly below the output. Any units do for it.
      const char* units = a + (task.row < rows ? task.row / kUnitRows : 0) * int64_t{kUnitBytes};
      if (threadIdx.x % kWarpSize == 0) {
#pragma unroll 1
        for (int i = 0; i < steps; i++, ring.advance()) {
          const int step = backwards ? steps - 1 - i : i;
          const uint32_t barrier = ring.begin_filling();
          ptx::load_bytes(ring.address() + kRightBytes, units + step * step_stride(rows),
                          kLeftBytes, barrier);
          load_right(ring.address(), b, step, task.col, barrier);
        }
      }
      __syncwarp();
    }
  }

  template <int kPart>
  __device__ static void multiply_part(Sums& sums, uint32_t unit, uint32_t stage, uint32_t metadata,
                                       bool add) {
    constexpr int kRightPartBytes = (kRowMajor ? kSquareBytes : kStepBytes) / kParts;
    const uint64_t a = ptx::descriptor(unit, kCoreBytes, kEightRowBytes);
    const uint64_t b = ptx::tile_descriptor(stage, kSquareBytes);
    ptx::wgmma_sparse<Input, kRowMajor, kPart>(
        sums, ptx::advance_descriptor(a, kPart * kEightRowBytes / kParts),
        ptx::advance_descriptor(b, kPart * kRightPartBytes), metadata, add);
  }

  // A step owns its metadata register to its end. Meanwhile the other consumer's step runs.
  __device__ static void multiply_tile(Sums& sums, Ring& ring, int consumer, int steps) {
    const uint32_t own_word = kValueBytes + threadIdx.x % ptx::kWarpgroupThreads * 4;
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      const uint32_t stage = ring.address(), unit = stage + kRightBytes + consumer * kUnitBytes;
      ring.wait_until_filled();
      const uint32_t metadata = ptx::shared_at<volatile uint32_t>(unit + own_word);
      ptx::wgmma_fence();
      multiply_part<0>(sums, unit, stage, metadata, step > 0);
      multiply_part<1>(sums, unit, stage, metadata, true);
      ptx::wgmma_commit();
      ring.advance();
      ptx::wgmma_wait<0>();
      ptx::keep_metadata(metadata);
      ring.release_previous();
    }
    ptx::hold_in_place(sums);
  }

  // Each warp has a box of its own, which the copy engine empties if it can reach the output.
  template <class Output>
  __device__ static void store_tile(const Sums& sums, const SparseOutput& c, uint32_t box, int row,
                                    int first_col) {
    const bool leads = threadIdx.x % kWarpSize == 0;
#pragma unroll
    for (int col = 0; col < kTileCols; col += kBoxRowBytes / Output::kBytes) {
      if (leads) ptx::wait_for_stored_boxes<0>();
      __syncwarp();
      fill_box<Output>(box, &sums[col / 2]);
      if (c.is_mapped) {
        ptx::publish_to_copy_engine();
        __syncwarp();
        if (leads) ptx::store_box(c.map, (first_col + col) * Output::kBytes, row, box);
      } else {
        drain_box<Output>(c.view, box, row, first_col + col);
      }
    }
  }

  __device__ static void consume(Ring& ring, Schedule schedule, const SparseOutput& c, uint32_t box,
                                 int steps, int warp) {
    Sums sums = {};  // never read, but without them ptxas 12.6 and 12.8 serialize the instructions
    while (!schedule.finished()) {
      const Task task = schedule.take();
      multiply_tile(sums, ring, warp / kWarpgroupWarps, steps);
      with_output_type<Input>(c.entry_bytes, [&](auto output) {
        store_tile<decltype(output)>(sums, c, box, task.row + warp * kBoxRows, task.col);
      });
    }
    ptx::wait_for_stored_boxes<0>();
  }

  __device__ static void run(const char* a, const CUtensorMap& b, const SparseOutput& c, int steps,
                             int group_height) {
    extern __shared__ __align__(ptx::kSwizzleAlignment) uint8_t shared[];
    // The shuffle tells the compiler that this is the same for a whole warp.
    const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
    if (threadIdx.x == kConsumers * ptx::kWarpgroupThreads) ptx::prefetch_tensor_map(b);
    Ring ring(shared + kOutputBytes);
    const Schedule schedule(c.view.rows, c.view.cols, 1, group_height);
    ptx::wait_for_earlier_kernels();
    ptx::let_next_kernel_start();

    if (warp / kWarpgroupWarps == kConsumers) {
      ptx::shrink_registers<kProducerRegisters>();
      if (warp % kWarpgroupWarps == 0) produce(ring, schedule, a, b, c.view.rows, steps);
    } else {
      ptx::grow_registers<kConsumerRegisters>();
      consume(ring, schedule, c, ptx::shared_address(shared) + warp * kBoxBytes, steps, warp);
    }
    ring.close();
  }
};

#define F2CORE_SPARSE_KERNEL(kernel, Variant, cost, ...)                                      \
  extern "C" __global__ __VA_ARGS__ __launch_bounds__(Variant::kThreads, 1) void kernel(      \
      const char* a, const __grid_constant__ CUtensorMap b, FloatView c, int32_t entry_bytes, \
      int32_t steps, int32_t group_height, const __grid_constant__ CUtensorMap c_map,         \
      int32_t is_mapped) {                                                                    \
    Variant::run(a, b, {c, c_map, entry_bytes, is_mapped != 0}, steps, group_height);         \
  }                                                                                           \
  F2CORE_PUBLISH(kernel, Variant::shape(), {"wgmma", cost})

// Pairs of blocks share each tile of B. Single blocks take half the tile, for outputs that do not
// fill the card, and for cards that refuse a cluster launch.
#define F2CORE_SPARSE_KERNELS(form, Input, row_major)                                         \
  using Paired_##form = SparseProduct<sparse::Input, row_major, 256, 5, 2>;                   \
  using Single_##form = SparseProduct<sparse::Input, row_major, 128, 8, 1>;                   \
  F2CORE_SPARSE_KERNEL(sparse_wgmma_paired_##form, Paired_##form, 1.0f, __cluster_dims__(2)); \
  F2CORE_SPARSE_KERNEL(sparse_wgmma_single_##form, Single_##form, 1.4f)

F2CORE_SPARSE_KERNELS(float16_by_rows, F16, true);
F2CORE_SPARSE_KERNELS(float16_by_cols, F16, false);
F2CORE_SPARSE_KERNELS(bfloat16_by_rows, BF16, true);
F2CORE_SPARSE_KERNELS(bfloat16_by_cols, BF16, false);
F2CORE_SPARSE_KERNELS(float32_by_cols, TF32, false);

}  // namespace f2core
