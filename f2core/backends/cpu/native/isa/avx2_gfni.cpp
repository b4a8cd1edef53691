// Kernels for x86 CPUs with GFNI but no AVX-512, such as Alder Lake.
#define F2CORE_ISA avx2_gfni
#include "isa/x86_256.hpp"
// These build on the header above.
#include "isa/affine_rule.hpp"
#include "isa/kernel_table.hpp"

namespace f2core::avx2_gfni {
extern const Kernels kKernels =
    make_kernels<SlicedProduct<AffineRule, 2, 4, 2048>>("avx2-gfni", 7000, 2048);
}
