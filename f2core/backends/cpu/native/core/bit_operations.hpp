// Whole-matrix operations other than the product. Shapes are the caller's to check.
#pragma once

#include "core/executor.hpp"
#include "core/kernels.hpp"

namespace f2core {

// What one call runs with.
struct Context {
  const Kernels& kernels;
  Executor& executor;
  double share = 0;  // of the whole call, for its progress

  Context part(double fraction) const { return {kernels, executor, share * fraction}; }
  void advance(double fraction) const { executor.advance(share * fraction); }
};

void fill_zero(Context context, BitView target);
void fill_ones(Context context, BitView target);
// The target is the part of a random matrix that starts at `first_row` and column 128 * first_pair.
void fill_random(Context context, BitView target, uint64_t key, int64_t first_row,
                 int64_t first_pair);
// Also clears stray bits past the last column, so the source may break that rule.
void copy(Context context, BitView target, BitView source);
void copy_columns(Context context, BitView target, int64_t to, BitView source, int64_t from,
                  int64_t count);
// Row i of the target becomes row rows[i] of the source.
void gather_rows(Context context, BitView target, BitView source, const int64_t* rows);
// Row i of the source goes to row rows[i] of the target. Of repeats, the last counts.
void scatter_rows(Context context, BitView target, BitView source, const int64_t* rows);
// `a` and `b` are the same window, or do not overlap.
void swap_contents(Context context, BitView a, BitView b);
void swap_columns(Context context, BitView a, int64_t i, int64_t j);
void add(Context context, BitView target, BitView a, BitView b);
void intersect(Context context, BitView target, BitView a, BitView b);
void transpose(Context context, BitView target, BitView source);
void pack(Context context, BitView target, ByteView source);
void unpack(Context context, ByteView target, BitView source);

bool equal(Context context, BitView a, BitView b);
int64_t count_ones(Context context, BitView a);
void count_row_ones(Context context, int64_t* weights, BitView a);

}  // namespace f2core
