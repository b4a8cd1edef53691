// The Four Russians product: every sum of a few rows of b is tabulated, and a's bits pick entries.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

struct FourRussians {
  static constexpr int kBlockRows = 2048, kBlockDepth = 4096;
  static constexpr int kRowGranule = 1, kDepthGranule = 64, kColumnGranule = 512;
  // Sixteen tables cover one limb of a, and fill 16 KiB of L1.
  static constexpr int kTableBits = 4, kTables = 64 / kTableBits;
  static constexpr int kStripVectors = kColumnGranule / 8 / kVectorBytes;

  struct Strip {
    Vector part[kStripVectors];

    F2CORE_INLINE Strip operator^(const Strip& other) const {
      Strip sum;
      F2CORE_UNROLL
      for (int i = 0; i < kStripVectors; i++) sum.part[i] = part[i] ^ other.part[i];
      return sum;
    }
  };

  struct Scratch {
    Strip tables[kTables][1 << kTableBits];
    Strip sums[kBlockRows];  // a contiguous copy of the strip of c, clear of cache conflicts
    uint64_t selectors[kBlockDepth / 64][kBlockRows + 8];  // a, limb by limb
  };

  static void build_tables(Scratch& scratch, BitView b) {
    for (int t = 0; t < kTables; t++) {
      Strip* table = scratch.tables[t];
      table[0] = Strip{};
      for (int bit = 0; bit < kTableBits && t * kTableBits + bit < b.rows; bit++) {
        Strip row{};
        std::memcpy(&row, b.row(t * kTableBits + bit), 8 * b.limbs_per_row());
        for (int i = 0; i < 1 << bit; i++) table[(1 << bit) + i] = table[i] ^ row;
      }
    }
  }

  static void add_entries(Scratch& scratch, const uint64_t* selectors, int64_t rows) {
    for (int64_t row = 0; row < rows; row++) {
      Strip sum = scratch.sums[row];
      const uint64_t bits = selectors[row];
      F2CORE_UNROLL
      for (int t = 0; t < kTables; t++) {
        sum = sum ^ scratch.tables[t][bits >> t * kTableBits & ((1 << kTableBits) - 1)];
      }
      scratch.sums[row] = sum;
    }
  }

  static void multiply_block(BitView c, BitView a, BitView b, bool accumulate, void* memory) {
    Scratch& scratch = *static_cast<Scratch*>(memory);
    for (int64_t row = 0; row < a.rows; row++) {
      for (int64_t limb = 0; limb < a.limbs_per_row(); limb++)
        scratch.selectors[limb][row] = a.row(row)[limb];
    }
    for (int64_t col = 0; col < c.cols; col += kColumnGranule) {
      const BitView strip = c.columns_from(col, kColumnGranule);
      for (int64_t row = 0; row < c.rows; row++) {
        scratch.sums[row] = Strip{};
        if (accumulate) std::memcpy(&scratch.sums[row], strip.row(row), 8 * strip.limbs_per_row());
      }
      for (int64_t limb = 0; limb < a.limbs_per_row(); limb++) {
        build_tables(scratch, b.rows_from(64 * limb, 64).columns_from(col, kColumnGranule));
        add_entries(scratch, scratch.selectors[limb], c.rows);
      }
      for (int64_t row = 0; row < c.rows; row++) {
        std::memcpy(strip.row(row), &scratch.sums[row], 8 * strip.limbs_per_row());
      }
    }
  }
};

}  // namespace f2core::F2CORE_ISA
