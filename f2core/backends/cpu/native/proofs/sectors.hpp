// Splits the checks into sectors, such as a circuit's X detectors and its Z detectors.
//
// A column is pure if its checks lie in one sector. The split is such that every other column is a
// sum of pure ones, one from each sector that it meets, and that holds for the logicals too. The
// parts of a wanted word in each sector then add up to words that are no heavier, and one of those
// is wanted. So some lightest wanted word has only the pure columns of one sector.
#pragma once

#include "core/bit_operations.hpp"
#include "core/column_lists.hpp"

namespace f2core {

// For each column, the first check of its sector, or `checks.rows` if it meets no check. It is -1
// if the column is not pure, or repeats an earlier one. `tags` has the logicals of each column.
void find_sectors(Context context, ColumnLists checks, BitView tags, int64_t* sectors);

}  // namespace f2core
