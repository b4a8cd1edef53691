// Lets an elimination skip the columns that cannot hold a pivot. See ops/live_columns.py.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256;

// `live` starts as zeros, and gets a one for each column in which a row without a pivot has one.
extern "C" __global__ void find_live_columns(BitView a, const uint8_t* has_pivot,
                                             unsigned long long* live) {
  for_each_cell(a.rows, a.limbs_per_row(), [&](int64_t row, int64_t limb) {
    const uint64_t bits = has_pivot[row] ? 0 : a.row(row)[limb];
    if (bits != 0 && (bits & ~static_cast<volatile unsigned long long*>(live)[limb])) {
      atomicOr(&live[limb], bits);
    }
  });
}
F2CORE_PUBLISH(find_live_columns, {kThreads});

// A line is the 32 words that a warp reads at once.
constexpr int kLineWarps = 16, kRowsAtOnce = 4, kMostLinePivots = 64;

// The reduced basis of the rows of one line of columns. Each warp calls each method.
class LineBasis {
 public:
  __device__ uint32_t residue(uint32_t word, int rank) const {
    const int lane = threadIdx.x % kWarpSize;
    uint32_t rest = word;
    for (int first = 0; first < rank; first += kWarpSize) {
      const int column = first + lane < rank ? columns_[first + lane] : -1;
      const uint32_t entry = __shfl_sync(kAllLanes, word, column / 32) >> (column & 31) & 1;
      uint32_t terms = __ballot_sync(kAllLanes, column >= 0 && entry);
      for (; terms != 0; terms &= terms - 1) rest ^= rows_[first + __ffs(terms) - 1][lane];
    }
    return rest;
  }

  // By one warp, while the others wait. `word` is of a residue that is not zero.
  __device__ void add(uint32_t word, int rank) {
    const int lane = threadIdx.x % kWarpSize;
    const int owner = __ffs(__ballot_sync(kAllLanes, word != 0)) - 1;
    const int bit = __ffs(__shfl_sync(kAllLanes, word, owner)) - 1;
    for (int i = 0; i < rank; i++) {
      if (__shfl_sync(kAllLanes, rows_[i][lane], owner) >> bit & 1) rows_[i][lane] ^= word;
    }
    rows_[rank][lane] = word;
    if (lane == 0) columns_[rank] = 32 * owner + bit;
  }

  __device__ uint32_t pivots_in_word(int word, int rank) const {
    uint32_t pivots = 0;
    for (int i = 0; i < rank; i++) pivots |= uint32_t(columns_[i] / 32 == word) << columns_[i] % 32;
    return pivots;
  }

 private:
  uint32_t rows_[kMostLinePivots][kWarpSize];
  int columns_[kMostLinePivots];
};

// A block takes each line of `live`. If the rows without a pivot have a low rank there, it keeps
// only the columns that are independent of those before them in the line.
extern "C" __global__ void __launch_bounds__(kLineWarps* kWarpSize)
    drop_dependent_columns(BitView a, const uint8_t* has_pivot, uint32_t* live) {
  __shared__ LineBasis basis;
  __shared__ int adder;
  const int warp = threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
  const int64_t word = int64_t(blockIdx.x) * kWarpSize + lane;
  const bool is_inside = word < 2 * a.limbs_per_row();
  const int live_count = __reduce_add_sync(kAllLanes, is_inside ? __popc(live[word]) : 0);
  if (live_count <= 1) return;
  int rank = 0;
  for (int64_t top = 0; top < a.rows; top += kLineWarps * kRowsAtOnce) {
    uint32_t rests[kRowsAtOnce];
#pragma unroll
    for (int i = 0; i < kRowsAtOnce; i++) {
      const int64_t row = top + i * kLineWarps + warp;
      const bool counts = is_inside && row < a.rows && !has_pivot[row];
      rests[i] = counts ? reinterpret_cast<const uint32_t*>(a.row(row))[word] : 0;
    }
    while (true) {
      uint32_t offer = 0;
      bool has_offer = false;
#pragma unroll
      for (uint32_t& rest : rests) {
        rest = basis.residue(rest, rank);
        if (__any_sync(kAllLanes, rest != 0)) offer = rest, has_offer = true;
      }
      if (threadIdx.x == 0) adder = 0;
      if (!__syncthreads_or(has_offer)) break;
      if (rank == kMostLinePivots || rank + 1 == live_count) return;
      if (has_offer && lane == 0) atomicMax(&adder, warp);
      __syncthreads();
      if (warp == adder) basis.add(offer, rank);
      rank++;
      __syncthreads();
    }
  }
  if (warp == 0 && is_inside) live[word] = basis.pivots_in_word(lane, rank);
}
F2CORE_PUBLISH(drop_dependent_columns, {kLineWarps * kWarpSize, 0, 1, 0, 0, kMostLinePivots});

// Column i of `target` becomes column `columns[i]` of `source`.
extern "C" __global__ void gather_columns(BitView target, BitView source, const int64_t* columns) {
  for_each_cell(target.rows, target.limbs_per_row(), [&](int64_t row, int64_t limb) {
    const int count = min(target.cols - 64 * limb, int64_t{64});
    uint64_t bits = 0;
#pragma unroll 8
    for (int bit = 0; bit < count; bit++) {
      const uint64_t column = columns[64 * limb + bit];
      bits |= (source.row(row)[column / 64] >> column % 64 & 1) << bit;
    }
    target.row(row)[limb] = bits;
  });
}
F2CORE_PUBLISH(gather_columns, {kThreads});

}  // namespace f2core
