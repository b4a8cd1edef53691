// Gauss-Jordan elimination of members that do not fit registers, with a block for each.
// Architectures: sm_80 sm_90 sm_100 sm_120
//
// A member is copied to the block's workspace, a word of every row after another, with the
// right-hand side or the identity behind it. Each step finds the pivots of one word, and Four
// Russians tables then pass it on to the later words. Rows never move.
#include "common/kernel_record.cuh"
#include "pipeline/batch_goal.cuh"
#include "pipeline/slab.cuh"

namespace f2core {

constexpr int kThreads = 512, kResident = 2, kSlabWords = 4, kMostColumns = 16384;

template <int kOwn>
class LargeMember {
 public:
  __device__ LargeMember(const BatchTask& task, uint32_t* workspace)
      : task_(task),
        workspace_(workspace),
        left_words_((int(task.a.cols) + 31) / 32),
        words_(left_words_ +
               (task.goal == Goal::kInvert ? left_words_ : task.goal == Goal::kSolve)) {}

  __device__ void run(int64_t n) {
    __shared__ WordSearch<kOwn> search;
    __shared__ uint32_t pivots[kMostColumns / kWordBits];
    __syncthreads();
    search.start();
    for (int word = threadIdx.x; word < left_words_; word += kThreads) pivots[word] = 0;
    load(n);
    __syncthreads();
    int rank = 0, places[kOwn];
    for (int word = 0; word < left_words_ && rank < task_.rows; word++) {
      uint32_t words[kOwn][1], multipliers[kOwn], any = 0;
#pragma unroll
      for (int i = 0; i < kOwn; i++) words[i][0] = has_row(i) ? at(i, word) : 0;
      search.run(words, multipliers, slab_.columns, kWordBits * word);
#pragma unroll
      for (int i = 0; i < kOwn; i++) {
        const int bit = slab_.columns[i] - kWordBits * word;
        if (bit >= 0) atomicOr(pivots + word, 1u << bit);
        any |= multipliers[i];
      }
      const bool changes_rows = __syncthreads_or(any != 0);
#pragma unroll
      for (int i = 0; i < kOwn; i++) {
        const int bit = slab_.columns[i] - kWordBits * word;
        if (bit >= 0) places[i] = rank + __popc(pivots[word] & ((1u << bit) - 1));
      }
      rank += __popc(pivots[word]);
      // Only the reduced form needs the word itself.
      if (changes_rows) update(word + (task_.goal != Goal::kRref), multipliers, kWordBits * word);
    }
    store(n, rank, places);
  }

 private:
  __device__ static int row(int own) { return own * kThreads + threadIdx.x; }
  __device__ bool has_row(int own) const { return row(own) < task_.rows; }
  __device__ uint32_t& at(int own, int word) const {
    return workspace_[word * task_.rows + row(own)];
  }

  __device__ void load(int64_t n) {
#pragma unroll
    for (int i = 0; i < kOwn; i++) {
      slab_.columns[i] = kNoColumn;
      if (!has_row(i)) continue;
      const uint32_t* const given = words_of(task_.a, n * task_.rows + row(i));
#pragma unroll 8
      for (int word = 0; word < left_words_; word++) at(i, word) = given[word];
      for (int word = left_words_; word < words_; word++) {
        const uint32_t unit = uint32_t(word - left_words_ == row(i) / 32) << row(i) % 32;
        at(i, word) = task_.goal == Goal::kSolve ? task_.right_side(n, row(i)) : unit;
      }
    }
  }

  __device__ void update(int first, const uint32_t (&multipliers)[kOwn], int first_column) {
    for (; first < words_; first += kSlabWords) {
      for_each_entry(first, [](uint32_t& held, const uint32_t& stored) { held = stored; });
      slab_.add_source_rows(multipliers, first_column);
      for_each_entry(first, [](const uint32_t& held, uint32_t& stored) { stored = held; });
    }
  }

  // Of the slab from word `first` on. What lies outside the member holds junk, which stays there.
  template <class Visit>
  __device__ void for_each_entry(int first, Visit visit) {
    uint32_t* stored = &at(0, first);
    asm volatile("" : "+l"(stored));  // or the compiler would keep every address in a register
#pragma unroll
    for (int w = 0; w < kSlabWords; w++, stored += task_.rows) {
#pragma unroll
      for (int i = 0; i < kOwn; i++) {
        if (has_row(i) && first + w < words_) visit(slab_.rows[i][w], stored[i * kThreads]);
      }
    }
  }

  __device__ void store(int64_t n, int rank, const int (&places)[kOwn]) const {
    const Goal goal = task_.goal;
    bool contradicts = false;
#pragma unroll
    for (int i = 0; i < kOwn; i++) {
      const bool is_free = goal == Goal::kSolve && has_row(i) && slab_.columns[i] == kNoColumn;
      contradicts |= is_free && at(i, left_words_);
    }
    const bool has_succeeded =
        goal == Goal::kSolve ? !__syncthreads_or(contradicts) : rank == task_.rows;
    if (threadIdx.x == 0) task_.note_outcome(n, rank, has_succeeded);
    if (goal == Goal::kRank || (goal != Goal::kRref && !has_succeeded)) return;
#pragma unroll
    for (int i = 0; i < kOwn; i++) {
      const int column = slab_.columns[i];
      if (goal == Goal::kRref && rank <= row(i) && row(i) < task_.most_pivots()) {
        task_.note_pivot(n, row(i), -1);
      }
      if (column == kNoColumn) continue;
      if (goal == Goal::kSolve) {
        if (at(i, left_words_)) task_.set_unknown(n, column);
        continue;
      }
      if (goal == Goal::kRref) task_.note_pivot(n, places[i], column);
      uint32_t* const result = words_of(task_.target, n * task_.rows + places[i]);
#pragma unroll 8
      for (int word = 0; word < left_words_; word++)
        result[word] = at(i, words_ - left_words_ + word);
    }
  }

  const BatchTask& task_;
  uint32_t* const workspace_;
  const int left_words_, words_;
  Slab<kThreads, kOwn, kSlabWords> slab_;
};

extern __shared__ uint32_t shared[];

// Each block has a row of `workspaces`, or if that has none, shared memory. The most rows and
// columns of a member are the tile.
#define F2CORE_LARGE_MEMBERS(kernel, kOwn, kResident)                                            \
  extern "C" __global__ __launch_bounds__(kThreads, kResident) void kernel(                      \
      BitView a, int32_t rows, int32_t goal, BitView target, BitView b, void* outcomes,          \
      BitView workspaces) {                                                                      \
    const BatchTask task{a, rows, Goal{goal}, target, b, outcomes};                              \
    LargeMember<kOwn> member(task, workspaces.rows ? words_of(workspaces, blockIdx.x) : shared); \
    for (int64_t n = blockIdx.x; n < task.count(); n += gridDim.x) member.run(n);                \
  }                                                                                              \
  F2CORE_PUBLISH(kernel, {kThreads, 0, 1, kOwn * kThreads, kMostColumns, 0, 0, kResident})

F2CORE_LARGE_MEMBERS(batch_large_members_1024, 2, kResident);
F2CORE_LARGE_MEMBERS(batch_large_members_2048, 4, kResident);
F2CORE_LARGE_MEMBERS(batch_large_members_4096, 8, 1);

}  // namespace f2core
