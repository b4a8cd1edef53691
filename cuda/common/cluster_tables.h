// What a search through connected clusters reads. codes/distance/cluster_tables.py lays it out.
// Checkpoints store these tables, so their layout is part of that format.
#pragma once

#include "common/portable.h"

namespace f2core {

struct alignas(16) Quad {
  int32_t x, y, z, w;
};

// A rival of a column is a seed's number and another column. The two columns are an image of that
// seed, so the tasks of later seeds need no word that has both.
//
// The start of one array of 32-bit items. Each of the later fields is a place in that array.
//
// A check or a relation is a row: its size, its columns in ascending order, and up to the end of a
// quad the spare column `cols`, which is always blocked. A row is named by its first quad.
struct ClusterTables {
  int32_t cols;
  int32_t check_quads;                // all checks are named by smaller numbers
  int32_t least_degree, most_degree;  // the checks that a column meets
  int32_t tag_items;                  // for each column, or 0 if every word is wanted
  int32_t rows;
  int32_t lists;    // a quad for each column: where its checks, relations and rivals start and end
  int32_t shares;   // for m from 0 to most_degree, at most kWholeShare / m
  int32_t ranks;    // for each column, a number that is the same throughout an orbit
  int32_t tags;     // for each column, a bit for each logical that it meets
  int32_t numbers;  // for each column, the number that the caller knows it by
  int32_t checks;   // their count, which only the estimates of time need

  F2CORE_PORTABLE const int32_t* at(int32_t place) const { return &cols + place; }
  F2CORE_PORTABLE const Quad* quads(int32_t place) const {
    return reinterpret_cast<const Quad*>(at(place));
  }
};

constexpr int32_t kWholeShare = 2520;

// A task is a row of items: these three, and then the columns of a path from the root. It stands
// for the node at the end of the path, and for all later nodes whose first `floor` columns are the
// same. The first two columns are its seed, and `seed` is the place of that pair in their order.
struct ClusterTask {
  int32_t seed, floor, length;
};
constexpr int kTaskHead = sizeof(ClusterTask) / sizeof(int32_t);

// What the walkers share over the rounds of one search. The counts only grow.
struct ClusterCourse {
  int64_t tickets;  // drawn for tasks
  int64_t tail;     // the tasks that the ring has ever held
  int64_t words, wanted_words, nodes;
  int64_t ring_size;
  int64_t most_words;  // after which each walker may still write one
  int64_t weight;      // of the heaviest word that is sought
  int64_t wants_relations;
};

// Ticket t gives the task t + shift, if that comes before `end`. A walker that has done its steps
// puts the rest of its task back into the ring, with up to `splits` parts cut off for others.
struct ClusterRound {
  int64_t shift, end;
  int32_t steps, splits;
};

}  // namespace f2core
