// C = alpha * A * B + beta * C in true float32, on any card from Ampere on.
// Architectures: sm_80 sm_90 sm_100 sm_120
//
// A block takes one tile. A stage holds both operands with one line for each unit of depth, so a
// thread reads its few rows and columns 16 bytes at a time, and adds their outer product.
#include <type_traits>

#include "common/float_types.cuh"
#include "common/kernel_record.cuh"
#include "common/split_layout.cuh"
#include "pipeline/column_feed.cuh"
#include "pipeline/copy_ring.cuh"
#include "pipeline/strided_feed.cuh"
#include "pipeline/tile_schedule.cuh"

namespace f2core {

enum class Operands {
  kAligned,      // A has aligned columns, and B aligned rows
  kTransposing,  // A is row-major, at any alignment, and is transposed as it is copied
  kStrided,      // both have any strides
};

template <int kTileRows, int kTileCols, int kOwnRows, int kResident,
          Operands kOperands = Operands::kAligned>
struct Sgemm {
  static constexpr int kStepDepth = 16, kStages = 3, kOwnCols = 8, kMostResident = kResident;
  static constexpr int kThreads = kTileRows * kTileCols / (kOwnRows * kOwnCols);
  // A thread's outputs are squares of kRun x kRun, one in each such share of its warp's tile.
  static constexpr int kRun = 4, kLanesDown = 4, kLanesAcross = kWarpSize / kLanesDown;
  static constexpr int kWarpRows = kLanesDown * kOwnRows, kWarpCols = kLanesAcross * kOwnCols;
  static constexpr int kWarpsAcross = kTileCols / kWarpCols;

  static constexpr bool kIsLeftStrided = kOperands != Operands::kAligned;
  static constexpr bool kIsRightStrided = kOperands == Operands::kStrided;

  template <int kSide, bool kIsStrided>
  using Feed = std::conditional_t<kIsStrided, StridedFeed<kSide, kStepDepth, kThreads>,
                                  ColumnFeed<kStepDepth, 4 * kSide, kThreads>>;
  using LeftFeed = Feed<kTileRows, kIsLeftStrided>;
  using RightFeed = Feed<kTileCols, kIsRightStrided>;
  using Sums = float[kOwnRows][kOwnCols];

  // Each four lanes take two rows by two columns of squares, so that their reads merge in pairs.
  __device__ static int own_row() {
    const int warp = threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
    return warp / kWarpsAcross * kWarpRows + kRun * (lane / (2 * kLanesAcross) * 2 + lane % 2);
  }

  __device__ static int own_col() {
    const int warp = threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
    return warp % kWarpsAcross * kWarpCols + kRun * (lane / 2 % kLanesAcross);
  }

  struct Loader {
    static constexpr int kCopies = LeftFeed::kCopies + RightFeed::kCopies;
    int64_t left_pitch, right_pitch;
    LeftFeed left;
    RightFeed right;

    __device__ Loader(const FloatView& a, const FloatView& b, Task task, int slice_depth)
        : left_pitch(kIsLeftStrided ? a.row_stride : a.col_stride),
          right_pitch(kIsRightStrided ? b.col_stride : b.row_stride) {
      const int first = task.slice * slice_depth, depth = min(int(b.rows) - first, slice_depth);
      const int rows = min(int(a.rows) - task.row, kTileRows),
                cols = min(int(b.cols) - task.col, kTileCols);
      if constexpr (kIsLeftStrided) {
        const int64_t depth_bytes = kOperands == Operands::kTransposing ? 4 : a.col_stride;
        left.start(a.address(task.row, first), left_pitch, depth_bytes, rows, depth);
      } else {
        left.start(a.address(task.row, first), left_pitch, depth, 4 * rows);
      }
      if constexpr (kIsRightStrided) {
        right.start(b.address(first, task.col), right_pitch, b.row_stride, cols, depth);
      } else {
        right.start(b.address(first, task.col), right_pitch, depth, 4 * cols);
      }
    }

    __device__ void prepare() {}

    __device__ void copy(uint32_t stage, int i) {
      if (i < LeftFeed::kCopies) return left.copy(stage, left_pitch, i);
      right.copy(stage + LeftFeed::kBytes, right_pitch, i - LeftFeed::kCopies);
    }
  };

  // A part is one unit of depth.
  struct Fragments {
    float left[2][kOwnRows], right[2][kOwnCols];

    __device__ void load(uint32_t stage, int part) {
      const uint32_t a = stage + part * LeftFeed::kLineBytes + 4 * own_row();
      const uint32_t b = stage + LeftFeed::kBytes + part * RightFeed::kLineBytes + 4 * own_col();
#pragma unroll
      for (int i = 0; i < kOwnRows; i += kRun)
        ptx::load_floats(&left[part % 2][i], a + 4 * i * kLanesDown);
#pragma unroll
      for (int j = 0; j < kOwnCols; j += kRun)
        ptx::load_floats(&right[part % 2][j], b + 4 * j * kLanesAcross);
    }

