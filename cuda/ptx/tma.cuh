// Bulk copies between global and shared memory (sm_90). Cells outside a tensor read as zero.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace f2core::ptx {

// True in one lane of a whole warp, and always the same one. If a test of the lane's number guards
// a copy instead, the compiler wraps the copy in a slow loop over the lanes.
__device__ inline bool is_elected() {
  uint32_t elected;
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "elect.sync _|p, 0xffffffff;\n"
      "selp.u32 %0, 1, 0, p;\n"
      "}"
      : "=r"(elected));
  return elected;
}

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

// Copies a run of bytes to `target`, and credits them to `barrier`.
__device__ inline void load_bytes(uint32_t target, const void* source, int bytes,
                                  uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(target),
      "l"(__cvta_generic_to_global(source)), "r"(bytes), "r"(barrier)
      : "memory");
}

// For bytes that are read once, and should not push others out of L2.
__device__ inline void load_bytes_once(uint32_t target, const void* source, int bytes,
                                       uint32_t barrier) {
  asm volatile(
      "{\n"
      ".reg .b64 policy;\n"
      "createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1], %2, [%3], policy;\n"
      "}" ::"r"(target),
      "l"(__cvta_generic_to_global(source)), "r"(bytes), "r"(barrier)
      : "memory");
}

// Brings bytes into L2. Every write goes through L2, so this is safe while an earlier kernel runs.
__device__ inline void prefetch_bytes(const void* source, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(source)),
               "r"(bytes)
               : "memory");
}

// Each thread that wrote a box calls this, before the barrier that precedes store_box.
__device__ inline void publish_to_copy_engine() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void store_box(const CUtensorMap& map, int32_t x, int32_t y, uint32_t source) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(x), "r"(y), "r"(source)
      : "memory");
}

// Waits until all but the latest of this thread's boxes have left shared memory.
template <int kBoxesLeft>
__device__ inline void wait_for_stored_boxes() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kBoxesLeft) : "memory");
}

}  // namespace f2core::ptx
