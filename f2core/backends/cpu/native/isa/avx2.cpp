// Kernels for x86 CPUs from Haswell and Zen on.
#define F2CORE_ISA avx2
#include "isa/x86_256.hpp"
// These build on the header above.
#include "isa/kernel_table.hpp"
#include "isa/shuffle_rule.hpp"

namespace f2core::avx2 {
extern const Kernels kKernels =
    make_kernels<SlicedProduct<ShuffleRule, 2, 4, 1024>>("avx2", 4000, 1024);
}
