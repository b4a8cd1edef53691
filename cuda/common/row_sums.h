// Numbers the sums of a matrix's rows, so that any run of them can be weighed anywhere.
//
// The sums form rectangles: each is a sum from a left list plus one from a right list. Rectangles
// are cut into square tiles. Checkpoints store numbers of tiles, so this order is part of a format.
#pragma once

#include "common/bit_view.h"

namespace f2core {

constexpr int kSumTile = 1024;

// The sums of `terms` of the rows from `first` on, in colexicographic order. If `terms` is
// negative, the bits of a sum's number choose its rows.
struct SumList {
  int64_t first, terms, count;
};

struct SumRectangle {
  int64_t first_tile;
  int64_t middle;  // a row that each sum has besides, or -1
  SumList left, right;
};

struct SumTile {
  const SumRectangle* rectangle;
  int64_t top, side;  // its first sums in the left list and in the right
  int height, width;
};

struct RowSums {
  BitView rows;
  BitView tags;  // for each row. A sum is wanted if theirs is not zero, or if there are no columns.
  const SumRectangle* rectangles;
  int64_t rectangle_count;
  const int64_t* binomials;  // C(i, j) is at j * rows.rows + i

  F2CORE_PORTABLE SumTile tile(int64_t number) const {
    const SumRectangle* found = rectangles;
    for (int64_t count = rectangle_count; count > 1; count -= count / 2) {
      if (found[count / 2].first_tile <= number) found += count / 2;
    }
    number -= found->first_tile;
    const int64_t across = (found->right.count + kSumTile - 1) / kSumTile;
    const int64_t top = number / across * kSumTile, side = number % across * kSumTile;
    const int64_t height = found->left.count - top, width = found->right.count - side;
    return {found, top, side, int(height < kSumTile ? height : kSumTile),
            int(width < kSumTile ? width : kSumTile)};
  }

  template <class Visit>
  F2CORE_PORTABLE void for_each_left_row(const SumTile& tile, int i, Visit visit) const {
    for_each_row(tile.rectangle->left, tile.top + i, visit);
  }

  template <class Visit>
  F2CORE_PORTABLE void for_each_right_row(const SumTile& tile, int j, Visit visit) const {
    if (tile.rectangle->middle >= 0) visit(tile.rectangle->middle);
    for_each_row(tile.rectangle->right, tile.side + j, visit);
  }

  F2CORE_PORTABLE bool is_wanted(const SumTile& tile, int i, int j) const {
    for (int64_t limb = 0; limb < tags.limbs_per_row(); limb++) {
      uint64_t sum = 0;
      const auto add = [&](int64_t row) { sum ^= tags.row(row)[limb]; };
      for_each_left_row(tile, i, add), for_each_right_row(tile, j, add);
      if (sum != 0) return true;
    }
    return tags.cols == 0;
  }

  F2CORE_PORTABLE void describe(int32_t* terms, const SumTile& tile, int i, int j) const {
    const auto note = [&](int64_t row) { *terms++ = int32_t(row); };
    for_each_left_row(tile, i, note), for_each_right_row(tile, j, note);
  }

 private:
  template <class Visit>
  F2CORE_PORTABLE void for_each_row(SumList list, int64_t number, Visit visit) const {
    for (int64_t row = list.first; list.terms < 0 && number != 0; row++, number >>= 1) {
      if (number & 1) visit(row);
    }
    int32_t end = int32_t(rows.rows - list.first);
    for (int64_t terms = list.terms; terms > 0; terms--) {
      const int64_t* const before = binomials + terms * rows.rows;  // the sums that end earlier
      int32_t last = 0;
      for (int32_t count = end; count > 1; count -= count / 2) {
        last += before[last + count / 2] <= number ? count / 2 : 0;
      }
      visit(list.first + last);
      number -= before[last], end = last;
    }
  }
};

}  // namespace f2core
