// Kernels for x86 CPUs from Ice Lake and Zen 4 on.
#define F2CORE_ISA avx512_gfni
#include "isa/x86_512.hpp"
// These build on the header above.
#include "isa/affine_rule.hpp"
#include "isa/kernel_table.hpp"

namespace f2core::avx512_gfni {
extern const Kernels kKernels =
    make_kernels<SlicedProduct<AffineRule, 2, 8, 2048>>("avx512-gfni", 10000, 2048);
}
