// Marks functions that both nvcc and the host compiler build.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define F2CORE_PORTABLE __host__ __device__ inline
#else
// Never emitted out of line: the one copy that the linker kept might hold AVX-512 instructions.
#define F2CORE_PORTABLE inline __attribute__((always_inline))
#endif
