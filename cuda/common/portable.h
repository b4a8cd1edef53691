// Marks functions that both nvcc and the host compiler build.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define F2CORE_PORTABLE __host__ __device__ inline
#else
#define F2CORE_PORTABLE inline
#endif
