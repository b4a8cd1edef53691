// Spreading a rectangle of work over a one-dimensional grid of any size.
#pragma once

#include <cstdint>

namespace f2core {

constexpr int kWarpSize = 32;
constexpr uint32_t kAllLanes = 0xffffffff;

__device__ inline int64_t grid_thread() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int64_t grid_threads() { return int64_t(gridDim.x) * blockDim.x; }

// Calls visit(row, column) once for each cell. Neighbouring threads take neighbouring cells, so
// access is coalesced however narrow the rows are.
template <class Visit>
__device__ inline void for_each_cell(int64_t rows, int64_t columns, Visit visit) {
  const int64_t row_step = grid_threads() / columns, column_step = grid_threads() % columns;
  int64_t row = grid_thread() / columns, column = grid_thread() % columns;
  while (row < rows) {
    visit(row, column);
    row += row_step;
    column += column_step;
    if (column >= columns) column -= columns, row++;
  }
}

}  // namespace f2core
