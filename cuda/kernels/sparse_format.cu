// Pruning to 2:4, compression and its inverse. All work on bits, so f16 and bf16 share kernels.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "common/sparse_layout.cuh"

namespace f2core {

using namespace sparse_layout;

constexpr int kThreads = 256, kUnitThreads = 128;

// Eight bytes of a row, of which at most half are non-zero: four slots of 16 bits.
template <class Entry>
struct Group {
  static constexpr int kBits = 8 * sizeof(Entry), kEntries = 64 / kBits;
  uint64_t bits = 0;

  __device__ static Group read(const FloatView& dense, int64_t row, int64_t group) {
    Group result;
#pragma unroll
    for (int i = 0; i < kEntries; i++) {
      result.bits |= uint64_t{dense.padded<Entry>(row, group * kEntries + i)} << i * kBits;
    }
    return result;
  }

  __device__ void write(const FloatView& dense, int64_t row, int64_t group) const {
#pragma unroll
    for (int i = 0; i < kEntries; i++) {
      const int64_t col = group * kEntries + i;
      if (dense.holds(row, col)) dense.at<Entry>(row, col) = Entry(bits >> i * kBits);
    }
  }

  // These order as the absolute values do, with NaN above infinity.
  __device__ uint32_t magnitude(int i) const { return Entry(bits >> i * kBits << 1); }

  // The entries of the largest magnitude, as a mask of slots. Ties go to the lower index.
  __device__ uint32_t largest_slots() const {
    uint32_t slots = 0;
#pragma unroll
    for (int i = 0; i < kEntries; i++) {
      int ahead = 0;
#pragma unroll
      for (int j = 0; j < kEntries; j++) {
        ahead += j < i ? magnitude(j) >= magnitude(i) : magnitude(j) > magnitude(i);
      }
      if (ahead < kEntries / 2) slots |= (kEntries == 4 ? 1 << i : 3 << 2 * i);
    }
    return slots;
  }

  __device__ bool is_sparse() const {
    int non_zeros = 0;
#pragma unroll
    for (int i = 0; i < kEntries; i++) non_zeros += magnitude(i) != 0;
    return non_zeros <= kEntries / 2;
  }
};

// The two slots that a group keeps, and the code that names them.
struct Kept {
  uint32_t values, code;

  template <class Entry>
  __device__ static Kept of(Group<Entry> group) {
    const uint32_t slots = group.largest_slots(), first = __ffs(slots) - 1,
                   second = 31 - __clz(slots);
    return {uint16_t(group.bits >> 16 * first) | uint32_t(group.bits >> 16 * second) << 16,
            first | second << 2};
  }

  __device__ uint64_t expanded() const {
    return uint64_t{values & 0xffff} << 16 * (code & 3) | uint64_t{values >> 16}
                                                              << 16 * (code >> 2 & 3);
  }
};

template <class Entry>
__device__ inline void prune(const FloatView& target, const FloatView& source) {
  constexpr int kEntries = Group<Entry>::kEntries;
  for_each_cell(source.rows, (source.cols + kEntries - 1) / kEntries,
                [&](int64_t row, int64_t group) {
                  Group<Entry>{Kept::of(Group<Entry>::read(source, row, group)).expanded()}.write(
                      target, row, group);
                });
}

// A block takes a unit, and a thread the eight groups that its metadata word describes.
struct UnitShare {
  uint32_t* unit;
  int64_t first_row, first_group;

  __device__ UnitShare(char* units, int64_t rows) {
    const uint32_t units_down = step_stride(rows) / kUnitBytes;
    unit = reinterpret_cast<uint32_t*>(units + blockIdx.x * int64_t{kUnitBytes});
    first_row = blockIdx.x % units_down * int64_t{kUnitRows};
    first_group = blockIdx.x / units_down * int64_t{kStepBytes / 8};
  }

  __device__ static int row_in_unit(int i) {
    return threadIdx.x / kWarpSize * 16 + i / 4 * 8 + threadIdx.x % kWarpSize / 4;
  }
  __device__ int64_t row(int i) const { return first_row + row_in_unit(i); }
  __device__ int64_t group(int i) const { return first_group + threadIdx.x % 4 * 4 + i % 4; }
  __device__ uint32_t& values(int i) const {
    return unit[value_offset(row_in_unit(i), threadIdx.x % 4) / 4 + i % 4];
  }
  __device__ uint32_t& metadata() const { return unit[kValueBytes / 4 + threadIdx.x]; }
};

// `first_dense` is lowered to the row-major position of each group with too many non-zeros. Blocks
// past the last step make the spare units.
template <class Entry>
__device__ inline void compress(char* units, const FloatView& dense, uint64_t* first_dense) {
  const UnitShare share(units, dense.rows);
  uint32_t metadata = 0;
  unsigned long long offending = ~0ull;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const auto group = Group<Entry>::read(dense, share.row(i), share.group(i));
    const Kept kept = Kept::of(group);
    share.values(i) = kept.values, metadata |= kept.code << 4 * i;
    const unsigned long long position = share.row(i) * dense.cols + share.group(i) * group.kEntries;
    if (!group.is_sparse()) offending = min(offending, position);
  }
  share.metadata() = metadata;
  if (offending != ~0ull) atomicMin(reinterpret_cast<unsigned long long*>(first_dense), offending);
}

template <class Entry>
__device__ inline void expand(const FloatView& dense, char* units) {
  const UnitShare share(units, dense.rows);
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const Kept kept{share.values(i), share.metadata() >> 4 * i};
    Group<Entry>{kept.expanded()}.write(dense, share.row(i), share.group(i));
  }
}

// The host sizes a compressed matrix from the record of `compress`: its tile is a unit, and the
// tile's depth is a unit's bytes.
#define F2CORE_FORMAT_KERNELS(bytes, Entry)                                             \
  extern "C" __global__ void sparse_prune_##bytes(FloatView target, FloatView source) { \
    prune<Entry>(target, source);                                                       \
  }                                                                                     \
  extern "C" __global__ void sparse_compress_##bytes(char* units, FloatView dense,      \
                                                     uint64_t* first_dense) {           \
    compress<Entry>(units, dense, first_dense);                                         \
  }                                                                                     \
  extern "C" __global__ void sparse_expand_##bytes(FloatView dense, char* units) {      \
    expand<Entry>(dense, units);                                                        \
  }                                                                                     \
  F2CORE_PUBLISH(sparse_prune_##bytes, {kThreads});                                     \
  F2CORE_PUBLISH(sparse_compress_##bytes,                                               \
                 {kUnitThreads, 0, 1, kUnitRows, kStepBytes / bytes, kUnitBytes});      \
  F2CORE_PUBLISH(sparse_expand_##bytes, {kUnitThreads, 0, 1, kUnitRows, kStepBytes / bytes})

F2CORE_FORMAT_KERNELS(2, uint16_t);
F2CORE_FORMAT_KERNELS(4, uint32_t);

}  // namespace f2core
