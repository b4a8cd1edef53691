#include "product/product.hpp"

#include "core/scratch.hpp"
#include "product/blocked_product.hpp"
#include "product/strassen.hpp"

namespace f2core {
namespace {

enum class Method { kDense, kSelectedRows, kDotProducts };

struct Choice {
  Method method;
  double nanoseconds;  // on one thread
};

// Measured on a Zen 3. They need only rank the methods, which differ widely off the boundaries.
constexpr double kScanNanosecondsPerLimb = 0.4;
constexpr double kRowNanoseconds = 4, kRowNanosecondsPerLimb = 0.2;
constexpr double kDotNanoseconds = 2, kDotNanosecondsPerLimb = 0.12;
constexpr double kTransposeNanosecondsPerLimb = 1, kTransposeNanosecondsPerColumn = 4;

// The ones in `a`, from a sample of its rows. One row in 16 keeps this cheap beside any product.
double estimate_ones(const Kernels& kernels, BitView a) {
  constexpr int64_t kLongestRun = 1 << 16;
  const int64_t samples = std::min<int64_t>(divide_up(a.rows, 16), 256);
  const int64_t limbs = std::min(a.limbs_per_row(), kLongestRun);
  int64_t ones = 0;
  for (int64_t i = 0; i < samples; i++) {
    // The offset keeps the sample out of step with block structure.
    const int64_t row = (i * (a.rows / samples) + i * 7 % 16) % a.rows;
    ones += kernels.count_ones(a.row(row), limbs);
  }
  return double(ones) * a.rows / samples * a.limbs_per_row() / limbs;
}

Choice choose_method(const Kernels& kernels, BitView a, int64_t cols, bool b_transposed) {
  const double limbs = divide_up(cols, 64),
               scan = kScanNanosecondsPerLimb * a.rows * a.limbs_per_row();
  // A transpose works on whole tiles, so each column of b has a least cost, however short.
  const double turn_b = std::max(kTransposeNanosecondsPerLimb * a.cols * std::max(limbs, 2.0),
                                 kTransposeNanosecondsPerColumn * cols);
  const double rows_of_b = b_transposed ? turn_b : 0, columns_of_b = b_transposed ? 0 : turn_b;
  const Choice choices[] = {
      {Method::kDense, rows_of_b + blocked_nanoseconds(kernels, a.rows, a.cols, cols)},
      {Method::kSelectedRows,
       rows_of_b + scan +
           estimate_ones(kernels, a) * (kRowNanoseconds + kRowNanosecondsPerLimb * limbs)},
      {Method::kDotProducts,
       columns_of_b +
           (kDotNanoseconds + kDotNanosecondsPerLimb * a.limbs_per_row()) * a.rows * cols}};
  return *std::ranges::min_element(choices, {}, &Choice::nanoseconds);
}

// Cuts c into tiles of a few milliseconds, by rows where it has enough and then by columns.
template <class Visit>
void for_each_tile(Context context, BitView c, double nanoseconds, Visit visit) {
  Executor& executor = context.executor;
  constexpr double kTileNanoseconds = 2e6;
  const int threads = executor.threads_for(nanoseconds);
  if (threads == 1 && nanoseconds < kTileNanoseconds) return visit(0, c.rows, 0, c.cols);
  const int64_t wanted = std::max<int64_t>(4 * threads, nanoseconds / kTileNanoseconds);
  const int64_t height = divide_up(c.rows, wanted), down = divide_up(c.rows, height);
  const int64_t width = round_up(divide_up(c.cols, std::max<int64_t>(1, wanted / c.rows)), 512);
  const int64_t tiles = down * divide_up(c.cols, width);
  executor.run(tiles, threads, [&](int64_t tile) {
    visit(tile % down * height, height, tile / down * width, width);
    context.advance(1.0 / tiles);
  });
}

void add_selected_rows(Context context, BitView c, BitView a, BitView b, double nanoseconds) {
  const auto visit = [&](int64_t row, int64_t rows, int64_t col, int64_t cols) {
    // The sample may have missed a dense part, so long tiles look for interrupts as they go.
    const int64_t step = std::max<int64_t>(1, (int64_t{1} << 34) / a.cols / cols);
    for (int64_t done = 0; done < rows && row + done < c.rows; done += step) {
      if (done > 0) context.executor.poll();
      const int64_t count = std::min(step, rows - done);
      context.kernels.add_selected_rows(c.rows_from(row + done, count).columns_from(col, cols),
                                        a.rows_from(row + done, count), b.columns_from(col, cols));
    }
  };
  for_each_tile(context, c, nanoseconds, visit);
}

void add_dot_products(Context context, BitView c, BitView a, BitView bt, double nanoseconds) {
  const auto visit = [&](int64_t row, int64_t rows, int64_t col, int64_t cols) {
    context.kernels.add_dot_products(c.rows_from(row, rows).columns_from(col, cols),
                                     a.rows_from(row, rows), bt.rows_from(col, cols));
  };
  for_each_tile(context, c, nanoseconds, visit);
}

void multiply_by(Choice choice, Context context, BitView c, BitView a, BitView b, bool accumulate) {
  if (choice.method == Method::kDense) {
    const int64_t leaf = smallest_strassen_leaf(context, c.rows, a.cols, c.cols);
    const int levels = strassen_levels(c.rows, a.cols, c.cols, leaf);
    return multiply_dense(context, c, a, b, accumulate, levels);
  }
  if (!accumulate) fill_zero(context, c);
  const auto add = choice.method == Method::kSelectedRows ? add_selected_rows : add_dot_products;
  add(context, c, a, b, choice.nanoseconds);
}

}  // namespace

void multiply(Context context, BitView c, BitView a, BitView b, bool b_transposed,
              bool accumulate) {
  if (c.rows == 0 || c.cols == 0 || a.cols == 0) {
    if (!accumulate) fill_zero(context, c);
    return;
  }
  const Choice choice = choose_method(context.kernels, a, c.cols, b_transposed);
  if (b_transposed == (choice.method == Method::kDotProducts)) {
    return multiply_by(choice, context, c, a, b, accumulate);
  }
  const ScratchMatrix transposed(b.cols, b.rows);
  transpose(context, transposed.view(), b);
  multiply_by(choice, context, c, a, transposed.view(), accumulate);
}

double product_nanoseconds(const Kernels& kernels, BitView a, int64_t cols) {
  if (a.rows == 0 || a.cols == 0 || cols == 0) return 0;
  return choose_method(kernels, a, cols, false).nanoseconds;
}

double estimate_product_seconds(Context context, BitView a, int64_t cols) {
  return context.executor.estimate_seconds(product_nanoseconds(context.kernels, a, cols));
}

}  // namespace f2core
