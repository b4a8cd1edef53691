// Every kernel table that this CPU can run, on windows surrounded by canaries, against arithmetic
// that works one entry at a time. Prints "NAME: ok" for each table, and exits 1 on a fault.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "elimination.hpp"
#include "product.hpp"
#include "strassen.hpp"

using namespace f2core;

namespace {

std::mt19937_64 generator(2026);
std::string current_case;

void check(bool condition, const char* what) {
  if (condition) return;
  std::printf("FAILED %s: %s\n", current_case.c_str(), what);
  std::exit(1);
}

// A matrix as plain bytes.
struct Plain {
  int64_t rows, cols;
  std::vector<uint8_t> entries;

  Plain(int64_t rows, int64_t cols, int ones_in_256 = 0)
      : rows(rows), cols(cols), entries(rows * cols) {
    if (ones_in_256 == 0) return;
    for (uint8_t& entry : entries) entry = int(generator() & 255) < ones_in_256;
  }

  uint8_t& at(int64_t row, int64_t col) { return entries[row * cols + col]; }
  uint8_t at(int64_t row, int64_t col) const { return entries[row * cols + col]; }

  Plain transposed() const {
    Plain result(cols, rows);
    for (int64_t i = 0; i < rows * cols; i++) result.at(i % cols, i / cols) = entries[i];
    return result;
  }
};

// Unsanitized because it is the oracle, and would otherwise take most of the time.
__attribute__((no_sanitize("address", "undefined"), optimize("O3"))) void add_product(
    Plain& c, const Plain& a, const Plain& b) {
  uint8_t* __restrict out = c.entries.data();
  const uint8_t *left = a.entries.data(), *right = b.entries.data();
  for (int64_t i = 0, rows = c.rows, depth = a.cols, cols = c.cols; i < rows; i++) {
    for (int64_t k = 0; k < depth; k++) {
      if (!left[i * depth + k]) continue;
      for (int64_t j = 0; j < cols; j++) out[i * cols + j] ^= right[k * cols + j];
    }
  }
}

// A packed window. Random limbs around it show stray writes, and spoil results after stray reads.
// With no margin it fills its allocation, so that AddressSanitizer sees the smallest overrun.
class Window {
 public:
  explicit Window(const Plain& plain) : margin_(generator() % 3) {
    const int64_t pitch = (plain.cols + 63) / 64 + 2 * margin_;
    limbs_.resize((plain.rows + 2 * margin_) * pitch);
    for (uint64_t& limb : limbs_) limb = generator();
    view = {limbs_.data() + margin_ * pitch + margin_, pitch, plain.rows, plain.cols};
    write(limbs_, plain);
    original_ = limbs_;
  }

  // The window holds `plain`, with zeros past its last column, and the canaries live.
  bool holds(const Plain& plain) const {
    std::vector<uint64_t> expected = original_;
    write(expected, plain);
    return expected == limbs_;
  }

  BitView view;

 private:
  void write(std::vector<uint64_t>& limbs, const Plain& plain) const {
    for (int64_t row = 0; row < plain.rows; row++) {
      uint64_t* out = limbs.data() + (row + margin_) * view.pitch + margin_;
      std::fill_n(out, (plain.cols + 63) / 64, 0);
      for (int64_t j = 0; j < plain.cols; j++) out[j / 64] |= uint64_t{plain.at(row, j)} << j % 64;
    }
  }

