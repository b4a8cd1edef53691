// C = A * B for a compressed 2:4 sparse A, on Hopper's sparse tensor cores.
// Architectures: sm_90a
// Needs: CUDA 12.2
//
// The grid is persistent. In each block one thread streams units of A and tiles of B into a ring of
// stages, and each of two consumer warpgroups multiplies one unit by the tile.
#include "common/kernel_record.cuh"
#include "common/sparse_layout.cuh"
#include "pipeline/cluster_sum.cuh"
#include "pipeline/float_epilogue.cuh"
#include "pipeline/sparse_task.cuh"
#include "pipeline/stage_ring.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma_sparse.cuh"

namespace f2core {

using namespace sparse_layout;

// kRowMajor says that B's rows run across the depth.
template <class Input, bool kRowMajor, int kTileCols, int kStages, int kClusterBlocks>
struct SparseProduct {
  // A thin product waits for A to come from memory. Its blocks are small enough for those of the
  // next product to start beside them, and to fetch their first units meanwhile.
  static constexpr bool kIsThin = kTileCols <= 64;
  // The thinnest takes less time than the host needs for a second launch. Its sums fit the boxes.
  static constexpr bool kCanAddSlices = kTileCols == 16;
  // The next kernel may start this many steps before the end, and a block prefetches as many.
  static constexpr int kOverlapSteps = 8;
  static constexpr int kConsumers = 2, kMostResident = kIsThin ? 2 : 1;
  static constexpr int kThreads =
      kConsumers * ptx::kWarpgroupThreads + (kIsThin ? kWarpSize : ptx::kWarpgroupThreads);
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
    return {kThreads, kSharedBytes, kClusterBlocks, kTileRows, kTileCols, kStepDepth,
            1,        kMostResident};
  }

  // Each block of the cluster fetches its share of B's tile, for all of them. The copy engine is
  // slow to fill in zeros, so a narrow B loads only `loaded_cols`. The others give sums that nobody
  // stores.
  __device__ static void load_right(uint32_t stage, const CUtensorMap& b, int loaded_cols, int step,
                                    int col, uint32_t barrier) {
    if constexpr (kRowMajor) {
      const int share = Schedule::block_rank() * (kStepDepth / kClusterBlocks);
#pragma unroll
      for (int square = 0; square < kRightBytes / kSquareBytes; square++) {
        if (square * kSquareBytes >= loaded_cols * kStepBytes) break;
        ptx::load_box<kClusterBlocks>(stage + square * kSquareBytes + share * ptx::kSwizzleBytes, b,
                                      col * Input::kBytes + square * ptx::kSwizzleBytes,
                                      step * kStepDepth + share, barrier);
      }
    } else {
      const int share = Schedule::block_rank() * (loaded_cols / kClusterBlocks);
      ptx::load_box<kClusterBlocks>(stage + share * kStepBytes, b, step * kStepBytes, col + share,
                                    barrier);
    }
  }

  // The second tile of a cluster may lie wholly below the output. Any units do for it.
  __device__ static const char* units_of(const SparseTask& job, Task task, int step) {
    const int unit = task.row < job.c.rows ? task.row / kUnitRows : 0;
    return job.a + step * step_stride(job.c.rows) + unit * int64_t{kUnitBytes};
  }

  __device__ static void prefetch(const SparseTask& job, Schedule schedule) {
    const Task task = schedule.take();
    const int step = threadIdx.x % kWarpSize;
    if (step < min(kOverlapSteps, job.steps_in(task.slice))) {
      ptx::prefetch_bytes(units_of(job, task, job.first_step(task.slice) + step), kLeftBytes);
    }
  }

