// A slab is a few words of each candidate row of a panel, held in one block's registers.
//
// Eliminating a word of the panel is a step: it adds some of that word's source rows to each row.
// The block that finds a step posts it in global memory, and the others repeat it on their slabs.
#pragma once

#include "pipeline/word_search.cuh"

namespace f2core {

// What a step does to one row. It is written and read in one access, so it needs no fence.
class Post {
 public:
  // Launches are numbered from 1, so neither zeroed memory nor an earlier launch's post is taken.
  static constexpr int kLaunchBits = 20;

  __device__ void write(uint32_t launch, uint32_t multipliers, int column) volatile {
    bits_ = uint64_t{launch << kColumnBits | (column + 1)} << 32 | multipliers;
  }

  // False if this launch has not posted the step yet.
  __device__ bool read(uint32_t launch, uint32_t& multipliers, int& column) const volatile {
    const uint64_t bits = bits_;
    multipliers = bits, column = int((bits >> 32) % (1 << kColumnBits)) - 1;
    return bits >> (32 + kColumnBits) == launch;
  }

 private:
  static constexpr int kColumnBits = 32 - kLaunchBits;
  uint64_t bits_;
};

template <int kThreads, int kRowsPerThread, int kWords>
struct Slab {
  uint32_t rows[kRowsPerThread][kWords] = {};
  int columns[kRowsPerThread];  // that each row is the source of, or kNoColumn

  // Makes the second word the first, and the first word the last. Registers cannot be indexed.
  __device__ void rotate() {
#pragma unroll
    for (auto& row : rows) {
      const uint32_t first = row[0];
#pragma unroll
      for (int w = 0; w < kWords; w++) row[w] = w + 1 < kWords ? row[w + 1] : first;
    }
  }

  // Does the step of the word that starts at `first_column`. Every thread takes part.
  __device__ void add_source_rows(const uint32_t (&multipliers)[kRowsPerThread], int first_column) {
    __shared__ __align__(16) uint32_t sources[kWords][kWordBits];
    __shared__ WordTables tables[kWords];
    uint32_t any = 0;
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
      any |= multipliers[i];
      if (columns[i] < first_column) continue;
#pragma unroll
      for (int w = 0; w < kWords; w++) sources[w][columns[i] - first_column] = rows[i][w];
    }
    if (!__syncthreads_or(any != 0)) return;
    // A column with no pivot leaves junk in the tables, in entries that no multiplier selects.
    static_assert(kWords * kWarpSize <= kThreads);
    const int warp = threadIdx.x / kWarpSize;
    if (warp < kWords) tables[warp].build(sources[warp]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRowsPerThread; i++) {
#pragma unroll
      for (int w = 0; w < kWords; w++) rows[i][w] ^= tables[w].sum(multipliers[i]);
    }
  }
};

}  // namespace f2core
