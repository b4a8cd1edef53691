// Ordered reduction: adds earlier columns to later ones until no two end in the same row.
//
// No column may be empty. Each function throws OutOfMemory before it takes over `most_bytes`.
#pragma once

#include "sparse/clearing.hpp"

namespace f2core::sparse {

// In ones that are added, for each one of the matrix. Its square is zero in a complex.
struct Patience {
  double with_a_complex, otherwise;
};

// The row in which each reduced column ends, or -1. Nothing if its patience runs out.
std::optional<Array<int32_t>> lows(Context context, NumberedColumns matrix, Patience patience,
                                   int64_t most_bytes);

enum class Wanted { kReduced, kBoth, kKernel };

// s v = r. For a kernel there is no r, and v has ones only where r would be zero.
struct Reduced {
  OwnedLists r, v;
};

Reduced reduce_in_order(Context context, NumberedColumns matrix, Wanted wanted, int64_t most_bytes);

}  // namespace f2core::sparse
