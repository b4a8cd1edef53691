// Narrow members are eliminated in lanes, and the others one by one in a copy.
#include "batch/operations.hpp"
#include "core/scratch.hpp"
#include "elimination/augmented.hpp"
#include "elimination/few_rows.hpp"

namespace f2core {
namespace {

constexpr int64_t kMostScratchBytes = 2 << 20;
constexpr double kLongestWideMemberNanoseconds = 1e5;

struct Plan {
  const LaneKernels* lanes;  // or null, for one member at a time
  double nanoseconds;        // for each member
};

// The rates were measured on a Zen 3.
Plan make_plan(const Kernels& kernels, int64_t count, int64_t rows, int64_t cols, int64_t carried,
               bool reduce) {
  const double steps = std::min(rows, cols), limbs = divide_up(cols + carried, 64);
  const double updates = steps * (reduce ? rows : rows - steps / 2);
  const double sweep = steps * (rows - steps / 2) * limbs * 64 / kernels.dense_rate;
  const Plan alone{nullptr, has_few_rows(rows, cols)
                                ? 40 + (rows + updates) * (2 + 0.2 * limbs)
                                : 1500 + (reduce ? 130 : 90) * steps +
                                      rows * (2 * limbs + (reduce ? 10 : 2)) + sweep};
  for (const LaneKernels& lanes : kernels.batch->lanes) {
    if (cols > lanes.cols) continue;
    if (rows > kMostScratchBytes / lanes.scratch_row_bytes) break;
    const double words = divide_up(lanes.cols, 32) + divide_up(carried, 32) / 2.0;
    const double nanoseconds = 2 + rows * words * (reduce ? 3 : 1) +
                               0.5 * updates * words / std::min(count, lanes.members);
    return nanoseconds < alone.nanoseconds ? Plan{&lanes, nanoseconds} : alone;
  }
  return alone;
}

// Calls in_lanes(kernels, first, count, scratch) on bands, or else alone(copy, index) on members.
template <class InLanes, class Alone>
void for_each_member(Context context, Members a, int64_t carried, bool reduce, InLanes in_lanes,
                     Alone alone) {
  const Plan plan =
      make_plan(context.kernels, a.count, a.first.rows, a.first.cols, carried, reduce);
  const auto visit = [&](int64_t first, int64_t count) {
    if (plan.lanes) {
      const Scratch scratch(a.first.rows * plan.lanes->scratch_row_bytes);
      return in_lanes(*plan.lanes, first, count, scratch.data());
    }
    Augmented copy(context.part(0), a.first.rows, a.first.cols, carried);
    for (int64_t index = first; index < first + count; index++) alone(copy, index);
  };
  context.executor.for_each_band(a.count, plan.nanoseconds, visit,
                                 plan.lanes ? plan.lanes->members : 1);
}

// For members too wide for lanes. If `front`, their first columns, has full rank, so has the whole.
// Once that fails for most of a vector of members, the rest of a thread's band skips the front.
void rank_wide_members(Context context, int64_t* ranks, Members a, Members front,
                       const LaneKernels& lanes, double nanoseconds) {
  const int64_t rows = a.first.rows;
  const auto visit = [&](int64_t first, int64_t count) {
    const Scratch scratch(rows * lanes.scratch_row_bytes);
    Augmented copy(context.part(0), rows, a.first.cols, 0);
    bool tries_front = true;
    for (int64_t start = first; start < first + count; start += lanes.members) {
      const int64_t size = std::min(lanes.members, first + count - start);
      if (tries_front) lanes.rank(ranks + start, front.from(start, size), scratch.data());
      int64_t unsettled = 0;
      for (int64_t index = start; index < start + size; index++) {
        if (tries_front && ranks[index] == rows) continue;
        ranks[index] = copy.eliminate({a[index]}, false).rank;
        unsettled++;
      }
      tries_front = 2 * unsettled <= size;
    }
  };
  context.executor.for_each_band(a.count, nanoseconds, visit, lanes.members);
}

}  // namespace

double elimination_nanoseconds(const Kernels& kernels, int64_t rows, int64_t cols, int64_t carried,
                               bool reduce) {
  return make_plan(kernels, INT64_MAX, rows, cols, carried, reduce).nanoseconds;
}

void rank_members(Context context, int64_t* ranks, Members a) {
  const int64_t rows = a.first.rows, widest = std::end(context.kernels.batch->lanes)[-1].cols;
  if (2 * rows <= widest && widest < a.first.cols) {  // with more rows, lanes gain little
    const Plan whole = make_plan(context.kernels, a.count, rows, a.first.cols, 0, false);
    const Plan front = make_plan(context.kernels, a.count, rows, widest, 0, false);
    // A band holds a whole group, which must be short for the sake of threads and interrupts.
    if (front.lanes && whole.nanoseconds < kLongestWideMemberNanoseconds) {
      return rank_wide_members(context, ranks, a,
                               {a.first.columns_from(0, widest), a.count, a.step}, *front.lanes,
                               whole.nanoseconds);
    }
  }
  for_each_member(
      context, a, 0, false,
      [&](const LaneKernels& lanes, int64_t first, int64_t count, void* scratch) {
        lanes.rank(ranks + first, a.from(first, count), scratch);
      },
      [&](Augmented& work, int64_t index) {
        ranks[index] = work.eliminate({a[index]}, false).rank;
      });
}

void reduce_members(Context context, Members target, int64_t* pivots, Members a) {
  const int64_t most = std::min(a.first.rows, a.first.cols);
  for_each_member(
      context, a, 0, true,
      [&](const LaneKernels& lanes, int64_t first, int64_t count, void* scratch) {
        lanes.rref(target.from(first, count), pivots + first * most, a.from(first, count), scratch);
      },
      [&](Augmented& work, int64_t index) {
        const int64_t rank = work.eliminate({a[index]}, true).rank;
        copy(context, target[index], work.left());
        std::fill_n(std::copy_n(work.pivots(), rank, pivots + index * most), most - rank, -1);
      });
}

void solve_members(Context context, BitView x, bool* solved, Members a, BitView b) {
  for_each_member(
      context, a, 1, true,
      [&](const LaneKernels& lanes, int64_t first, int64_t count, void* scratch) {
        lanes.solve(x.rows_from(first, count), solved + first, a.from(first, count),
                    b.rows_from(first, count), scratch);
      },
      [&](Augmented& work, int64_t index) {
        const BitView side = work.right();
        for (int64_t i = 0; i < side.rows; i++) *side.row(i) = b.row(index)[i / 64] >> i % 64 & 1;
        const auto [rank, unsolved] = work.eliminate({a[index]}, true);
        const int64_t* pivots = work.pivots();
        std::fill_n(x.row(index), x.limbs_per_row(), 0);
        solved[index] = unsolved < 0;
        if (!solved[index]) return;
        for (int64_t i = 0; i < rank; i++) {
          x.row(index)[pivots[i] / 64] |= *side.row(i) << pivots[i] % 64;
        }
      });
}

void invert_members(Context context, Members target, bool* invertible, Members a) {
  const int64_t size = a.first.rows;
  for_each_member(
      context, a, size, true,
      [&](const LaneKernels& lanes, int64_t first, int64_t count, void* scratch) {
        lanes.invert(target.from(first, count), invertible + first, a.from(first, count), scratch);
      },
      [&](Augmented& work, int64_t index) {
        invertible[index] = work.invert(target[index], {a[index]}) == size;
        if (!invertible[index]) fill_zero(context, target[index]);
      });
}

}  // namespace f2core