  // The whole warp walks the schedule, and one lane loads. Every other tile takes its steps
  // backwards, and so begins with the units that are still in L2.
  __device__ static void produce(Ring& ring, Schedule schedule, const SparseTask& job,
                                 const CUtensorMap& b, int loaded_cols) {
    const bool reads_a_once = job.c.cols <= kTileCols;
    for (bool backwards = false; !schedule.finished(); backwards = !backwards) {
      const Task task = schedule.take();
      const int first = job.first_step(task.slice), steps = job.steps_in(task.slice);
      const int handover = schedule.finished() ? max(steps - 1 - kOverlapSteps, 0) : -1;
      if (ptx::is_elected()) {
#pragma unroll 1
        for (int i = 0; i < steps; i++, ring.advance()) {
          const int step = first + (backwards ? steps - 1 - i : i);
          const uint32_t barrier = ring.begin_filling(kLeftBytes + loaded_cols * kStepBytes);
          const uint32_t units = ring.address() + kRightBytes;
          if (reads_a_once) {
            ptx::load_bytes_once(units, units_of(job, task, step), kLeftBytes, barrier);
          } else {
            ptx::load_bytes(units, units_of(job, task, step), kLeftBytes, barrier);
          }
          load_right(ring.address(), b, loaded_cols, step, task.col, barrier);
          if (i == handover) ptx::let_next_kernel_start();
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

  // Each warp has a box of its own. The copy engine empties it, if there is a map of C's bytes.
  template <class Output>
  __device__ static void store_tile(const Sums& sums, float2 bias, const FloatView& c,
                                    const CUtensorMap* c_map, uint32_t address, int row,
                                    int first_col) {
    using Box = OutputBox<Output, kTileCols>;
    const Box box(address);
    const bool leads = threadIdx.x % kWarpSize == 0;
#pragma unroll
    for (int col = 0; col < kTileCols; col += Box::kCols) {
      if (leads) ptx::wait_for_stored_boxes<0>();
      __syncwarp();
      box.fill(&sums[col / 2], bias);
      if (!kIsThin && c_map) {
        ptx::publish_to_copy_engine();
        __syncwarp();
        if (leads) ptx::store_box(*c_map, (first_col + col) * Output::kBytes, row, address);
      } else {
        box.drain(c, row, first_col + col);
      }
    }
  }

  __device__ static void consume(Ring& ring, Schedule schedule, const SparseTask& job,
                                 const CUtensorMap* c_map, uint32_t box, int warp) {
    Sums sums = {};  // never read, but without them ptxas 12.6 and 12.8 serialize the instructions
    while (!schedule.finished()) {
      const Task task = schedule.take();
      const int row = task.row + warp * kBoxRows;
      const float2 bias = bias_of_rows<Input>(job.bias, row);
      multiply_tile(sums, ring, warp / kWarpgroupWarps, job.steps_in(task.slice));
      if (kCanAddSlices && job.adds_slices()) {
        cluster_sum(sums, box, task.slice, job.slices());
        if (task.slice > 0) return;
      }
      with_output_type<Input>(job.entry_bytes, [&](auto output) {
        store_tile<decltype(output)>(sums, bias, job.output(task.slice), c_map, box, row, task.col);
      });
    }
    ptx::wait_for_stored_boxes<0>();
  }

  __device__ static void run(const SparseTask& job, const CUtensorMap& b, int loaded_cols,
                             const CUtensorMap* c_map) {
    extern __shared__ __align__(ptx::kSwizzleAlignment) uint8_t shared[];
    // The shuffle tells the compiler that this is the same for a whole warp.
    const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
    Schedule schedule(job.c.rows, job.c.cols, job.slices(), job.group_height);
    const bool adds_slices = kCanAddSlices && job.adds_slices();
    if (adds_slices) schedule.put_slices_side_by_side(job.slices());
    if (threadIdx.x == kConsumers * ptx::kWarpgroupThreads) ptx::prefetch_tensor_map(b);
    if (warp == kConsumers * kWarpgroupWarps) prefetch(job, schedule);
    Ring ring(shared + kOutputBytes);
    ptx::wait_for_earlier_kernels();

    if (warp / kWarpgroupWarps == kConsumers) {
      if constexpr (!kIsThin) ptx::shrink_registers<kProducerRegisters>();
      if (warp % kWarpgroupWarps == 0) produce(ring, schedule, job, b, loaded_cols);
      if (adds_slices) stand_by_cluster_sum();
    } else {
      if constexpr (!kIsThin) ptx::grow_registers<kConsumerRegisters>();
      consume(ring, schedule, job, c_map, ptx::shared_address(shared) + warp * kBoxBytes, warp);
    }
    ring.close();
  }
};

#define F2CORE_SPARSE_KERNEL(name, cost, Input, row_major, cols, stages, cluster, ...)     \
  using Product_##name = SparseProduct<sparse::Input, row_major, cols, stages, cluster>;   \
  extern "C" __global__ __VA_ARGS__ __launch_bounds__(Product_##name::kThreads,            \
                                                      Product_##name::kMostResident) void  \
      sparse_wgmma_##name(F2CORE_SPARSE_PARAMETERS, const __grid_constant__ CUtensorMap b, \
                          const __grid_constant__ CUtensorMap c_map, int32_t is_mapped,    \
                          int32_t loaded_cols) {                                           \
    Product_##name::run(F2CORE_SPARSE_TASK, b, loaded_cols, is_mapped ? &c_map : nullptr); \
  }                                                                                        \
  F2CORE_PUBLISH(sparse_wgmma_##name, Product_##name::shape(), {"wgmma", cost})

// Pairs of blocks share each tile of B. Single blocks take half the tile, for outputs that do not
// fill the card, and for cards that refuse a cluster launch.
#define F2CORE_SPARSE_KERNELS(form, Input, row_major)                                          \
  F2CORE_SPARSE_KERNEL(paired_##form, 1.0f, Input, row_major, 256, 5, 2, __cluster_dims__(2)); \
  F2CORE_SPARSE_KERNEL(single_##form, 1.4f, Input, row_major, 128, 8, 1);                      \
  F2CORE_SPARSE_KERNEL(thin64_##form, 2.0f, Input, row_major, 64, 5, 1)

// A row-major B comes in squares of 64 columns, so only a column-major one has a thinner tile.
#define F2CORE_COLUMN_KERNELS(dtype, Input)             \
  F2CORE_SPARSE_KERNELS(dtype##_by_cols, Input, false); \
  F2CORE_SPARSE_KERNEL(thin16_##dtype##_by_cols, 7.1f, Input, false, 16, 8, 1)

F2CORE_SPARSE_KERNELS(float16_by_rows, F16, true);
F2CORE_SPARSE_KERNELS(bfloat16_by_rows, BF16, true);
F2CORE_COLUMN_KERNELS(float16, F16);
F2CORE_COLUMN_KERNELS(bfloat16, BF16);
F2CORE_COLUMN_KERNELS(float32, TF32);

}  // namespace f2core
