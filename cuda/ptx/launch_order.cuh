// Programmatic dependent launch (sm_90): a kernel's set-up overlaps the tail of the one before it.
#pragma once

namespace f2core::ptx {

// The next kernel in the stream may start, if it was launched to overlap.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Returns once earlier kernels have finished and their writes are visible. A kernel that starts
// early calls this before it touches global memory.
__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace f2core::ptx