    // Down one column and up the next, so that each instruction reuses an operand of the last.
    __device__ void multiply(Sums& sums, int part) const {
#pragma unroll
      for (int j = 0; j < kOwnCols; j++) {
#pragma unroll
        for (int n = 0; n < kOwnRows; n++) {
          const int i = j % 2 ? kOwnRows - 1 - n : n;
          sums[i][j] = fmaf(left[part % 2][i], right[part % 2][j], sums[i][j]);
        }
      }
    }
  };

  using Ring = CopyRing<kStages, LeftFeed::kBytes + RightFeed::kBytes, kStepDepth, Fragments, 1>;

  static constexpr LaunchShape shape() {
    return {kThreads, Ring::kSharedBytes, 1, kTileRows, kTileCols, kStepDepth, 0, kMostResident};
  }

  __device__ static void store(const Sums& sums, const FloatView& c, Task task, Scales scales) {
    const bool overwrites_runs = c.has_aligned_rows(4) && scales.beta == 0;
#pragma unroll
    for (int i = 0; i < kOwnRows; i++) {
      const int row = task.row + own_row() + i / kRun * kRun * kLanesDown + i % kRun;
#pragma unroll
      for (int j = 0; j < kOwnCols; j += kRun) {
        const int col = task.col + own_col() + j * kLanesAcross;
        const float *run = &sums[i][j], alpha = scales.alpha;
        if (overwrites_runs && c.holds(row, col + kRun - 1)) {
          c.at<float4>(row, col) = {alpha * run[0], alpha * run[1], alpha * run[2], alpha * run[3]};
          continue;
        }
#pragma unroll
        for (int n = 0; n < kRun; n++) {
          if (c.holds(row, col + n)) scales.store(c.at<float>(row, col + n), run[n]);
        }
      }
    }
  }

  __device__ static Task own_task(const FloatView& c, int slices, int group_height) {
    return TileSchedule<kTileRows, kTileCols, 1>(c.rows, c.cols, slices, group_height).take();
  }

  // With several slices of the depth, each has a `c` of its own, below the last.
  __device__ static void run(const FloatView& a, const FloatView& b, FloatView c, Scales scales,
                             int steps, Task task) {
    extern __shared__ __align__(128) uint8_t stages[];
    Loader loader(a, b, task, steps * kStepDepth);
    Ring ring(stages);
    Sums sums = {};
    ring.open(loader);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      ring.step(loader,
                [&](const Fragments& fragments, int part) { fragments.multiply(sums, part); });
    }
    ring.close();
    c.data = c.address(task.slice * c.rows, 0);
    store(sums, c, task, scales);
  }
};

#define F2CORE_SGEMM_KERNEL(kernel, Variant, cost)                                                \
  extern "C" __global__ __launch_bounds__(Variant::kThreads, Variant::kMostResident) void kernel( \
      FloatView a, FloatView b, FloatView c, float alpha, float beta, int32_t steps,              \
      int32_t slices, int32_t group_height) {                                                     \
    Variant::run(a, b, c, {alpha, beta}, steps, Variant::own_task(c, slices, group_height));      \
  }                                                                                               \
  F2CORE_PUBLISH(kernel, Variant::shape(), {"fma", cost})

using Large = Sgemm<128, 128, 8, 2>;
F2CORE_SGEMM_KERNEL(sgemm_large, Large, 1.0f);

// Smaller tiles fill the card sooner, and waste less at ragged edges.
using Medium = Sgemm<128, 64, 8, 3>;
F2CORE_SGEMM_KERNEL(sgemm_medium, Medium, 1.02f);

using Small = Sgemm<64, 64, 4, 4>;
F2CORE_SGEMM_KERNEL(sgemm_small, Small, 1.1f);

// For products too small or too thin to repay a transposed copy of A.
using Transposing = Sgemm<64, 64, 4, 4, Operands::kTransposing>;
F2CORE_SGEMM_KERNEL(sgemm_transposing, Transposing, 1.2f);

// The tiles that sgemm_tensor leaves, because their entries are huge, tiny or not finite.
using Extremes =
    Sgemm<split_layout::kPanelLines, split_layout::kPanelLines, 8, 1, Operands::kStrided>;
extern "C" __global__ __launch_bounds__(Extremes::kThreads, 1) void sgemm_extremes(
    FloatView a, FloatView b, const split_layout::ExponentRange* a_ranges,
    const split_layout::ExponentRange* b_ranges, FloatView c, float alpha, float beta,
    int32_t split_steps, int32_t group_height) {
  const Task task = Extremes::own_task(c, 1, group_height);
  const split_layout::UnitRanges ranges{a_ranges, b_ranges, split_steps};
  if (ranges.suit_tensor_cores(task.row, task.col)) return;
  const int steps = (b.rows + Extremes::kStepDepth - 1) / Extremes::kStepDepth;
  Extremes::run(a, b, c, {alpha, beta}, steps, task);
}
F2CORE_PUBLISH(sgemm_extremes, Extremes::shape());

}  // namespace f2core
