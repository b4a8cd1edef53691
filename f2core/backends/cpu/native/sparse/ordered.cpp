#include "sparse/ordered.hpp"

#include <cmath>

#include "sparse/working_line.hpp"

namespace f2core::sparse {
namespace {

// For each one of a result: here, and as the caller renumbers it.
constexpr int64_t kResultBytes = 20;
constexpr int32_t kLinesAReport = 1024;

class Reducer {
 public:
  Reducer(Context context, Lists lines, std::optional<Clearing> clearing, bool keeps_transform,
          int64_t most_bytes)
      : context_(context),
        pacer_(context),
        lines_(lines),
        clearing_(std::move(clearing)),
        keeps_transform_(keeps_transform),
        arena_(most_bytes),
        sum_(lines.width),
        terms_(keeps_transform ? lines.count : 0) {
    arena_.charge(4 * lines.width + (keeps_transform ? 2 : 1) * sizeof(KeptLine) * lines.count);
    owners_ = Array<int32_t>(lines.width, -1);
    reduced_ = Array<KeptLine>(lines.count, {});
    added_ = Array<KeptLine>(keeps_transform ? lines.count : 0, {});
    is_cleared_.resize(lines.count);
  }

  // Lines of two ones are edges of a forest. This lets a sum jump to the root, as in union-find.
  // The pairs stay the same, but not the reduced lines.
  void allow_shortcuts() {
    arena_.charge(4 * lines_.width);
    parents_ = Array<int32_t>(lines_.width, -1);
  }

  // False if it gave up, after adding `most_work` ones.
  bool run(double most_work) {
    for (int32_t turn = 0; turn < lines_.count; turn++) {
      const int32_t line = clearing_ ? clearing_->order[turn] : turn;
      if (!is_cleared_[line]) reduce(line);
      if (work_ > most_work) return false;
      if (turn % kLinesAReport == 0) context_.advance(double(kLinesAReport) / lines_.count);
      pacer_.tick();
    }
    return true;
  }

  // The line that ends at each position, or -1.
  const Array<int32_t>& owners() const { return owners_; }

  OwnedLists reduced() {
    return listed(lines_.width, [&](int32_t line) { return std::pair(reduced_[line], false); });
  }

  OwnedLists transform(bool only_kernel) {
    return listed(lines_.count, [&](int32_t line) {
      const bool is_wanted = !only_kernel || reduced_[line].ones() == 0;
      return std::pair(is_wanted ? added_[line] : KeptLine(), is_wanted);
    });
  }

 private:
  void reduce(int32_t line) {
    KeptLine result = lines_[line];
    int32_t low = lines_[line].back();
    // Most lines of a filtration end in a free place at once, and are never copied.
    if (owners_[low] >= 0) {
      add(sum_, result);
      for (; low >= 0 && owners_[low] >= 0; low = sum_.last()) {
        if (parents_.size() > 0 && parents_[low] >= 0) {
          sum_.flip(root_of(low)), sum_.flip(low);
          work_ += 2, pacer_.tick();
          continue;
        }
        add(sum_, reduced_[owners_[low]]);
        if (keeps_transform_) add(terms_, added_[owners_[low]]), terms_.flip(owners_[low]);
      }
      if (keeps_transform_) added_[line] = terms_.take(arena_);
      if (low < 0) return;
      result = sum_.take(arena_);
    }
    owners_[low] = line, reduced_[line] = result;
    if (parents_.size() > 0 && result.ones() == 2) {
      result.for_each_one([&](int32_t position) {
        if (position != low) parents_[low] = position;
      });
    }
    if (clearing_ && clearing_->partners[low] >= 0) clear(clearing_->partners[low], result);
  }

  // It halves the path on its way.
  int32_t root_of(int32_t position) {
    while (parents_[position] >= 0) {
      int32_t& parent = parents_[position];
      if (parents_[parent] >= 0) parent = parents_[parent];
      position = parent;
    }
    return position;
  }

