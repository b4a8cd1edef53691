// A packed matrix, or a window of one. The CPU backend compiles this file too.
#pragma once

#include "common/portable.h"

namespace f2core {

// Column j is bit j % 64 of limb j / 64. Two rules hold on entry to every kernel, and on exit:
// - the bits of a row's last limb past `cols` are zero;
// - what lies between a row's last limb and the next row is not ours to read or write.
struct BitView {
  uint64_t* data;
  int64_t pitch;  // in limbs; zero or negative in some windows
  int64_t rows, cols;

  F2CORE_PORTABLE int64_t limbs_per_row() const { return (cols + 63) >> 6; }
  F2CORE_PORTABLE uint64_t* row(int64_t index) const { return data + index * pitch; }

  // The bits of a limb that are columns.
  F2CORE_PORTABLE uint64_t mask(int64_t limb) const {
    return limb * 64 + 64 <= cols ? ~uint64_t{0} : (uint64_t{1} << (cols & 63)) - 1;
  }

  // At most `count` rows, from `first` on.
  F2CORE_PORTABLE BitView rows_from(int64_t first, int64_t count) const {
    return {row(first), pitch, count < rows - first ? count : rows - first, cols};
  }

  // At most `count` columns, from `first` on. Both cuts fall between limbs, or at the last column.
  F2CORE_PORTABLE BitView columns_from(int64_t first, int64_t count) const {
    return {data + first / 64, pitch, rows, count < cols - first ? count : cols - first};
  }
};

}  // namespace f2core
