// Weighs sums of rows on the one-bit tensor cores, with a block for each tile of common/row_sums.h.
//
// The weight of x + y is the number of ones that [x | ~x] shares with [~y | y]. So one instruction
// weighs 128 columns of 16 x 8 sums.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/kernel_record.cuh"
#include "common/row_sums.h"
#include "ptx/mma.cuh"

namespace f2core {

constexpr int kThreads = 256, kWarps = kThreads / 32, kResident = 2;
constexpr int kStepLimbs = 2;
constexpr int kDown = 4, kAcross = 4;  // the instructions in a warp's patch of sums
constexpr int kPatchHeight = 16 * kDown, kPatchWidth = 8 * kAcross;
constexpr int kOwnSums = 4 * kDown * kAcross;  // of one lane

// Shared memory holds `band` sums of each list, a step of their columns after another.
class Lists {
 public:
  __device__ Lists(const RowSums& sums, int band, uint32_t* memory)
      : sums_(sums),
        band_(band),
        steps_(max(int(sums.rows.limbs_per_row() + 1) / kStepLimbs, 1)),
        left_(memory),
        right_(memory + 4 * steps_ * band) {}

  __device__ uint32_t* end() const { return right_ + 4 * steps_ * band_; }

  // Calls visit(weights, i, j) for each patch, with `start` added to each weight. See `place`.
  template <class Visit>
  __device__ void weigh(const SumTile& tile, int start, Visit visit) const {
    for (int top = 0; top < tile.height; top += band_) {
      const int height = min(band_, tile.height - top);
      __syncthreads();
      fill(left_, height, [&](int i, auto add) { sums_.for_each_left_row(tile, top + i, add); });
      for (int side = 0; side < tile.width; side += band_) {
        const int width = min(band_, tile.width - side);
        if (side > 0) __syncthreads();
        fill(right_, width,
             [&](int j, auto add) { sums_.for_each_right_row(tile, side + j, add); });
        __syncthreads();
        for (int j = threadIdx.x / 32 * kPatchWidth; j < width; j += kWarps * kPatchWidth) {
          for (int i = 0; i < height; i += kPatchHeight) {
            uint32_t weights[kOwnSums];
#pragma unroll
            for (uint32_t& weight : weights) weight = start;
            add_step(weights, i, j);
            for (int s = 1; s < steps_; s++) add_step(weights, s * band_ + i, s * band_ + j);
            visit(weights, top + i, side + j);
          }
        }
      }
    }
  }

  // Of this lane's sum in its patch. It may lie outside the tile.
  __device__ static int2 place(int sum) {
    const int lane = threadIdx.x % 32;
    return {sum / (4 * kAcross) * 16 + (sum & 2) * 4 + lane / 4,
            sum / 4 % kAcross * 8 + lane % 4 * 2 + (sum & 1)};
  }

 private:
  // The last sum is repeated to the end of a patch, where a zero might pass for a light sum.
  template <class ForEachRow>
  __device__ void fill(uint32_t* list, int count, ForEachRow for_each_row) const {
    const int limbs = int(sums_.rows.limbs_per_row());
    for (int i = threadIdx.x; i < ((count + kPatchHeight - 1) & -kPatchHeight); i += kThreads) {
      ulonglong2* const sum = reinterpret_cast<ulonglong2*>(list) + i;
      for (int step = 0; step < steps_; step++) sum[step * band_] = {0, 0};
      for_each_row(min(i, count - 1), [&](int64_t row) {
        const uint64_t* const term = sums_.rows.row(row);
        for (int limb = 0; limb < limbs; limb += kStepLimbs) {
          ulonglong2& part = sum[limb / kStepLimbs * band_];
          part = {part.x ^ term[limb], part.y ^ (limb + 1 < limbs ? term[limb + 1] : 0)};
        }
      });
    }
  }

  __device__ void add_step(uint32_t (&weights)[kOwnSums], int i, int j) const {
    const uint32_t *xs = left_ + 4 * i + threadIdx.x % 32, *ys = right_ + 4 * j + threadIdx.x % 32;
#pragma unroll
    for (int down = 0; down < kDown; down++) {
      const uint32_t upper = xs[64 * down], lower = xs[64 * down + 32];
#pragma unroll
      for (int across = 0; across < kAcross; across++) {
        const uint32_t y[] = {~ys[32 * across], ys[32 * across]};
        uint32_t* const four = weights + 4 * (down * kAcross + across);
        ptx::count_common_bits(four, {upper, lower, ~upper, ~lower}, y);
      }
    }
  }

