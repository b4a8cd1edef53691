// Gaussian elimination that spends its time in products.
#pragma once

#include "bit_operations.hpp"

namespace f2core {

// Writes the pivot columns to `pivots` and returns the rank. With `reduce`, `a` ends in reduced row
// echelon form; without, it ends undefined, for less work.
int64_t eliminate(Context context, BitView a, bool reduce, int64_t* pivots);

}  // namespace f2core
