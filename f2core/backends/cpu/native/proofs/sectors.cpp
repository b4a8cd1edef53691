#include "proofs/sectors.hpp"

#include <unordered_map>

#include "proofs/partition.hpp"

namespace f2core {
namespace {

using Checks = std::span<const int32_t>;

class Splitter {
 public:
  Splitter(ColumnLists checks, BitView tags) : checks_(checks), tags_(tags), sectors_(checks.rows) {
    for (int32_t column = 0; column < checks.cols; column++) first_.emplace(checks[column], column);
  }

  // Joins the sectors that the column meets, unless it is a sum of pure columns.
  bool must_join(int32_t column) {
    if (is_pure(column) || is_sum(column)) return false;
    for (int32_t check : checks_[column]) sectors_.join(checks_[column][0], check);
    return true;
  }

  int64_t sector_of(int32_t column) {
    const int32_t first = first_.at(checks_[column]);
    const bool repeats = first != column && std::ranges::equal(tag(first), tag(column));
    if (repeats || !is_pure(column)) return -1;
    return checks_[column].empty() ? checks_.rows : sectors_.find(checks_[column][0]);
  }

 private:
  struct Hash {
    size_t operator()(Checks checks) const { return hash_of(checks); }
  };
  struct Equal {
    bool operator()(Checks a, Checks b) const { return std::ranges::equal(a, b); }
  };

  std::span<const uint64_t> tag(int32_t column) const {
    return {tags_.row(column), size_t(tags_.limbs_per_row())};
  }

  bool is_pure(int32_t column) {
    const Checks met = checks_[column];
    return std::ranges::all_of(met, [&](int32_t check) { return shares_sector(met[0], check); });
  }

  bool shares_sector(int32_t a, int32_t b) { return sectors_.find(a) == sectors_.find(b); }

  bool is_sum(int32_t column) {
    rest_.assign(checks_[column].begin(), checks_[column].end());
    sum_.assign(tag(column).begin(), tag(column).end());
    while (!rest_.empty()) {
      part_.clear();
      std::erase_if(rest_, [&, first = rest_[0]](int32_t check) {
        return shares_sector(first, check) && (part_.push_back(check), true);
      });
      const auto found = first_.find(part_);
      if (found == first_.end()) return false;
      for (size_t limb = 0; limb < sum_.size(); limb++) sum_[limb] ^= tag(found->second)[limb];
    }
    return std::ranges::all_of(sum_, [](uint64_t limb) { return limb == 0; });
  }

  ColumnLists checks_;
  BitView tags_;
  Partition sectors_;
  std::unordered_map<Checks, int32_t, Hash, Equal> first_;  // the first column with those checks
  std::vector<int32_t> rest_, part_;
  std::vector<uint64_t> sum_;
};

}  // namespace

void find_sectors(Context context, ColumnLists checks, BitView tags, int64_t* sectors) {
  Splitter splitter(checks, tags);
  std::vector<int32_t> order(checks.cols);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int32_t column) { return checks[column].size(); });
  // A join can spoil a sum that has passed, so it sends us back to the lightest columns. That also
  // lets a sector become whole before the heavier columns that span two are tried.
  bool has_joined = false;
  for (int64_t i = 0; i < checks.cols; i++) {
    if (i % 1024 == 0) context.executor.poll();
    has_joined |= splitter.must_join(order[i]);
    const bool is_last_of_weight =
        i + 1 == checks.cols || checks[order[i + 1]].size() > checks[order[i]].size();
    if (has_joined && is_last_of_weight) i = -1, has_joined = false;
  }
  for (int32_t column = 0; column < checks.cols; column++) {
    sectors[column] = splitter.sector_of(column);
  }
}

}  // namespace f2core
