// Bulk tensor copies from global to shared memory (sm_90). Cells outside the tensor read as zero.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace f2core::ptx {

__device__ inline void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Copies the box at (x, y) to `target` and credits its bytes to `barrier`, in each of the
// cluster's kBlocks blocks.
template <int kBlocks = 1>
__device__ inline void load_box(uint32_t target, const CUtensorMap& map, int32_t x, int32_t y,
                                uint32_t barrier) {
  if constexpr (kBlocks == 1) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(target),
        "l"(&map), "r"(x), "r"(y), "r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
        "l"(&map), "r"(x), "r"(y), "r"(barrier), "h"(uint16_t((1 << kBlocks) - 1))
        : "memory");
  }
}

}  // namespace f2core::ptx
