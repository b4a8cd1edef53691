// C = A * B for a compressed 2:4 sparse A, with ordered mma.sp, on any card from Ampere on.
// Architectures: sm_80 sm_86 sm_90 sm_100 sm_120
// Needs: CUDA 12.5
//
// A block takes one tile. All threads copy units of A and tiles of B into a ring of stages, and
// each warp multiplies one unit by up to 64 columns.
#include "common/kernel_record.cuh"
#include "common/sparse_layout.cuh"
#include "pipeline/column_feed.cuh"
#include "pipeline/copy_ring.cuh"
#include "pipeline/float_epilogue.cuh"
#include "pipeline/row_feed.cuh"
#include "pipeline/sparse_task.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/mma.cuh"

namespace f2core {

using namespace sparse_layout;

// kRowMajor says that B's rows run across the depth.
template <class Input, bool kRowMajor, int kTileCols>
struct SparseProduct {
  static constexpr bool kIsThin = kTileCols <= 64;
  static constexpr int kTileRows = kIsDataCentreCard || kIsThin ? 256 : 128;
  static constexpr int kStages = kIsDataCentreCard || kTileCols < 64 ? 4 : 3;
  // A part is half of a step, for half of a warp's columns. More would not fit the registers.
  static constexpr int kSplit = 2;
  static constexpr int kWarpCols = kIsThin ? kTileCols : 64, kWarpsAcross = kTileCols / kWarpCols;
  static constexpr int kUnits = kTileRows / kUnitRows, kThreads = kUnits * kWarpsAcross * kWarpSize;
  static constexpr int kMostResident = 256 / kThreads;  // at 256 registers a thread
  static constexpr int kStrips = kUnitRows / 16, kFragmentsAcross = kWarpCols / 8;
  static constexpr int kStepDepth = kStepBytes / Input::kBytes, kPartDepth = kStepDepth / kParts;
  static constexpr int kLeftBytes = kUnits * kUnitBytes;
  static_assert(!kRowMajor || Input::kBytes == 2, "ldmatrix transposes 16-bit entries only");

  // The padding spreads any eight rows over all the banks.
  using RightFeed = std::conditional_t<
      kRowMajor, ColumnFeed<kStepDepth, kTileCols * Input::kBytes, kThreads, ptx::kChunkBytes>,
      RowFeed<kTileCols, kStepBytes, kThreads, true>>;
  using Sums = sparse::Accumulator<sparse::F32>[kStrips][kFragmentsAcross];

  __device__ static int warp_unit() { return threadIdx.x / kWarpSize / kWarpsAcross; }
  __device__ static int warp_col() { return threadIdx.x / kWarpSize % kWarpsAcross * kWarpCols; }

  // Fills a stage with B's tile and then A's units.
  struct Loader {
    static constexpr int kPassBytes = kThreads * ptx::kChunkBytes;
    static constexpr int kCopies = RightFeed::kCopies + (kLeftBytes + kPassBytes - 1) / kPassBytes;
    const char* left;
    int64_t left_stride, right_pitch;
    int steps_left;
    RightFeed right;
    const uint32_t own = ptx::opaque(threadIdx.x * ptx::kChunkBytes);

    __device__ Loader(const SparseTask& job, const FloatView& b, Task task)
        : left(job.a + job.first_step(task.slice) * step_stride(job.c.rows) +
               task.row / kUnitRows * int64_t{kUnitBytes} + threadIdx.x * ptx::kChunkBytes),
          left_stride(step_stride(job.c.rows)),
          right_pitch(kRowMajor ? b.row_stride : b.col_stride),
          steps_left(job.steps_in(task.slice)) {
      const int first = job.first_step(task.slice) * kStepDepth, cols = b.cols - task.col;
      const int depth = min(int(b.rows) - first, steps_left * kStepDepth);
      right.start(b.address(first, task.col), right_pitch, kRowMajor ? depth : cols,
                  (kRowMajor ? cols : depth) * Input::kBytes);
    }

    __device__ void prepare() {}

    __device__ void copy(uint32_t stage, int i) {
      if (i < RightFeed::kCopies) return right.copy(stage, right_pitch, i);
      const int byte = (i - RightFeed::kCopies) * kPassBytes;
      if (byte + kPassBytes <= kLeftBytes || byte + own < kLeftBytes) {
        ptx::copy_chunk(stage + RightFeed::kBytes + byte + own, left + byte);
      }
      // Past the end of the slice, the last step's units come again and are never used.
      if (i == kCopies - 1 && --steps_left > 0) left += left_stride;
    }
  };

  // A warp's operands. The metadata is the whole step's, and the selector picks its half.
  struct Fragments {
    static constexpr int kAcross = kFragmentsAcross / kSplit;
    sparse::FragmentA<Input, kPartDepth> left[2][kStrips];
    sparse::FragmentB<Input, kPartDepth> right[2][kAcross];
    uint32_t metadata[2][kStrips];
    uint32_t left_offset, metadata_offset, right_offsets[2];

