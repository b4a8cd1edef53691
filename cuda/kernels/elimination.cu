// The steps of Gaussian elimination that are not products. ops/sweep.py drives them.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "pipeline/block_elimination.cuh"

namespace f2core {

// One block eliminates a panel's candidate rows, one row a thread, in registers. The 64 spare rows
// make random candidates span the panel all but surely.
constexpr int kCandidates = 1024, kPanelBits = kCandidates - 64, kPanelWords = kPanelBits / 32;
constexpr int kThreads = 256;

// Rows are stored plus one, so that zero means none. Zeroed by the host, and again after each use.
struct Nominees {
  unsigned long long leaders[kCandidates];  // by leading column, so certainly independent
  unsigned long long others[kCandidates];
  unsigned long long other_count;
};

__device__ inline int leading_column(const BitView& panel, int64_t row) {
  for (int limb = 0; limb < panel.limbs_per_row(); limb++) {
    if (const uint64_t bits = panel.row(row)[limb]) return 64 * limb + __ffsll(bits) - 1;
  }
  return -1;
}

// Chooses candidates among the rows that are non-zero in the panel and have no pivot yet. Which
// thread wins a place does not matter, since the reduced form is unique. `stride` is coprime to the
// row count: it spreads the first places over the matrix, clear of runs of similar rows.
extern "C" __global__ void nominate_rows(BitView panel, const uint8_t* has_pivot, int64_t stride,
                                         Nominees* nominees) {
  for (int64_t i = grid_thread(); i < panel.rows; i += grid_threads()) {
    const int64_t row = i * stride % panel.rows;
    const int column = has_pivot[row] ? -1 : leading_column(panel, row);
    if (column < 0) continue;
    // In dense input half of all rows lead at column 0, so one lane of a warp asks for them all.
    const uint32_t rivals = __match_any_sync(__activemask(), column);
    const bool asks = __ffs(rivals) - 1 == threadIdx.x % kWarpSize;
    if (asks && atomicCAS(&nominees->leaders[column], 0, row + 1) == 0) continue;
    if (*static_cast<volatile unsigned long long*>(&nominees->other_count) > kCandidates) continue;
    const unsigned long long place = atomicAdd(&nominees->other_count, 1);
    if (place < kCandidates) nominees->others[place] = row + 1;
  }
}
F2CORE_PUBLISH(nominate_rows, {kThreads});

// The row that this thread eliminates, or -1. `all_taken` says that no nominee was left out.
__device__ inline int64_t take_nominee(Nominees& nominees, bool& all_taken) {
  __shared__ uint32_t others_taken;
  if (threadIdx.x == 0) others_taken = 0;
  __syncthreads();
  const unsigned long long others = nominees.other_count;
  int64_t row = int64_t(nominees.leaders[threadIdx.x]) - 1;
  if (row < 0) {
    const uint32_t place = atomicAdd(&others_taken, 1);
    if (place < others) row = int64_t(nominees.others[place]) - 1;
  }
  __syncthreads();
  all_taken = others <= others_taken;
  nominees.leaders[threadIdx.x] = 0;
  if (threadIdx.x == 0) nominees.other_count = 0;
  return row;
}

// Each output has one row for each column of the panel, which is zero if that has no pivot:
//   basis      the reduced form of the candidates;
//   transform  which of the source rows add up to that row;
//   sources    the row chosen for the column, or -1. A last entry says that no row was left out.
//   gathered   the same with 0 for -1, to gather by.
extern "C" __global__ __launch_bounds__(kCandidates,
                                        1) void eliminate_panel(BitView panel, Nominees* nominees,
                                                                BitView basis, BitView transform,
                                                                int64_t* sources,
                                                                int64_t* gathered) {
  __shared__ BlockElimination<kPanelWords> elimination;
  static_assert(decltype(elimination)::kRows == kCandidates);
  const int thread = threadIdx.x, words = 2 * panel.limbs_per_row();
  bool all_taken;
  const int64_t source = take_nominee(*nominees, all_taken);
  if (thread == 0) sources[panel.cols] = all_taken;
  uint32_t row[kPanelWords];
#pragma unroll
  for (int i = 0; i < kPanelWords; i++) {
    row[i] = source >= 0 && i < words ? reinterpret_cast<uint32_t*>(panel.row(source))[i] : 0;
  }
  const int own_column = elimination.run(row);

  const auto write = [&](int column, bool is_pivot) {
    sources[column] = is_pivot ? source : -1;
    gathered[column] = is_pivot ? source : 0;
#pragma unroll
    for (int i = 0; i < kPanelWords; i++) {
      if (i >= words) break;
      const uint32_t bits = is_pivot ? row[i] : 0, pivots = elimination.pivots(i);
      const uint32_t own_bit = is_pivot && i == column / 32 ? 1u << column % 32 : 0;
      reinterpret_cast<uint32_t*>(basis.row(column))[i] = (bits & ~pivots) | own_bit;
      reinterpret_cast<uint32_t*>(transform.row(column))[i] = bits & pivots;
    }
  };
  if (own_column >= 0) write(own_column, true);
  if (thread < panel.cols && !(elimination.pivots(thread / 32) >> thread % 32 & 1))
    write(thread, false);
}
F2CORE_PUBLISH(eliminate_panel, {kCandidates, 0, 1, kCandidates, kPanelBits});

// `multipliers` is a copy of the panel, and says which pivot rows to add to each row. That would
// clear a source row; one more share of its own pivot row leaves that in its place instead.
extern "C" __global__ void adopt_pivots(BitView multipliers, const int64_t* sources,
                                        uint8_t* has_pivot) {
  for (int64_t column = grid_thread(); column < multipliers.cols; column += grid_threads()) {
    if (sources[column] < 0) continue;
    multipliers.row(sources[column])[column / 64] ^= uint64_t{1} << column % 64;
    has_pivot[sources[column]] = 1;
  }
}
F2CORE_PUBLISH(adopt_pivots, {kThreads});

// Raises `from_end`, a count of limbs, to reach the first in which a row without a pivot has a one.
extern "C" __global__ void find_live_limb(BitView a, const uint8_t* has_pivot,
                                          unsigned long long* from_end) {
  unsigned long long farthest = 0;
  for_each_cell(a.rows, a.limbs_per_row(), [&](int64_t row, int64_t limb) {
    if (!has_pivot[row] && a.row(row)[limb] != 0)
      farthest = max(farthest, 0ull + a.limbs_per_row() - limb);
  });
  if (farthest > *static_cast<volatile unsigned long long*>(from_end))
    atomicMax(from_end, farthest);
}
F2CORE_PUBLISH(find_live_limb, {kThreads});

}  // namespace f2core
