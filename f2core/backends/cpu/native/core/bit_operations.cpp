#include "core/bit_operations.hpp"

#include <cstring>
#include <stdexcept>

#include "common/bit_range.h"
#include "common/philox.h"

namespace f2core {
namespace {

// Rough costs, which only decide how finely work is cut.
constexpr double kStreamingNanosecondsPerLimb = 0.5, kBytewiseNanosecondsPerLimb = 5;

template <class Visit>
void for_each_band(Context context, BitView shape, double nanoseconds_per_limb, Visit visit) {
  if (shape.rows == 0 || shape.cols == 0) return;
  context.executor.for_each_band(shape.rows, 1 + shape.limbs_per_row() * nanoseconds_per_limb,
                                 visit);
}

template <class Visit>
void for_each_row(Context context, BitView shape, double nanoseconds_per_limb, Visit visit) {
  for_each_band(context, shape, nanoseconds_per_limb, [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++) visit(row);
  });
}

void combine(Context context, decltype(Kernels::xor_rows) kernel, BitView target, BitView a,
             BitView b) {
  for_each_band(context, target, kStreamingNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    kernel(target.rows_from(first, count), a.rows_from(first, count), b.rows_from(first, count));
  });
}

// A row that is named by its number costs a cache miss to begin with.
double nanoseconds_to_move_a_row(BitView shape) {
  return 10 + shape.limbs_per_row() * kStreamingNanosecondsPerLimb;
}

uint64_t* checked_row(BitView matrix, int64_t row) {
  if (row < 0 || row >= matrix.rows) throw std::out_of_range("a row number is out of range");
  return matrix.row(row);
}

void copy_rows(BitView target, BitView source) {
  constexpr int64_t kFewestLimbsForMemcpy = 4;
  if (target.cols == 64 * target.pitch && source.pitch == target.pitch) {
    std::memcpy(target.data, source.data, 8 * target.rows * target.pitch);
    return;
  }
  const int64_t last = target.limbs_per_row() - 1;
  const uint64_t mask = target.mask(last);
  for (int64_t row = 0; row < target.rows; row++) {
    uint64_t* const out = target.row(row);
    const uint64_t* const in = source.row(row);
    if (last >= kFewestLimbsForMemcpy) {
      std::memcpy(out, in, 8 * last);
    } else {
      for (int64_t limb = 0; limb < last; limb++) out[limb] = in[limb];
    }
    out[last] = in[last] & mask;
  }
}

// The arguments are copies, so the compiler knows that no write to a row changes them, and works
// out the shifts and masks of both ends only once.
void splice_rows(BitView target, int64_t to, BitView source, int64_t from, int64_t count) {
  const int64_t first = to / 64, last = (to + count - 1) / 64;
  const int64_t start = from + 64 * (first + 1) - to;  // the source of the first limb in between
  const int shift = int(start % 64);
  // Without a shift, the second term is the limb itself, which changes nothing.
  const int64_t next = shift != 0, back = -shift & 63, whole = last - first - 1;
  for (int64_t row = 0; row < target.rows; row++) {
    uint64_t* const out = target.row(row);
    const uint64_t* const in = source.row(row);
    out[first] = spliced_limb(out[first], first, in, to, from, count);
    for (int64_t i = 0, j = start / 64; i < whole; i++, j++) {
      out[first + 1 + i] = in[j] >> shift | in[j + next] << back;
    }
    if (last > first) out[last] = spliced_limb(out[last], last, in, to, from, count);
  }
}

}  // namespace

void fill_zero(Context context, BitView target) {
  const int64_t limbs = target.limbs_per_row();
  for_each_band(context, target, kStreamingNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    const int64_t rows_per_run = target.pitch == limbs ? count : 1;
    for (int64_t row = first; row < first + count; row += rows_per_run) {
      std::memset(target.row(row), 0, 8 * rows_per_run * limbs);
    }
  });
}

void fill_ones(Context context, BitView target) {
  for_each_row(context, target, kStreamingNanosecondsPerLimb, [&](int64_t row) {
    for (int64_t limb = 0; limb < target.limbs_per_row(); limb++)
      target.row(row)[limb] = target.mask(limb);
  });
}

void gather_rows(Context context, BitView target, BitView source, const int64_t* rows) {
  if (target.cols == 0) return;
  const auto gather = [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; i++) {
      std::memcpy(target.row(i), checked_row(source, rows[i]), 8 * target.limbs_per_row());
    }
  };
  context.executor.for_each_band(target.rows, nanoseconds_to_move_a_row(target), gather);
}

// On one thread, and in order, so that the last of a repeated row counts.
void scatter_rows(Context context, BitView target, BitView source, const int64_t* rows) {
  if (source.cols == 0) return;
  const int64_t rows_between_polls = 1 + 1e6 / nanoseconds_to_move_a_row(source);
  for (int64_t i = 0, next_poll = rows_between_polls; i < source.rows; i++) {
    if (i == next_poll) context.executor.poll(), next_poll += rows_between_polls;
    std::memcpy(checked_row(target, rows[i]), source.row(i), 8 * source.limbs_per_row());
  }
}

