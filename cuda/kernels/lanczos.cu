// A step of block Lanczos. f2core/backends/operations/lanczos.py gives the recurrence.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/kernel_record.cuh"
#include "pipeline/in_order.cuh"
#include "ptx/mma.cuh"

namespace f2core {

constexpr int kWidth = 256, kWords = kWidth / 32, kLimbs = kWidth / 64;

struct alignas(16) Row {
  uint32_t words[kWords] = {};

  __device__ void add(const Row& other) {
#pragma unroll
    for (int w = 0; w < kWords; w++) words[w] ^= other.words[w];
  }

  __device__ void flip(int column) {
#pragma unroll
    for (int w = 0; w < kWords; w++) words[w] ^= column / 32 == w ? 1u << column % 32 : 0;
  }
};

enum Factor { kC, kTd, kW, kGain, kFactorCount };

struct Factors {
  Row transposed[kFactorCount][kWidth];
  Row selected;  // the diagonal of d
};

__device__ inline Row& row_of(const BitView& view, int64_t index) {
  return *reinterpret_cast<Row*>(view.row(index));
}

// Adds to `target` some of 32 rows. The thread gives the one at `place`, unless that is kNoColumn.
__device__ inline void add_rows(Row& target, uint32_t multipliers, const Row& given, int place) {
  __shared__ RowTables<kWidth, kWords> tables;
  tables.build(given.words, place);
#pragma unroll
  for (int w = 0; w < kWords; w++) target.words[w] ^= tables.sum(w, multipliers);
}

// Returns the thread's row of W, given its row of T. Pivots come from the earliest rows, which in a
// symmetric matrix are those that d selects.
__device__ inline Row invert(Row entries, bool& is_selected) {
  __shared__ InOrderSearch<kWidth> search;
  Row record;
  record.flip(threadIdx.x);
  int column = kNoColumn;
  for (int index = 0; index < kWords; index++) {
    InOrderWord word{word_at(entries.words, index)};
    const int shift = search.run(word, column == kNoColumn).shift;
    if (shift != kNoColumn) column = 32 * index + shift;
    add_rows(entries, word.added, entries, shift);
    add_rows(record, word.added, record, shift);
  }
  is_selected = column != kNoColumn;
  __shared__ __align__(16) uint32_t room[kWidth * kWords];
  Row* const by_column = reinterpret_cast<Row*>(room);
  if (is_selected) by_column[column] = record;
  __syncthreads();
  return is_selected ? by_column[threadIdx.x] : Row{};
}

// The thread's row of a @ b, given its row of each.
__device__ inline Row product(const Row& a, const Row& b) {
  Row sum;
  for (int index = 0; index < kWords; index++) {
    const int place = threadIdx.x / kWarpSize == index ? int(threadIdx.x % kWarpSize) : kNoColumn;
    add_rows(sum, word_at(a.words, index), b, place);
  }
  return sum;
}

// One block, with a thread for each row of the small matrices.
extern "C" __global__ __launch_bounds__(kWidth) void lanczos_factors(BitView grams,
                                                                     BitView overlaps,
                                                                     int64_t* ranks,
                                                                     Factors* factors) {
  const int own = threadIdx.x, lane = own % kWarpSize, warp = own / kWarpSize;
  const Row t = row_of(grams, own), unused = row_of(overlaps, 2 * kWidth);
  const Row of_v = row_of(overlaps, own), of_p = row_of(overlaps, kWidth + own);
  bool is_selected;
  const Row w = invert(t, is_selected), d_t = is_selected ? t : Row{};
  Row c = product(is_selected ? row_of(grams, kWidth + own) : t, w);
  if (!is_selected) c.flip(own);
  const Row gain = product(w, of_v);

  Row next_of_v = product(c, of_v), next_of_p = gain;
  next_of_v.add(product(d_t, of_p));
#pragma unroll
  for (int i = 0; i < kWords; i++) next_of_v.words[i] ^= d_t.words[i] & unused.words[i];
  if (!is_selected) next_of_p.add(of_p);
  row_of(overlaps, own) = next_of_v, row_of(overlaps, kWidth + own) = next_of_p;

  factors->transposed[kC][own] = c;
  factors->transposed[kTd][own] = d_t;
  factors->transposed[kW][own] = w;
#pragma unroll
  for (int word = 0; word < kWords; word++) {
    uint32_t column = 0;
#pragma unroll
    for (int shift = 0; shift < 32; shift++) {
      const uint32_t ones = __ballot_sync(kAllLanes, gain.words[word] >> shift & 1);
      if (shift == lane) column = ones;
    }
    factors->transposed[kGain][32 * word + lane].words[warp] = column;
  }
  const uint32_t selected = __ballot_sync(kAllLanes, is_selected);
  const int rank = __syncthreads_count(is_selected);
  if (lane == 0) {
    factors->selected.words[warp] = selected;
    row_of(overlaps, 2 * kWidth).words[warp] &= ~selected;
  }
  if (own == 0) ranks[0] += rank, ranks[1] = rank;
}
F2CORE_PUBLISH(lanczos_factors, {kWidth});

constexpr int kUpdateThreads = 256, kUpdateResident = 2;
constexpr int kRowsPerLane = 4, kWarpRows = 8 * kRowsPerLane, kColumnTiles = kWidth / 8;

// Of a warp's rows, lane 4g + q holds limb q of the rows g, g + 8 and so on. The order of the depth
// does not matter, and the factors' columns are dealt out so that results come in the same layout.
using Limbs = uint64_t[kRowsPerLane];
using Fragments = uint64_t[kColumnTiles][kWarpSize];

struct Term {
  const Limbs& rows;
  const Fragments& factor;
};

template <int kTerms>
__device__ inline void add_products(Limbs& target, const Term (&terms)[kTerms]) {
#pragma unroll
  for (int half = 0; half < 2; half++) {
    uint32_t parities[kRowsPerLane] = {};
#pragma unroll
    for (int tile = half * kColumnTiles / 2; tile < (half + 1) * kColumnTiles / 2; tile++) {
      uint32_t counts[2 * kRowsPerLane] = {};
#pragma unroll
      for (const Term& term : terms) {
        const uint64_t column = term.factor[tile][threadIdx.x % kWarpSize];
        const uint32_t right[2] = {uint32_t(column), uint32_t(column >> 32)};
#pragma unroll
        for (int i = 0; i < kRowsPerLane; i += 2) {
          const uint64_t upper = term.rows[i], lower = term.rows[i + 1];
          const uint32_t left[4] = {uint32_t(upper), uint32_t(lower), uint32_t(upper >> 32),
                                    uint32_t(lower >> 32)};
          ptx::count_common_bits(counts + 2 * i, left, right);
        }
      }
#pragma unroll
      for (int i = 0; i < 2 * kRowsPerLane; i++) {
        parities[i / 2] = __funnelshift_r(parities[i / 2], counts[i], 1);
      }
    }
#pragma unroll
    for (int i = 0; i < kRowsPerLane; i++) target[i] ^= uint64_t{parities[i]} << 32 * half;
  }
}

// All four products in one pass over the long blocks.
extern "C" __global__ __launch_bounds__(kUpdateThreads,
                                        kUpdateResident) void lanczos_update(const Factors* factors,
                                                                             BitView eav, BitView v,
                                                                             BitView p, BitView x) {
  __shared__ Fragments fragments[kFactorCount];
  const int lane = threadIdx.x % kWarpSize, group = lane / kLimbs, limb = lane % kLimbs;
  const auto limb_of = [&](const Row& row) {
    return reinterpret_cast<const uint64_t*>(row.words)[limb];
  };
  for (int i = threadIdx.x / kWarpSize; i < kFactorCount * kColumnTiles;
       i += kUpdateThreads / kWarpSize) {
    const int factor = i / kColumnTiles, tile = i % kColumnTiles;
    const int column = 64 * (group / 2) + 2 * tile + group % 2;
    fragments[factor][tile][lane] = limb_of(factors->transposed[factor][column]);
  }
  const uint64_t selected = limb_of(factors->selected);
  __syncthreads();
  for (int64_t top = grid_thread() / kWarpSize * kWarpRows; top < v.rows;
       top += grid_threads() / kWarpSize * kWarpRows) {
    const auto each_row = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < kRowsPerLane; i++) {
        if (top + 8 * i + group < v.rows) visit(i, top + 8 * i + group);
      }
    };
    Limbs old_v = {}, old_p = {}, new_v = {}, new_p = {}, new_x = {};
    each_row([&](int i, int64_t row) {
      old_v[i] = v.row(row)[limb], old_p[i] = __ldcs(p.row(row) + limb);
      new_v[i] = __ldcs(eav.row(row) + limb) & selected, new_x[i] = __ldcs(x.row(row) + limb);
      new_p[i] = old_p[i] & ~selected;
    });
    add_products(new_v, {{old_v, fragments[kC]}, {old_p, fragments[kTd]}});
    add_products(new_p, {{old_v, fragments[kW]}});
    add_products(new_x, {{old_v, fragments[kGain]}});
    // Only v is read again soon, so the others should not push it out of the cache.
    each_row([&](int i, int64_t row) {
      v.row(row)[limb] = new_v[i];
      __stcs(p.row(row) + limb, new_p[i]), __stcs(x.row(row) + limb, new_x[i]);
    });
  }
}
F2CORE_PUBLISH(lanczos_update, {kUpdateThreads, 0, 1, kUpdateThreads / kWarpSize * kWarpRows, 0, 0,
                                0, kUpdateResident});

}  // namespace f2core
