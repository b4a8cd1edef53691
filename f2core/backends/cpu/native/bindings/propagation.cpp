// The Python face of belief propagation, and of drawing errors.
#include "decoding/propagation.hpp"

#include <cstring>

#include "bindings/lists.hpp"
#include "common/error_sampler.h"

namespace f2core {
namespace {

using LevelsIn = const Buffer<const int16_t, 1>&;

// Null for an array with no rows.
template <class Level>
Level* optional_rows(const Buffer<Level, 2>& array, int64_t count, int64_t cols) {
  if (array.shape(0) == 0) return nullptr;
  require_rows(array, count, cols);
  require(count == 1 || array.stride(0) == cols);
  return array.data();
}

void run_propagation(const Engine& engine, LimbsOut results, const Buffer<int32_t, 1>& outcomes,
                     const Buffer<int16_t, 2>& least_beliefs, const BeliefGraph& graph,
                     ItemsIn rules, NumbersIn starts, ItemsIn flipped, int64_t width,
                     LimbsIn syndromes, const Buffer<const int16_t, 2>& priors) {
  const int64_t count = outcomes.shape(0);
  BeliefShots shots{{},
                    column_lists(starts, flipped, width),
                    bits(syndromes, count, graph.rows),
                    optional_rows(priors, count, graph.cols()),
                    bits(results, count, width),
                    items(outcomes, count),
                    optional_rows(least_beliefs, count, graph.cols())};
  std::memcpy(&shots.rules, items(rules, sizeof shots.rules / 4), sizeof shots.rules);
  require(count > 0 && shots.effects.cols == graph.cols());
  engine.run(propagate, &graph, shots);
}

void sample_errors(const Engine& engine, LimbsOut syndromes, LimbsOut results, NumbersIn starts,
                   ItemsIn rows, int64_t height, NumbersIn effect_starts, ItemsIn flipped,
                   int64_t width, NumbersIn hazards, uint64_t key, int64_t first_shot,
                   double nanoseconds_each) {
  const ColumnLists checks = column_lists(starts, rows, height);
  const ColumnLists effects = column_lists(effect_starts, flipped, width);
  const BitView left = bits(syndromes, height), right = bits(results, left.rows, width);
  const int64_t cols = checks.cols, *sums = items(hazards, cols);
  require(effects.cols == cols);
  const auto sample_shot = [&](int64_t i) {
    for (int64_t run = 0; run * kSampledColumns < cols; run++) {
      for_each_error(sums, cols, run, key, first_shot + i, [&](int64_t column) {
        checks.flip(left.row(i), column), effects.flip(right.row(i), column);
      });
    }
  };
  engine.run([&](Context context) {
    fill_zero(context, left), fill_zero(context, right);
    context.executor.for_each_band(left.rows, nanoseconds_each, [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; i++) sample_shot(i);
    });
  });
}

const Bindings bindings([](nb::class_<Engine>& engine) {
  nb::class_<BeliefGraph>(engine, "BeliefGraph");
  engine.def("lay_out_graph", [](const Engine&, NumbersIn starts, ItemsIn checks, int64_t rows,
                                 LevelsIn priors, LevelsIn tags) {
    const ColumnLists lists = column_lists(starts, checks, rows);
    return BeliefGraph(lists, items(priors, lists.cols), items(tags, lists.cols));
  });
  engine.def("propagate", run_propagation).def("sample_errors", sample_errors);
});

}  // namespace
}  // namespace f2core
