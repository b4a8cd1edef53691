// Asynchronous copies from global to shared memory (sm_80).
#pragma once

#include <cstdint>

namespace f2core::ptx {

constexpr int kChunkBytes = 16;

// With `is_zero` it reads nothing, and writes zeros.
__device__ inline void copy_chunk(uint32_t target, const void* source, bool is_zero = false) {
  asm volatile(
      "{\n"
      ".reg .pred zero;\n"
      "setp.ne.b32 zero, %2, 0;\n"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, zero;\n"
      "}" ::"r"(target),
      "l"(__cvta_generic_to_global(source)), "r"(int(is_zero))
      : "memory");
}

// If `wanted`, reads the first `bytes` of a chunk and fills the rest with zeros.
__device__ inline void copy_part_of_chunk(uint32_t target, const void* source, int bytes,
                                          bool wanted) {
  asm volatile(
      "{\n"
      ".reg .pred wanted;\n"
      "setp.ne.b32 wanted, %3, 0;\n"
      "@wanted cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;\n"
      "}" ::"r"(target),
      "l"(__cvta_generic_to_global(source)), "r"(bytes), "r"(int(wanted))
      : "memory");
}

// If `wanted`, copies four bytes or writes zeros.
__device__ inline void copy_word(uint32_t target, const void* source, bool is_zero, bool wanted) {
  asm volatile(
      "{\n"
      ".reg .pred zero, wanted;\n"
      "setp.ne.b32 zero, %2, 0;\n"
      "setp.ne.b32 wanted, %3, 0;\n"
      "@wanted cp.async.ca.shared.global.L2::128B [%0], [%1], 4, zero;\n"
      "}" ::"r"(target),
      "l"(__cvta_generic_to_global(source)), "r"(int(is_zero)), "r"(int(wanted))
      : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for this thread's own copies only.
template <int kGroupsLeftRunning>
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeftRunning) : "memory");
}

}  // namespace f2core::ptx
