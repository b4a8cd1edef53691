// For each column of a matrix, a list of rows.
#pragma once

#include <cstdint>
#include <span>

namespace f2core {

struct ColumnLists {
  const int64_t* starts;
  const int32_t* items;
  int64_t cols, rows;

  std::span<const int32_t> operator[](int64_t column) const {
    return {items + starts[column], items + starts[column + 1]};
  }

  void flip(uint64_t* limbs, int64_t column) const {
    for (int32_t row : (*this)[column]) limbs[row / 64] ^= uint64_t{1} << row % 64;
  }
};

}  // namespace f2core
