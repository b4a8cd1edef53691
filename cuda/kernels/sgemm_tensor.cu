// C = alpha * A * B + beta * C at float32's accuracy, from bfloat16 parts on Hopper's tensor cores.
// Architectures: sm_90a
//
// The grid is persistent. In each block one thread streams units of both operands into a ring of
// stages, and each of two consumer warpgroups multiplies half of A's unit by B's. Tiles with
// entries that do not suit tensor cores are left to sgemm_extremes, in sgemm.cu.
#include "common/float_types.cuh"
#include "common/kernel_record.cuh"
#include "common/split_layout.cuh"
#include "pipeline/stage_ring.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/mma.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma_bfloat16.cuh"

namespace f2core {

using namespace split_layout;

constexpr int kSplitThreads = kPanelLines * kCoresAcross;

// Zeros past the edges.
__device__ inline void read_core(float (&entries)[kCoreDepth], const FloatView& lines, int64_t line,
                                 int64_t first) {
  if (lines.has_aligned_rows(4) && lines.holds(line, first + kCoreDepth - 1)) {
#pragma unroll
    for (int i = 0; i < kCoreDepth; i += 4) {
      const float4 run = lines.at<float4>(line, first + i);
      entries[i] = run.x, entries[i + 1] = run.y, entries[i + 2] = run.z, entries[i + 3] = run.w;
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCoreDepth; i++) entries[i] = lines.padded<float>(line, first + i);
  }
}

// Rounds two entries to bfloat16, and leaves in them what that lost.
__device__ inline uint32_t take_parts(float* entries) {
  const uint32_t pair = rounded_pair<sparse::BF16>(entries[0], entries[1]);
  entries[0] -= widened<sparse::BF16>(pair), entries[1] -= widened<sparse::BF16>(pair >> 16);
  return pair;
}

// A block makes a unit from the rows of `lines`, and a thread one line of a core in each part.
extern "C" __global__ __launch_bounds__(kSplitThreads) void sgemm_split(char* units,
                                                                        ExponentRange* ranges,
                                                                        FloatView lines) {
  __shared__ int2 warp_ranges[kSplitThreads / kWarpSize];
  const uint32_t steps = (lines.cols + kStepDepth - 1) / kStepDepth;
  const int warp = threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
  const int line = 8 * warp + lane % 8, core = lane / 8;
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  float entries[kCoreDepth];
  read_core(entries, lines, blockIdx.x / steps * kPanelLines + line,
            blockIdx.x % steps * kStepDepth + core * kCoreDepth);
  ExponentRange range;
#pragma unroll
  for (const float entry : entries) range.include(entry);
  char* target = units + blockIdx.x * int64_t{kUnitBytes} + core_offset(line, core);
#pragma unroll
  for (int part = 0; part < kParts; part++) {
    *reinterpret_cast<uint4*>(target + part * kPartBytes) = {
        take_parts(entries), take_parts(entries + 2), take_parts(entries + 4),
        take_parts(entries + 6)};
  }
  range = range.of_warp();
  if (lane == 0) warp_ranges[warp] = {range.least, range.greatest};
  __syncthreads();
  if (warp == 0) {
    const int2 own = warp_ranges[lane % (kSplitThreads / kWarpSize)];
    range = ExponentRange{own.x, own.y}.of_warp();
    if (lane == 0) ranges[blockIdx.x] = range;
  }
}
F2CORE_PUBLISH(sgemm_split, {kSplitThreads, 0, 1, kPanelLines, kStepDepth, kUnitBytes, 1});

struct TensorSgemm {
  static constexpr int kConsumers = 2, kThreads = (kConsumers + 1) * ptx::kWarpgroupThreads;
  static constexpr int kWarpgroupWarps = ptx::kWarpgroupThreads / kWarpSize, kWarpRows = 16;
  static constexpr int kProducerRegisters = 40, kConsumerRegisters = 232;
  static constexpr int kHalves = 2;  // of a step, each as deep as one instruction

  using Ring = StageRing<4, 2 * kUnitBytes, kConsumers, 1, kWarpSize>;
  using Schedule = TileSchedule<kPanelLines, kPanelLines, 1>;
  using Sums = float[kPanelLines / 2];

  static constexpr LaunchShape shape() {
    return {kThreads, Ring::kSharedBytes, 1, kPanelLines, kPanelLines, kStepDepth, 1};
  }

  // The whole warp walks the schedule, and its first lane loads.
  __device__ static void produce(Ring& ring, Schedule schedule, const char* a, const char* b,
                                 int steps) {
    const int64_t panel_bytes = steps * int64_t{kUnitBytes};
    while (!schedule.finished()) {
      const Task task = schedule.take();
      const char* left = a + task.row / kPanelLines * panel_bytes;
      const char* right = b + task.col / kPanelLines * panel_bytes;
      if (threadIdx.x % kWarpSize == 0) {
#pragma unroll 1
        for (int step = 0; step < steps; step++, left += kUnitBytes, right += kUnitBytes) {
          const uint32_t barrier = ring.begin_filling(), stage = ring.address();
          ptx::load_bytes(stage, left, kUnitBytes, barrier);
          ptx::load_bytes(stage + kUnitBytes, right, kUnitBytes, barrier);
          ring.advance();
        }
      }
      __syncwarp();
    }
  }

