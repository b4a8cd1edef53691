// Kernels that count bits. Each adds into counters that the host has zeroed.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256;
using Counter = unsigned long long;

template <class Limb>
__device__ inline void count_all(const BitView& shape, Counter* total, Limb limb_at) {
  Counter count = 0;
  for_each_cell(shape.rows, shape.limbs_per_row(),
                [&](int64_t row, int64_t limb) { count += __popcll(limb_at(row, limb)); });
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    count += __shfl_xor_sync(kAllLanes, count, distance);
  }
  if (threadIdx.x % kWarpSize == 0 && count != 0) atomicAdd(total, count);
}

extern "C" __global__ void count_ones(BitView a, Counter* total) {
  count_all(a, total, [&](int64_t row, int64_t limb) { return a.row(row)[limb]; });
}
F2CORE_PUBLISH(count_ones, {kThreads});

extern "C" __global__ void count_differences(BitView a, BitView b, Counter* total) {
  count_all(a, total,
            [&](int64_t row, int64_t limb) { return a.row(row)[limb] ^ b.row(row)[limb]; });
}
F2CORE_PUBLISH(count_differences, {kThreads});

// A warp takes a segment of one row.
extern "C" __global__ void count_row_ones(BitView a, Counter* weights) {
  constexpr int kSegment = 32 * kWarpSize;
  const int64_t segments = (a.limbs_per_row() + kSegment - 1) / kSegment;
  for_each_cell(a.rows, segments * kWarpSize, [&](int64_t row, int64_t cell) {
    const int64_t first = cell / kWarpSize * kSegment,
                  end = min(first + kSegment, a.limbs_per_row());
    uint32_t count = 0;
    for (int64_t limb = first + cell % kWarpSize; limb < end; limb += kWarpSize) {
      count += __popcll(a.row(row)[limb]);
    }
    count = __reduce_add_sync(kAllLanes, count);
    if (cell % kWarpSize == 0) atomicAdd(weights + row, Counter{count});
  });
}
F2CORE_PUBLISH(count_row_ones, {kThreads});

}  // namespace f2core
