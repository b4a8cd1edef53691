// Bit transposition at memory speed.
// Architectures: sm_80 sm_90
//
// A block takes a 512 x 512 tile. Each thread transposes 32 x 32 bits in registers, and the threads
// then trade squares through shared memory, so that reads and writes both come in 64-byte runs.
#include "common/kernel_record.cuh"
#include "ptx/launch_order.cuh"

namespace f2core {

constexpr int kSquare = 32, kSquaresAcross = 16;
constexpr int kTile = kSquare * kSquaresAcross, kThreads = kSquaresAcross * kSquaresAcross;

// Exchanges bit kDistance of the row number with the same bit of the column number.
template <int kDistance>
__device__ inline void exchange(uint32_t (&rows)[kSquare]) {
  constexpr uint32_t kLow = 0xffffffff / ((1u << kDistance) + 1);
#pragma unroll
  for (int i = 0; i < kSquare; i++) {
    if (i & kDistance) continue;
    const uint32_t upper = rows[i], lower = rows[i + kDistance];
    if constexpr (kDistance >= 8) {
      rows[i] = __byte_perm(upper, lower, kDistance == 16 ? 0x5410 : 0x6240);
      rows[i + kDistance] = __byte_perm(upper, lower, kDistance == 16 ? 0x7632 : 0x7351);
    } else {
      rows[i] = (upper & kLow) | (lower << kDistance & ~kLow);
      rows[i + kDistance] = (upper >> kDistance & kLow) | (lower & ~kLow);
    }
  }
  if constexpr (kDistance > 1) exchange<kDistance / 2>(rows);
}

// Where the target's square (down, across) waits. The XOR avoids bank conflicts on both sides.
__device__ inline int slot(int down, int across) {
  return down * kSquaresAcross + (across ^ (down & 14));
}

// Calls visit(i, word) for each row i of the square whose top left word is (row, word) of `view`.
template <class Visit>
__device__ inline void for_each_word(const BitView& view, int64_t row, int64_t word, Visit visit) {
  const int64_t height = word < 2 * view.limbs() ? view.rows - row : 0;
  uint32_t* pointer = reinterpret_cast<uint32_t*>(view.row(row)) + word;
#pragma unroll
  for (int i = 0; i < kSquare; i++, pointer += 2 * view.pitch) {
    if (i < height) visit(i, *pointer);
  }
}

extern "C" __global__ __launch_bounds__(kThreads) void transpose(BitView target, BitView source) {
  __shared__ uint32_t squares[kSquare][kThreads];
  const uint32_t tiles_across = (source.cols + kTile - 1) / kTile;
  const int64_t tile_row = blockIdx.x / tiles_across, tile_col = blockIdx.x % tiles_across;
  const int down = threadIdx.x / kSquaresAcross, across = threadIdx.x % kSquaresAcross;
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();

  uint32_t rows[kSquare] = {};
  for_each_word(source, tile_row * kTile + down * kSquare, tile_col * kSquaresAcross + across,
                [&](int i, uint32_t word) { rows[i] = word; });
  exchange<kSquare / 2>(rows);
#pragma unroll
  for (int i = 0; i < kSquare; i++) squares[i][slot(across, down)] = rows[i];
  __syncthreads();
  for_each_word(target, tile_col * kTile + down * kSquare, tile_row * kSquaresAcross + across,
                [&](int i, uint32_t& word) { word = squares[i][slot(down, across)]; });
}
F2CORE_PUBLISH(transpose, {kThreads, 0, 1, kTile, kTile, 0, 1});

}  // namespace f2core
