// C = A * Bt^T or C += A * Bt^T over GF(2), on the tensor cores of any card from Ampere on.
// Architectures: sm_80 sm_86 sm_89 sm_90 sm_100 sm_120
//
// The grid is persistent. All threads copy tiles of A and Bt into a ring of stages, and each of
// eight warps counts common bits for a 64 x 64 square of the tile and keeps the parities.
#include "common/kernel_record.cuh"
#include "pipeline/parity_epilogue.cuh"
#include "pipeline/tile_schedule.cuh"
#include "ptx/async_copy.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/mma.cuh"

namespace f2core {

struct MmaProduct {
  static constexpr int kStepBytes = 64, kStages = 4;
  static constexpr int kTileRows = 128, kTileCols = 256, kSquare = 64;
  static constexpr int kWarpsAcross = kTileCols / kSquare;
  static constexpr int kThreads = kTileRows / kSquare * kWarpsAcross * kWarpSize;
  static constexpr int kStageBytes = (kTileRows + kTileCols) * kStepBytes;
  static constexpr int kSharedBytes = kStages * kStageBytes;
  static constexpr int kChunks = kStepBytes / ptx::kChunkBytes, kRowsPerPass = kThreads / kChunks;
  static constexpr int kMmaBytes = 32, kParts = kStepBytes / kMmaBytes, kStrips = kSquare / 16;
  static_assert(kSharedBytes <= 99 * 1024, "the most that an RTX card gives a block");

  using Schedule = TileSchedule<kTileRows, kTileCols, 1>;
  using Store = ParityStore<kSquare, kSquare>;

  static constexpr LaunchShape shape() {
    return {kThreads, kSharedBytes, 1, kTileRows, kTileCols, 8 * kStepBytes, 1};
  }

  // A stage holds A's rows and then Bt's. The XOR spreads any eight rows over all the banks.
  __device__ static uint32_t place(int row, int chunk) {
    return row * kStepBytes + (chunk ^ row / (8 / kChunks) % kChunks) * ptx::kChunkBytes;
  }

  // One thread's share of an operand: a chunk of every kRowsPerPass-th row.
  template <int kRows>
  struct Feed {
    const BitView& view;
    const char* next = reinterpret_cast<const char*>(view.data);
    int rows_left = 0;

    __device__ void start(int first_row, int first_byte) {
      const int row = first_row + threadIdx.x / kChunks;
      next = reinterpret_cast<const char*>(view.row(row)) + first_byte;
      rows_left = view.rows - row;
    }

    __device__ void copy_step(uint32_t target, int bytes) {
      const char* source = next;
#pragma unroll
      for (int row = 0; row < kRows; row += kRowsPerPass, source += 8 * kRowsPerPass * view.pitch) {
        ptx::copy_chunk(target + row * kStepBytes, source, row < rows_left ? bytes : 0);
      }
      next += kStepBytes;
    }
  };

  // Fills the stages in turn, from one task straight into the next. Past the operands' edges, and
  // after the last task, it fills them with zeros.
  struct Loader {
    Feed<kTileRows> left;
    Feed<kTileCols> right;
    Schedule schedule;
    int steps, steps_left = 0, bytes_left = 0;
    uint32_t stage = 0;

    __device__ void start_task() {
      steps_left = steps, bytes_left = 0;
      if (schedule.finished()) return;
      const Task task = schedule.take();
      const int first = task.slice * steps * kStepBytes + threadIdx.x % kChunks * ptx::kChunkBytes;
      bytes_left = 8 * left.view.limbs() - first;
      left.start(task.row, first), right.start(task.col, first);
    }

    __device__ void copy_step(uint32_t stages) {
      const uint32_t target = stages + stage + place(threadIdx.x / kChunks, threadIdx.x % kChunks);
      const int bytes = max(0, min(bytes_left, ptx::kChunkBytes));
      left.copy_step(target, bytes);
      right.copy_step(target + kTileRows * kStepBytes, bytes);
      ptx::commit_copies();
      bytes_left -= kStepBytes, steps_left--;
      stage = following(stage);
    }
  };

  __device__ static uint32_t following(uint32_t stage) {
    return stage == kSharedBytes - kStageBytes ? 0 : stage + kStageBytes;
  }

