// The steps of a PLU and of a symplectic basis in which the order of the rows decides. Each takes
// one block, with a thread for each row. f2core/backends/operations/front_rows.py defines them.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/kernel_record.cuh"
#include "pipeline/earliest_row.cuh"
#include "ptx/launch_order.cuh"

namespace f2core {

constexpr int kStep = 512, kSpareRows = 32, kThreads = kStep + kSpareRows;
constexpr int kStepWords = kStep / 32, kFrontWords = kThreads / 32;

__device__ inline uint32_t* words_of(const BitView& view, int row) {
  return reinterpret_cast<uint32_t*>(view.row(row));
}

// Word `word` of the row whose only one is in `column`.
__device__ inline uint32_t unit_word(int column, int word) {
  return column / 32 == word ? 1u << column % 32 : 0;
}

template <int kWords>
__device__ inline void read_row(uint32_t (&words)[kWords], const BitView& view) {
#pragma unroll
  for (int w = 0; w < kWords; w++) {
    words[w] = threadIdx.x < view.rows && 32 * w < view.cols ? words_of(view, threadIdx.x)[w] : 0;
  }
}

// word(w) gives each word of the row, and zero past its end.
template <int kWords, class Word>
__device__ inline void write_row(const BitView& view, int row, Word word) {
#pragma unroll
  for (int w = 0; w < kWords + kWords % 2; w++) {
    if (w < 2 * view.limbs_per_row()) words_of(view, row)[w] = w < kWords ? word(w) : 0;
  }
}

// Gauss-Jordan elimination of one thread's row. A column with a pivot keeps its entries, which then
// say whether the pivot row was added in. Above the diagonal, those make the inverse of U.
struct TriangularRow {
  using Search = EarliestRow<kThreads, kStepWords + 1>;

  uint32_t entries[kStepWords];
  uint32_t record[kStepWords] = {};  // the source rows that were added to it while it was waiting
  int place = -1;                    // its pivot's column, once it has one

  // Takes the words from kWord on. Returns false if a column has no pivot.
  template <int kWord = 0>
  __device__ bool eliminate(Search& search, int& turn, int cols) {
    if (32 * kWord >= cols) return true;
#pragma unroll 1
    for (int shift = 0; shift < 32; shift++) {
      const uint32_t bit = 1u << shift;
      const bool holds = entries[kWord] & bit, is_waiting = place < 0;
      // The rest of a waiting row's record is zero, and its earlier entries no longer count.
      const auto [thread, pivot] = search.find<kStepWords + 1>(
          turn, holds && is_waiting,
          [&](int i) { return i <= kWord ? record[i] : entries[i - 1]; });
      if (thread == Search::kNone) return false;
      if (thread == threadIdx.x) place = 32 * kWord + shift;
      const uint32_t adds = holds && thread != threadIdx.x ? ~0u : 0;
      const uint32_t records = is_waiting ? adds : 0;
#pragma unroll
      for (int w = 0; w <= kWord; w++) record[w] ^= (pivot[w] ^ (w == kWord ? bit : 0)) & records;
      entries[kWord] ^= pivot[kWord + 1] & adds & -(bit << 1);
#pragma unroll
      for (int w = kWord + 1; w < kStepWords; w++) entries[w] ^= pivot[w + 1] & adds;
    }
    if constexpr (kWord + 1 < kStepWords) return eliminate<kWord + 1>(search, turn, cols);
    return true;
  }
};

// `square` has kSpareRows more rows than columns, and those are a multiple of 64.
extern "C" __global__ __launch_bounds__(kThreads) void front_triangularize(
    BitView square, BitView lower_inverse, BitView upper_inverse, int64_t* sources, int64_t* tally,
    int64_t step) {
  __shared__ TriangularRow::Search search;
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  const bool is_row = threadIdx.x < square.rows;
  TriangularRow row;
  read_row(row.entries, square);
  int turn = 0;
  const bool succeeds = *tally == step && row.eliminate(search, turn, square.cols);
  if (succeeds) search.line_up(turn, is_row && row.place < 0, square.cols, row.place);
  if (succeeds && threadIdx.x == 0) *tally = step + 1;
  const int place = succeeds ? row.place : threadIdx.x;
  if (!is_row) return;
  sources[place] = threadIdx.x;
  if (place >= square.cols) return;
  write_row<kStepWords>(lower_inverse, place,
                        [&](int w) { return succeeds ? row.record[w] | unit_word(place, w) : 0; });
  write_row<kStepWords>(upper_inverse, place, [&](int w) {
    const uint32_t unit = unit_word(place, w), from_diagonal = w > place / 32 ? ~0u : -unit;
    return succeeds ? row.entries[w] & from_diagonal : unit;
  });
}
F2CORE_PUBLISH(front_triangularize, {kThreads, 0, 1, 0, 0, 0, 1});

// Symplectic Gram-Schmidt for one thread's row. As on the CPU, only rows of the Gram matrix are
// updated, which keeps it right and symmetric among the rows that are waiting.
struct PairingRow {
  using Search = EarliestRow<kThreads, 2 * kFrontWords>;

