// Bit transposition of one tile: 8 x 8 squares of bits first, then 16 x 16 squares of bytes.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

// In every byte position, bit j of vector i trades places with bit i of vector j.
F2CORE_INLINE void transpose_bits(Vector (&rows)[8]) {
  F2CORE_UNROLL
  for (int round = 0; round < 3; round++) {
    const int distance = 1 << round;
    const uint64_t low = ~uint64_t{0} / ((1 << distance) + 1);
    F2CORE_UNROLL
    for (int i = 0; i < 8; i++) {
      if (i & distance) continue;
      const Vector swapped = (rows[i] >> distance ^ rows[i + distance]) & low;
      rows[i] ^= swapped << distance;
      rows[i + distance] ^= swapped;
    }
  }
}

// A vector of a row from `limb` on, with zeros for whatever lies outside the matrix.
F2CORE_INLINE Vector load_clipped(BitView source, int64_t row, int64_t limb) {
  if (row >= source.rows) return Vector{};
  if (limb + kVectorLimbs <= source.limbs()) return load(source.row(row) + limb);
  Vector value{};
  for (int i = 0; limb + i < source.limbs(); i++) value[i] = source.row(row)[limb + i];
  return value;
}

inline void transpose_tile(BitView target, BitView source) {
  constexpr int kTileLimbs = kTransposeTile / 64;
  // The result is staged, so that the target is written a whole cache line at a time.
  alignas(64) uint64_t staged[kTransposeTile][kTileLimbs];
  for (int64_t first_row = 0; first_row < source.rows; first_row += 128) {
    for (int64_t limb = 0; limb < source.limbs(); limb += kVectorLimbs) {
      // Byte j of [bit][group] holds column 8j + bit of the eight rows of the group.
      Vector columns[8][16];
      for (int group = 0; group < 16; group++) {
        Vector rows[8];
        F2CORE_UNROLL
        for (int i = 0; i < 8; i++) rows[i] = load_clipped(source, first_row + 8 * group + i, limb);
        transpose_bits(rows);
        F2CORE_UNROLL
        for (int bit = 0; bit < 8; bit++) columns[bit][group] = rows[bit];
      }
      for (int bit = 0; bit < 8; bit++) {
        transpose_bytes(columns[bit]);
        for (int lane = 0; lane < kLanes; lane++) {
          F2CORE_UNROLL
          for (int byte = 0; byte < kLaneBytes; byte++) {
            std::memcpy(&staged[64 * limb + 8 * (kLaneBytes * lane + byte) + bit][first_row / 64],
                        reinterpret_cast<uint8_t*>(&columns[bit][byte]) + kLaneBytes * lane,
                        kLaneBytes);
          }
        }
      }
    }
  }
  const int64_t limbs = target.limbs();
  for (int64_t row = 0; row < target.rows; row++) {
    if (limbs == kTileLimbs) {
      std::memcpy(target.row(row), staged[row], sizeof staged[row]);
    } else {
      F2CORE_UNROLL
      for (int i = 0; i < kTileLimbs; i++) {
        if (i < limbs) target.row(row)[i] = staged[row][i];
      }
    }
  }
}

}  // namespace f2core::F2CORE_ISA
