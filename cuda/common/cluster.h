// A set of columns that grows towards a word, and the rules that say where it cannot lead.
//
// Call a wanted word best if it is lightest, and among those has the least sum of ranks. No rule
// here loses a best word, and symmetries keep words best. Columns that cannot be in a best word
// that holds the cluster, or whose words another branch covers, are blocked.
//
// A team is one CPU thread or one warp. Its members call each method together.
#pragma once

#include "common/cluster_tables.h"

namespace f2core {

constexpr int32_t kNone = INT32_MAX;

template <class Team>
class Cluster {
 public:
  using Index = typename Team::Index;

  // One for each column of the cluster.
  struct Frame {
    int32_t check;  // of which it is a column
    int32_t column;
    int32_t trail;  // the columns that were blocked before its rules were applied
    int32_t unmet;  // where the checks that were unmet before it start in their stack
  };

  F2CORE_PORTABLE static int64_t bytes(const ClusterTables& tables, int weight) {
    // A cluster has no more unmet checks than its columns can make, or the columns left can mend.
    const int64_t unmet = int64_t{tables.most_degree} * (weight + 4) * (weight + 4) / 4;
    const int64_t flags = padded(tables.cols) + padded(tables.check_quads);
    return 4 + sizeof(Frame) * (weight + 1) + 2 * padded(tables.cols) + flags +
           sizeof(Index) * (tables.cols + unmet);
  }

  F2CORE_PORTABLE Cluster(const ClusterTables& tables, int weight, void* memory)
      : tables_(tables),
        rows_(tables.quads(tables.rows)),
        lists_(tables.quads(tables.lists)),
        shares_(tables.at(tables.shares)),
        weight_(weight),
        most_degree_(tables.most_degree),
        trail_size_(static_cast<int32_t*>(memory)),
        frames_(reinterpret_cast<Frame*>(trail_size_ + 1)),
        scores_(reinterpret_cast<int16_t*>(frames_ + weight + 1)),
        is_taken_(reinterpret_cast<uint8_t*>(scores_ + padded(tables.cols))),
        is_unmet_(is_taken_ + padded(tables.cols)),
        trail_(reinterpret_cast<Index*>(is_unmet_ + padded(tables.check_quads))),
        unmet_(trail_ + tables.cols) {
    share(0, padded(tables.cols),
          [&](int i) { scores_[i] = i < tables.cols ? 0 : kBlocked, is_taken_[i] = 0; });
    share(0, tables.check_quads, [&](int i) { is_unmet_[i] = 0; });
    if (Team::lane() == 0) *trail_size_ = 0;
    Team::sync();
  }

  F2CORE_PORTABLE int size() const { return size_; }
  F2CORE_PORTABLE int32_t column(int depth) const { return frames_[depth].column; }
  F2CORE_PORTABLE bool is_word() const { return first_unmet_ == end_unmet_; }
  F2CORE_PORTABLE bool is_blocked(int32_t column) const { return scores_[column] < 0; }

  // Columns are numbered orbit by orbit. A symmetry moves a word's column in the first orbit that
  // it meets to the front of that orbit, so a root may block all the columns before it.
  F2CORE_PORTABLE void plant(int32_t root, int32_t seed) {
    const int32_t low = root < root_ ? root : root_, high = root + root_ - low;
    share(low, high, [&](int i) { scores_[i] ^= kBlocked; });
    root_ = root, seed_ = seed;
    Team::sync();
  }

  // The column stays blocked when it is dropped, since its branch has had all words that hold it.
  F2CORE_PORTABLE void take(int32_t column) {
    const Quad lists = lists_[column];
    Team::sync();
    if (Team::lane() == 0) {
      block(column);
      Frame& frame = frames_[size_];
      frame.column = column, frame.trail = *trail_size_, frame.unmet = first_unmet_;
      is_taken_[column] = 1;
    }
    size_++;
    toggle_checks(lists);
    share(lists.y, lists.z, [&](int i) { limit(*tables_.at(i)); });
    // A word with an image of an earlier seed has an image with that seed, whose task covers it.
    F2CORE_ROLLED
    for (int i = lists.z + 2 * Team::lane(); i < lists.w && *tables_.at(i) < seed_;
         i += 2 * Team::kSize) {
      block(*tables_.at(i + 1));
    }
    stack_unmet(lists);
    Team::sync();
  }

