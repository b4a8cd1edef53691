#include "proofs/symmetry.hpp"

#include <numeric>
#include <unordered_set>

#include "proofs/partition.hpp"

namespace f2core {
namespace {

using Colours = std::vector<uint64_t>;

// Each level keeps a copy of the colours, and codes that need more have little to prove.
constexpr size_t kMostLevels = 64;

struct OutOfWork {};

class Matcher {
 public:
  // Follows one path in `from`, until every column has a colour of its own.
  Matcher(Context context, ColumnLists from, int64_t work) : context_(context), work_(work) {
    Colours colours(from.cols);
    for (int32_t column = -1;;) {
      Level& level = levels_.emplace_back(Level{column, colours, {}});
      if (column >= 0) colours[column] = scramble(~colours[column]);
      for (size_t before = 0, now; (now = count_colours(colours)) > before; before = now) {
        level.sums.push_back(spread(from, colours));
      }
      if ((column = in_largest_class(colours)) < 0) break;
      if (levels_.size() == kMostLevels) throw OutOfWork{};
    }
    order_ = in_order(colours);
  }

  // From the deepest level up, so that what has been found fixes the columns above. A column in the
  // orbit of one that has been tried would give nothing new.
  void add_symmetries(ColumnLists checks, std::vector<int32_t>& images) {
    Partition orbits(checks.cols);
    for (size_t depth = levels_.size() - 1; depth > 0; depth--) {
      const Level& level = levels_[depth];
      std::vector<int32_t> tried{level.column};
      for (int32_t column = 0; column < checks.cols; column++) {
        if (level.colours[column] != level.colours[level.column]) continue;
        const auto is_alike = [&](int32_t old) { return orbits.find(old) == orbits.find(column); };
        if (std::ranges::any_of(tried, is_alike)) continue;
        if (!match(checks, depth, level.colours, column, images)) {
          tried.push_back(column);
          continue;
        }
        const int32_t* const found = images.data() + images.size() - checks.cols;
        for (int32_t i = 0; i < checks.cols; i++) orbits.join(i, found[i]);
      }
    }
  }

  // Lets `column` of `to` play the part of that level's column, and appends any match below.
  bool match(ColumnLists to, size_t depth, Colours colours, int32_t column,
             std::vector<int32_t>& images) {
    if (column >= 0) colours[column] = scramble(~colours[column]);
    for (uint64_t sum : levels_[depth].sums) {
      if (spread(to, colours) != sum) return false;
    }
    if (++depth == levels_.size()) {
      const std::vector<int32_t> order = in_order(colours);
      images.resize(images.size() + to.cols);
      for (int64_t i = 0; i < to.cols; i++) images[images.size() - to.cols + order_[i]] = order[i];
      return true;
    }
    const uint64_t wanted = levels_[depth].colours[levels_[depth].column];
    for (int32_t next = 0; next < to.cols; next++) {
      if (colours[next] == wanted && match(to, depth, colours, next, images)) return true;
    }
    return false;
  }

 private:
  struct Level {
    int32_t column;              // which gets a new colour, or -1 at the top
    Colours colours;             // before that
    std::vector<uint64_t> sums;  // of the colours, after each round of spreading
  };

  uint64_t spread(ColumnLists checks, Colours& colours) {
    if ((work_ -= 2 * (checks.starts[checks.cols] + checks.cols)) < 0) throw OutOfWork{};
    context_.executor.poll();
    check_colours_.assign(checks.rows, 0);
    for (int64_t column = 0; column < checks.cols; column++) {
      for (int32_t check : checks[column]) check_colours_[check] += colours[column] | 1;
    }
    for (uint64_t& colour : check_colours_) colour = scramble(colour);
    uint64_t total = 0;
    for (int64_t column = 0; column < checks.cols; column++) {
      uint64_t sum = colours[column];
      for (int32_t check : checks[column]) sum += check_colours_[check];
      total += colours[column] = scramble(sum);
    }
    return total;
  }

  static std::vector<int32_t> in_order(const Colours& colours) {
    std::vector<int32_t> order(colours.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t column) { return colours[column]; });
    return order;
  }

  size_t count_colours(Colours colours) {
    work_ -= 30 * int64_t(colours.size());
    std::ranges::sort(colours);
    return std::unique(colours.begin(), colours.end()) - colours.begin();
  }

  // Or -1 if no two columns have one colour.
  static int32_t in_largest_class(const Colours& colours) {
    const std::vector<int32_t> order = in_order(colours);
    int32_t found = -1;
    for (size_t i = 1, largest = 1; i < order.size(); i++) {
      if (i >= largest && colours[order[i]] == colours[order[i - largest]]) {
        largest++, found = order[i];
      }
    }
    return found;
  }

  Context context_;
  int64_t work_;
  std::vector<Level> levels_;
  std::vector<int32_t> order_;  // of the columns, by their last colours
  Colours check_colours_;
};

template <class Find>
Permutations within_work(Context context, ColumnLists from, int64_t work, Find find) {
  Permutations found;
  try {
    Matcher matcher(context, from, work);
    find(matcher, found.images);
  } catch (const OutOfWork&) {
    found.is_complete = false;
  }
  return found;
}

}  // namespace

Permutations find_symmetries(Context context, ColumnLists checks, int64_t work) {
  return within_work(context, checks, work, [&](Matcher& matcher, std::vector<int32_t>& images) {
    matcher.add_symmetries(checks, images);
  });
}

Permutations find_isomorphism(Context context, ColumnLists from, ColumnLists to, int64_t work) {
  return within_work(context, from, work, [&](Matcher& matcher, std::vector<int32_t>& images) {
    matcher.match(to, 0, Colours(to.cols), -1, images);
  });
}

std::vector<int32_t> find_orbits(Context context, std::span<const int32_t> sets, int64_t size,
                                 std::span<const int32_t> generators, int64_t cols, int64_t most) {
  std::vector<int32_t> images, image(size);
  const auto set_at = [&](size_t place) { return std::span(images.data() + place + 1, size); };
  const auto hash = [&](size_t place) { return hash_of(set_at(place)); };
  const auto equal = [&](size_t a, size_t b) { return std::ranges::equal(set_at(a), set_at(b)); };
  std::unordered_set<size_t, decltype(hash), decltype(equal)> known(64, hash, equal);
  const auto add_image = [&](int32_t origin) {
    std::ranges::sort(image);
    const size_t place = images.size();
    images.push_back(origin), images.insert(images.end(), image.begin(), image.end());
    if (!known.insert(place).second) images.resize(place);
  };
  size_t next = 0;
  for (int32_t origin = 0; origin * size < int64_t(sets.size()); origin++) {
    std::ranges::copy(sets.subspan(origin * size, size), image.begin());
    for (add_image(origin); next < images.size(); next += size + 1) {
      if (int64_t(known.size()) > most) return images;
      if (next / (size + 1) % 1024 == 0) context.executor.poll();
      for (size_t first = 0; first < generators.size(); first += cols) {
        for (int64_t i = 0; i < size; i++) image[i] = generators[first + images[next + 1 + i]];
        add_image(origin);
      }
    }
  }
  return images;
}

}  // namespace f2core
