// Between one byte an entry and one bit an entry. The including file supplies, for 64 entries,
// `uint64_t pack_limb(const uint8_t*)` and `void unpack_limb(uint8_t*, uint64_t)`.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

inline void pack_row(uint64_t* limbs, const uint8_t* entries, int64_t cols) {
  const int64_t whole = cols / 64;
  for (int64_t limb = 0; limb < whole; limb++) limbs[limb] = pack_limb(entries + 64 * limb);
  if (cols % 64 != 0) {
    uint8_t padded[64] = {};
    std::memcpy(padded, entries + 64 * whole, cols % 64);
    limbs[whole] = pack_limb(padded);
  }
}

inline void unpack_row(uint8_t* entries, const uint64_t* limbs, int64_t cols) {
  const int64_t whole = cols / 64;
  for (int64_t limb = 0; limb < whole; limb++) unpack_limb(entries + 64 * limb, limbs[limb]);
  if (cols % 64 != 0) {
    uint8_t padded[64];
    unpack_limb(padded, limbs[whole]);
    std::memcpy(entries + 64 * whole, padded, cols % 64);
  }
}

}  // namespace f2core::F2CORE_ISA
