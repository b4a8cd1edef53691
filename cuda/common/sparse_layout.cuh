// How a compressed 2:4 matrix lies in memory. Our own files never hold this form, but a program
// saved by torch.export does, so another layout needs another operator in f2core/floats/nn.
//
// A unit is 64 rows by one step of 128 bytes of the dense depth. It holds the kept half of those
// bytes, in the 8 x 16-byte cores that both wgmma and ldmatrix read, and then one metadata word for
// each thread of a warpgroup. A step's units lie in a row, so a tile is one run of bytes; the last
// tile may run on into the next step, or into spare units at the end, which the host adds.
//
// A kept tf32 entry is laid out and coded as two neighbouring 16-bit entries would be.
#pragma once

#include <cstdint>

namespace f2core::sparse_layout {

constexpr int kUnitRows = 64, kStepBytes = 128;
constexpr int kCoreBytes = 128, kCoresAcross = 4, kEightRowBytes = kCoresAcross * kCoreBytes;
constexpr int kValueBytes = kUnitRows / 8 * kEightRowBytes, kStripMetadataBytes = 128;
constexpr int kUnitBytes = kValueBytes + kUnitRows / 16 * kStripMetadataBytes;
// One instruction takes half a step: two cores, and the metadata of two lanes in each four.
constexpr int kParts = 2;

// Where a unit keeps the 16 bytes that are left of a row's 32 from 32 * core on.
__device__ inline int value_offset(int row, int core) {
  return row / 8 * kEightRowBytes + core * kCoreBytes + row % 8 * 16;
}

__device__ inline int64_t step_stride(int64_t rows) {
  return (rows + kUnitRows - 1) / kUnitRows * kUnitBytes;
}

}  // namespace f2core::sparse_layout
