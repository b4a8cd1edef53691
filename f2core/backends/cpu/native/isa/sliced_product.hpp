// The dense product for CPUs that can apply a small GF(2) map to every byte of a vector.
//
// The left operand is sliced: a vector holds the same few bits of depth from many rows, one row a
// byte. A few rows of one byte column of b are a map from those bits to a byte of c, so a single
// instruction advances a whole vector of rows. The sums are sliced too, and are transposed back at
// the end of a block. A Rule says how maps are built and applied: see shuffle_rule.hpp,
// affine_rule.hpp.
//
// The including file supplies `Vector load_lanes(const uint8_t* first, int64_t stride)`.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

// 128 columns of some rows, with zeros for whatever lies outside the matrix.
template <int kRows>
class Slab {
 public:
  F2CORE_INLINE Slab(BitView source, int64_t row, int64_t limb) {
    if (row + kRows <= source.rows && limb + 2 <= source.limbs_per_row()) {
      data_ = reinterpret_cast<const uint8_t*>(source.row(row) + limb), pitch_ = 8 * source.pitch;
      return;
    }
    const bool two_limbs = limb + 2 <= source.limbs_per_row();
    typedef uint64_t Lane __attribute__((vector_size(kLaneBytes)));
    for (int i = 0; i < kRows; i++) {
      Lane lane{};
      if (row + i < source.rows) {
        const uint64_t* limbs = source.row(row + i) + limb;
        lane = Lane{limbs[0], two_limbs ? limbs[1] : 0};
      }
      std::memcpy(padded_[i], &lane, kLaneBytes);
    }
    data_ = padded_[0], pitch_ = kLaneBytes;
  }

  // Lane l holds row `first + l * kRows / kLanes`.
  F2CORE_INLINE Vector rows(int first) const {
    return load_lanes(data_ + first * pitch_, kRows / kLanes * pitch_);
  }

 private:
  const uint8_t* data_;
  int64_t pitch_;
  uint8_t padded_[kRows][kLaneBytes];
};

// The micro-kernel keeps kHeight vectors of rows by kWidth byte columns in registers.
template <class Rule, int kHeight, int kWidth, int kDepth>
struct SlicedProduct {
  static constexpr int kSlabBits = 8 * kLaneBytes, kPanelRows = kHeight * kVectorBytes;
  static constexpr int kBlockRows = 4096 / kPanelRows * kPanelRows, kBlockDepth = kDepth;
  static constexpr int kRowGranule = kPanelRows, kDepthGranule = kSlabBits;
  static constexpr int kColumnGranule = 8 * kWidth;

  // A strip is one cache line of b and c. Its maps stay in L2 while the panels pass through L1.
  static constexpr int kStripSlabs = 4, kGroups = kLaneBytes / kWidth;
  static constexpr int kSlicesPerByte = 8 / Rule::kSliceBits;
  static constexpr int kMapDepth = Rule::kSliceBits * Rule::kMapsPerVector;
  static constexpr int kRoundedDepth = kMapDepth > kSlabBits ? kMapDepth : kSlabBits;
  static_assert(kDepth % kRoundedDepth == 0);

  struct Scratch {
    // The extra vector of each group spreads the groups over the cache's sets.
    Vector maps[kStripSlabs][kGroups][kDepth / kMapDepth * kWidth + 64 / kVectorBytes];
    Vector slices[kBlockRows / kVectorBytes * kDepth / Rule::kSliceBits];
  };

  // Writes [slice][kHeight] vectors for one panel.
  static void pack_panel(Vector* slices, BitView a, int64_t first_row, int64_t depth) {
    for (int part = 0; part < kHeight; part++) {
      Vector* out = slices + part;
      for (int64_t bit = 0; bit < depth; bit += kSlabBits) {
        Vector bytes[16] = {};
        if (bit < a.cols) {
          const Slab<kVectorBytes> slab(a, first_row + part * kVectorBytes, bit / 64);
          F2CORE_UNROLL
          for (int i = 0; i < 16; i++) bytes[i] = slab.rows(i);
          transpose_bytes(bytes);
        }
        F2CORE_UNROLL
        for (int i = 0; i < 16 * kSlicesPerByte; i++, out += kHeight) {
          *out = Rule::slice(bytes[i / kSlicesPerByte], i % kSlicesPerByte);
        }
      }
    }
  }