  F2CORE_PORTABLE void drop() {
    const Frame frame = frames_[--size_];
    const int32_t kept = size_ ? frame.trail : 0;
    end_unmet_ = first_unmet_, first_unmet_ = frame.unmet;
    toggle_checks(lists_[frame.column]);
    share(kept, *trail_size_, [&](int i) { scores_[trail_[i]] ^= kBlocked; });
    Team::sync();
    if (Team::lane() == 0) *trail_size_ = kept, is_taken_[frame.column] = 0;
    Team::sync();
  }

  // Chooses the check to branch on, or returns false if the columns left cannot make a word.
  //
  // Each unmet check needs one more column. Give it the share 1/m, where m is the most unmet checks
  // that one of its free columns meets. The shares that one column meets add up to at most 1, so
  // the sum of all shares is at most the number of columns still needed.
  F2CORE_PORTABLE bool branch() {
    const int left = weight_ - size_, unmet = end_unmet_ - first_unmet_;
    if (unmet > most_degree_ * left) return false;
    int32_t cover = 0;
    int64_t choice = INT64_MAX;
    share(first_unmet_, end_unmet_, [&](int i) {
      const int32_t check = unmet_[i];
      int most = 0, free = 0;
      for_each_column(check, [&](int32_t column) {
        const int score = scores_[column];
        most = score > most ? score : most, free += score > 0;
      });
      cover += shares_[most];
      // Any check would be right. Few columns, one of which mends much, give the smallest tree.
      const int64_t cost = free ? (3 * free - 2 * most + 512) << 8 | most : 0;
      const int64_t key = cost << 32 | check;
      choice = key < choice ? key : choice;
    });
    const int32_t slack = kWholeShare * left - Team::sum(cover);
    if (slack < 0) return false;
    const int32_t cost = Team::least(int32_t(choice >> 32));
    if (cost == 0) return false;
    const int32_t check = Team::least(choice >> 32 == cost ? int32_t(choice) : kNone);
    Team::sync();
    if (Team::lane() == 0) frames_[size_].check = check;
    // A column that meets s unmet checks takes this check's share, and at most 1/s from each of
    // the others. What is left of the sum must fit the columns after it, and so must the number of
    // checks that it leaves unmet.
    block_where([&](int32_t, int score) {
      const int opened = score < tables_.least_degree ? tables_.least_degree - score : 0;
      return shares_[score] - shares_[cost & 255] > slack ||
             unmet - score + opened > most_degree_ * (left - 1);
    });
    return true;
  }

  // Of the check that `branch` chose, or kNone.
  F2CORE_PORTABLE int32_t first_free_column() const {
    const int32_t* row = &rows_[frames_[size_].check].x;
    int32_t first = kNone;
    F2CORE_ROLLED
    for (int i = 1 + Team::lane(); i <= row[0] && first == kNone; i += Team::kSize) {
      if (scores_[row[i]] >= 0) first = row[i];
    }
    return Team::least(first);
  }

  // As if the branches of that check's earlier columns had been walked.
  F2CORE_PORTABLE void skip_to(int32_t next) {
    block_where([&](int32_t column, int) { return column < next; });
  }

 private:
  // A score is the number of unmet checks that a column meets, with this bit if it is blocked.
  static constexpr int16_t kBlocked = INT16_MIN;

  // With room for the spare column, up to a whole number of 32-bit items.
  F2CORE_PORTABLE static int32_t padded(int32_t count) { return (count + 4) & -4; }

  // Each number goes to one member of the team.
  template <class Visit>
  F2CORE_PORTABLE static void share(int first, int end, Visit visit) {
    F2CORE_ROLLED
    for (int i = first + Team::lane(); i < end; i += Team::kSize) visit(i);
  }

  // With the spare column too.
  template <class Visit>
  F2CORE_PORTABLE void for_each_column(int32_t row, Visit visit) const {
    Quad quad = rows_[row];
    visit(quad.y), visit(quad.z), visit(quad.w);
    F2CORE_ROLLED
    for (const int32_t last = row + quad.x / 4; row < last;) {
      quad = rows_[++row];
      visit(quad.x), visit(quad.y), visit(quad.z), visit(quad.w);
    }
  }

