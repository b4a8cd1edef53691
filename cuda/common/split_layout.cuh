// How a float32 operand lies in memory once it is split for tensor cores.
//
// An entry is the exact sum of three bfloat16 parts, the largest first. A line is a row of A or a
// column of B, and a panel is 128 lines. A unit is one step of a panel's depth, part after part,
// in the 8 x 16-byte cores that both wgmma and ldmatrix read. A panel's units lie in a row.
#pragma once

#include <cstdint>

#include "common/grid.cuh"

namespace f2core::split_layout {

constexpr int kPanelLines = 128, kStepDepth = 32, kParts = 3;
constexpr int kCoreDepth = 8, kCoreBytes = 128, kCoresAcross = kStepDepth / kCoreDepth;
constexpr int kEightLineBytes = kCoresAcross * kCoreBytes;
constexpr int kPartBytes = kPanelLines / 8 * kEightLineBytes, kUnitBytes = kParts * kPartBytes;

__device__ inline int core_offset(int line, int core) {
  return line / 8 * kEightLineBytes + core * kCoreBytes + line % 8 * 16;
}

// The least and the greatest exponent among some non-zero entries. Infinity and NaN have 128.
struct ExponentRange {
  static constexpr int kNone = 1000;
  int32_t least = kNone, greatest = -kNone;

  __device__ void include(ExponentRange other) {
    least = min(least, other.least), greatest = max(greatest, other.greatest);
  }

  __device__ void include(float entry) {
    const int exponent = int(__float_as_uint(entry) << 1 >> 24) - 127;
    if (entry != 0) include({exponent, exponent});
  }

  __device__ ExponentRange of_warp() const {
    return {__reduce_min_sync(kAllLanes, least), __reduce_max_sync(kAllLanes, greatest)};
  }
};

// The ranges of the units of both operands, which lie in the same order as the units.
struct UnitRanges {
  const ExponentRange *a, *b;
  int steps;

  // Whether tensor cores give this tile float32's accuracy. A whole warp asks together.
  __device__ bool suit_tensor_cores(int row, int col) const {
    const ExponentRange left = of_panel(a, row / kPanelLines),
                        right = of_panel(b, col / kPanelLines);
    // Below this the last part loses bits, and above it the first may round to infinity.
    const bool split_exactly =
        min(left.least, right.least) >= -110 && max(left.greatest, right.greatest) < 127;
    // No product is subnormal, and no sum of a step's products overflows.
    return split_exactly && left.least + right.least >= -126 &&
           left.greatest + right.greatest < 120;
  }

 private:
  __device__ ExponentRange of_panel(const ExponentRange* units, int64_t panel) const {
    ExponentRange range;
    for (int step = threadIdx.x % kWarpSize; step < steps; step += kWarpSize) {
      range.include(units[panel * steps + step]);
    }
    return range.of_warp();
  }
};

}  // namespace f2core::split_layout
