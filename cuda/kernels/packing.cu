// Kernels that turn other libraries' arrays of entries into packed bits, and back.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common/grid.cuh"
#include "common/kernel_record.cuh"

namespace f2core {

constexpr int kThreads = 256;
constexpr int kLimbsPerWarp = 4;  // enough loads in flight to cover their latency
constexpr uint32_t kNotAnInteger = 2;
using Position = unsigned long long;

// An integer of any width has its parity in its first byte.
__device__ inline uint32_t parity(uint8_t low_byte) { return low_byte & 1; }
__device__ inline uint32_t parity(int8_t truth) { return truth != 0; }

template <class Float>
__device__ inline uint32_t parity_of_float(Float value) {
  if (!isfinite(value) || value != trunc(value)) return kNotAnInteger;
  return value / 2 != trunc(value / 2);
}
__device__ inline uint32_t parity(double value) { return parity_of_float(value); }
__device__ inline uint32_t parity(float value) { return parity_of_float(value); }
__device__ inline uint32_t parity(__half value) { return parity(__half2float(value)); }
__device__ inline uint32_t parity(__nv_bfloat16 value) { return parity(__bfloat162float(value)); }

// Strides are in bytes. `first_invalid` falls to the least row-major position of a non-integer.
template <class Entry>
__device__ inline void pack(const BitView& target, const char* entries, int64_t row_stride,
                            int64_t col_stride, Position* first_invalid) {
  const int64_t segments = (target.limbs_per_row() + kLimbsPerWarp - 1) / kLimbsPerWarp;
  for_each_cell(target.rows, segments * kWarpSize, [&](int64_t row, int64_t cell) {
    const int lane = cell % kWarpSize;
    const int64_t first_limb = cell / kWarpSize * kLimbsPerWarp;
    const auto col_of = [&](int word) { return first_limb * 64 + word * kWarpSize + lane; };
    Entry loaded[2 * kLimbsPerWarp] = {};
#pragma unroll
    for (int word = 0; word < 2 * kLimbsPerWarp; word++) {
      const char* entry = entries + row * row_stride + col_of(word) * col_stride;
      if (col_of(word) < target.cols) loaded[word] = *reinterpret_cast<const Entry*>(entry);
    }
    uint64_t limb = 0;
#pragma unroll
    for (int word = 0; word < 2 * kLimbsPerWarp; word++) {
      const uint32_t bit = parity(loaded[word]);
      if (bit == kNotAnInteger) {
        atomicMin(first_invalid, Position(row * target.cols + col_of(word)));
      }
      const uint64_t bits = __ballot_sync(kAllLanes, bit == 1);
      if (lane == word / 2) limb |= bits << (word % 2 * kWarpSize);
    }
    if (lane < kLimbsPerWarp && first_limb + lane < target.limbs_per_row()) {
      target.row(row)[first_limb + lane] = limb;
    }
  });
}

// A warp's share of the target is published as its tile.
#define F2CORE_PACK_KERNEL(kernel, Entry)                                                    \
  extern "C" __global__ void kernel(BitView target, const char* entries, int64_t row_stride, \
                                    int64_t col_stride, Position* first_invalid) {           \
    pack<Entry>(target, entries, row_stride, col_stride, first_invalid);                     \
  }                                                                                          \
  F2CORE_PUBLISH(kernel, {kThreads, 0, 1, 1, 64 * kLimbsPerWarp})

F2CORE_PACK_KERNEL(pack_integer, uint8_t);
F2CORE_PACK_KERNEL(pack_bool8, int8_t);
F2CORE_PACK_KERNEL(pack_float16, __half);
F2CORE_PACK_KERNEL(pack_bfloat16, __nv_bfloat16);
F2CORE_PACK_KERNEL(pack_float32, float);
F2CORE_PACK_KERNEL(pack_float64, double);

// `entries` is contiguous, one byte an entry, and starts at a multiple of 8.
extern "C" __global__ void unpack_bytes(uint8_t* entries, BitView source) {
  for_each_cell(source.rows, (source.cols + 7) / 8, [&](int64_t row, int64_t byte) {
    const uint32_t bits = reinterpret_cast<const uint8_t*>(source.row(row))[byte];
    uint8_t* target = entries + row * source.cols + 8 * byte;
    if (source.cols % 8 == 0) {
      // The product puts bit i of a nibble at the foot of byte i.
      const auto spread = [](uint32_t nibble) { return nibble * 0x00204081 & 0x01010101; };
      *reinterpret_cast<uint2*>(target) = {spread(bits & 15), spread(bits >> 4)};
    } else {
      for (int i = 0; i < 8 && 8 * byte + i < source.cols; i++) target[i] = bits >> i & 1;
    }
  });
}
F2CORE_PUBLISH(unpack_bytes, {kThreads});

}  // namespace f2core
