// The inner loops of the search for light words.
#pragma once

#include <cstdint>

namespace f2core {

// Rows lie in tiles of this many, limb by limb, so that a vector holds one limb of several rows.
constexpr int kTileRows = 8;

// Each row has `limbs` limbs of entries, and then a tag, which is not zero if its word is wanted.
// At least one row of zeros follows the last. Sums name it in place of the rows that they lack.
struct TiledRows {
  uint64_t* data;
  int64_t rows, limbs;
  bool has_tags;  // without them, every word is wanted
};

// Which of some sums is lightest. A sum weighs its ones, and one more for each of its rows.
struct LightestSum {
  int64_t index;  // the first such, or -1 if no wanted one is below the bound
  int32_t weight;
};

// Two lists of rows, each without gaps.
struct RowPairs {
  const uint64_t *left, *right;
  int height, width, limbs;
};
constexpr int kCountCopies = 4;  // so that one increment need not wait for the last

struct SearchKernels {
  // Adds `change`, which has a tag too, to every row that has that bit. Returns how many tiles
  // it wrote, which is the same on every instruction set.
  int64_t (*add_where_set)(TiledRows rows, int64_t bit, const uint64_t* change);
  // The weight of each row, or INT32_MAX if it is not wanted. It writes whole tiles.
  void (*weigh_rows)(TiledRows rows, int32_t* weights);
  // Of `count` sums, each of which is a run of two, or of four, row numbers.
  LightestSum (*lightest_of_two)(TiledRows rows, const int32_t* sums, int64_t count, int32_t bound);
  LightestSum (*lightest_of_four)(TiledRows rows, const int32_t* sums, int64_t count,
                                  int32_t bound);
  // The first pair from `first` on, counted along the right list, whose sum weighs at most `bound`.
  // If there is none, it is the number of pairs.
  int (*next_light_pair)(RowPairs pairs, int first, int bound);
  // Counts each sum in one of the kCountCopies items from kCountCopies * its weight on.
  void (*count_pairs)(RowPairs pairs, uint32_t* counts);
};

}  // namespace f2core
