#include "in_order/squares.hpp"

#include <bit>
#include <stdexcept>
#include <vector>

#include "core/scratch.hpp"
#include "in_order/holders.hpp"

namespace f2core {
namespace {

using Rows = std::vector<uint64_t*>;

// Rows beside an identity, which records the row operations. A row is known by its address.
class Recorded {
 public:
  Recorded(Context context, BitView square)
      : kernels_(context.kernels),
        limbs_(square.limbs_per_row()),
        width_(limbs_ + divide_up(square.rows, 64)),
        both_(square.rows, 64 * width_) {
    fill_zero(context, both_.view());
    for (int64_t i = 0; i < square.rows; i++) {
      std::copy_n(square.row(i), limbs_, row(i));
      row(i)[limbs_ + i / 64] = uint64_t{1} << i % 64;
    }
  }

  uint64_t* row(int64_t index) const { return both_.view().row(index); }
  int64_t number(const uint64_t* address) const { return (address - row(0)) / width_; }

  Rows all() const {
    Rows rows(both_.view().rows);
    for (int64_t i = 0; i < std::ssize(rows); i++) rows[i] = row(i);
    return rows;
  }

  // The column of the row's first one within the square, or else -1.
  int64_t lead(const uint64_t* address) const {
    for (int64_t limb = 0; limb < limbs_; limb++) {
      if (address[limb] != 0) return 64 * limb + std::countr_zero(address[limb]);
    }
    return -1;
  }

  // A row is mostly zero before the columns in hand, and after the records of the rows so far.
  void add(uint64_t* const* targets, int64_t count, const uint64_t* term) const {
    int64_t first = 0, end = width_;
    while (term[first] == 0) first++;
    while (term[end - 1] == 0) end--;
    kernels_.add_to_rows(targets, count, term, first, end);
  }

  void write_record(BitView transform, int64_t* sources, const Rows& order) const {
    for (int64_t i = 0; i < std::ssize(order); i++) {
      if (i < transform.rows) std::copy_n(order[i] + limbs_, width_ - limbs_, transform.row(i));
      sources[i] = number(order[i]);
    }
  }

 private:
  const Kernels& kernels_;
  int64_t limbs_, width_;
  ScratchMatrix both_;
};

int64_t find_holders(Rows& holders, const Rows& rows, int64_t col) {
  return f2core::find_holders(holders.data(), std::ssize(rows), col,
                              [&](int64_t i) { return rows[i]; });
}

}  // namespace

bool triangularize(Context context, BitView transform, int64_t* sources, BitView tall) {
  const Recorded rows(context, tall);
  Rows waiting = rows.all(), holders(tall.rows), order;
  for (int64_t col = 0; col < tall.cols; col++) {
    const int64_t count = find_holders(holders, waiting, col);
    if (count == 0) return false;
    rows.add(holders.data() + 1, count - 1, holders[0]);
    order.push_back(holders[0]);
    waiting.erase(std::ranges::find(waiting, holders[0]));
  }
  order.insert(order.end(), waiting.begin(), waiting.end());
  rows.write_record(transform, sources, order);
  return true;
}

// Only rows of the Gram matrix are updated. That keeps the products among the waiting rows right,
// since a row that is clear of a pair does not notice when the pair is added to another.
int64_t pair_rows(Context context, BitView transform, int64_t* sources, BitView gram,
                  int64_t seekers, int64_t most_pairs) {
  const Recorded rows(context, gram);
  Rows waiting = rows.all(), found, partners, alone;
  Rows need_seeker(gram.rows), need_partner(gram.rows);
  while (!waiting.empty() && rows.number(waiting[0]) < seekers && std::ssize(found) < most_pairs) {
    uint64_t* const seeker = waiting[0];
    waiting.erase(waiting.begin());
    const int64_t lead = rows.lead(seeker);
    if (lead < 0) {
      alone.push_back(seeker);
      continue;
    }
    const auto partner = std::ranges::find(waiting, rows.row(lead));
    if (partner == waiting.end()) throw std::invalid_argument("the form is not alternating");
    found.push_back(seeker), partners.push_back(*partner);
    waiting.erase(partner);
    const int64_t with_seeker = find_holders(need_seeker, waiting, lead);
    const int64_t with_partner = find_holders(need_partner, waiting, rows.number(seeker));
    rows.add(need_seeker.data(), with_seeker, seeker);
    rows.add(need_partner.data(), with_partner, partners.back());
  }
  Rows order;
  for (const Rows* part : {&found, &partners, &alone, &waiting}) {
    order.insert(order.end(), part->begin(), part->end());
  }
  rows.write_record(transform, sources, order);
  return std::ssize(found);
}

}  // namespace f2core
