// Clearing spares an ordered reduction the columns that are known to become zero.
//
// If s s = 0, each reduced column r has s r = 0. So if r ends in row i, then column i of s is a sum
// of earlier columns. Row i and column i are called partners. The same holds for the rows of s.
#pragma once

#include <optional>

#include "sparse/lists.hpp"

namespace f2core::sparse {

// The occupied columns of a matrix, and where they and the occupied rows lie in the whole.
struct NumberedColumns {
  Lists columns;
  const int64_t *column_numbers, *row_numbers;
};

struct Clearing {
  Array<int32_t> partners;  // the line for each position within a line, or -1
  Array<int32_t> order;     // in which to reduce the lines. Those that could meet keep theirs.
};

// Nothing unless s s = 0, which it checks exactly. With `by_rows`, the lines are those of
// `anti_transposed`.
std::optional<Clearing> plan_clearing(Context context, NumberedColumns matrix, bool by_rows);

// The transpose, with its lines and the positions within them both in reverse.
OwnedLists anti_transposed(Context context, Lists lists);

}  // namespace f2core::sparse
