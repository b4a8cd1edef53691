// Takes a matrix that is held as a list of rows for each column.
#pragma once

#include "bindings/engine.hpp"
#include "core/column_lists.hpp"

namespace f2core {

using ItemsIn = const Buffer<const int32_t, 1>&;

// The lists are the package's own, and were checked when they were made.
inline ColumnLists column_lists(NumbersIn starts, ItemsIn rows_listed, int64_t rows) {
  const int64_t cols = starts.shape(0) - 1;
  require(cols > 0 && rows > 0);
  const int64_t* first = items(starts, cols + 1);
  return {first, items(rows_listed, first[cols]), cols, rows};
}

}  // namespace f2core