  // The partners of the ones of `cycle` add up to zero, and `line` is the last of them.
  void clear(int32_t line, KeptLine cycle) {
    is_cleared_[line] = true;
    if (!keeps_transform_) return;
    cycle.for_each_one([&](int32_t position) {
      const int32_t partner = clearing_->partners[position];
      if (partner >= 0 && partner != line) terms_.flip(partner);
    });
    added_[line] = terms_.take(arena_);
    pacer_.tick(cycle.ones());
  }

  void add(WorkingLine& target, KeptLine line) {
    target.add(line);
    work_ += line.size();
    pacer_.tick(1 + line.size());
  }

  // pick(line) gives its ones, and whether its own number follows them.
  template <class Pick>
  OwnedLists listed(int64_t width, Pick pick) {
    Array<int64_t> starts(lines_.count + 1, 0);
    for (int32_t line = 0; line < lines_.count; line++) {
      starts[line + 1] = starts[line] + pick(line).first.ones() + pick(line).second;
    }
    arena_.charge(kResultBytes * starts[lines_.count]);
    Array<int32_t> items(starts[lines_.count]);
    int32_t* next = items.data();
    for (int32_t line = 0; line < lines_.count; line++) {
      const auto [ones, has_itself] = pick(line);
      ones.for_each_one([&](int32_t position) { *next++ = position; });
      if (has_itself) *next++ = line;
      pacer_.tick(1 + ones.ones());
    }
    return {std::move(starts), std::move(items), width};
  }

  const Context context_;
  Pacer pacer_;
  const Lists lines_;
  const std::optional<Clearing> clearing_;
  const bool keeps_transform_;
  Arena arena_;
  WorkingLine sum_, terms_;
  Array<int32_t> owners_, parents_;
  Array<KeptLine> reduced_, added_;  // for each line: what it became, and the others in that sum
  std::vector<bool> is_cleared_;
  int64_t work_ = 0;
};

}  // namespace

// The pairs of row and column depend only on the ranks of the lower left corners, and the
// anti-transpose has the same corners. Lines that become zero cost most, so it takes the way that
// has fewer lines.
std::optional<Array<int32_t>> lows(Context context, NumberedColumns matrix, Patience patience,
                                   int64_t most_bytes) {
  const Lists columns = matrix.columns;
  const bool by_rows = columns.width < columns.count;
  std::optional<Clearing> clearing = plan_clearing(context, matrix, by_rows);
  const double most_work = (clearing ? patience.with_a_complex : patience.otherwise);
  if (most_work == 0) return std::nullopt;
  const OwnedLists rows = by_rows ? anti_transposed(context, columns) : OwnedLists();
  Reducer reducer(context, by_rows ? rows.view() : columns, std::move(clearing), false, most_bytes);
  reducer.allow_shortcuts();
  if (!reducer.run(most_work * double(columns.ones() + 1))) return std::nullopt;
  Array<int32_t> result(columns.count, -1);
  for (int32_t position = 0; position < reducer.owners().size(); position++) {
    const int32_t line = reducer.owners()[position];
    if (line >= 0 && by_rows) result[columns.count - 1 - position] = columns.width - 1 - line;
    if (line >= 0 && !by_rows) result[line] = position;
  }
  return result;
}

Reduced reduce_in_order(Context context, NumberedColumns matrix, Wanted wanted,
                        int64_t most_bytes) {
  Reducer reducer(context, matrix.columns, plan_clearing(context, matrix, false),
                  wanted != Wanted::kReduced, most_bytes);
  reducer.run(INFINITY);
  return {wanted == Wanted::kKernel ? OwnedLists() : reducer.reduced(),
          wanted == Wanted::kReduced ? OwnedLists() : reducer.transform(wanted == Wanted::kKernel)};
}

}  // namespace f2core::sparse
