// A sparse GF(2) matrix times a dense one.
// Architectures: sm_80 sm_90 sm_100 sm_120
//
// The host cuts long rows into segments, and puts segments of like length side by side in a slice.
// A layer of a slice has four column numbers of each segment, or -1, so a warp reads them in one
// go. Slice i has the layers from first_layers[i] to first_layers[i + 1].
#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256, kSliceSegments = 16, kLayerDepth = 4;

struct Layer {
  int4 columns[kSliceSegments];
};

// Segment i has counts[i] of `columns`, from starts[i] on.
extern "C" __global__ void __launch_bounds__(kThreads)
    sparse_rows_arrange(Layer* layers, int64_t segments, const int64_t* first_layers,
                        const int64_t* starts, const uint8_t* counts, const int32_t* columns) {
  for (int64_t segment = grid_thread(); segment < segments; segment += grid_threads()) {
    const int64_t* bounds = first_layers + segment / kSliceSegments;
    const int32_t* own = columns + starts[segment];
    int left = counts[segment];
    for (int64_t layer = bounds[0]; layer < bounds[1]; layer++) {
      const auto column = [&](int i) { return i < left ? own[i] : -1; };
      layers[layer].columns[segment % kSliceSegments] = {column(0), column(1), column(2),
                                                         column(3)};
      own += kLayerDepth, left -= kLayerDepth;
    }
  }
}
F2CORE_PUBLISH(sparse_rows_arrange, {kThreads});

// A thread sums one limb of one segment, which belongs to the row owners[i]. If that is negative,
// it shares the row ~owners[i] with other segments, and the host has zeroed that row.
extern "C" __global__ void __launch_bounds__(kThreads)
    sparse_rows_product(BitView target, BitView source, int64_t segments,
                        const int64_t* first_layers, const int32_t* owners, const Layer* layers) {
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x, limbs = target.limbs_per_row();
  const uint32_t segment = thread / limbs, limb = thread % limbs;
  if (segment >= segments) return;
  const int64_t* bounds = first_layers + segment / kSliceSegments;
  const Layer* layer = layers + bounds[0];
  const int32_t owner = __ldcs(owners + segment);
  const uint64_t* terms = source.data + limb;
  uint64_t sum = 0;
  for (int left = bounds[1] - bounds[0]; left > 0; left -= 2, layer += 2) {
    // Each is read once, so it should not push the source out of the cache.
    const int4 low = __ldcs(layer[0].columns + segment % kSliceSegments);
    const int4 high =
        left > 1 ? __ldcs(layer[1].columns + segment % kSliceSegments) : int4{-1, -1, -1, -1};
    const int32_t rows[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    uint64_t values[2 * kLayerDepth];
#pragma unroll
    for (int i = 0; i < 2 * kLayerDepth; i++) {
      values[i] = rows[i] >= 0 ? __ldg(terms + rows[i] * source.pitch) : 0;
    }
#pragma unroll
    for (const uint64_t value : values) sum ^= value;
  }
  if (owner >= 0) {
    __stcs(target.row(owner) + limb, sum);
  } else {
    atomicXor(reinterpret_cast<unsigned long long*>(target.row(~owner) + limb), sum);
  }
}
F2CORE_PUBLISH(sparse_rows_product, {kThreads});

}  // namespace f2core
