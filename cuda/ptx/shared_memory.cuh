// Shared memory by its 32-bit offsets.
#pragma once

#include <cstdint>

namespace f2core::ptx {

__device__ inline uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

// Hides how an offset was made. The compiler then keeps it in one register and adds constants in
// the instruction, where it would otherwise prepare a register for each sum.
__device__ inline uint32_t opaque(uint32_t offset) {
  asm("" : "+r"(offset));
  return offset;
}

template <class Value>
__device__ inline Value& shared_at(uint32_t address) {
  return *static_cast<Value*>(__cvta_shared_to_generic(address));
}

// Four floats, from a multiple of 16 bytes.
__device__ inline void load_floats(float* values, uint32_t address) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3])
               : "r"(address)
               : "memory");
}

// The same object, by an address that stays in a register. Every lane of the warp takes part.
// On sm_90 the compiler otherwise makes the address again and again, from a slow special register.
template <class T>
__device__ inline T& with_kept_address(T& object) {
  return shared_at<T>(__shfl_sync(0xffffffff, shared_address(&object), 0));
}

}  // namespace f2core::ptx
