// Kernels for any little-endian CPU.
#define F2CORE_ISA portable
#define F2CORE_VECTOR_BYTES 16
#include "isa/four_russians.hpp"

namespace f2core::portable {

// The multiplication moves the low bit of byte i to bit 56 + i, with no carries.
F2CORE_INLINE uint64_t pack_limb(const uint8_t* entries) {
  uint64_t limb = 0;
  for (int byte = 0; byte < 8; byte++) {
    uint64_t eight;
    std::memcpy(&eight, entries + 8 * byte, 8);
    limb |= ((eight & kEveryByte) * 0x0102040810204080 >> 56) << 8 * byte;
  }
  return limb;
}

// Byte i keeps bit i of a copy, and the addition carries that bit to the top of the byte.
F2CORE_INLINE void unpack_limb(uint8_t* entries, uint64_t limb) {
  for (int byte = 0; byte < 8; byte++) {
    const uint64_t spread = (limb >> 8 * byte & 0xff) * kEveryByte & 0x8040201008040201;
    const uint64_t eight = (spread + 0x7f * kEveryByte) >> 7 & kEveryByte;
    std::memcpy(entries + 8 * byte, &eight, 8);
  }
}

}  // namespace f2core::portable

#include "isa/kernel_table.hpp"

namespace f2core::portable {
extern const Kernels kKernels = make_kernels<FourRussians>("portable", 1700, 1024);
}
