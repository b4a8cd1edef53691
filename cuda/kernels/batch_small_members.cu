// Gauss-Jordan elimination of members of up to 32 x 32, each in the registers of one thread.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "pipeline/batch_goal.cuh"

namespace f2core {

constexpr int kThreads = 128;

// Each row in turn clears its first column from the others. No row's first column changes after its
// turn, so the result is the reduced form, but for the order of its rows.
template <int kRows>
__device__ inline void eliminate_member(const BatchTask& task, int64_t n) {
  const Goal goal = task.goal;
  const int64_t top = n * task.rows;
  uint32_t rows[kRows], rights[kRows];  // the right-hand side, or the identity
#pragma unroll
  for (int i = 0; i < kRows; i++) {
    rows[i] = i < task.rows ? *words_of(task.a, top + i) : 0;
    rights[i] = goal == Goal::kSolve ? task.right_side(n, i) : 1u << i;
  }
  uint32_t pivots = 0;
  bool is_solved = true;
#pragma unroll 1
  for (int turn = 0; turn < kRows; turn++) {
    // The rows move up by one at each turn, since registers cannot be indexed.
    const uint32_t row = rows[0], right = rights[0], pivot = row & -row;
    pivots |= pivot, is_solved &= row || !right;
#pragma unroll
    for (int i = 1; i < kRows; i++) {
      const uint32_t adds = rows[i] & pivot ? ~0u : 0;
      rows[i - 1] = rows[i] ^ (row & adds), rights[i - 1] = rights[i] ^ (right & adds);
    }
    rows[kRows - 1] = row, rights[kRows - 1] = right;
  }
  const int rank = __popc(pivots);
  const bool has_succeeded = goal == Goal::kSolve ? is_solved : rank == task.rows;
  task.note_outcome(n, rank, has_succeeded);
  if (goal == Goal::kRank || (goal != Goal::kRref && !has_succeeded)) return;
  uint32_t solution = 0;
#pragma unroll
  for (int i = 0; i < kRows; i++) {
    const uint32_t pivot = rows[i] & -rows[i];
    solution |= rights[i] ? pivot : 0;
    if (goal == Goal::kSolve || pivot == 0) continue;
    const int place = __popc(pivots & (pivot - 1));
    *words_of(task.target, top + place) = goal == Goal::kRref ? rows[i] : rights[i];
  }
  if (goal == Goal::kSolve) *words_of(task.target, n) = solution;
  for (int place = 0; goal == Goal::kRref && place < task.most_pivots(); place++) {
    task.note_pivot(n, place, __ffs(pivots) - 1);
    pivots &= pivots - 1;
  }
}

// The most rows and columns of a member are published as the tile.
#define F2CORE_SMALL_MEMBERS(kernel, kRows)                                               \
  extern "C" __global__ __launch_bounds__(kThreads) void kernel(                          \
      BitView a, int32_t rows, int32_t goal, BitView target, BitView b, void* outcomes) { \
    const BatchTask task{a, rows, Goal{goal}, target, b, outcomes};                       \
    if (grid_thread() < task.count()) eliminate_member<kRows>(task, grid_thread());       \
  }                                                                                       \
  F2CORE_PUBLISH(kernel, {kThreads, 0, 1, kRows, 32})

F2CORE_SMALL_MEMBERS(batch_small_members_8, 8);
F2CORE_SMALL_MEMBERS(batch_small_members_32, 32);

}  // namespace f2core
