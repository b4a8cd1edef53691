// The inner loops, built once for each instruction set and chosen at run time.
#pragma once

#include <cstddef>
#include <vector>

#include "common/bit_view.h"

namespace f2core {

// One byte an entry, with contiguous rows.
struct ByteView {
  uint8_t* data;
  int64_t pitch;
};

constexpr int kPanelBits = 512, kPanelLimbs = kPanelBits / 64;

struct alignas(64) PanelRow {
  uint64_t limbs[kPanelLimbs];
};

// Some rows of one panel of a matrix, which are reduced in place. Once a column has a pivot, its
// bit in any row no longer holds an entry, which is known, but says whether that pivot's original
// row has been added in. Rows that get no pivot end undefined.
struct Panel {
  static constexpr int kCapacity = 2 * kPanelBits;
  PanelRow rows[kCapacity];
  int count, limbs;               // rows are zero past that many limbs
  uint64_t pivots[kPanelLimbs];   // a mask of the pivot columns
  int row_of_column[kPanelBits];  // for those
};

struct BatchKernels;
struct BeliefStep;
struct SearchKernels;

// Every function is single-threaded and short; blocking, threads and interrupts are the caller's.
struct Kernels {
  const char* name;

  // The largest block of a dense product, and the scratch space that it needs.
  int64_t block_rows, block_depth;
  size_t scratch_bytes;
  // Bit products a nanosecond in dense blocks, and the sizes that a block is padded to.
  double dense_rate;
  int64_t row_granule, depth_granule, column_granule;
  // On one thread, a level of Strassen's recursion pays when it leaves sides at least this long.
  int64_t smallest_leaf;

  // c = a * b, or c += a * b. The scratch space is aligned to 64 bytes.
  void (*multiply_block)(BitView c, BitView a, BitView b, bool accumulate, void* scratch);
  // c += a * b, by adding one row of b for each one in a.
  void (*add_selected_rows)(BitView c, BitView a, BitView b);
  // Adds the limbs of `term` from `first` up to `end` to the same limbs of each target.
  void (*add_to_rows)(uint64_t* const* targets, int64_t count, const uint64_t* term, int64_t first,
                      int64_t end);
  // c += a * transpose(bt), by dot products.
  void (*add_dot_products)(BitView c, BitView a, BitView bt);

  void (*reduce_panel)(Panel& panel);

  // The target may be either operand.
  void (*xor_rows)(BitView target, BitView a, BitView b);
  void (*and_rows)(BitView target, BitView a, BitView b);
  // The source has at most kTransposeTile rows and columns.
  void (*transpose_tile)(BitView target, BitView source);
  int64_t (*count_ones)(const uint64_t* limbs, int64_t count);
  // Between one byte an entry, of which the low bit counts, and packed limbs.
  void (*pack_row)(uint64_t* limbs, const uint8_t* entries, int64_t cols);
  void (*unpack_row)(uint8_t* entries, const uint64_t* limbs, int64_t cols);
  // The same for a band, which has at least one column.
  void (*pack_rows)(BitView target, ByteView source);
  void (*unpack_rows)(ByteView target, BitView source);

  // Updates the beliefs of so many shots.
  int belief_lanes;
  void (*step_beliefs)(const BeliefStep& step);

  const BatchKernels* batch;
  const SearchKernels* search;
};

constexpr int64_t kTransposeTile = 512;

// The tables that this CPU can run, fastest first.
const std::vector<const Kernels*>& available_kernels();

}  // namespace f2core
