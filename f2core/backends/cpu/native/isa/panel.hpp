// Gauss-Jordan elimination of a few hundred rows of one panel, in L1. See Panel in kernels.hpp.
#pragma once

#include "isa/vector.hpp"

namespace f2core::F2CORE_ISA {

// rows[i] += the sum of the 64 sources that the bits of selectors[i] pick, by Four Russians.
inline void add_combinations(PanelRow* rows, const uint64_t* selectors, int count,
                             const PanelRow* sources) {
  constexpr int kParts = kPanelLimbs / kVectorLimbs;
  Vector tables[16][16][kParts];
  for (int t = 0; t < 16; t++) {
    for (int part = 0; part < kParts; part++) {
      tables[t][0][part] = Vector{};
      F2CORE_UNROLL
      for (int bit = 0; bit < 4; bit++) {
        const Vector source = load(sources[4 * t + bit].limbs + part * kVectorLimbs);
        F2CORE_UNROLL
        for (int i = 0; i < 1 << bit; i++)
          tables[t][(1 << bit) + i][part] = tables[t][i][part] ^ source;
      }
    }
  }
  for (int row = 0; row < count; row++) {
    const uint64_t selector = selectors[row];
    if (selector == 0) continue;
    Vector sums[kParts];
    F2CORE_UNROLL
    for (int part = 0; part < kParts; part++)
      sums[part] = load(rows[row].limbs + part * kVectorLimbs);
    F2CORE_UNROLL
    for (int t = 0; t < 16; t++) {
      F2CORE_UNROLL
      for (int part = 0; part < kParts; part++)
        sums[part] ^= tables[t][selector >> 4 * t & 15][part];
    }
    F2CORE_UNROLL
    for (int part = 0; part < kParts; part++)
      store(rows[row].limbs + part * kVectorLimbs, sums[part]);
  }
}

// Finds the pivots of one limb among the unused rows, and returns their mask. reduced[j] becomes
// that limb of the pivot row for bit j, in the panel's in-place form.
inline uint64_t find_limb_pivots(Panel& panel, int limb, bool* used, uint64_t (&reduced)[64]) {
  uint64_t pivots = 0;
  for (int row = 0; row < panel.count && ~pivots != 0; row++) {
    if (used[row]) continue;
    const uint64_t entries = panel.rows[row].limbs[limb];
    uint64_t rest = entries & ~pivots;
    for (uint64_t bits = entries & pivots; bits != 0; bits &= bits - 1) {
      rest ^= reduced[__builtin_ctzll(bits)];
    }
    if ((rest & ~pivots) == 0) continue;
    const int bit = __builtin_ctzll(rest & ~pivots);
    const uint64_t others = rest ^ uint64_t{1} << bit;
    for (int i = 0; i < 64; i += kVectorLimbs) {
      const Vector earlier = load(reduced + i);
      store(reduced + i, earlier ^ (-(earlier >> bit & 1) & others));
    }
    reduced[bit] = rest;
    pivots |= uint64_t{1} << bit;
    used[row] = true;
    panel.row_of_column[64 * limb + bit] = row;
  }
  return pivots;
}

inline void reduce_panel(Panel& panel) {
  bool used[Panel::kCapacity] = {};
  uint64_t selectors[Panel::kCapacity];
  for (int limb = 0; limb < panel.limbs; limb++) {
    uint64_t reduced[64] = {};
    const uint64_t pivots = panel.pivots[limb] = find_limb_pivots(panel, limb, used, reduced);
    if (pivots == 0) continue;
    const int* row_of_bit = panel.row_of_column + 64 * limb;
    // With no other limb to carry along, the search has done all the work.
    if (panel.limbs == 1) {
      for (uint64_t bits = pivots; bits != 0; bits &= bits - 1) {
        const int bit = __builtin_ctzll(bits);
        panel.rows[row_of_bit[bit]].limbs[0] = reduced[bit];
      }
      return;
    }

    PanelRow chosen[64] = {}, pivot_rows[64] = {};
    for (int bit = 0; bit < 64; bit++) {
      if (pivots >> bit & 1) chosen[bit] = panel.rows[row_of_bit[bit]];
      selectors[bit] = reduced[bit] & pivots;
    }
    add_combinations(pivot_rows, selectors, 64, chosen);
    for (int bit = 0; bit < 64; bit++) pivot_rows[bit].limbs[limb] = reduced[bit];

    for (int row = 0; row < panel.count; row++) {
      selectors[row] = panel.rows[row].limbs[limb] & pivots;
      panel.rows[row].limbs[limb] &= ~pivots;
    }
    for (uint64_t bits = pivots; bits != 0; bits &= bits - 1) {
      const int bit = __builtin_ctzll(bits);
      panel.rows[row_of_bit[bit]] = pivot_rows[bit];
      selectors[row_of_bit[bit]] = 0;
    }
    add_combinations(panel.rows, selectors, panel.count, pivot_rows);
  }
}

}  // namespace f2core::F2CORE_ISA
