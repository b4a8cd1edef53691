// Finds rows that span a panel of a matrix, and how they combine into its reduced form.
#pragma once

#include <memory>
#include <vector>

#include "bit_operations.hpp"

namespace f2core {

class PivotSearch {
 public:
  explicit PivotSearch(Context context) : context_(context), panel_(new Panel) {}

  // `window` is at most kPanelBits wide, and is only read.
  void run(BitView window);

  int rank() const { return int(columns_.size()); }
  const std::vector<int>& columns() const { return columns_; }      // of the pivots, ascending
  const std::vector<int64_t>& sources() const { return sources_; }  // the row chosen for each

  // How many columns lie in the leading limbs that are all pivots.
  int settled_columns() const { return settled_; }

  // rank x rank: row i of the reduced form is row i of this times the source rows.
  void write_transform(BitView target) const;
  // Packs the pivot columns of `window` together. They are each row's share of the pivot rows.
  void write_pivot_columns(BitView target, BitView window) const;

 private:
  void add_candidates(BitView window, const std::vector<int64_t>& rows, int most);
  void drop_spanned_rows(BitView window, std::vector<int64_t>& rows) const;
  void compress(uint64_t* target, const uint64_t* limbs) const;
  const PanelRow& pivot_row(int column) const {
    return panel_->rows[panel_->row_of_column[column]];
  }

  // Consecutive pivot columns within one limb.
  struct Run {
    int from, to, length;
  };

  Context context_;
  std::unique_ptr<Panel> panel_;
  std::vector<int> columns_;
  std::vector<int64_t> sources_;
  int settled_ = 0;
  std::vector<Run> runs_;  // past the settled columns
};

}  // namespace f2core
