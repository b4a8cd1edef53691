// The calls that take rows one at a time, in their own order.
#include "bindings/buffer.hpp"
#include "bindings/engine.hpp"
#include "core/scratch.hpp"
#include "in_order/growing_basis.hpp"
#include "in_order/squares.hpp"

namespace f2core {
namespace {

// `run_on` allows for an elimination of the limbs, but one vector passes over them just once.
constexpr int64_t kPassesInElimination = 256;

// Returns 1 if the vector raised the dimension, 0 if it does not, and -1 if it needs a spare row.
int add_vector(const Engine& engine, LimbsOut rows, NumbersOut pivots, VectorIn entries) {
  const int64_t cols = entries.shape(0);
  GrowingBasis basis(bits(rows, cols), items(pivots, rows.shape(0)));
  return engine.run_on(limbs_in(rows) / kPassesInElimination, [&](Context context) {
    const ScratchMatrix vector(1, cols);
    pack_vector(context, vector.view(), entries);
    const int64_t lead = basis.reduce(context, vector.view());
    if (lead < 0) return 0;
    if (basis.is_full()) return -1;
    basis.append(context, vector.view(), lead);
    return 1;
  });
}

// Returns whether the residue is zero.
bool reduce_vector(const Engine& engine, VectorOut residue, LimbsIn rows, NumbersOut pivots,
                   VectorIn entries) {
  const int64_t cols = entries.shape(0);
  const GrowingBasis basis(bits(rows, cols), items(pivots, rows.shape(0)));
  uint8_t* out = items(residue, cols);
  return engine.run_on(limbs_in(rows) / kPassesInElimination, [&](Context context) {
    const ScratchMatrix vector(1, cols);
    pack_vector(context, vector.view(), entries);
    const int64_t lead = basis.reduce(context, vector.view());
    context.kernels.unpack_row(out, vector.view().data, cols);
    return lead < 0;
  });
}

const Bindings bindings([](nb::class_<Engine>& engine) {
  engine.def("add_vector", add_vector).def("reduce_vector", reduce_vector);
  engine.def("triangularize",
             [](const Engine& self, LimbsOut transform, NumbersOut sources, LimbsIn tall) {
               const int64_t rows = tall.shape(0), cols = transform.shape(0);
               return self.run_on(limbs_in(tall), triangularize, bits(transform, cols, rows),
                                  items(sources, rows), bits(tall, cols));
             });
  engine.def("pair_rows", [](const Engine& self, LimbsOut transform, NumbersOut sources,
                             LimbsIn gram, int64_t seekers, int64_t most_pairs) {
    const int64_t size = gram.shape(0);
    return self.run_on(limbs_in(gram), pair_rows, bits(transform, size, size), items(sources, size),
                       bits(gram, size), seekers, most_pairs);
  });
});

}  // namespace
}  // namespace f2core