  static void pack_strip(Scratch& scratch, BitView b) {
    constexpr int kRowsAhead = 32;
    for (int64_t row = 0, slot = 0; row < b.rows; row += kMapDepth, slot += kWidth) {
      for (int64_t i = row + kRowsAhead; i < smaller(row + kRowsAhead + kMapDepth, b.rows); i++) {
        __builtin_prefetch(b.row(i) + b.limbs_per_row() - 1, 0, 2);
      }
      for (int slab = 0; 2 * slab < b.limbs_per_row(); slab++) {
        Vector maps[16];
        Rule::build_maps(maps, Slab<kMapDepth>(b, row, 2 * slab));
        F2CORE_UNROLL
        for (int i = 0; i < 16; i++) scratch.maps[slab][i / kWidth][slot + i % kWidth] = maps[i];
      }
    }
  }

  static __attribute__((noinline)) void micro_kernel(Vector (&out)[kHeight][16], int first_column,
                                                     const Vector* slices, const Vector* maps,
                                                     int64_t count) {
    Vector sums[kHeight][kWidth] = {};
    for (; count > 0; count--, maps += kWidth, slices += kHeight * Rule::kMapsPerVector) {
      Rule::apply(sums, slices, maps);
    }
    F2CORE_UNROLL
    for (int i = 0; i < kHeight * kWidth; i++) {
      out[i / kWidth][first_column + i % kWidth] = sums[i / kWidth][i % kWidth];
    }
  }

  // Turns 16 byte columns of kVectorBytes rows back into rows of c, of kLimbs limbs.
  template <int kLimbs>
  static F2CORE_INLINE void unslice(BitView c, Vector (&sums)[16], bool accumulate) {
    typedef uint64_t Part __attribute__((vector_size(8 * kLimbs)));
    transpose_bytes(sums);
    const auto write = [&](int row) {
      Part value, old{};
      std::memcpy(&value, reinterpret_cast<uint8_t*>(&sums[row % 16]) + row / 16 * kLaneBytes,
                  sizeof value);
      if (accumulate) std::memcpy(&old, c.row(row), sizeof old);
      value ^= old;
      std::memcpy(c.row(row), &value, sizeof value);
    };
    if (c.rows == kVectorBytes) {
      F2CORE_UNROLL
      for (int row = 0; row < kVectorBytes; row++) write(row);
    } else {
      for (int row = 0; row < c.rows; row++) write(row);
    }
  }

  static void multiply_panel(BitView c, const Vector* slices, const Scratch& scratch, int64_t count,
                             bool accumulate) {
    for (int64_t row = 0; row < c.rows; row++)
      __builtin_prefetch(c.row(row) + c.limbs_per_row() - 1, 1, 2);
    for (int slab = 0; slab * kSlabBits < c.cols; slab++) {
      const BitView part = c.columns_from(slab * kSlabBits, kSlabBits);
      Vector sums[kHeight][16];
      for (int group = 0; group < kGroups; group++) {
        const int64_t steps = group * kColumnGranule < part.cols ? count : 0;
        micro_kernel(sums, group * kWidth, slices, scratch.maps[slab][group], steps);
      }
      for (int i = 0; i * kVectorBytes < c.rows; i++) {
        const BitView rows = part.rows_from(i * kVectorBytes, kVectorBytes);
        part.limbs_per_row() == 2 ? unslice<2>(rows, sums[i], accumulate)
                                  : unslice<1>(rows, sums[i], accumulate);
      }
    }
  }

  static void multiply_block(BitView c, BitView a, BitView b, bool accumulate, void* memory) {
    Scratch& scratch = *static_cast<Scratch*>(memory);
    const int64_t depth = (a.cols + kRoundedDepth - 1) / kRoundedDepth * kRoundedDepth;
    const int64_t count = (a.cols + kMapDepth - 1) / kMapDepth;
    // With one strip, a panel is used only once, and need never leave L1.
    const bool keep_panels = c.cols > kStripSlabs * kSlabBits;
    const int64_t panel_vectors = keep_panels ? depth / Rule::kSliceBits * kHeight : 0;
    for (int64_t col = 0; col < c.cols; col += kStripSlabs * kSlabBits) {
      const BitView strip = c.columns_from(col, kStripSlabs * kSlabBits);
      pack_strip(scratch, b.columns_from(col, strip.cols));
      Vector* slices = scratch.slices;
      for (int64_t row = 0; row < c.rows; row += kPanelRows, slices += panel_vectors) {
        if (col == 0) pack_panel(slices, a, row, depth);
        multiply_panel(strip.rows_from(row, kPanelRows), slices, scratch, count, accumulate);
      }
    }
  }
};

}  // namespace f2core::F2CORE_ISA
