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
  };

  F2CORE_PORTABLE static int64_t bytes(const ClusterTables& tables, int weight) {
    const int64_t indices = tables.cols + tables.check_quads + most_unmet(tables, weight);
    return 4 + sizeof(Frame) * (weight + 1) + 3 * padded_cols(tables) + sizeof(Index) * indices;
  }

  F2CORE_PORTABLE Cluster(const ClusterTables& tables, int weight, void* memory)
      : tables_(tables),
        rows_(tables.quads(tables.rows)),
        lists_(tables.quads(tables.lists)),
        shares_(tables.at(tables.shares)),
        weight_(weight),
        trail_size_(static_cast<int32_t*>(memory)),
        frames_(reinterpret_cast<Frame*>(trail_size_ + 1)),
        scores_(reinterpret_cast<int16_t*>(frames_ + weight + 1)),
        is_taken_(reinterpret_cast<uint8_t*>(scores_ + padded_cols(tables))),
        trail_(reinterpret_cast<Index*>(is_taken_ + padded_cols(tables))),
        places_(trail_ + tables.cols),
        unmet_(places_ + tables.check_quads) {
    for (int i = Team::lane(); i < padded_cols(tables); i += Team::kSize) {
      scores_[i] = i < tables.cols ? 0 : kBlocked, is_taken_[i] = 0;
    }
    for (int i = Team::lane(); i < tables.check_quads; i += Team::kSize) places_[i] = 0;
    if (Team::lane() == 0) *trail_size_ = 0;
    Team::sync();
  }

  F2CORE_PORTABLE int size() const { return size_; }
  F2CORE_PORTABLE int32_t column(int depth) const { return frames_[depth].column; }
  F2CORE_PORTABLE bool is_word() const { return unmet_count_ == 0; }
  F2CORE_PORTABLE bool is_blocked(int32_t column) const { return scores_[column] < 0; }

  // Columns are numbered orbit by orbit. A symmetry moves a word's column in the first orbit that
  // it meets to the front of that orbit, so a root may block all the columns before it.
  F2CORE_PORTABLE void plant(int32_t root, int32_t seed) {
    const int32_t low = root < root_ ? root : root_, high = root + root_ - low;
    for (int i = low + Team::lane(); i < high; i += Team::kSize) scores_[i] ^= kBlocked;
    root_ = root, seed_ = seed;
    Team::sync();
  }

  // The column stays blocked when it is dropped, since its branch has had all words that hold it.
  F2CORE_PORTABLE void take(int32_t column) {
    Team::sync();
    if (Team::lane() == 0) {
      block(column);
      frames_[size_].column = column, frames_[size_].trail = *trail_size_;
      is_taken_[column] = 1;
    }
    size_++;
    const Quad lists = lists_[column];
    for (int i = lists.x; i < lists.y; i++) toggle(*tables_.at(i));
    Team::sync();
    for (int i = lists.y + Team::lane(); i < lists.z; i += Team::kSize) limit(*tables_.at(i));
    // A word with an image of an earlier seed has an image with that seed, whose task covers it.
    for (int i = lists.z + 2 * Team::lane(); i < lists.w; i += 2 * Team::kSize) {
      if (*tables_.at(i) >= seed_) break;
      block(*tables_.at(i + 1));
    }
    Team::sync();
  }

  F2CORE_PORTABLE void drop() {
    const Frame frame = frames_[--size_];
    const Quad lists = lists_[frame.column];
    for (int i = lists.x; i < lists.y; i++) toggle(*tables_.at(i));
    Team::sync();
    const int32_t kept = size_ ? frame.trail : 0;
    for (int i = kept + Team::lane(); i < *trail_size_; i += Team::kSize) {
      scores_[trail_[i]] ^= kBlocked;
    }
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
    const int left = weight_ - size_;
    if (unmet_count_ > tables_.most_degree * left) return false;
    int32_t cover = 0;
    int64_t choice = INT64_MAX;
    for (int i = Team::lane(); i < unmet_count_; i += Team::kSize) {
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
    }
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
             unmet_count_ - score + opened > tables_.most_degree * (left - 1);
    });
    return true;
  }

  // Of the check that `branch` chose, or kNone.
  F2CORE_PORTABLE int32_t first_free_column() const {
    const int32_t* row = &rows_[frames_[size_].check].x;
    int32_t first = kNone;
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

  F2CORE_PORTABLE static int32_t padded_cols(const ClusterTables& tables) {
    return (tables.cols + 4) & -4;
  }

  F2CORE_PORTABLE static int64_t most_unmet(const ClusterTables& tables, int weight) {
    return int64_t{tables.most_degree} * weight;
  }

  // With the spare column too.
  template <class Visit>
  F2CORE_PORTABLE void for_each_column(int32_t row, Visit visit) const {
    Quad quad = rows_[row];
    visit(quad.y), visit(quad.z), visit(quad.w);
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
    for (int first = 1; first <= row[0]; first += Team::kSize) {
      const int i = first + Team::lane();
      const bool is_ruled_out = i <= row[0] && !is_blocked(row[i]) && test(row[i], scores_[row[i]]);
      Team::sync();
      if (is_ruled_out) block(row[i]);
      Team::sync();
    }
  }

  F2CORE_PORTABLE void toggle(int32_t check) {
    Team::sync();
    const int32_t place = places_[check];  // counted from 1, or 0 if the check is met
    const int change = place ? -1 : 1;
    Team::sync();
    if (Team::lane() == 0) {
      const Index moved = place ? unmet_[unmet_count_ - 1] : Index(check);
      const int32_t to = place ? place : unmet_count_ + 1;
      unmet_[to - 1] = moved, places_[check] = 0;
      places_[moved] = Index(place && int32_t(moved) == check ? 0 : to);
    }
    unmet_count_ += change;
    const int32_t* row = &rows_[check].x;
    for (int i = 1 + Team::lane(), size = row[0]; i <= size; i += Team::kSize) {
      scores_[row[i]] += change;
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
    for (int i = 1; i <= row[0]; i++) balance += is_taken_[row[i]] ? ranks[row[i]] : -ranks[row[i]];
    for (int i = 1; i <= row[0]; i++) {
      if (!is_taken_[row[i]] && (excess > 0 || balance + 2 * ranks[row[i]] > 0)) block(row[i]);
    }
  }

  const ClusterTables& tables_;
  const Quad *const rows_, *const lists_;
  const int32_t* const shares_;
  const int weight_;
  int32_t* const trail_size_;
  Frame* const frames_;
  int16_t* const scores_;
  uint8_t* const is_taken_;
  Index *const trail_, *const places_, *const unmet_;  // the trail has the blocked columns in order
  int size_ = 0, unmet_count_ = 0;
  int32_t root_ = 0, seed_ = 0;
};

}  // namespace f2core