  F2CORE_PORTABLE void block(int32_t column) {
    if (Team::set_sign(scores_, column)) trail_[Team::count_one(trail_size_)] = Index(column);
  }

  // Among the free columns of the check that `branch` chose.
  template <class Test>
  F2CORE_PORTABLE void block_where(Test test) {
    Team::sync();
    const int32_t* row = &rows_[frames_[size_].check].x;
    F2CORE_ROLLED
    for (int first = 1; first <= row[0]; first += Team::kSize) {
      const int i = first + Team::lane();
      const bool is_ruled_out = i <= row[0] && !is_blocked(row[i]) && test(row[i], scores_[row[i]]);
      Team::sync();
      if (is_ruled_out) block(row[i]);
      Team::sync();
    }
  }

  // Each group of members takes one of the column's checks at a time.
  F2CORE_PORTABLE void toggle_checks(Quad lists) {
    constexpr int kGroups = Team::kSize / Team::kGroupSize;
    const int group = Team::lane() / Team::kGroupSize, member = Team::lane() % Team::kGroupSize;
    F2CORE_ROLLED
    for (int first = lists.x; first < lists.y; first += kGroups) {
      const bool has_check = first + group < lists.y;
      const int32_t check = has_check ? *tables_.at(first + group) : 0;
      const int was_unmet = has_check && is_unmet_[check];
      const int32_t* const row = &rows_[check].x;
      const int size = has_check ? row[0] : 0;
      Team::sync();
      if (has_check && member == 0) is_unmet_[check] = !was_unmet;
      F2CORE_ROLLED
      for (int i = 1 + member; i <= size; i += Team::kGroupSize) {
        Team::add_score(scores_, row[i], 1 - 2 * was_unmet);
      }
    }
    Team::sync();
  }

  // The checks that are unmet now were so before, or else are the new column's.
  F2CORE_PORTABLE void stack_unmet(Quad lists) {
    const int old = end_unmet_ - first_unmet_, count = old + lists.y - lists.x, from = first_unmet_;
    first_unmet_ = end_unmet_;
    F2CORE_ROLLED
    for (int first = 0; first < count; first += Team::kSize) {
      const int i = first + Team::lane();
      const int32_t check = i < old     ? unmet_[from + i]
                            : i < count ? *tables_.at(lists.x + i - old)
                                        : 0;
      end_unmet_ += Team::append_if(unmet_ + end_unmet_, check, i < count && is_unmet_[check]);
    }
  }

  // A relation is a word that is not wanted, such as a stabilizer. Adding it to a wanted word swaps
  // the columns that they share for its others. So a best word holds at most half of it, and if it
  // holds just half, that is not the half with the larger sum of ranks.
  F2CORE_PORTABLE void limit(int32_t relation) {
    const int32_t* row = &rows_[relation].x;
    int excess = 2 - row[0];  // of a word with one more of its columns
    for_each_column(relation, [&](int32_t column) { excess += 2 * is_taken_[column]; });
    if (excess < 0) return;
    const int32_t* ranks = tables_.at(tables_.ranks);
    int32_t balance = 0;
    F2CORE_ROLLED
    for (int i = 1; i <= row[0]; i++) balance += is_taken_[row[i]] ? ranks[row[i]] : -ranks[row[i]];
    F2CORE_ROLLED
    for (int i = 1; i <= row[0]; i++) {
      if (!is_taken_[row[i]] && (excess > 0 || balance + 2 * ranks[row[i]] > 0)) block(row[i]);
    }
  }

  const ClusterTables& tables_;
  const Quad *const rows_, *const lists_;
  const int32_t* const shares_;
  const int weight_, most_degree_;
  int32_t* const trail_size_;
  Frame* const frames_;
  int16_t* const scores_;
  uint8_t *const is_taken_, *const is_unmet_;
  // The blocked columns in order, and the unmet checks of each size that the cluster has had.
  Index *const trail_, *const unmet_;
  int size_ = 0, first_unmet_ = 0, end_unmet_ = 0;
  int32_t root_ = 0, seed_ = 0;
};

}  // namespace f2core
