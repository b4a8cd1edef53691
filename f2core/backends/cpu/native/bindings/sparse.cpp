// The Python face of the conversion and the elimination of sparse matrices.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/buffer.hpp"
#include "bindings/engine.hpp"
#include "sparse/ordered.hpp"
#include "sparse/reduction.hpp"

namespace f2core::sparse {
namespace {

template <class Index>
using IndicesIn = const Buffer<const Index, 1>&;

// A NumPy array that takes the items over.
template <class Item>
auto to_numpy(Array<Item> array) {
  auto* kept = new Array<Item>(std::move(array));
  const nb::capsule owner(kept, [](void* it) noexcept { delete static_cast<Array<Item>*>(it); });
  static Item nothing;  // NumPy wants an address even for no items
  Item* data = kept->size() ? kept->data() : &nothing;
  return nb::ndarray<nb::numpy, Item, nb::ndim<1>>(data, {size_t(kept->size())}, owner);
}

auto to_python(std::optional<Occupied> found) {
  const auto convert = [&] {
    return std::make_tuple(
        to_numpy(std::move(found->lists.starts)), to_numpy(std::move(found->lists.items)),
        to_numpy(std::move(found->row_numbers)), to_numpy(std::move(found->column_numbers)));
  };
  return found ? std::optional(convert()) : std::nullopt;
}

// No bytes at all mean that every entry is a one.
const uint8_t* parities(VectorIn odd, int64_t stored) {
  return odd.shape(0) ? items(odd, stored) : nullptr;
}

template <class Index>
GivenRows<Index> given_rows(NumbersIn starts, IndicesIn<Index> indices, VectorIn odd,
                            int64_t width) {
  const int64_t count = starts.shape(0) - 1, stored = indices.shape(0);
  require(count >= 0 && width >= 0);
  return {items(starts, count + 1),
          items(indices, stored),
          parities(odd, stored),
          count,
          width,
          stored};
}

Lists tidy_lists(const Engine& engine, NumbersIn starts, IndicesIn<int32_t> columns, int64_t cols) {
  const int64_t count = starts.shape(0) - 1, stored = columns.shape(0);
  require(count >= 0 && cols >= 0);
  const Lists lists{items(starts, count + 1), items(columns, stored), count, cols};
  engine.run_on(count + stored, require_tidy, lists, stored);
  return lists;
}

template <class Index>
void bind_conversions(nb::class_<Engine>& engine) {
  engine.def("tidy_rows", [](const Engine& self, NumbersIn starts, IndicesIn<Index> indices,
                             VectorIn odd, int64_t cols) {
    return to_python(self.run(from_rows<Index>, given_rows(starts, indices, odd, cols)));
  });
  engine.def("tidy_positions", [](const Engine& self, IndicesIn<Index> rows, IndicesIn<Index> cols,
                                  VectorIn odd, int64_t height, int64_t width) {
    const int64_t stored = rows.shape(0);
    require(height >= 0 && width >= 0);
    return to_python(self.run(from_positions<Index>, items(rows, stored), items(cols, stored),
                              parities(odd, stored), stored, height, width));
  });
  engine.def(
      "add_sparse_rows", [](const Engine& self, LimbsOut limbs, int64_t cols, NumbersIn starts,
                            IndicesIn<Index> indices, VectorIn odd, bool as_columns) {
        const BitView target = bits(limbs, cols);
        const auto given = given_rows(starts, indices, odd, as_columns ? target.rows : cols);
        require(given.count == (as_columns ? cols : target.rows));
        return self.run_on(given.count + given.stored, add_rows<Index>, target, given, as_columns);
      });
}

// Calls a method of `reduction` with the GIL released.
template <class Method, class... Arguments>
auto call(const Engine& engine, const Reduction& reduction, Method method, Arguments... arguments) {
  return engine.run([&](Context context) { return (reduction.*method)(context, arguments...); });
}

void bind_reduction(nb::class_<Engine>& engine) {
  nb::class_<Reduction>(engine, "Reduction")
      .def_prop_ro("merges", &Reduction::merges)
      .def_prop_ro("pivots", &Reduction::pivots)
      .def_prop_ro("core_rows", &Reduction::core_rows)
      .def_prop_ro("core_cols", &Reduction::core_cols)
      .def_prop_ro("is_transpose_quicker", &Reduction::is_transpose_quicker);
  // The caller keeps the arrays alive, and unchanged, for as long as the result.
  engine.def("reduce_sparse", [](const Engine& self, NumbersIn starts, IndicesIn<int32_t> columns,
                                 int64_t cols, double most_core_bits, double dense_rate,
                                 int64_t most_bytes, bool keeps_lines) {
    require(most_core_bits >= 0 && dense_rate > 0);
    return self.run(Reduction::of, tidy_lists(self, starts, columns, cols),
                    ReductionOptions{most_core_bits, dense_rate, most_bytes, keeps_lines});
  });
  engine.def("lines_left", [](const Engine& self, const Reduction& reduction, bool are_columns) {
    auto [core, zero] = call(self, reduction, &Reduction::lines_left, are_columns);
    return std::make_tuple(to_numpy(std::move(core)), to_numpy(std::move(zero)));
  });
  engine.def("form_core",
             [](const Engine& self, const Reduction& reduction, LimbsOut core, bool as_transpose) {
               int64_t rows = reduction.core_rows(), cols = reduction.core_cols();
               if (as_transpose) std::swap(rows, cols);
               call(self, reduction, &Reduction::form_core, bits(core, rows, cols), as_transpose);
             });
  engine.def("apply_merges",
             [](const Engine& self, const Reduction& reduction, LimbsOut b, int64_t cols) {
               require(reduction.keeps_lines());
               call(self, reduction, &Reduction::apply_merges, bits(b, reduction.rows(), cols));
             });
  engine.def("substitute", [](const Engine& self, const Reduction& reduction, LimbsOut x, LimbsIn b,
                              int64_t cols) {
    require(reduction.keeps_lines());
    call(self, reduction, &Reduction::substitute, bits(x, reduction.cols(), cols),
         bits(b, b.shape(0) ? reduction.rows() : 0, cols));
  });
  engine.def("add_core_equations", [](const Engine& self, const Reduction& reduction, LimbsOut sums,
                                      LimbsIn x, int64_t cols) {
    call(self, reduction, &Reduction::add_core_equations, bits(sums, reduction.core_rows(), cols),
         bits(x, reduction.cols(), cols));
  });
}

NumberedColumns numbered(const Engine& engine, NumbersIn starts, IndicesIn<int32_t> rows,
                         NumbersIn column_numbers, NumbersIn row_numbers) {
  const Lists columns = tidy_lists(engine, starts, rows, row_numbers.shape(0));
  const int64_t* end = columns.starts + columns.count + 1;
  require(std::adjacent_find(columns.starts, end) == end);
  return {columns, items(column_numbers, columns.count), items(row_numbers, columns.width)};
}

auto to_python(OwnedLists lists) {
  return std::make_tuple(to_numpy(std::move(lists.starts)), to_numpy(std::move(lists.items)));
}

void bind_ordered_reduction(nb::class_<Engine>& engine) {
  engine.def("lows", [](const Engine& self, NumbersIn starts, IndicesIn<int32_t> rows,
                        NumbersIn column_numbers, NumbersIn row_numbers, int64_t most_bytes,
                        double with_a_complex, double otherwise) {
    auto found = self.run(lows, numbered(self, starts, rows, column_numbers, row_numbers),
                          Patience{with_a_complex, otherwise}, most_bytes);
    return found ? std::optional(to_numpy(std::move(*found))) : std::nullopt;
  });
  engine.def("reduce_in_order", [](const Engine& self, NumbersIn starts, IndicesIn<int32_t> rows,
                                   NumbersIn column_numbers, NumbersIn row_numbers,
                                   int64_t most_bytes, bool wants_r, bool wants_v) {
    const Wanted wanted = !wants_r ? Wanted::kKernel : wants_v ? Wanted::kBoth : Wanted::kReduced;
    auto [r, v] =
        self.run(reduce_in_order, numbered(self, starts, rows, column_numbers, row_numbers), wanted,
                 most_bytes);
    return std::make_tuple(to_python(std::move(r)), to_python(std::move(v)));
  });
}

const Bindings bindings([](nb::class_<Engine>& engine) {
  bind_conversions<int32_t>(engine);
  bind_conversions<int64_t>(engine);
  bind_reduction(engine);
  bind_ordered_reduction(engine);
  engine.def("renumber", [](const Engine& self, NumbersIn values) {
    const int64_t count = values.shape(0);
    Array<int32_t> places(count);
    Array<int64_t> distinct = self.run(renumber, items(values, count), count, places.data());
    return std::make_tuple(to_numpy(std::move(places)), to_numpy(std::move(distinct)));
  });
  engine.def("transpose_sparse",
             [](const Engine& self, NumbersIn starts, IndicesIn<int32_t> columns, int64_t cols) {
               return to_python(self.run(transposed, tidy_lists(self, starts, columns, cols)));
             });
});

}  // namespace
}  // namespace f2core::sparse