  __device__ static int square_row() { return threadIdx.x / kWarpSize / kWarpsAcross * kSquare; }
  __device__ static int square_col() { return threadIdx.x / kWarpSize % kWarpsAcross * kSquare; }

  // A warp's operands for 256 bits of depth, in strips of 16 rows.
  struct Fragments {
    uint32_t left[kStrips][4], right[kStrips][4];

    __device__ void load(uint32_t stage, int part) {
      const int lane = threadIdx.x % kWarpSize, right_row = lane / 16 * 8 + lane % 8;
      const uint32_t a = place(square_row() + lane % 16, 2 * part + lane / 16);
      const uint32_t bt = place(kTileRows + square_col() + right_row, 2 * part + lane / 8 % 2);
#pragma unroll
      for (int strip = 0; strip < kStrips; strip++) {
        ptx::load_matrices(left[strip], stage + a + 16 * strip * kStepBytes);
        ptx::load_matrices(right[strip], stage + bt + 16 * strip * kStepBytes);
      }
    }

    __device__ void count_strip(uint32_t (&counts)[Store::kCounts], int down) const {
#pragma unroll
      for (int across = 0; across < 2 * kStrips; across++) {
        ptx::count_common_bits(&counts[4 * (2 * kStrips * down + across)], left[down],
                               &right[across / 2][across % 2 * 2]);
      }
    }
  };

  // `fragments[0]` holds the step's first part, and ends up holding the next step's.
  __device__ static void count_step(uint32_t (&counts)[Store::kCounts], Fragments (&fragments)[2],
                                    Loader& loader, uint32_t stages, uint32_t& stage) {
    if (loader.steps_left == 0) loader.start_task();
#pragma unroll
    for (int part = 0; part < kParts; part++) {
      // Some counting goes first, so that the tensor cores have work during the rest.
      fragments[part % 2].count_strip(counts, 0);
      if (part == kParts - 1) {
        ptx::wait_for_copies<kStages - 2>();
        __syncthreads();
        stage = following(stage);
      }
      fragments[(part + 1) % 2].load(stages + stage, (part + 1) % kParts);
      fragments[part % 2].count_strip(counts, 1);
      if (part == 0) loader.copy_step(stages);
#pragma unroll
      for (int down = 2; down < kStrips; down++) fragments[part % 2].count_strip(counts, down);
    }
  }

  __device__ static void run(const BitView& a, const BitView& bt, const BitView& c, int steps,
                             int slices, int group_height, bool accumulate) {
    extern __shared__ __align__(128) uint8_t shared[];
    const uint32_t stages = __cvta_generic_to_shared(shared);
    const Store store(c, square_row(), square_col(), steps * 8 * kStepBytes, accumulate);
    Schedule schedule(c.rows, c.cols, slices, group_height);
    Loader loader{{a}, {bt}, schedule, steps};
    ptx::wait_for_earlier_kernels();
    ptx::let_next_kernel_start();

#pragma unroll 1
    for (int filled = 0; filled < kStages - 1; filled++) {
      if (loader.steps_left == 0) loader.start_task();
      loader.copy_step(stages);
    }
    ptx::wait_for_copies<kStages - 2>();
    __syncthreads();
    Fragments fragments[2];
    fragments[0].load(stages, 0);
    for (uint32_t stage = 0; !schedule.finished();) {
      uint32_t counts[Store::kCounts] = {};
#pragma unroll 1
      for (int step = 0; step < steps; step++) count_step(counts, fragments, loader, stages, stage);
      const Task task = schedule.take();
      store(counts, task.row, task.col);
    }
    ptx::wait_for_copies<0>();
  }
};

extern "C" __global__ __launch_bounds__(MmaProduct::kThreads,
                                        1) void product_mma(BitView a, BitView bt, BitView c,
                                                            int32_t steps, int32_t slices,
                                                            int32_t group_height,
                                                            int32_t accumulate) {
  MmaProduct::run(a, bt, c, steps, slices, group_height, accumulate);
}
F2CORE_PUBLISH(product_mma, MmaProduct::shape());

}  // namespace f2core