    __device__ Fragments() {
      const int lane = threadIdx.x % kWarpSize, unit = RightFeed::kBytes + warp_unit() * kUnitBytes;
      left_offset = ptx::opaque(unit + value_offset(lane % 16, lane / 16));
      metadata_offset = ptx::opaque(unit + kValueBytes + 16 * lane);
      if constexpr (kRowMajor) {
        right_offsets[0] = ptx::opaque(lane * RightFeed::kLineBytes + 2 * warp_col());
        right_offsets[1] = right_offsets[0] + RightFeed::kBytes / 2;
      } else {
        right_offsets[0] = ptx::opaque(RightFeed::place(warp_col() + lane % 8, lane / 8));
        right_offsets[1] = ptx::opaque(right_offsets[0] ^ kStepBytes / 2);
      }
    }

    __device__ void load(uint32_t stage, int part) {
      const int half = part / kSplit;
      if (part == 0) ptx::load_matrices(metadata[0], stage + metadata_offset);
      if (part % kSplit == 0) {
#pragma unroll
        for (int strip = 0; strip < kStrips; strip++) {
          ptx::load_matrices(left[half][strip].registers,
                             stage + left_offset + value_offset(16 * strip, 2 * half));
          metadata[half][strip] = metadata[0][strip];
        }
      }
#pragma unroll
      for (int i = 0; i < kAcross; i++) {
        const int col = 8 * (part % kSplit * kAcross + i);
        if constexpr (kRowMajor) {
          ptx::load_matrices_transposed(right[part % 2][i].registers,
                                        stage + right_offsets[half] + 2 * col);
        } else {
          ptx::load_matrices(right[part % 2][i].registers,
                             stage + right_offsets[half] + col * kStepBytes);
        }
      }
    }

    template <int kHalf>
    __device__ void multiply(Sums& sums, int part) const {
#pragma unroll
      for (int strip = 0; strip < kStrips; strip++) {
#pragma unroll
        for (int i = 0; i < kAcross; i++) {
          auto& sum = sums[strip][part % kSplit * kAcross + i];
          sparse::mma(sum, left[kHalf][strip], right[part % 2][i], sum, metadata[kHalf][strip],
                      sparse::Selector<kHalf>{});
        }
      }
    }
  };

  using Ring = CopyRing<kStages, RightFeed::kBytes + kLeftBytes, kParts * kSplit, Fragments>;

  static constexpr LaunchShape shape() {
    return {kThreads, Ring::kSharedBytes, 1, kTileRows, kTileCols, kStepDepth, 0, kMostResident};
  }

  template <class Output>
  __device__ static void store(const Sums& sums, const FloatView& c, const FloatView& bias,
                               uint32_t address, int first_row, int first_col) {
    using Box = OutputBox<Output, kWarpCols>;
    const Box box(address);
#pragma unroll
    for (int strip = 0; strip < kStrips; strip++) {
      const int row = first_row + strip * kBoxRows;
      const float2 added = bias_of_rows<Input>(bias, row);
#pragma unroll
      for (int col = 0; col < kWarpCols; col += Box::kCols) {
        box.fill(sums[strip][col / 8].registers, added);
        box.drain(c, row, first_col + col);
      }
    }
  }

  __device__ static void run(const SparseTask& job, const FloatView& b) {
    extern __shared__ __align__(128) uint8_t shared[];
    using Schedule = TileSchedule<kTileRows, kTileCols, 1>;
    const Task task = Schedule(job.c.rows, job.c.cols, job.slices(), job.group_height).take();
    Loader loader(job, b, task);
    Ring ring(shared);
    Sums sums = {};
    ring.open(loader);
    const int steps = job.steps_in(task.slice);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      ring.step(loader, [&](const Fragments& fragments, int part) {
        part < kSplit ? fragments.template multiply<0>(sums, part)
                      : fragments.template multiply<1>(sums, part);
      });
    }
    ring.close();
    const uint32_t box = ptx::shared_address(shared) + threadIdx.x / kWarpSize * kBoxBytes;
    with_output_type<Input>(job.entry_bytes, [&](auto output) {
      store<decltype(output)>(sums, job.output(task.slice), job.bias, box,
                              task.row + warp_unit() * kUnitRows, task.col + warp_col());
    });
  }
};

#define F2CORE_SPARSE_KERNEL(name, cost, ...)                                         \
  using Product_##name = SparseProduct<__VA_ARGS__>;                                  \
  extern "C" __global__ __launch_bounds__(                                            \
      Product_##name::kThreads,                                                       \
      Product_##name::kMostResident) void sparse_mma_##name(F2CORE_SPARSE_PARAMETERS, \
                                                            FloatView b) {            \
    Product_##name::run(F2CORE_SPARSE_TASK, b);                                       \
  }                                                                                   \
  F2CORE_PUBLISH(sparse_mma_##name, Product_##name::shape(), {"mma", cost})

#define F2CORE_SPARSE_KERNELS(form, Input, row_major)                      \
  F2CORE_SPARSE_KERNEL(form, 1.7f, sparse::Input, row_major, 128);         \
  F2CORE_SPARSE_KERNEL(thin64_##form, 2.1f, sparse::Input, row_major, 64); \
  F2CORE_SPARSE_KERNEL(thin16_##form, 4.8f, sparse::Input, row_major, 16)

F2CORE_SPARSE_KERNELS(float16_by_rows, F16, true);
F2CORE_SPARSE_KERNELS(float16_by_cols, F16, false);
F2CORE_SPARSE_KERNELS(bfloat16_by_rows, BF16, true);
F2CORE_SPARSE_KERNELS(bfloat16_by_cols, BF16, false);
F2CORE_SPARSE_KERNELS(float32_by_cols, TF32, false);

}  // namespace f2core
