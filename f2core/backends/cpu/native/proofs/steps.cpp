#include "proofs/steps.hpp"

#include "common/cluster_walk.h"
#include "search/kernels.hpp"

namespace f2core {
namespace {

struct OneThread {
  using Index = int32_t;
  static constexpr int kSize = 1, kGroupSize = 1;

  static int lane() { return 0; }
  static void sync() {}
  static int32_t sum(int32_t value) { return value; }
  static int32_t least(int32_t value) { return value; }
  static int32_t count_one(int32_t* count) { return (*count)++; }

  static void add_score(int16_t* scores, int32_t index, int change) { scores[index] += change; }
  static int append_if(Index* end, int32_t number, bool is_kept) { return *end = number, is_kept; }

  static int64_t add(int64_t* count, int64_t more) {
    return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
  }

  static bool set_sign(int16_t* scores, int32_t index) {
    if (scores[index] < 0) return false;
    scores[index] |= INT16_MIN;
    return true;
  }
};

// Calls visit(tile, pairs) for each tile, with its lists worked out.
template <class Visit>
void for_each_tile(Context context, RowSums sums, TileRange tiles, Visit visit) {
  const int limbs = int(sums.rows.limbs_per_row());
  const SumTile first = sums.tile(tiles.first);
  const int64_t count = tiles.end - tiles.first;
  const double nanoseconds = 0.5 * (limbs + 1) * (first.height + 50) * (first.width + 50) * count;
  context.executor.run(count, context.executor.threads_for(nanoseconds), [&](int64_t number) {
    const SumTile tile = sums.tile(tiles.first + number);
    std::vector<uint64_t> lists(int64_t(tile.height + tile.width) * limbs);
    uint64_t* sum = lists.data();
    const auto add = [&](int64_t row) {
      for (int limb = 0; limb < limbs; limb++) sum[limb] ^= sums.rows.row(row)[limb];
    };
    for (int i = 0; i < tile.height; i++, sum += limbs) sums.for_each_left_row(tile, i, add);
    const RowPairs pairs{lists.data(), sum, tile.height, tile.width, limbs};
    for (int j = 0; j < tile.width; j++, sum += limbs) sums.for_each_right_row(tile, j, add);
    visit(tile, pairs);
  });
}

}  // namespace

int64_t cluster_bytes(const ClusterTables& tables, int weight) {
  return Cluster<OneThread>::bytes(tables, weight);
}

void grow_clusters(Context context, const ClusterTables* tables, ClusterCourse* course,
                   int32_t* ring, int32_t* words, ClusterRound round, int walkers) {
  const int64_t tasks = round.end - round.shift - course->tickets;
  const int threads = int(std::min<int64_t>(walkers, tasks));
  context.executor.run(threads, threads, [&](int64_t) {
    const std::unique_ptr<char[]> memory(new char[cluster_bytes(*tables, int(course->weight))]);
    ClusterWalk<OneThread>(*tables, course, ring, words, memory.get()).run(round);
  });
}

int64_t find_light_sums(Context context, RowSums sums, TileRange tiles, int bound, int32_t* found,
                        int terms, int64_t room) {
  std::atomic<int64_t> count{0};
  const auto next_light = context.kernels.search->next_light_pair;
  for_each_tile(context, sums, tiles, [&](const SumTile& tile, RowPairs pairs) {
    for (int pair = 0; (pair = next_light(pairs, pair, bound)) < tile.height * tile.width; pair++) {
      const int i = pair / tile.width, j = pair % tile.width;
      if (!sums.is_wanted(tile, i, j)) continue;
      if (const int64_t slot = count++; slot < room)
        sums.describe(found + slot * terms, tile, i, j);
    }
  });
  return count;
}

void count_sums(Context context, RowSums sums, TileRange tiles, int64_t* totals) {
  std::mutex mutex;
  for_each_tile(context, sums, tiles, [&](const SumTile&, RowPairs pairs) {
    std::vector<uint32_t> counts(kCountCopies * (sums.rows.cols + 1));
    context.kernels.search->count_pairs(pairs, counts.data());
    const std::lock_guard lock(mutex);
    for (size_t i = 0; i < counts.size(); i++) totals[i / kCountCopies] += counts[i];
  });
}

}  // namespace f2core
