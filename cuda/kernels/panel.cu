// Finds the pivots of one panel of an elimination. ops/panel_search.py drives these kernels.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "pipeline/slab.cuh"
#include "ptx/launch_order.cuh"
#include "ptx/shared_memory.cuh"

namespace f2core {

// The 64 spare rows make random candidates span the panel all but surely.
constexpr int kPanelBits = 1024, kCandidates = kPanelBits + 64;
constexpr int kRowsPerThread = 2, kThreads = kCandidates / kRowsPerThread, kSlabWords = 2;
constexpr int kSlabBits = kSlabWords * kWordBits, kStridingThreads = 256;
using PanelSlab = Slab<kThreads, kRowsPerThread, kSlabWords>;

// The host zeroes this once. Rows are stored plus one, so that zero means none.
struct PanelState {
  unsigned long long leaders[kCandidates];  // by leading column, so certainly independent
  unsigned long long others[kCandidates];
  unsigned long long other_count;
  unsigned int tickets;
  Post posts[kPanelBits / kWordBits][kCandidates];  // a narrower panel needs only its own words
};

enum Status : int64_t {
  kHalted = -1,  // an earlier panel is unfinished, so this round did nothing
  kIncomplete,
  kComplete,  // the source rows surely span all the rows without a pivot
};

struct Outcome {
  Status status;
  int64_t sources[kPanelBits];  // the row chosen for each column, or -1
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
// `multipliers` gets a copy of the panel, unless it has no rows.
extern "C" __global__ void nominate_rows(BitView panel, const uint8_t* has_pivot, int64_t stride,
                                         PanelState* state, BitView multipliers) {
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  for_each_cell(multipliers.rows, panel.limbs_per_row(), [&](int64_t row, int64_t limb) {
    multipliers.row(row)[limb] = panel.row(row)[limb];
  });
  for (int64_t i = grid_thread(); i < panel.rows; i += grid_threads()) {
    const int64_t row = i * stride % panel.rows;
    const int column = has_pivot[row] ? -1 : leading_column(panel, row);
    if (column < 0) continue;
    // In dense input half of all rows lead at column 0, so one lane of a warp asks for them all.
    const uint32_t rivals = __match_any_sync(__activemask(), column);
    const bool asks = __ffs(rivals) - 1 == threadIdx.x % kWarpSize;
    if (asks && atomicCAS(&state->leaders[column], 0, row + 1) == 0) continue;
    if (*static_cast<volatile unsigned long long*>(&state->other_count) > kCandidates) continue;
    const unsigned long long place = atomicAdd(&state->other_count, 1);
    if (place < kCandidates) state->others[place] = row + 1;
  }
}
F2CORE_PUBLISH(nominate_rows, {kStridingThreads, 0, 1, 0, 0, 0, 1});

// Gives the thread its rows, or -1 for none: the leaders, with other nominees in the gaps. Every
// block deals them out in the same way. Returns whether no nominee was left out.
__device__ inline bool take_nominees(const PanelState& state, int64_t (&rows)[kRowsPerThread]) {
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ int gaps_of_warp[kWarps];
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  const unsigned long long others = state.other_count;
  int gaps = 0, places[kRowsPerThread];
#pragma unroll
  for (int i = 0; i < kRowsPerThread; i++) {
    rows[i] = int64_t(state.leaders[i * kThreads + threadIdx.x]) - 1;
    const uint32_t empty = __ballot_sync(kAllLanes, rows[i] < 0);
    places[i] = gaps + __popc(empty & ((1u << lane) - 1));
    gaps += __popc(empty);
  }
  if (lane == 0) gaps_of_warp[warp] = gaps;
  __syncthreads();
  gaps = lane < kWarps ? gaps_of_warp[lane] : 0;
  const int first = __reduce_add_sync(kAllLanes, lane < warp ? gaps : 0);
#pragma unroll
  for (int i = 0; i < kRowsPerThread; i++) {
    const int place = first + places[i];
    if (rows[i] < 0 && place < others) rows[i] = int64_t(state.others[place]) - 1;
  }
  return others <= __reduce_add_sync(kAllLanes, gaps);
}

// `multipliers` is a copy of the panel, and says which pivot rows to add to each row. That would
// clear a source row; adding its own pivot row once more leaves that in its place instead.
__device__ inline void adopt_pivot(const BitView& multipliers, int64_t source, int64_t column,
                                   uint8_t* has_pivot) {
  // No other thread has this row, but an atomic need not wait for the old word.
  atomicXor(reinterpret_cast<uint32_t*>(multipliers.row(source)) + column / 32, 1u << column % 32);
  has_pivot[source] = 1;
}

extern "C" __global__ void adopt_pivots(BitView multipliers, const int64_t* sources,
                                        uint8_t* has_pivot) {
  for (int64_t column = grid_thread(); column < multipliers.cols; column += grid_threads()) {
    if (sources[column] >= 0) adopt_pivot(multipliers, sources[column], column, has_pivot);
  }
}
F2CORE_PUBLISH(adopt_pivots, {kStridingThreads});

__device__ inline void forget_nominees(PanelState& state) {
  for (int i = threadIdx.x; i < kCandidates; i += kThreads) state.leaders[i] = 0;
  if (threadIdx.x == 0) state.other_count = 0;
}

// One block's work on one slab.
class SlabTask {
 public:
  __device__ SlabTask(const BitView& panel, PanelState& state, uint32_t launch, int slab)
      : panel_(panel),
        state_(state),
        launch_(launch),
        words_(2 * panel.limbs_per_row()),
        first_(slab * kSlabWords),
        stop_(min(first_ + kSlabWords, words_)) {}

