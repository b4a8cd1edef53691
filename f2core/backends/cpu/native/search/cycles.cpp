#include "search/cycles.hpp"

namespace f2core {

constexpr int kRandomRoots = 3;

CheckGraph::CheckGraph(const std::vector<std::vector<int32_t>>& checks_of_column, int64_t checks,
                       BitView logicals)
    : has_tags(logicals.rows > 0), edges_of_node(checks + 1) {
  if (checks_of_column.empty()) return;
  std::vector<uint64_t> tags(checks_of_column.size());
  for (int64_t row = 0; row < logicals.rows; row++) {
    for_each_one(logicals.row(row), logicals.limbs_per_row(),
                 [&](int32_t column) { tags[column] |= uint64_t{1} << row; });
  }
  const int32_t boundary = int32_t(edges_of_node.size()) - 1;
  for (int32_t column = 0; column < int32_t(tags.size()); column++) {
    const std::vector<int32_t>& met = checks_of_column[column];
    if (met.size() > 2) continue;
    const int32_t first = met.size() > 0 ? met[0] : boundary;
    const int32_t second = met.size() > 1 ? met[1] : boundary;
    edges_of_node[first].push_back({second, column, tags[column]});
    edges_of_node[second].push_back({first, column, tags[column]});
  }
  for (int32_t node = 0; node <= boundary; node++) {
    if (!edges_of_node[node].empty()) ends.push_back(node);
  }
}

const Columns& CycleFinder::find(RandomStream& random) {
  word_.clear();
  if (graph_.ends.empty()) return word_;
  for (int i = 0; i < kRandomRoots; i++) spread_from(graph_.ends[random.below(graph_.ends.size())]);
  // The boundary comes last, since of equally short cycles the first stays.
  spread_from(int32_t(graph_.edges_of_node.size()) - 1);
  return word_;
}

const Columns& CycleFinder::find_through(std::span<const int32_t> roots) {
  word_.clear();
  for (int32_t root : roots) spread_from(root);
  return word_;
}

void CycleFinder::spread_from(int32_t root) {
  paths_.resize(graph_.edges_of_node.size());
  for (int32_t node : reached_) paths_[node] = {};
  paths_[root].length = 0;
  reached_.assign(1, root);
  for (size_t next = 0; next < reached_.size(); next++) {
    const int32_t node = reached_[next];
    const Path here = paths_[node];
    // The edges to nearer nodes were tried from their other ends.
    if (!word_.empty() && 2 * size_t(here.length) + 1 >= word_.size()) break;
    for (const CheckGraph::Edge& edge : graph_.edges_of_node[node]) {
      Path& there = paths_[edge.node];
      if (there.length < 0) {
        there = {here.length + 1, node, edge.column, here.tag ^ edge.tag};
        reached_.push_back(edge.node);
        continue;
      }
      const bool is_wanted =
          graph_.has_tags ? (here.tag ^ edge.tag) != there.tag : edge.column != here.column;
      const size_t length = size_t(here.length) + there.length + 1;
      if (is_wanted && (word_.empty() || length < word_.size())) close(node, edge);
    }
    meter_.spend(10 * int64_t(graph_.edges_of_node[node].size()));
  }
}

// The part that the two paths share cancels.
void CycleFinder::close(int32_t node, CheckGraph::Edge edge) {
  word_.assign(1, edge.column);
  for (int32_t other = edge.node; node != other; node = paths_[node].parent) {
    if (paths_[node].length < paths_[other].length) std::swap(node, other);
    word_.push_back(paths_[node].column);
  }
}

}  // namespace f2core
