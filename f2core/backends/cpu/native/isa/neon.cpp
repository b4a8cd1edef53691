// Kernels for 64-bit Arm.
#define F2CORE_ISA neon
#include "isa/arm.hpp"
// These build on the header above.
#include "isa/kernel_table.hpp"
#include "isa/shuffle_rule.hpp"

namespace f2core::neon {
extern const Kernels kKernels =
    make_kernels<SlicedProduct<ShuffleRule, 4, 4, 1024>>("neon", 2000, 1024);
}
