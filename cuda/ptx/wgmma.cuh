// Warpgroup matrix instructions (sm_90a).
#pragma once

#include <cstdint>

namespace f2core::ptx {

constexpr int kWarpgroupThreads = 128;
constexpr int kSwizzleBytes = 128;
constexpr int kSwizzleAlignment = 8 * kSwizzleBytes;  // the pattern repeats every eight rows

__device__ inline uint64_t descriptor(uint32_t address, int leading_bytes, int stride_bytes) {
  return (address & 0x3ffff) >> 4 | uint64_t(leading_bytes / 16) << 16 |
         uint64_t(stride_bytes / 16) << 32;
}

// Describes a tile with 128-byte swizzled rows. If those run across the depth and not along it,
// `box_bytes` leads from one 128 bytes of the tile's side to the next.
__device__ inline uint64_t tile_descriptor(uint32_t address, int box_bytes = 16) {
  constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
  return descriptor(address, box_bytes, kSwizzleAlignment) | kSwizzle128;
}

__device__ inline uint64_t advance_descriptor(uint64_t descriptor, int bytes) {
  return descriptor + bytes / 16;
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kGroupsLeftRunning>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeftRunning) : "memory");
}

// Stops the compiler from moving reads of the accumulators above a wait.
template <int kCount>
__device__ inline void hold_in_place(uint32_t (&accumulators)[kCount]) {
#pragma unroll
  for (uint32_t& value : accumulators) asm volatile("" : "+r"(value)::"memory");
}

template <int kCount>
__device__ inline void hold_in_place(float (&accumulators)[kCount]) {
#pragma unroll
  for (float& value : accumulators) asm volatile("" : "+f"(value)::"memory");
}

template <int kRegisters>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Inline assembly has no arrays, so the operands are spelled by the preprocessor.
// clang-format off
#define F2CORE_BIND_4(as, i) as(d[i]), as(d[i + 1]), as(d[i + 2]), as(d[i + 3])
#define F2CORE_BIND_16(as, i) \
  F2CORE_BIND_4(as, i), F2CORE_BIND_4(as, i + 4), F2CORE_BIND_4(as, i + 8), F2CORE_BIND_4(as, i + 12)
#define F2CORE_BIND_64(as, i)                                                         \
  F2CORE_BIND_16(as, i), F2CORE_BIND_16(as, i + 16), F2CORE_BIND_16(as, i + 32), \
  F2CORE_BIND_16(as, i + 48)
#define F2CORE_NAME_10(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define F2CORE_NAME_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define F2CORE_NAME_32 F2CORE_NAME_10() F2CORE_NAME_10(1) F2CORE_NAME_10(2) "%30,%31"
#define F2CORE_NAME_60 \
  F2CORE_NAME_10() F2CORE_NAME_10(1) F2CORE_NAME_10(2) F2CORE_NAME_10(3) F2CORE_NAME_10(4) \
  F2CORE_NAME_10(5)
#define F2CORE_NAME_64 F2CORE_NAME_60 "%60,%61,%62,%63"
#define F2CORE_NAME_128                                                                     \
  F2CORE_NAME_60 F2CORE_NAME_10(6) F2CORE_NAME_10(7) F2CORE_NAME_10(8) F2CORE_NAME_10(9)    \
  F2CORE_NAME_10(10) F2CORE_NAME_10(11) "%120,%121,%122,%123,%124,%125,%126,%127"
#define F2CORE_WGMMA_BITS(cols, accumulators, descriptors, add)                 \
  "{\n"                                                                         \
  ".reg .pred add;\n"                                                           \
  "setp.ne.b32 add, " add ", 0;\n"                                              \
  "wgmma.mma_async.sync.aligned.m64n" #cols "k256.s32.b1.b1.and.popc"           \
  " {" accumulators "}, " descriptors ", add;\n"                                \
  "}"
// clang-format on

// 64 x kCols counts of common one bits, over 256 bits of depth. Lane 4g + q of warp w holds, in
// d[4j + 2h + e], row 16w + 8h + g and column 8j + 2q + e. Counts wrap, which keeps their parity.
template <int kCols>
struct WgmmaBits {
  static_assert(kCols == 128 || kCols == 256);
  static constexpr int kRows = 64, kDepthBytes = 32, kAccumulators = kCols / 2;

  __device__ static void issue(uint32_t (&d)[kAccumulators], uint64_t a, uint64_t b, bool add) {
    if constexpr (kCols == 256) {
      asm volatile(F2CORE_WGMMA_BITS(256, F2CORE_NAME_128, "%128, %129", "%130")
                   : F2CORE_BIND_64("+r", 0), F2CORE_BIND_64("+r", 64)
                   : "l"(a), "l"(b), "r"(int(add)));
    } else {
      asm volatile(F2CORE_WGMMA_BITS(128, F2CORE_NAME_64, "%64, %65", "%66")
                   : F2CORE_BIND_64("+r", 0)
                   : "l"(a), "l"(b), "r"(int(add)));
    }
  }
};

}  // namespace f2core::ptx
