// Lets an elimination skip the columns that cannot hold a pivot. See ops/live_columns.py.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256;

// `live` starts as zeros, and gets a one for each column in which a row without a pivot has one.
extern "C" __global__ void find_live_columns(BitView a, const uint8_t* has_pivot,
                                             unsigned long long* live) {
  for_each_cell(a.rows, a.limbs_per_row(), [&](int64_t row, int64_t limb) {
    const uint64_t bits = has_pivot[row] ? 0 : a.row(row)[limb];
    if (bits != 0 && (bits & ~static_cast<volatile unsigned long long*>(live)[limb])) {
      atomicOr(&live[limb], bits);
    }
  });
}
F2CORE_PUBLISH(find_live_columns, {kThreads});

// Column i of `target` becomes column `columns[i]` of `source`.
extern "C" __global__ void gather_columns(BitView target, BitView source, const int64_t* columns) {
  for_each_cell(target.rows, target.limbs_per_row(), [&](int64_t row, int64_t limb) {
    const int count = min(target.cols - 64 * limb, int64_t{64});
    uint64_t bits = 0;
#pragma unroll 8
    for (int bit = 0; bit < count; bit++) {
      const uint64_t column = columns[64 * limb + bit];
      bits |= (source.row(row)[column / 64] >> column % 64 & 1) << bit;
    }
    target.row(row)[limb] = bits;
  });
}
F2CORE_PUBLISH(gather_columns, {kThreads});

}  // namespace f2core