  // Repeats the steps of earlier slabs, and then finds and posts its own.
  __device__ void search(const BitView& basis, Outcome& outcome, const BitView& copy,
                         uint8_t* has_pivot) {
    __shared__ WordSearch<kRowsPerThread, kSlabWords> shared_search;
    auto& word_search = ptx::with_kept_address(shared_search);
    word_search.start();
    int64_t sources[kRowsPerThread];
    const bool took_all = take_nominees(state_, sources);
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      slab_.columns[i] = kNoColumn;
#pragma unroll
      for (int w = 0; w < kSlabWords; w++) {
        if (sources[i] < 0 || first_ + w >= stop_) continue;
        slab_.rows[i][w] = reinterpret_cast<const uint32_t*>(panel_.row(sources[i]))[first_ + w];
      }
    }
    uint32_t multipliers[kRowsPerThread];
    for (int word = 0; word < first_; word++) repeat_step(word, multipliers);
#pragma unroll 1
    for (int word = first_; word < first_ + kSlabWords; word++, slab_.rotate()) {
      if (word >= stop_) continue;
      word_search.run(slab_.rows, multipliers, slab_.columns, kWordBits * word);
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) {
        post(word, i).write(launch_, multipliers[i], slab_.columns[i]);
      }
      word_search.add_to_later_words(slab_.rows, multipliers, stop_ - word - 1);
    }
    // Later steps add rows that are zero in this slab, so it is final.
    if (stop_ < words_) {
      write(basis, nullptr, sources);
      return;
    }
    const bool is_full = write(basis, outcome.sources, sources);
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      if (copy.rows > 0 && slab_.columns[i] != kNoColumn) {
        adopt_pivot(copy, sources[i], slab_.columns[i], has_pivot);
      }
    }
    // Every other search has posted its steps, so it has taken its nominees.
    forget_nominees(state_);
    if (threadIdx.x == 0) outcome.status = took_all || is_full ? kComplete : kIncomplete;
  }

  // Does the steps to a matrix whose column c starts with a one in the source row of c.
  __device__ void invert(const BitView& transform) {
    uint32_t multipliers[kRowsPerThread];
    for (int word = first_; word < words_; word++) {
      repeat_step(word, multipliers);
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) {
        const int bit = slab_.columns[i] - kWordBits * word;
        set_word(slab_.rows[i], word - first_, multipliers[i] ^ (bit >= 0 ? 1u << bit : 0));
      }
    }
    write(transform, nullptr, {});
  }

 private:
  __device__ volatile Post& post(int word, int row) const {
    return state_.posts[word][row * kThreads + threadIdx.x];
  }

  __device__ void repeat_step(int word, uint32_t (&multipliers)[kRowsPerThread]) {
    for (bool has_come = false; !__all_sync(kAllLanes, has_come);) {
      has_come = true;
#pragma unroll
      for (int i = 0; i < kRowsPerThread; i++) {
        has_come &= post(word, i).read(launch_, multipliers[i], slab_.columns[i]);
      }
    }
    slab_.add_source_rows(multipliers, kWordBits * word);
  }

  // Row c of `target` gets the slab of the pivot row for column c, or zeros. If `chosen` is given,
  // it gets that row's source, or -1. Returns whether every column has a pivot.
  __device__ bool write(const BitView& target, int64_t* chosen,
                        const int64_t (&sources)[kRowsPerThread]) const {
    __shared__ bool has_pivot[kPanelBits];
    const auto write_row = [&](int column, const uint32_t (&row)[kSlabWords], int64_t source) {
      if (chosen) chosen[column] = source;
#pragma unroll
      for (int w = 0; w < kSlabWords; w++) {
        if (first_ + w < stop_)
          reinterpret_cast<uint32_t*>(target.row(column))[first_ + w] = row[w];
      }
    };
    for (int column = threadIdx.x; column < kPanelBits; column += kThreads)
      has_pivot[column] = false;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      if (slab_.columns[i] == kNoColumn) continue;
      has_pivot[slab_.columns[i]] = true;
      write_row(slab_.columns[i], slab_.rows[i], sources[i]);
    }
    __syncthreads();
    bool is_full = true;
    for (int column = threadIdx.x; column < panel_.cols; column += kThreads) {
      if (!has_pivot[column]) write_row(column, {}, -1), is_full = false;
    }
    return __syncthreads_and(is_full);
  }

  const BitView& panel_;
  PanelState& state_;
  const uint32_t launch_;
  const int words_, first_, stop_;  // the panel's words, and the range of them in this slab
  PanelSlab slab_;
};

