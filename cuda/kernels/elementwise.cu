// Kernels that write each limb of their target from a few others: fills, sums, copies and gathers.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/bit_range.h"
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "common/philox.h"

namespace f2core {

constexpr int kThreads = 256;

template <class Value>
__device__ inline void set_each_limb(const BitView& target, Value value) {
  for_each_cell(target.rows, target.limbs_per_row(),
                [&](int64_t row, int64_t limb) { target.row(row)[limb] = value(row, limb); });
}

extern "C" __global__ void fill_constant(BitView target, uint64_t pattern) {
  set_each_limb(target, [&](int64_t, int64_t limb) { return pattern & target.mask(limb); });
}
F2CORE_PUBLISH(fill_constant, {kThreads});

extern "C" __global__ void fill_identity(BitView target) {
  set_each_limb(target, [&](int64_t row, int64_t limb) {
    return uint64_t{row / 64 == limb} << row % 64 & target.mask(limb);
  });
}
F2CORE_PUBLISH(fill_identity, {kThreads});

extern "C" __global__ void fill_random(BitView target, uint64_t key) {
  for_each_cell(target.rows, (target.limbs_per_row() + 1) / 2, [&](int64_t row, int64_t pair) {
    const LimbPair bits = random_limbs(key, row, pair);
    const int64_t even = 2 * pair, odd = even + 1;
    target.row(row)[even] = bits.even & target.mask(even);
    if (odd < target.limbs_per_row()) target.row(row)[odd] = bits.odd & target.mask(odd);
  });
}
F2CORE_PUBLISH(fill_random, {kThreads});

extern "C" __global__ void copy_limbs(BitView target, BitView source) {
  set_each_limb(target, [&](int64_t row, int64_t limb) { return source.row(row)[limb]; });
}
F2CORE_PUBLISH(copy_limbs, {kThreads});

extern "C" __global__ void xor_limbs(BitView target, BitView a, BitView b) {
  set_each_limb(target,
                [&](int64_t row, int64_t limb) { return a.row(row)[limb] ^ b.row(row)[limb]; });
}
F2CORE_PUBLISH(xor_limbs, {kThreads});

extern "C" __global__ void and_limbs(BitView target, BitView a, BitView b) {
  set_each_limb(target,
                [&](int64_t row, int64_t limb) { return a.row(row)[limb] & b.row(row)[limb]; });
}
F2CORE_PUBLISH(and_limbs, {kThreads});

// Columns [from, from + count) of the source replace columns [to, to + count) of the target.
extern "C" __global__ void copy_columns(BitView target, int64_t to, BitView source, int64_t from,
                                        int64_t count) {
  const int64_t first = to / 64, limbs = (to + count + 63) / 64 - first;
  for_each_cell(target.rows, limbs, [&](int64_t row, int64_t offset) {
    uint64_t& limb = target.row(row)[first + offset];
    limb = spliced_limb(limb, first + offset, source.row(row), to, from, count);
  });
}
F2CORE_PUBLISH(copy_columns, {kThreads});

extern "C" __global__ void gather_rows(BitView target, BitView source, const int64_t* rows) {
  set_each_limb(target, [&](int64_t row, int64_t limb) { return source.row(rows[row])[limb]; });
}
F2CORE_PUBLISH(gather_rows, {kThreads});

// `rows` has no repeats.
extern "C" __global__ void scatter_rows(BitView target, BitView source, const int64_t* rows) {
  for_each_cell(source.rows, source.limbs_per_row(), [&](int64_t row, int64_t limb) {
    target.row(rows[row])[limb] = source.row(row)[limb];
  });
}
F2CORE_PUBLISH(scatter_rows, {kThreads});

}  // namespace f2core
