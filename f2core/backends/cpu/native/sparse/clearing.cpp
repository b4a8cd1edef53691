#include "sparse/clearing.hpp"

#include <numeric>

#include "sparse/conversion.hpp"

namespace f2core::sparse {
namespace {

// The check that s s = 0 is given up if it reads each one more often than this.
constexpr int64_t kMostReads = 256;

// The place of each of `numbers` among `others`, or -1. Both ascend.
Array<int32_t> places_among(std::span<const int64_t> numbers, std::span<const int64_t> others) {
  Array<int32_t> places(numbers.size());
  for (size_t i = 0, place = 0; i < numbers.size(); i++) {
    while (place < others.size() && others[place] < numbers[i]) place++;
    places[i] = place < others.size() && others[place] == numbers[i] ? int32_t(place) : -1;
  }
  return places;
}

bool squares_to_zero(Context context, Lists columns, const Array<int32_t>& column_of_row) {
  const Array<uint64_t> sum(divide_up(columns.width, 64), 0);
  Pacer pacer(context);
  for (int64_t col = 0, reads_left = kMostReads * columns.ones(); col < columns.count; col++) {
    int64_t ones = 0, reads = columns.weight(col);
    for (int32_t face : columns[col]) {
      if (column_of_row[face] < 0) continue;
      for (int32_t row : columns[column_of_row[face]]) {
        const uint64_t limb = sum[row >> 6] ^= uint64_t{1} << (row & 63);
        ones += 2 * int64_t(limb >> (row & 63) & 1) - 1, reads++;
      }
    }
    if (ones != 0 || (reads_left -= reads) < 0) return false;
    pacer.tick(reads);
  }
  return true;
}

// The first row of each row's component. Two rows are joined if a column has both.
Array<int32_t> components(Context context, Lists columns) {
  Array<int32_t> parents(columns.width);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](int32_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
  };
  Pacer pacer(context);
  for (int64_t col = 0; col < columns.count; pacer.tick(columns.weight(col++))) {
    int32_t first = root(columns[col][0]);
    for (int32_t row : columns[col].subspan(1)) {
      const int32_t other = root(row);
      if (other != first) parents[std::max(first, other)] = std::min(first, other);
      first = std::min(first, other);
    }
  }
  for (int32_t& parent : parents) parent = parents[parent];
  return parents;
}

// In a filtration, the dimension of each row's cell. In any matrix, the rows of one component get
// the same number, and that is all that the result's correctness needs.
Array<int32_t> dimensions(Context context, Lists columns, const Array<int32_t>& column_of_row) {
  const Array<int32_t> firsts = components(context, columns);
  Array<int32_t> result(columns.width, 0);
  for (int32_t row = 0; row < columns.width; row++) {
    if (firsts[row] != row) {
      result[row] = result[firsts[row]];
    } else if (column_of_row[row] >= 0) {
      result[row] = result[columns[column_of_row[row]].back()] + 1;
    }
  }
  return result;
}

// The numbers below `count`, in a stable order of ascending keys.
template <class Key>
Array<int32_t> sorted_by(int64_t count, int32_t most, Key key) {
  std::vector<int32_t> cursors(size_t(most) + 1);
  for (int32_t i = 0; i < count; i++) cursors[key(i)]++;
  std::exclusive_scan(cursors.begin(), cursors.end(), cursors.begin(), 0);
  Array<int32_t> order(count);
  for (int32_t i = 0; i < count; i++) order[cursors[key(i)]++] = i;
  return order;
}

}  // namespace

std::optional<Clearing> plan_clearing(Context context, NumberedColumns matrix, bool by_rows) {
  const Lists columns = matrix.columns;
  if (columns.count == 0) return std::nullopt;
  const std::span of_rows(matrix.row_numbers, columns.width);
  const std::span of_columns(matrix.column_numbers, columns.count);
  Array<int32_t> column_of_row = places_among(of_rows, of_columns);
  if (!squares_to_zero(context, columns, column_of_row)) return std::nullopt;
  const Array<int32_t> of_row = dimensions(context, columns, column_of_row);
  const int32_t most = *std::ranges::max_element(of_row), last = int32_t(columns.width - 1);
  // A column clears one of the next lower dimension, and a row one of the next higher.
  if (!by_rows) {
    const auto key = [&](int32_t col) { return most - of_row[columns[col][0]]; };
    return Clearing{std::move(column_of_row), sorted_by(columns.count, most, key)};
  }
  Array<int32_t> partners = places_among(of_columns, of_rows);
  std::ranges::reverse(partners);
  for (int32_t& row : partners) row = row < 0 ? row : last - row;
  const auto key = [&](int32_t line) { return of_row[last - line]; };
  return Clearing{std::move(partners), sorted_by(columns.width, most, key)};
}

OwnedLists anti_transposed(Context context, Lists lists) {
  OwnedLists result = transposed(context, lists);
  std::ranges::reverse(result.items);
  std::ranges::reverse(result.starts);
  for (int32_t& item : result.items) item = int32_t(lists.count - 1) - item;
  for (int64_t& start : result.starts) start = lists.ones() - start;
  return result;
}

}  // namespace f2core::sparse
