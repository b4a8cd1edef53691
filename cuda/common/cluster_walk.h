// Walks the tree of connected clusters (Dumer, Kovalev and Pryadko), a task at a time.
//
// No proper part of a lightest wanted word is a word, since either that part or the rest would be
// wanted and lighter. So each proper part leaves a check unmet, and the word has another column in
// that check. The tree branches on those columns, and thus reaches the whole word.
//
// It starts from seeds: a root, which is the first column of an orbit, and a later column in one of
// its checks. Seeds are ordered by their roots. Some image of a word has the root of the first
// orbit that the word meets, and so a seed. Take the image whose seed is earliest. It has no column
// before that root, and no image of an earlier seed, so that seed's task may rule both out.
//
// A task is a path in this tree, and checkpoints store tasks. Any change to the tree, even to the
// choice of a check, therefore needs a new version of that format.
#pragma once

#include "common/cluster.h"

namespace f2core {

// A row of `words` has whether the word is wanted, its columns, and then -1 up to `weight` items.
template <class Team>
class ClusterWalk {
 public:
  F2CORE_PORTABLE ClusterWalk(const ClusterTables& tables, ClusterCourse* course, int32_t* ring,
                              int32_t* words, void* memory)
      : tables_(tables),
        course_(course),
        ring_(ring),
        words_(words),
        weight_(int(course->weight)),
        cluster_(tables, weight_, memory) {}

  F2CORE_PORTABLE void run(ClusterRound round) {
    int64_t nodes = 0;
    for (steps_ = round.steps; steps_ > 0;) {
      const int64_t task = Team::add(&course_->tickets, 1) + round.shift;
      if (task >= round.end) break;
      nodes += walk(slot(task), round.splits);
      while (cluster_.size() > 0) cluster_.drop();
    }
    Team::add(&course_->nodes, nodes);
  }

 private:
  F2CORE_PORTABLE int32_t* slot(int64_t task) const {
    return ring_ + task % course_->ring_size * (kTaskHead + weight_);
  }

  // Returns how many new nodes it visited.
  F2CORE_PORTABLE int walk(const int32_t* items, int splits) {
    const ClusterTask task{items[0], items[1], items[2]};
    const int32_t* const path = items + kTaskHead;
    cluster_.plant(path[0], task.seed);
    int nodes = 0;
    for (int32_t next = path[0]; next != kNone;) {
      cluster_.take(next);
      steps_--;
      const int size = cluster_.size();
      const bool is_known = nodes == 0 && size < task.length;  // on the way to the task's node
      const bool is_open = (is_known && size == 1) || (!cluster_.is_word() && cluster_.branch());
      if (is_known) {
        next = path[size];
        if (size > 1) cluster_.skip_to(next);
        if (cluster_.is_blocked(next)) break;  // a seed that the root's rules forbid
        continue;
      }
      nodes++;
      if (cluster_.is_word()) report();
      next = is_open ? cluster_.first_free_column() : kNone;
      for (; next == kNone && cluster_.size() > task.floor; next = cluster_.first_free_column()) {
        cluster_.drop();
      }
      if (next != kNone && steps_ <= 0) return pause(task, next, splits), nodes;
    }
    return nodes;
  }

  // The shallowest branches are cut off, since they hold the most work.
  F2CORE_PORTABLE void pause(ClusterTask task, int32_t next, int splits) {
    const int size = cluster_.size();
    const int cut = task.floor + splits <= size ? task.floor + splits : size + 1;
    put_back(task.seed, cut, next);
    cluster_.skip_to(next + 1);
    for (; cluster_.size() >= task.floor; cluster_.drop()) {
      if (cluster_.size() < cut && (next = cluster_.first_free_column()) != kNone) {
        put_back(task.seed, cluster_.size(), next);
      }
    }
  }

  F2CORE_PORTABLE void put_back(int32_t seed, int floor, int32_t next) {
    int32_t* const items = slot(Team::add(&course_->tail, 1));
    const int size = cluster_.size();
    if (Team::lane() == 0) items[0] = seed, items[1] = floor, items[2] = size + 1;
    F2CORE_ROLLED
    for (int i = Team::lane(); i < weight_; i += Team::kSize) {
      items[kTaskHead + i] = i < size ? cluster_.column(i) : i == size ? next : -1;
    }
  }

  F2CORE_PORTABLE void report() {
    const int size = cluster_.size(), items = tables_.tag_items;
    int differences = items == 0;
    F2CORE_ROLLED
    for (int item = Team::lane(); item < items; item += Team::kSize) {
      const int32_t* const tags = tables_.at(tables_.tags + item);
      int32_t sum = 0;
      F2CORE_ROLLED
      for (int i = 0; i < size; i++) sum ^= tags[cluster_.column(i) * items];
      differences += sum != 0;
    }
    const bool is_wanted = Team::sum(differences) != 0;
    if (!is_wanted && !course_->wants_relations) return;
    const int64_t number = Team::add(&course_->words, 1);
    Team::add(&course_->wanted_words, is_wanted);
    if (number >= course_->most_words) steps_ = 0;
    int32_t* const word = words_ + number * (1 + weight_);
    if (Team::lane() == 0) word[0] = is_wanted;
    F2CORE_ROLLED
    for (int i = Team::lane(); i < weight_; i += Team::kSize) {
      word[1 + i] = i < size ? *tables_.at(tables_.numbers + cluster_.column(i)) : -1;
    }
  }

  const ClusterTables& tables_;
  ClusterCourse* const course_;
  int32_t *const ring_, *const words_;
  const int weight_;
  Cluster<Team> cluster_;
  int steps_ = 0;
};

}  // namespace f2core
