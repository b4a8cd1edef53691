// The Python face of the searches that prove a distance, and of those for a code's structure.
#include <cmath>

#include "bindings/lists.hpp"
#include "proofs/sectors.hpp"
#include "proofs/steps.hpp"
#include "proofs/symmetry.hpp"
#include "search/cycles.hpp"

namespace f2core {
namespace {

using ItemsOut = const Buffer<int32_t, 1>&;

std::span<const int32_t> span_of(ItemsIn array) {
  return {items(array, array.shape(0)), size_t(array.shape(0))};
}

nb::bytes as_bytes(const std::vector<int32_t>& numbers) {
  return nb::bytes(numbers.data(), numbers.size() * sizeof(int32_t));
}

const ClusterTables& cluster_tables(ItemsIn array) {
  const int32_t* const first = span_of(array).data();
  require(reinterpret_cast<uintptr_t>(first) % alignof(Quad) == 0);
  return *reinterpret_cast<const ClusterTables*>(first);
}

void run_clusters(const Engine& engine, ItemsIn tables, NumbersOut counts, ItemsOut ring,
                  ItemsOut words, int64_t shift, int64_t end, int steps, int splits, int walkers) {
  auto* const course = reinterpret_cast<ClusterCourse*>(items(counts, sizeof(ClusterCourse) / 8));
  require(words.shape(0) >= (course->most_words + walkers) * (1 + course->weight));
  engine.run(grow_clusters, &cluster_tables(tables), course,
             items(ring, course->ring_size * (kTaskHead + course->weight)), words.data(),
             ClusterRound{shift, end, steps, splits}, walkers);
}

RowSums row_sums(BitView rows, BitView tags, NumbersIn rectangles, NumbersIn binomials) {
  const int64_t count = rectangles.shape(0) / (sizeof(SumRectangle) / 8);
  require(count > 0);
  return {rows, tags, reinterpret_cast<const SumRectangle*>(items(rectangles, rectangles.shape(0))),
          count, items(binomials, binomials.shape(0))};
}

int64_t run_light_sums(const Engine& engine, LimbsIn rows, int64_t cols, LimbsIn tags,
                       NumbersIn rectangles, NumbersIn binomials, int64_t first, int64_t end,
                       int bound, ItemsOut found, int terms) {
  const BitView tag_bits = bits(tags, rows.shape(0), 64 * tags.shape(1));
  return engine.run(find_light_sums, row_sums(bits(rows, cols), tag_bits, rectangles, binomials),
                    TileRange{first, end}, bound, items(found, found.shape(0)), terms,
                    found.shape(0) / terms);
}

void run_count_sums(const Engine& engine, LimbsIn rows, int64_t cols, NumbersIn rectangles,
                    NumbersIn binomials, int64_t first, int64_t end, NumbersOut totals) {
  engine.run(count_sums, row_sums(bits(rows, cols), {}, rectangles, binomials),
             TileRange{first, end}, items(totals, cols + 1));
}

// Of the cycles through the roots, among which `rows` stands for the boundary.
nb::bytes shortest_cycle(const Engine& engine, NumbersIn starts, ItemsIn listed, int64_t rows,
                         LimbsIn logicals, ItemsIn roots) {
  const ColumnLists checks = column_lists(starts, listed, rows);
  const BitView tags = bits(logicals, checks.cols);
  require(tags.rows <= 64);
  return as_bytes(engine.run([&, through = span_of(roots)](Context context) {
    std::vector<std::vector<int32_t>> lists(checks.cols);
    for (int64_t i = 0; i < checks.cols; i++) lists[i].assign(checks[i].begin(), checks[i].end());
    const CheckGraph graph(lists, rows, tags);
    const SearchRecord record(INFINITY, 0);
    WorkMeter meter(context.executor, record);
    return Columns(CycleFinder(graph, meter).find_through(through));
  }));
}

using Candidates = nb::typed<nb::tuple, nb::bytes, bool>;

Candidates as_tuple(const Permutations& found) {
  return nb::make_tuple(as_bytes(found.images), found.is_complete);
}

const Bindings bindings([](nb::class_<Engine>& engine) {
  engine.def("grow_clusters", run_clusters).def("find_light_sums", run_light_sums);
  engine.def("count_sums", run_count_sums).def("shortest_cycle", shortest_cycle);
  engine.def("cluster_bytes", [](const Engine&, ItemsIn tables, int weight) {
    return cluster_bytes(cluster_tables(tables), weight);
  });
  engine.def("find_sectors", [](const Engine& self, NumbersOut sectors, NumbersIn starts,
                                ItemsIn listed, int64_t rows, LimbsIn tags) {
    const ColumnLists checks = column_lists(starts, listed, rows);
    self.run(find_sectors, checks, bits(tags, checks.cols, 64 * tags.shape(1)),
             items(sectors, checks.cols));
  });
  engine.def("find_symmetries",
             [](const Engine& self, NumbersIn starts, ItemsIn listed, int64_t rows, int64_t work) {
               return as_tuple(self.run(find_symmetries, column_lists(starts, listed, rows), work));
             });
  engine.def("find_isomorphism",
             [](const Engine& self, NumbersIn starts, ItemsIn listed, int64_t rows,
                NumbersIn to_starts, ItemsIn to_listed, int64_t to_rows, int64_t work) {
               const ColumnLists from = column_lists(starts, listed, rows);
               const ColumnLists to = column_lists(to_starts, to_listed, to_rows);
               require(from.cols == to.cols);
               return as_tuple(self.run(find_isomorphism, from, to, work));
             });
  engine.def("find_orbits", [](const Engine& self, ItemsIn sets, int64_t size, ItemsIn generators,
                               int64_t cols, int64_t most) {
    require(size > 0 && sets.shape(0) % size == 0 && generators.shape(0) % cols == 0);
    return as_bytes(self.run(find_orbits, span_of(sets), size, span_of(generators), cols, most));
  });
});

}  // namespace
}  // namespace f2core