  const RowSums& sums_;
  const int band_, steps_;
  uint32_t *const left_, *const right_;
};

// Lists the `terms` rows of each wanted sum that weighs at most `bound`. It counts all such sums,
// but writes only the first `room`.
extern "C" __global__ void __launch_bounds__(kThreads, kResident)
    codes_light_sums(BitView rows, BitView tags, const SumRectangle* rectangles,
                     int64_t rectangle_count, const int64_t* binomials, int32_t band,
                     int64_t first_tile, int64_t end_tile, int32_t bound, int32_t* found,
                     int32_t terms, int64_t room, unsigned long long* count) {
  extern __shared__ __align__(16) uint32_t shared[];
  const RowSums sums{rows, tags, rectangles, rectangle_count, binomials};
  const Lists lists(sums, band, shared);
  for (int64_t number = first_tile + blockIdx.x; number < end_tile; number += gridDim.x) {
    const SumTile tile = sums.tile(number);
    // From this start, the light sums are those with the sign bit.
    lists.weigh(tile, -bound - 1, [&](const uint32_t (&weights)[kOwnSums], int top, int side) {
      uint32_t any = 0;
#pragma unroll
      for (uint32_t weight : weights) any |= weight;
      if (int32_t(any) >= 0) return;
      uint64_t light = 0;
#pragma unroll
      for (int sum = 0; sum < kOwnSums; sum++) light |= uint64_t{weights[sum] >> 31} << sum;
      for (; light != 0; light &= light - 1) {
        const int2 place = Lists::place(__ffsll(light) - 1);
        const int i = top + place.x, j = side + place.y;
        if (i >= tile.height || j >= tile.width || !sums.is_wanted(tile, i, j)) continue;
        const int64_t slot = atomicAdd(count, 1);
        if (slot < room) sums.describe(found + slot * terms, tile, i, j);
      }
    });
  }
}
F2CORE_PUBLISH(codes_light_sums, {kThreads, 0, 1, 0, 0, 0, 0, kResident});

// Adds the number of sums of each weight to `totals`. Lanes count in so many `copies` of a table
// that follows the lists. No block gets 2^32 sums.
extern "C" __global__ void __launch_bounds__(kThreads, kResident)
    codes_count_sums(BitView rows, const SumRectangle* rectangles, int64_t rectangle_count,
                     const int64_t* binomials, int32_t band, int64_t first_tile, int64_t end_tile,
                     int32_t copies, unsigned long long* totals) {
  extern __shared__ __align__(16) uint32_t shared[];
  const RowSums sums{rows, {}, rectangles, rectangle_count, binomials};
  const Lists lists(sums, band, shared);
  uint32_t *const counts = lists.end(), *const own = counts + threadIdx.x % copies;
  for (int i = threadIdx.x; i < (rows.cols + 1) * copies; i += kThreads) counts[i] = 0;
  for (int64_t number = first_tile + blockIdx.x; number < end_tile; number += gridDim.x) {
    const SumTile tile = sums.tile(number);
    lists.weigh(tile, 0, [&](const uint32_t (&weights)[kOwnSums], int top, int side) {
      const int height = tile.height - top, width = tile.width - side;
      if (height >= kPatchHeight && width >= kPatchWidth) {
#pragma unroll
        for (uint32_t weight : weights) atomicAdd(own + weight * copies, 1);
        return;
      }
#pragma unroll
      for (int sum = 0; sum < kOwnSums; sum++) {
        const int2 place = Lists::place(sum);
        if (place.x < height && place.y < width) atomicAdd(own + weights[sum] * copies, 1);
      }
    });
  }
  __syncthreads();
  for (int weight = threadIdx.x; weight <= rows.cols; weight += kThreads) {
    unsigned long long total = 0;
    for (int copy = 0; copy < copies; copy++) total += counts[weight * copies + copy];
    if (total != 0) atomicAdd(totals + weight, total);
  }
}
F2CORE_PUBLISH(codes_count_sums, {kThreads, 0, 1, 0, 0, 0, 0, kResident});

}  // namespace f2core
