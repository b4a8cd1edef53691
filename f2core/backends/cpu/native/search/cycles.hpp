// Words among the columns that meet at most two checks.
//
// Those columns are the edges of a graph on the checks, and its cycles are words. In surface codes
// and their error models the lightest words are such cycles, and a breadth-first search finds them
// in a small part of the time that one elimination takes.
#pragma once

#include "search/orders.hpp"

namespace f2core {

// Its last node, the boundary, stands in for the checks that a column lacks.
class CheckGraph {
 public:
  struct Edge {
    int32_t node, column;
    uint64_t tag;  // the logicals that the column meets
  };

  // `logicals` has at most 64 rows.
  CheckGraph(const std::vector<std::vector<int32_t>>& checks_of_column, int64_t checks,
             BitView logicals);

  bool has_tags;
  std::vector<std::vector<Edge>> edges_of_node;
  std::vector<int32_t> ends;  // the nodes that have an edge
};

class CycleFinder {
 public:
  CycleFinder(const CheckGraph& graph, WorkMeter& meter) : graph_(graph), meter_(meter) {}

  // A wanted word, no heavier than any cycle through the boundary or a few random checks. It is
  // empty if they lead to none.
  const Columns& find(RandomStream& random);

  // A wanted word, no heavier than any wanted cycle through one of the roots, or an empty one.
  // Such a cycle is the sum of the cycles that its edges close in a breadth-first tree from that
  // root. One of those is therefore wanted, and none is longer.
  const Columns& find_through(std::span<const int32_t> roots);

 private:
  // The path from the root to a node.
  struct Path {
    int32_t length = -1, parent = -1, column = -1;
    uint64_t tag = 0;
  };

  void spread_from(int32_t root);
  void close(int32_t node, CheckGraph::Edge edge);

  const CheckGraph& graph_;
  WorkMeter& meter_;
  std::vector<Path> paths_;
  std::vector<int32_t> reached_;
  Columns word_;
};

}  // namespace f2core
