#include "elimination.hpp"

#include <utility>

#include "pivot_search.hpp"
#include "product.hpp"
#include "scratch.hpp"

namespace f2core {
namespace {

// These bound the temporaries, however wide or tall the matrix is.
constexpr int64_t kBandColumns = 1 << 15, kBandRows = 1 << 15;

// Swaps rows until row i holds what row sources[i] held.
void bring_to_top(BitView rows, std::vector<int64_t> sources) {
  const int64_t count = sources.size();
  std::vector<int64_t> wanted_as(count, -1);  // for the top rows that are sources themselves
  for (int64_t i = 0; i < count; i++) {
    if (sources[i] < count) wanted_as[sources[i]] = i;
  }
  for (int64_t i = 0; i < count; i++) {
    const int64_t from = sources[i];
    if (from == i) continue;
    std::swap_ranges(rows.row(i), rows.row(i) + rows.limbs_per_row(), rows.row(from));
    if (wanted_as[i] >= 0) sources[wanted_as[i]] = from;
    if (from < count) wanted_as[from] = wanted_as[i];
  }
}

// One panel's row operations, on the columns from the panel on.
class PanelStep {
 public:
  // Leading limbs in which every column has a pivot have known final entries, so products skip
  // them.
  PanelStep(Context context, const PivotSearch& search, BitView pivot_rows, int64_t width)
      : context_(context),
        search_(search),
        pivot_rows_(pivot_rows),
        width_(width),
        settled_(search.rank() == width ? width : search.settled_columns()) {}

  void reduce_pivot_rows() const {
    const int64_t rank = search_.rank();
    const BitView rows = computed_part(pivot_rows_);
    const ScratchMatrix transform(rank, rank), band(rank, std::min(rows.cols, kBandColumns));
    if (rows.cols > 0) search_.write_transform(transform.view());
    for (int64_t col = 0; col < rows.cols; col += kBandColumns) {
      const BitView target = rows.columns_from(col, kBandColumns);
      const BitView before = band.view().columns_from(0, target.cols);
      copy(context_, before, target);
      multiply(context_, target, transform.view(), before, false, false);
    }
    fill_zero(context_, settled_part(pivot_rows_));
    for (int64_t i = 0; i < settled_; i++) pivot_rows_.row(i)[i / 64] = uint64_t{1} << i % 64;
  }

  // Adds pivot rows to `rows`, so that their pivot columns become zero.
  void clear_pivot_columns(BitView rows) const {
    if (search_.rank() == settled_) return add_multiples(rows, settled_part(rows));
    const ScratchMatrix multipliers(std::min(rows.rows, kBandRows), search_.rank());
    for (int64_t row = 0; row < rows.rows; row += kBandRows) {
      const BitView band = rows.rows_from(row, kBandRows);
      const BitView left = multipliers.view().rows_from(0, band.rows);
      search_.write_pivot_columns(left, band.columns_from(0, width_));
      add_multiples(band, left);
    }
  }

 private:
  void add_multiples(BitView rows, BitView multipliers) const {
    multiply(context_, computed_part(rows), multipliers, computed_part(pivot_rows_), false, true);
    fill_zero(context_, settled_part(rows));
  }

  BitView settled_part(BitView rows) const { return rows.columns_from(0, settled_); }
  BitView computed_part(BitView rows) const { return rows.columns_from(settled_, rows.cols); }

  Context context_;
  const PivotSearch& search_;
  BitView pivot_rows_;
  int64_t width_, settled_;
};

}  // namespace

int64_t eliminate(Context whole, BitView a, bool reduce, int64_t* pivots) {
  const Context context = whole.part(0);  // progress goes by panels, not by their products
  double reported = 0;
  PivotSearch search(context);
  int64_t rank = 0;
  for (int64_t col = 0; col < a.cols && rank < a.rows; col += kPanelBits) {
    const double done = std::max(double(col) / a.cols, double(rank) / a.rows);
    whole.advance(done - std::exchange(reported, done));
    context.executor.poll();
    // The rows without a pivot yet are zero to the left of the panel.
    const BitView rest = a.columns_from(col, a.cols), active = rest.rows_from(rank, a.rows);
    const BitView panel = active.columns_from(0, kPanelBits);
    search.run(panel);
    const int64_t above = rank, found = search.rank();
    for (int column : search.columns()) pivots[rank++] = col + column;
    const bool last = rank == a.rows || panel.cols == rest.cols;
    if (found == 0 || (last && !reduce)) continue;

    bring_to_top(active, search.sources());
    const PanelStep step(context, search, active.rows_from(0, found), panel.cols);
    step.reduce_pivot_rows();
    step.clear_pivot_columns(active.rows_from(found, a.rows));
    if (reduce) step.clear_pivot_columns(rest.rows_from(0, above));
  }
  return rank;
}

}  // namespace f2core
