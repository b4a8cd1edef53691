// From a warp's 16 x 256 accumulators to packed bits in global memory.
#pragma once

#include "common/bit_view.h"
#include "common/grid.cuh"

namespace f2core {

// Two lanes `distance` apart OR their words: the lower lane gets `low`, the upper one `high`.
__device__ inline uint32_t merge_between_lanes(uint32_t low, uint32_t high, int distance) {
  const bool upper = threadIdx.x & distance;
  return (upper ? high : low) | __shfl_xor_sync(kAllLanes, upper ? low : high, distance);
}

// A lane holds two bits of every byte of a row. The four lanes of a quad trade them, so that lane
// q ends up with limb q. `half` chooses between the lane's two rows.
__device__ inline uint64_t pack_parities(const uint32_t (&counts)[128], int half) {
  uint32_t words[8];
#pragma unroll
  for (int word = 0; word < 8; word++) {
    uint32_t bits = 0;
#pragma unroll
    for (int byte = 0; byte < 4; byte++) {
      const int first = 4 * (4 * word + byte) + 2 * half;
      bits = __funnelshift_r(bits, counts[first], 1);
      bits = __funnelshift_r(bits, counts[first + 1], 7);
    }
    words[word] = (bits & 0x03030303) << threadIdx.x % 4 * 2;
  }
#pragma unroll
  for (int i = 0; i < 4; i++) words[i] = merge_between_lanes(words[i], words[i + 4], 2);
#pragma unroll
  for (int i = 0; i < 2; i++) words[i] = merge_between_lanes(words[i], words[i + 2], 1);
  return words[0] | uint64_t{words[1]} << 32;
}

// Stores, or XORs in, the warp's 16 rows from (first_row, first_col), clipped to `c` limb by limb.
// Columns past the edge were loaded as zeros, so the last limb needs no mask.
__device__ inline void store_parities(const uint32_t (&counts)[128], const BitView& c,
                                      int64_t first_row, int64_t first_col, bool accumulate) {
  const int lane = threadIdx.x % kWarpSize;
  const int64_t limb = first_col / 64 + lane % 4;
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const uint64_t bits = pack_parities(counts, half);
    const int64_t row = first_row + 8 * half + lane / 4;
    if (row >= c.rows || limb >= c.limbs()) continue;
    if (accumulate) {
      // Not for atomicity: a reduction returns nothing, so the warp does not wait for the old limb.
      atomicXor(reinterpret_cast<unsigned long long*>(c.row(row) + limb), bits);
    } else {
      c.row(row)[limb] = bits;
    }
  }
}

}  // namespace f2core