// Gauss-Jordan elimination of the nominees. Both matrices have one row for each column of the
// panel, which is zero if that column has no pivot:
//   basis      the reduced form of the candidates;
//   transform  which of the source rows add up to that row.
// The pivots are adopted in `multipliers`, unless that has no rows.
//
// The host queues rounds before it knows how the last went, whose outcome is `before`. A round on a
// new panel runs only after a complete one, and a repeat only after an incomplete one. Otherwise it
// chooses no source, which makes its update add zeros, and leaves both matrices as they are.
//
// Blocks draw tickets for tasks: first the search of each slab, then each slab of the transform. A
// task waits only for earlier tickets, which running blocks hold. So the kernel finishes however
// few of its blocks are resident at a time.
extern "C" __global__ __launch_bounds__(kThreads) void eliminate_panel(
    BitView panel, PanelState* state, int32_t launch, BitView basis, BitView transform,
    const Outcome* before, int32_t is_repeat, Outcome* outcome, BitView multipliers,
    uint8_t* has_pivot) {
  __shared__ int ticket;
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  const int slabs = (2 * panel.limbs_per_row() + kSlabWords - 1) / kSlabWords;
  if (before && before->status != (is_repeat ? kIncomplete : kComplete)) {
    if (blockIdx.x > 0) return;
    forget_nominees(*state);
    for (int i = threadIdx.x; i < panel.cols; i += kThreads) outcome->sources[i] = -1;
    if (threadIdx.x == 0) outcome->status = before->status == kComplete ? kComplete : kHalted;
    return;
  }
  while (true) {
    // Each block's last ticket is a blank, and the very last one takes the count back to zero.
    if (threadIdx.x == 0) ticket = atomicInc(&state->tickets, 2 * slabs + gridDim.x - 1);
    __syncthreads();
    const int task = __shfl_sync(kAllLanes, ticket, 0);  // tells the compiler that no warp diverges
    if (task >= 2 * slabs) return;
    if (task < slabs) {
      SlabTask(panel, *state, launch, task).search(basis, *outcome, multipliers, has_pivot);
    } else {
      SlabTask(panel, *state, launch, task - slabs).invert(transform);
    }
  }
}
F2CORE_PUBLISH(eliminate_panel, {kThreads, 0, 1, kCandidates, kPanelBits, kSlabBits, 1});

}  // namespace f2core
