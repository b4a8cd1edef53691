// The steps of a PLU and of a symplectic basis in which the order of the rows decides. Each takes
// one block, with a thread for each row. f2core/backends/operations/front_rows.py defines them.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include "common/kernel_record.cuh"
#include "pipeline/earliest_row.cuh"
#include "pipeline/in_order.cuh"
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

// Gauss-Jordan elimination of one thread's row. Its multipliers make the inverse of U, and the
// source rows that were added to it while it was waiting make that of L.
struct TriangularRow {
  uint32_t words[kStepWords];  // those source rows in the finished words, and then its entries
  uint32_t multipliers[kStepWords] = {};
  int place = -1;  // its pivot's column, once it has one

  // Returns false if a column has no pivot.
  __device__ bool eliminate(int cols) {
    __shared__ InOrderSearch<kThreads> search;
    __shared__ RowTables<kThreads, kStepWords> tables;
    for (int index = 0; 32 * index < cols; index++) {
      InOrderWord word{word_at(words, index)};
      const auto [pivots, shift, added_before_it] = search.run(word, place < 0);
      if (pivots != ~0u) return false;
      if (shift != kNoColumn) place = 32 * index + shift;
      const uint32_t while_waiting = place < 0 ? word.added : added_before_it;
      tables.build(words, shift);
#pragma unroll
      for (int w = 0; w < kStepWords; w++) {
        words[w] ^= tables.sum(w, w < index ? while_waiting : word.added);
      }
      set_word(words, index, while_waiting);
      set_word(multipliers, index, word.entries);
    }
    return true;
  }
};

// `square` has kSpareRows more rows than columns, and those are a multiple of 64.
extern "C" __global__ __launch_bounds__(kThreads) void front_triangularize(
    BitView square, BitView lower_inverse, BitView upper_inverse, int64_t* sources, int64_t* tally,
    int64_t step) {
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();
  const bool is_row = threadIdx.x < square.rows;
  TriangularRow row;
  read_row(row.words, square);
  const bool succeeds = *tally == step && row.eliminate(square.cols);
  const int spare = square.cols + count_before<kThreads>(row.place < 0);
  if (succeeds && threadIdx.x == 0) *tally = step + 1;
  const int place = !succeeds ? threadIdx.x : row.place < 0 ? spare : row.place;
  if (!is_row) return;
  sources[place] = threadIdx.x;
  if (place >= square.cols) return;
  write_row<kStepWords>(lower_inverse, place,
                        [&](int w) { return succeeds ? row.words[w] | unit_word(place, w) : 0; });
  write_row<kStepWords>(upper_inverse, place, [&](int w) {
    const uint32_t unit = unit_word(place, w), from_diagonal = w > place / 32 ? ~0u : -unit;
    return succeeds ? row.multipliers[w] & from_diagonal : unit;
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
      const auto seeker = search.find(turn, place < 0 && threadIdx.x < rows, word);
      if (seeker.thread == threadIdx.x) place = kSpareRows + pair;
      const auto partner = search.find(turn, pairs_with(seeker.words), word);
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
  const int spare = count_before<kThreads>(row.place < 0);
  if (row.place < 0) row.place = spare;
  if (succeeds && threadIdx.x == 0) *tally = step + 1;
  if (threadIdx.x >= rows) return;
  write_row<kFrontWords>(transform, succeeds ? row.place : threadIdx.x, [&](int w) {
    if (succeeds) return row.record[w];
    return threadIdx.x < kSpareRows ? unit_word(paired + threadIdx.x, w) : 0;
  });
}
F2CORE_PUBLISH(front_pair_rows, {kThreads, 0, 1, 0, 0, 0, 1});

}  // namespace f2core
