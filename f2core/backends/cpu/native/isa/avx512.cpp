// Kernels for x86 CPUs with AVX-512 but no GFNI, such as Skylake servers.
#define F2CORE_ISA avx512
#include "isa/x86_512.hpp"
// These build on the header above.
#include "isa/kernel_table.hpp"
#include "isa/shuffle_rule.hpp"

namespace f2core::avx512 {
extern const Kernels kKernels =
    make_kernels<SlicedProduct<ShuffleRule, 2, 8, 1024>>("avx512", 4500, 1024);
}