  int64_t margin_;
  std::vector<uint64_t> limbs_, original_;
};

// Runs `method(c, a, b, accumulate)` both ways.
template <class Method>
void check_product(const Plain& a, const Plain& b, const Plain& given_b, Method method) {
  Plain c(a.rows, b.cols, 128), product(a.rows, b.cols);
  add_product(product, a, b);
  const Window left(a), right(given_b), out(c);
  method(out.view, left.view, right.view, true);
  for (size_t i = 0; i < c.entries.size(); i++) c.entries[i] ^= product.entries[i];
  check(out.holds(c), "c += a * b");
  method(out.view, left.view, right.view, false);
  check(out.holds(product), "c = a * b");
  check(left.holds(a) && right.holds(given_b), "operands unchanged");
}

void name_case(Context context, const char* what, std::initializer_list<int64_t> numbers) {
  current_case = std::string(context.kernels.name) + " " + what;
  for (int64_t number : numbers) current_case += " " + std::to_string(number);
}

int64_t any_side() {
  constexpr int64_t kEdges[] = {0, 1, 7, 31, 32, 33, 63, 64, 65, 127, 128, 129, 511, 512, 513};
  return generator() % 2 ? kEdges[generator() % std::size(kEdges)] : generator() % 400;
}

void check_dense(Context context, int64_t rows, int64_t depth, int64_t cols, int levels) {
  name_case(context, "dense", {rows, depth, cols, levels});
  const Plain a(rows, depth, 128), b(depth, cols, 128);
  check_product(a, b, b, [&](BitView c, BitView left, BitView right, bool accumulate) {
    multiply_dense(context, c, left, right, accumulate, levels);
  });
}

void check_chosen_method(Context context, int64_t rows, int64_t depth, int64_t cols, int density) {
  const bool turned = generator() % 2;
  name_case(context, "product", {rows, depth, cols, density, turned});
  const Plain a(rows, depth, density), b(depth, cols, 128);
  check_product(a, b, turned ? b.transposed() : b,
                [&](BitView c, BitView left, BitView right, bool accumulate) {
                  multiply(context, c, left, right, turned, accumulate);
                });
}

void check_products(Context context) {
  for (int trial = 0; trial < 40; trial++) {
    check_dense(context, any_side() + 1, any_side() + 1, any_side() + 1, 0);
    check_chosen_method(context, any_side(), any_side(), any_side(), trial % 2 ? 128 : 1);
  }
  check_dense(context, 4200, 130, 600, 0);  // several blocks of rows
  check_dense(context, 70, 9000, 600, 0);   // of depth
  check_dense(context, 70, 130, 9000, 0);   // of columns
  check_dense(context, 30, 60001, 70, 0);   // threads that share the depth
  check_dense(context, 256, 512, 768, 1);
  check_dense(context, 301, 399, 333, 1);
  check_dense(context, 700, 513, 1030, 2);
  check_dense(context, 1025, 1100, 1024, 3);
  check_chosen_method(context, 3000, 3001, 1, 128);
  check_chosen_method(context, 1, 3001, 9000, 128);
  check_chosen_method(context, 2000, 2001, 3000, 1);
}

void check_bit_operations(Context context, int64_t rows, int64_t cols) {
  name_case(context, "bit operations", {rows, cols});
  const Plain a(rows, cols, 128), b(rows, cols, 250);
  const Window left(a), right(b), out(Plain(rows, cols, 128)), turned(Plain(cols, rows, 128));
  Plain expected(rows, cols);

  transpose(context, turned.view, left.view);
  check(turned.holds(a.transposed()), "transpose");
  add(context, out.view, left.view, right.view);
  for (int64_t i = 0; i < rows * cols; i++) expected.entries[i] = a.entries[i] != b.entries[i];
  check(out.holds(expected), "add");
  intersect(context, out.view, out.view, left.view);
  for (int64_t i = 0; i < rows * cols; i++) expected.entries[i] *= a.entries[i];
  check(out.holds(expected), "intersect");
  copy(context, out.view, right.view);
  check(out.holds(b) && equal(context, out.view, right.view), "copy");

  const int64_t count = generator() % (cols + 1);
  const int64_t to = generator() % (cols - count + 1), from = generator() % (cols - count + 1);
  copy_columns(context, out.view, to, left.view, from, count);
  expected = b;
  for (int64_t i = 0; i < rows * count; i++) {
    expected.at(i / count, to + i % count) = a.at(i / count, from + i % count);
  }
  check(out.holds(expected), "copy_columns");

  Plain bytes = a;
  for (uint8_t& entry : bytes.entries) entry |= generator() & 0xfe;
  pack(context, out.view, {bytes.entries.data(), cols});
  check(out.holds(a), "pack");
  unpack(context, {bytes.entries.data(), cols}, right.view);
  check(bytes.entries == b.entries, "unpack");

  std::vector<int64_t> weights(rows, -1);
  count_row_ones(context, weights.data(), right.view);
  for (int64_t i = 0; i < rows * cols; i++) weights[i / cols] -= b.entries[i];
  check(weights == std::vector<int64_t>(rows), "count_row_ones");
  check(count_ones(context, right.view) == std::ranges::count(b.entries, 1), "count_ones");
}

// Textbook Gauss-Jordan. Returns the pivot columns.
__attribute__((no_sanitize("address", "undefined"), optimize("O3"))) std::vector<int64_t> reduce(
    Plain& a) {
  std::vector<int64_t> pivots;
  uint8_t* const entries = a.entries.data();
  for (int64_t col = 0, rank = 0, rows = a.rows, cols = a.cols; col < cols; col++) {
    int64_t found = rank;
    while (found < rows && !entries[found * cols + col]) found++;
    if (found == rows) continue;
    uint8_t* const pivot = entries + rank * cols;
    if (found != rank) std::swap_ranges(pivot, pivot + cols, entries + found * cols);
    for (int64_t row = 0; row < rows; row++) {
      if (row == rank || !entries[row * cols + col]) continue;
      for (int64_t j = col; j < cols; j++) entries[row * cols + j] ^= pivot[j];
    }
    pivots.push_back(col), rank++;
  }
  return pivots;
}

void check_elimination(Context context, int64_t rows, int64_t cols, int density) {
  name_case(context, "elimination", {rows, cols, density});
  Plain a(rows, cols, density);
  // One dependent column, somewhere, leaves a panel short of a pivot.
  const int64_t repeated = cols > 0 ? generator() % cols : 0;
  for (int64_t row = 0; row < rows && cols > 0; row++)
    a.at(row, repeated) = a.at(row, repeated / 2);
  const Window reduced(a), spoiled(a);
  const std::vector<int64_t> expected = reduce(a);
  for (const Window* window : {&reduced, &spoiled}) {
    std::vector<int64_t> pivots(std::min(rows, cols));
    pivots.resize(eliminate(context, window->view, window == &reduced, pivots.data()));
    check(pivots == expected, "pivots");
  }
  check(reduced.holds(a), "reduced form");
}

void check_failure_in_a_task() {
  current_case = "executor";
  std::atomic<int> running{0};
  try {
    Executor(4).run(1000, 4, [&](int64_t index) {
      if (index == 100) throw std::runtime_error("on purpose");
      running++, std::this_thread::yield(), running--;
    });
    check(false, "the exception reaches the caller");
  } catch (const std::runtime_error&) {
    check(running == 0, "no task outlives the call");
  }
}

}  // namespace

int main() {
  check_failure_in_a_task();
  for (const Kernels* kernels : available_kernels()) {
    Executor executor(3);
    const Context context{*kernels, executor};
    check_products(context);
    for (int trial = 0; trial < 40; trial++) check_bit_operations(context, any_side(), any_side());
    for (int trial = 0; trial < 20; trial++) {
      check_elimination(context, any_side(), any_side(), trial % 2 ? 128 : 2);
    }
    check_elimination(context, 1100, 1300, 128);
    check_elimination(context, 2100, 600, 1);
    check_elimination(context, 20, 40001, 128);
    check_bit_operations(context, 1100, 1700);
    check_bit_operations(context, 3, 40001);
    std::printf("%s: ok\n", kernels->name);
  }
}
