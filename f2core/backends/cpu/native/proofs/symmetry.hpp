// Permutations of the columns that map one set of checks onto itself, or onto another.
//
// Columns are told apart by colours, which are hashes of their surroundings in the Tanner graph.
// Where that leaves ties, one column gets a new colour, and the colours spread again. Hashes can
// collide, so what comes back are candidates, which the caller must check.
#pragma once

#include <vector>

#include "core/bit_operations.hpp"
#include "core/column_lists.hpp"

namespace f2core {

// Each has the image of every column, and they lie one after another.
struct Permutations {
  std::vector<int32_t> images;
  bool is_complete = true;  // or else the search has spent its `work`, which counts visits of ones
};

// Generators of the group.
Permutations find_symmetries(Context context, ColumnLists checks, int64_t work);

// At most one.
Permutations find_isomorphism(Context context, ColumnLists from, ColumnLists to, int64_t work);

// The distinct images of some sets under a group. Each is the number of the first set that has it
// as an image, and then its `size` columns in ascending order. It stops past `most` images.
std::vector<int32_t> find_orbits(Context context, std::span<const int32_t> sets, int64_t size,
                                 std::span<const int32_t> generators, int64_t cols, int64_t most);

}  // namespace f2core