  uint32_t products[kFrontWords], record[kFrontWords];
  int place = -1;  // in the transform

  // Returns false if a seeker has no partner.
  __device__ bool take_pairs(Search& search, int& turn, int rows, int pairs) {
    const auto word = [&](int i) {
      return i < kFrontWords ? products[i] : record[i - kFrontWords];
    };
    const auto pairs_with = [&](const uint32_t* other) {
      return place < 0 && other[threadIdx.x / 32] >> threadIdx.x % 32 & 1;
    };
    for (int pair = 0; pair < pairs; pair++) {
      const auto seeker = search.find<2 * kFrontWords>(turn, place < 0 && threadIdx.x < rows, word);
      if (seeker.thread == threadIdx.x) place = kSpareRows + pair;
      const auto partner = search.find<2 * kFrontWords>(turn, pairs_with(seeker.words), word);
      if (partner.thread == Search::kNone) return false;
      if (partner.thread == threadIdx.x) place = kSpareRows + pairs + pair;
      const bool needs_seeker = pairs_with(partner.words), needs_partner = pairs_with(seeker.words);
      if (needs_seeker) add(seeker.words);
      if (needs_partner) add(partner.words);
    }
    return true;
  }

  __device__ void add(const uint32_t* other) {
#pragma unroll
    for (int w = 0; w < kFrontWords; w++) {
      products[w] ^= other[w], record[w] ^= other[kFrontWords + w];
    }
  }
};

extern "C" __global__ __launch_bounds__(kThreads) void front_pair_rows(
    BitView crossed, BitView transposed, BitView transform, int64_t* tally, int64_t step) {
  __shared__ PairingRow::Search search;
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  const int rows = crossed.rows, paired = rows - kSpareRows;
  PairingRow row;
  read_row(row.products, crossed);
  read_row(row.record, transposed);
#pragma unroll
  for (int w = 0; w < kFrontWords; w++) {
    row.products[w] ^= row.record[w], row.record[w] = unit_word(threadIdx.x, w);
  }
  int turn = 0;
  const bool succeeds = *tally == step && row.take_pairs(search, turn, rows, paired / 2);
  if (succeeds) search.line_up(turn, threadIdx.x < rows && row.place < 0, 0, row.place);
  if (succeeds && threadIdx.x == 0) *tally = step + 1;
  if (threadIdx.x >= rows) return;
  write_row<kFrontWords>(transform, succeeds ? row.place : threadIdx.x, [&](int w) {
    if (succeeds) return row.record[w];
    return threadIdx.x < kSpareRows ? unit_word(paired + threadIdx.x, w) : 0;
  });
}
F2CORE_PUBLISH(front_pair_rows, {kThreads, 0, 1, 0, 0, 0, 1});

}  // namespace f2core
