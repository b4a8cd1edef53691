// Belief propagation, as backends/operations/propagation.py defines it.
#pragma once

#include <vector>

#include "common/relay.h"
#include "core/bit_operations.hpp"
#include "core/column_lists.hpp"
#include "decoding/belief_step.hpp"

namespace f2core {

// The columns in the order of the pass.
struct BeliefGraph {
  BeliefGraph(ColumnLists given, const int16_t* given_priors, const int16_t* given_tags);

  int64_t cols() const { return std::ssize(numbers); }
  ColumnLists lists() const { return {starts.data(), checks.data(), cols(), rows}; }

  int64_t rows;
  std::vector<int32_t> numbers;  // in the matrix
  std::vector<ColumnRun> runs;
  std::vector<int64_t> starts;
  std::vector<int32_t> checks;
  std::vector<int16_t> priors, tags;
};

// Each array has a row or an entry for each shot. `priors` and `least_beliefs` may be null.
struct BeliefShots {
  relay::Rules rules;
  ColumnLists effects;
  BitView syndromes;
  const int16_t* priors;
  BitView results;
  int32_t* outcomes;
  int16_t* least_beliefs;
};

void propagate(Context context, const BeliefGraph* graph, BeliefShots shots);

}  // namespace f2core
