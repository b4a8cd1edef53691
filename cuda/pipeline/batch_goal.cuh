// What the kernels that eliminate a batch are asked for. The members lie one above another.
#pragma once

#include "common/bit_view.h"

namespace f2core {

enum class Goal : int32_t { kRank, kRref, kSolve, kInvert };  // GOALS in ops/batch.py

__device__ inline uint32_t* words_of(const BitView& view, int64_t row) {
  return reinterpret_cast<uint32_t*>(view.row(row));
}

// `target` starts as zeros. `outcomes` has what the host's array is to get for each member: a rank,
// a row of pivot columns that is padded with -1, or a byte that says whether it succeeded.
struct BatchTask {
  BitView a;
  int rows;
  Goal goal;
  BitView target, b;
  void* outcomes;

  __device__ int64_t count() const { return a.rows / rows; }
  __device__ int most_pivots() const { return min(rows, int(a.cols)); }

  __device__ uint32_t right_side(int64_t member, int row) const {
    return words_of(b, member)[row / 32] >> row % 32 & 1;
  }

  __device__ void note_outcome(int64_t member, int rank, bool has_succeeded) const {
    if (goal == Goal::kRank) static_cast<int64_t*>(outcomes)[member] = rank;
    if (goal >= Goal::kSolve) static_cast<uint8_t*>(outcomes)[member] = has_succeeded;
  }

  __device__ void note_pivot(int64_t member, int place, int column) const {
    static_cast<int64_t*>(outcomes)[member * most_pivots() + place] = column;
  }

  __device__ void set_unknown(int64_t member, int column) const {
    atomicOr(words_of(target, member) + column / 32, 1u << column % 32);
  }
};

}  // namespace f2core
