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

constexpr int kTileLimbs = kTransposeTile / 64, kBandRows = 8 * kLaneBytes;

// A loop of unknown length would become a call, which costs more than so few limbs do.
F2CORE_INLINE void copy_line(uint64_t* target, const uint64_t* source, int64_t limbs) {
  if (limbs == kTileLimbs) return void(std::memcpy(target, source, 8 * kTileLimbs));
  F2CORE_UNROLL
  for (int i = 0; i < kTileLimbs; i++) {
    if (i < limbs) target[i] = source[i];
  }
}

// One vector's width of a band's columns becomes one lane of as many rows of `target`.
F2CORE_INLINE void transpose_band(uint64_t (*target)[kTileLimbs], int target_limb,
                                  const uint64_t (*band)[kTileLimbs], int limb) {
  // Byte j of [bit][group] holds column 8j + bit of the eight rows of the group.
  Vector columns[8][16];
  for (int group = 0; group < 16; group++) {
    Vector rows[8];
    F2CORE_UNROLL
    for (int i = 0; i < 8; i++) rows[i] = load(band[8 * group + i] + limb);
    transpose_bits(rows);
    F2CORE_UNROLL
    for (int bit = 0; bit < 8; bit++) columns[bit][group] = rows[bit];
  }
  for (int bit = 0; bit < 8; bit++) {
    transpose_bytes(columns[bit]);
    for (int lane = 0; lane < kLanes; lane++) {
      F2CORE_UNROLL
      for (int byte = 0; byte < kLaneBytes; byte++) {
        std::memcpy(target[8 * (kLaneBytes * lane + byte) + bit] + target_limb,
                    reinterpret_cast<uint8_t*>(&columns[bit][byte]) + kLaneBytes * lane,
                    kLaneBytes);
      }
    }
  }
}

// Both sides are staged, so memory is touched a whole cache line at a time, and edges are zeros.
inline void transpose_tile(BitView target, BitView source) {
  alignas(64) uint64_t band[kBandRows][kTileLimbs], staged[kTransposeTile][kTileLimbs];
  for (int first_row = 0; first_row < source.rows; first_row += kBandRows) {
    const BitView rows = source.rows_from(first_row, kBandRows);
    if (rows.rows < kBandRows || rows.limbs_per_row() < kTileLimbs)
      std::memset(band, 0, sizeof band);
    for (int row = 0; row < rows.rows; row++)
      copy_line(band[row], rows.row(row), rows.limbs_per_row());
    for (int limb = 0; limb < source.limbs_per_row(); limb += kVectorLimbs) {
      transpose_band(staged + 64 * limb, first_row / 64, band, limb);
    }
  }
  for (int row = 0; row < target.rows; row++)
    copy_line(target.row(row), staged[row], target.limbs_per_row());
}

}  // namespace f2core::F2CORE_ISA
