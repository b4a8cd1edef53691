// The exhaustive searches behind a proof of a distance, on the CPU's threads.
#pragma once

#include <vector>

#include "common/cluster_tables.h"
#include "common/row_sums.h"
#include "core/bit_operations.hpp"

namespace f2core {

// One round of common/cluster_walk.h.
void grow_clusters(Context context, const ClusterTables* tables, ClusterCourse* course,
                   int32_t* ring, int32_t* words, ClusterRound round, int walkers);

// The memory that one walker needs if its indices have 32 bits.
int64_t cluster_bytes(const ClusterTables& tables, int weight);

struct TileRange {
  int64_t first, end;
};

// Lists the `terms` rows of each wanted sum that weighs at most `bound`. It returns the number of
// such sums, but writes only the first `room`.
int64_t find_light_sums(Context context, RowSums sums, TileRange tiles, int bound, int32_t* found,
                        int terms, int64_t room);

// Adds the number of sums of each weight to `totals`.
void count_sums(Context context, RowSums sums, TileRange tiles, int64_t* totals);

}  // namespace f2core