void fill_random(Context context, BitView target, uint64_t key, int64_t first_row,
                 int64_t first_pair) {
  const int64_t limbs = target.limbs_per_row();
  for_each_row(context, target, kBytewiseNanosecondsPerLimb, [&](int64_t row) {
    uint64_t* out = target.row(row);
    for (int64_t limb = 0; limb < limbs; limb += 2) {
      const LimbPair bits = random_limbs(key, first_row + row, first_pair + limb / 2);
      out[limb] = bits.even;
      if (limb + 1 < limbs) out[limb + 1] = bits.odd;
    }
    out[limbs - 1] &= target.mask(limbs - 1);
  });
}

void copy(Context context, BitView target, BitView source) {
  for_each_band(context, target, kStreamingNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    copy_rows(target.rows_from(first, count), source.rows_from(first, count));
  });
}

void copy_columns(Context context, BitView target, int64_t to, BitView source, int64_t from,
                  int64_t count) {
  const BitView run{nullptr, 0, target.rows, count};
  for_each_band(context, run, kStreamingNanosecondsPerLimb, [&](int64_t first, int64_t rows) {
    splice_rows(target.rows_from(first, rows), to, source.rows_from(first, rows), from, count);
  });
}

void swap_contents(Context context, BitView a, BitView b) {
  if (a.data == b.data) return;
  for_each_row(context, a, kStreamingNanosecondsPerLimb, [&](int64_t row) {
    std::swap_ranges(a.row(row), a.row(row) + a.limbs_per_row(), b.row(row));
  });
}

// On one thread and without a pause, so that an interrupt cannot leave the columns half swapped.
void swap_columns(Context, BitView a, int64_t i, int64_t j) {
  for (int64_t row = 0; row < a.rows; row++) {
    uint64_t &first = a.row(row)[i / 64], &second = a.row(row)[j / 64];
    const uint64_t differ = (first >> i % 64 ^ second >> j % 64) & 1;
    first ^= differ << i % 64;
    second ^= differ << j % 64;
  }
}

void add(Context context, BitView target, BitView a, BitView b) {
  combine(context, context.kernels.xor_rows, target, a, b);
}

void intersect(Context context, BitView target, BitView a, BitView b) {
  combine(context, context.kernels.and_rows, target, a, b);
}

void transpose(Context context, BitView target, BitView source) {
  constexpr int64_t kTile = kTransposeTile;
  const int64_t down = divide_up(source.rows, kTile), across = divide_up(source.cols, kTile);
  const double nanoseconds_per_tile = 2.0 * std::min(source.rows, kTile) * kTile / 64;
  context.executor.for_each_band(
      down * across, nanoseconds_per_tile, [&](int64_t first, int64_t count) {
        for (int64_t tile = first; tile < first + count; tile++) {
          const int64_t row = tile % down * kTile, col = tile / down * kTile;
          context.kernels.transpose_tile(target.rows_from(col, kTile).columns_from(row, kTile),
                                         source.rows_from(row, kTile).columns_from(col, kTile));
        }
      });
}

void pack(Context context, BitView target, ByteView source) {
  for_each_band(context, target, kBytewiseNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    context.kernels.pack_rows(target.rows_from(first, count),
                              {source.data + first * source.pitch, source.pitch});
  });
}

void unpack(Context context, ByteView target, BitView source) {
  for_each_band(context, source, kBytewiseNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    context.kernels.unpack_rows({target.data + first * target.pitch, target.pitch},
                                source.rows_from(first, count));
  });
}

bool equal(Context context, BitView a, BitView b) {
  std::atomic<bool> same{true};
  for_each_row(context, a, kStreamingNanosecondsPerLimb, [&](int64_t row) {
    if (same && std::memcmp(a.row(row), b.row(row), 8 * a.limbs_per_row()) != 0) same = false;
  });
  return same;
}

int64_t count_ones(Context context, BitView a) {
  std::atomic<int64_t> total{0};
  for_each_band(context, a, kStreamingNanosecondsPerLimb, [&](int64_t first, int64_t count) {
    const int64_t rows_per_run = a.pitch == a.limbs_per_row() ? count : 1;
    int64_t ones = 0;
    for (int64_t row = first; row < first + count; row += rows_per_run) {
      ones += context.kernels.count_ones(a.row(row), rows_per_run * a.limbs_per_row());
    }
    total += ones;
  });
  return total;
}

void count_row_ones(Context context, int64_t* weights, BitView a) {
  std::fill_n(weights, a.cols == 0 ? a.rows : 0, 0);
  for_each_row(context, a, kStreamingNanosecondsPerLimb, [&](int64_t row) {
    weights[row] = context.kernels.count_ones(a.row(row), a.limbs_per_row());
  });
}

}  // namespace f2core
