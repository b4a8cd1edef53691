// Marks functions that both nvcc and the host compiler build.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define F2CORE_PORTABLE __host__ __device__ inline
// For a loop that a warp seldom takes twice, where unrolling only adds instructions.
#define F2CORE_ROLLED _Pragma("unroll 1")
#else
// Never emitted out of line: the one copy that the linker kept might hold AVX-512 instructions.
#define F2CORE_PORTABLE inline __attribute__((always_inline))
#define F2CORE_ROLLED
#endif
