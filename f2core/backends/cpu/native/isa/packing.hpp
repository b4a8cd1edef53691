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

// How many rows can have their last limb moved as 64 whole entries. That runs into the bytes of the
// next rows, but never leaves this band, so it cannot meet another thread.
inline int64_t rows_with_room(BitView bits, ByteView bytes) {
  if (bytes.pitch != bits.cols) return 0;
  return bits.rows - smaller(bits.rows, ((-bits.cols & 63) + bits.cols - 1) / bits.cols);
}

inline void pack_rows(BitView target, ByteView source) {
  const int64_t last = target.limbs_per_row() - 1, roomy = rows_with_room(target, source);
  const uint64_t mask = target.mask(last);
  for (int64_t row = 0; row < roomy; row++) {
    uint64_t* const limbs = target.row(row);
    const uint8_t* const entries = source.data + row * source.pitch;
    for (int64_t limb = 0; limb < last; limb++) limbs[limb] = pack_limb(entries + 64 * limb);
    limbs[last] = pack_limb(entries + 64 * last) & mask;
  }
  for (int64_t row = roomy; row < target.rows; row++) {
    pack_row(target.row(row), source.data + row * source.pitch, target.cols);
  }
}

// In order, so that each row overwrites what those before it have spilled.
inline void unpack_rows(ByteView target, BitView source) {
  const int64_t count = source.limbs_per_row(), roomy = rows_with_room(source, target);
  for (int64_t row = 0; row < roomy; row++) {
    uint8_t* const entries = target.data + row * target.pitch;
    const uint64_t* const limbs = source.row(row);
    for (int64_t limb = 0; limb < count; limb++) unpack_limb(entries + 64 * limb, limbs[limb]);
  }
  for (int64_t row = roomy; row < source.rows; row++) {
    unpack_row(target.data + row * target.pitch, source.row(row), source.cols);
  }
}

}  // namespace f2core::F2CORE_ISA