  // Of the nine products of parts, three are too small to count. Tensor cores truncate as they add,
  // so the other six come smallest first, and each step starts a new sum.
  __device__ static void multiply_step(Sums& sums, uint32_t stage, int warp) {
    const int lane = threadIdx.x % kWarpSize;
    uint32_t left[kParts][kHalves][4];
#pragma unroll
    for (int i = 0; i < kParts * kHalves; i++) {
      const int own = core_offset(warp * kWarpRows + lane % 16, i % kHalves * 2 + lane / 16);
      ptx::load_matrices(left[i / kHalves][i % kHalves], stage + i / kHalves * kPartBytes + own);
    }
    const uint64_t right = ptx::descriptor(stage + kUnitBytes, kCoreBytes, kEightLineBytes);
    ptx::wgmma_fence();
#pragma unroll
    for (int order = kParts - 1; order >= 0; order--) {
#pragma unroll
      for (int i = 0; i < (order + 1) * kHalves; i++) {
        const int part = i / kHalves, half = i % kHalves;
        const int offset = (order - part) * kPartBytes + core_offset(0, 2 * half);
        ptx::wgmma_bfloat16(sums, left[part][half], ptx::advance_descriptor(right, offset),
                            order < kParts - 1 || i > 0);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<0>();
    ptx::hold_in_place(sums);
  }

  __device__ static void store(const Sums& totals, const FloatView& c, Scales scales, int first_row,
                               int first_col) {
    const int lane = threadIdx.x % kWarpSize;
    const bool overwrites_pairs = c.has_aligned_rows(4) && scales.beta == 0;
#pragma unroll
    for (int pair = 0; pair < kPanelLines / 4; pair++) {
      const int row = first_row + pair % 2 * 8 + lane / 4;
      const int col = first_col + pair / 2 * 8 + lane % 4 * 2;
      const float first = totals[2 * pair], second = totals[2 * pair + 1];
      if (overwrites_pairs && c.holds(row, col + 1)) {
        c.at<float2>(row, col) = {scales.alpha * first, scales.alpha * second};
      } else {
        if (c.holds(row, col)) scales.store(c.at<float>(row, col), first);
        if (c.holds(row, col + 1)) scales.store(c.at<float>(row, col + 1), second);
      }
    }
  }

  // While one consumer adds a step's sums to its totals, the other has the tensor cores.
  __device__ static void consume(Ring& ring, Schedule schedule, UnitRanges ranges,
                                 const FloatView& c, Scales scales, int warp) {
    Sums sums = {};  // never read, but without them ptxas 12.6 and 12.8 serialize the instructions
    while (!schedule.finished()) {
      const Task task = schedule.take();
      const bool is_stored = ranges.suit_tensor_cores(task.row, task.col);
      Sums totals = {};
#pragma unroll 1
      for (int step = 0; step < ranges.steps; step++) {
        ring.wait_until_filled();
        multiply_step(sums, ring.address(), warp);
        ring.advance();
        ring.release_previous();
#pragma unroll
        for (int i = 0; i < kPanelLines / 2; i++) totals[i] += sums[i];
      }
      if (is_stored) store(totals, c, scales, task.row + warp * kWarpRows, task.col);
    }
  }

  __device__ static void run(const char* a, const char* b, UnitRanges ranges, const FloatView& c,
                             Scales scales, int group_height) {
    extern __shared__ __align__(ptx::kSwizzleAlignment) uint8_t stages[];
    // The shuffle tells the compiler that this is the same for a whole warp.
    const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
    Ring ring(stages);
    const Schedule schedule(c.rows, c.cols, 1, group_height);
    ptx::wait_for_earlier_kernels();

    if (warp / kWarpgroupWarps == kConsumers) {
      ptx::shrink_registers<kProducerRegisters>();
      if (warp % kWarpgroupWarps == 0) produce(ring, schedule, a, b, ranges.steps);
    } else {
      ptx::grow_registers<kConsumerRegisters>();
      consume(ring, schedule, ranges, c, scales, warp);
    }
    ring.close();
  }
};

extern "C" __global__ __launch_bounds__(TensorSgemm::kThreads, 1) void sgemm_tensor(
    const char* a, const char* b, const ExponentRange* a_ranges, const ExponentRange* b_ranges,
    FloatView c, float alpha, float beta, int32_t steps, int32_t group_height) {
  TensorSgemm::run(a, b, {a_ranges, b_ranges, steps}, c, {alpha, beta}, group_height);
}
F2CORE_PUBLISH(sgemm_tensor, TensorSgemm::shape(), {"wgmma", 0.45f});

}  // namespace f2core
