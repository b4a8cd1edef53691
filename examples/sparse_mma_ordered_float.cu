// The kernels of sparse_mma_ordered_float.py: one instruction each, on fragments from memory.
#include <f2core/sparse_mma.cuh>

using namespace f2core::sparse;

// A block of one warp is a trial. Goes through the selectors until it meets `selector`.
template <int kSelectors, int kSelector = 0, class Sum, class Left, class Right>
__device__ void run_trial(Sum* d, const Left* a, const Right* b, const Sum* c,
                          const uint32_t* metadata, int selector) {
  const int lane = blockIdx.x * blockDim.x + threadIdx.x;
  if (selector == kSelector) {
    mma(d[lane], a[lane], b[lane], c[lane], metadata[lane], Selector<kSelector>{});
  } else if constexpr (kSelector + 1 < kSelectors) {
    run_trial<kSelectors, kSelector + 1>(d, a, b, c, metadata, selector);
  }
}

#define FORM(depth, Sum, Input, selectors)                                                     \
  extern "C" __global__ void k##depth##_##Sum##_##Input(                                       \
      Accumulator<Sum>* d, const FragmentA<Input, depth>* a, const FragmentB<Input, depth>* b, \
      const Accumulator<Sum>* c, const uint32_t* metadata, int selector) {                     \
    run_trial<selectors>(d, a, b, c, metadata, selector);                                      \
  }

FORM(16, F16, F16, 4)
FORM(16, F32, F16, 4)
FORM(16, F32, BF16, 4)
FORM(32, F16, F16, 2)
FORM(32, F32, F16, 2)
FORM(32, F32, BF16, 2)
FORM(8, F32, TF32, 4)
FORM(16, F32, TF32, 2)
