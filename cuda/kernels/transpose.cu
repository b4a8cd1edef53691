// Bit transposition.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/kernel_record.cuh"
#include "pipeline/tile_transpose.cuh"
#include "ptx/launch_order.cuh"

namespace f2core {

constexpr int kThreads = TileTranspose::kThreads, kTile = TileTranspose::kTile;

extern "C" __global__ __launch_bounds__(kThreads) void transpose(BitView target, BitView source) {
  const TileTranspose tile(source.cols);
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  TileTranspose::Square square;
  tile.read(square, source);
  tile.write(target, square);
}
F2CORE_PUBLISH(transpose, {kThreads, 0, 1, kTile, kTile, 0, 1});

// Column i of `target` becomes row `rows[i]` of `source`, or zero if that is -1.
extern "C" __global__ __launch_bounds__(kThreads) void gather_transposed(BitView target,
                                                                         BitView source,
                                                                         const int64_t* rows) {
  const TileTranspose tile(source.cols);
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  TileTranspose::Square square;
  tile.gather(square, source, rows, target.cols);
  tile.write(target, square);
}
F2CORE_PUBLISH(gather_transposed, {kThreads, 0, 1, kTile, kTile, 0, 1});

}  // namespace f2core
