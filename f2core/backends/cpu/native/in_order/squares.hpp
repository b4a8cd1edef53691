// The steps of a PLU and of a symplectic basis in which the order of the rows decides. Each takes
// a small square, and gives its row operations as a matrix, for products to apply to whole rows.
#pragma once

#include "core/bit_operations.hpp"

namespace f2core {

// Makes transform * tall an upper triangular square, by adding only earlier rows to each row. Row j
// of that comes from row sources[j], and the rows that give none follow in `sources`, in order.
// Returns false if some column has no pivot.
bool triangularize(Context context, BitView transform, int64_t* sources, BitView tall);

// Symplectic Gram-Schmidt, on the rows whose products are `gram`. Each of the first `seekers` rows,
// unless it has been taken, takes as its partner the first row that it pairs with. Returns the
// number of pairs, and stops at `most_pairs`. The transform has a row for each seeker that found
// one, then for their partners, then for the seekers that found none, and then for the others.
// `sources` numbers them.
int64_t pair_rows(Context context, BitView transform, int64_t* sources, BitView gram,
                  int64_t seekers, int64_t most_pairs);

}  // namespace f2core
