// Four Russians tables, which give any sum of 32 words in eight reads.
#pragma once

#include "common/grid.cuh"

namespace f2core {

constexpr int kWordBits = 32, kNoColumn = -1;
constexpr int kTableBits = 4, kTables = kWordBits / kTableBits, kTableEntries = 1 << kTableBits;

// Registers cannot be indexed, so these two go through all the words.
template <int kWords>
__device__ inline uint32_t word_at(const uint32_t (&words)[kWords], int index) {
  uint32_t result = 0;
#pragma unroll
  for (int w = 0; w < kWords; w++) result = w == index ? words[w] : result;
  return result;
}

template <int kWords>
__device__ inline void set_word(uint32_t (&words)[kWords], int index, uint32_t value) {
#pragma unroll
  for (int w = 0; w < kWords; w++) words[w] = w == index ? value : words[w];
}

// Each entry is a sum of words. A table's entries lie in different banks, so reads never conflict.
struct alignas(16) WordTables {
  uint32_t entries[kTables][kTableEntries];

  // The lanes of one warp make four entries each. `words` is aligned to 16 bytes.
  __device__ void build(const uint32_t (&words)[kWordBits]) {
    const int lane = threadIdx.x % kWarpSize;
    const uint4 parts = reinterpret_cast<const uint4*>(words)[lane / 4];
    const uint32_t high = (lane & 1 ? parts.z : 0) ^ (lane & 2 ? parts.w : 0);
    reinterpret_cast<uint4*>(entries)[lane] = {high, high ^ parts.x, high ^ parts.y,
                                               high ^ parts.x ^ parts.y};
  }

  // The sum of the 32 words that `multipliers` has a one for.
  __device__ uint32_t sum(uint32_t multipliers) const {
    // Each byte of these is an entry's offset, which one instruction picks out.
    const uint32_t offsets[2] = {multipliers << 2 & 0x3c3c3c3c, multipliers >> 2 & 0x3c3c3c3c};
    uint32_t result = 0;
#pragma unroll
    for (int t = 0; t < kTables; t++) {
      const uint32_t offset = __byte_perm(offsets[t % 2], 0, 0x4440 + t / 2);
      result ^=
          *reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(entries[t]) + offset);
    }
    return result;
  }
};

// The same for 32 rows of several words. For an object in shared memory.
template <int kThreads, int kWords>
class RowTables {
 public:
  // Every thread takes part. Its row becomes row `index`, unless that is negative. A row that no
  // thread gives is junk.
  __device__ void build(const uint32_t (&row)[kWords], int index) {
    if (index >= 0) {
#pragma unroll
      for (int w = 0; w < kWords; w++) sources_[w][index] = row[w];
    }
    __syncthreads();
    for (int w = threadIdx.x / kWarpSize; w < kWords; w += kThreads / kWarpSize) {
      tables_[w].build(sources_[w]);
    }
    __syncthreads();
  }

  __device__ uint32_t sum(int word, uint32_t multipliers) const {
    return tables_[word].sum(multipliers);
  }

 private:
  WordTables tables_[kWords];
  alignas(16) uint32_t sources_[kWords][kWordBits];
};

}  // namespace f2core
