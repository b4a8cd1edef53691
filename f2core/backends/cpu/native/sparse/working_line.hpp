// The line that an ordered reduction is adding to, and the lines that it has finished.
#pragma once

#include <bit>
#include <utility>

#include "sparse/lists.hpp"

namespace f2core::sparse {

// Either the ascending positions of its ones, or limbs, where those take less room.
class KeptLine {
 public:
  KeptLine(Line line = {}) : data_(line.data()), size_(int32_t(line.size())), ones_(size_) {}
  KeptLine(const uint64_t* limbs, int32_t count, int32_t ones)
      : data_(limbs), size_(count), ones_(ones) {}

  int32_t size() const { return size_; }
  int32_t ones() const { return ones_; }
  bool is_packed() const { return size_ != ones_; }
  Line positions() const { return {static_cast<const int32_t*>(data_), size_t(size_)}; }
  const uint64_t* limbs() const { return static_cast<const uint64_t*>(data_); }

  template <class Visit>
  void for_each_one(Visit visit) const {
    if (!is_packed()) return void(std::ranges::for_each(positions(), visit));
    for (int32_t limb = 0; limb < size_; limb++) {
      for (uint64_t bits = limbs()[limb]; bits != 0; bits &= bits - 1) {
        visit(64 * limb + std::countr_zero(bits));
      }
    }
  }

 private:
  const void* data_;
  int32_t size_, ones_;
};

// Room that is handed out in order, never moves, and is freed all at once.
class Arena {
 public:
  explicit Arena(int64_t most_bytes) : most_bytes_(most_bytes) {}

  // Counts memory that lies elsewhere against the same limit.
  void charge(int64_t bytes) {
    if ((bytes_ += bytes) > most_bytes_) throw OutOfMemory(bytes_);
  }

  template <class Item>
  Item* allocate(int64_t count) {
    const int64_t bytes = round_up(count * sizeof(Item), 8);
    if (bytes > left_) {
      left_ = std::max(bytes, std::clamp<int64_t>(bytes_ / 8, 1 << 12, 1 << 26));
      charge(left_);
      next_ = chunks_.emplace_back(left_).data();
    }
    left_ -= bytes, next_ += bytes;
    return reinterpret_cast<Item*>(next_ - bytes);
  }

 private:
  std::vector<Array<std::byte>> chunks_;
  std::byte* next_ = nullptr;
  int64_t most_bytes_, bytes_ = 0, left_ = 0;
};

// Bits under a tree that finds the last one. A node has a bit for each of 64 words below it, which
// is set if that word may be non-zero. Searches clear the bits that turn out to be stale.
class WorkingLine {
 public:
  explicit WorkingLine(int64_t width) {
    do {
      width = std::max<int64_t>(divide_up(width, 64), 1);
      levels_.emplace_back(width, 0);
    } while (width > 1);
  }

  void flip(int32_t position) {
    levels_[0][position >> 6] ^= uint64_t{1} << (position & 63);
    mark(1, position >> 6);
  }

  void add(KeptLine line) {
    if (!line.is_packed()) {
      for (int32_t position : line.positions()) flip(position);
      return;
    }
    uint64_t* const own = levels_[0].data();
    for (int64_t limb = 0, end = line.size(); limb < end; limb++) own[limb] ^= line.limbs()[limb];
    if (levels_.size() == 1) return;
    for (int32_t limb = 0; limb < line.size(); limb += 64) {
      levels_[1][limb >> 6] |= ~uint64_t{0} >> std::max(limb + 64 - line.size(), 0);
      mark(2, limb >> 6);
    }
  }

  // The position of the last one, or -1.
  int32_t last() {
    for (int64_t level = std::ssize(levels_) - 1, index = 0;;) {
      if (const uint64_t word = levels_[level][index]) {
        index = 64 * index + 63 - std::countl_zero(word);
        if (level-- == 0) return int32_t(index);
      } else {
        if (++level == std::ssize(levels_)) return -1;
        levels_[level][index >> 6] &= ~(uint64_t{1} << (index & 63));
        index >>= 6;
      }
    }
  }

  // Moves the ones to `arena`, and leaves this line zero.
  KeptLine take(Arena& arena) {
    drained_.clear();
    const int32_t ones = drain(levels_.size() - 1, 0);
    if (ones == 0) return {};
    if (const int32_t count = drained_[0].index + 1; 2 * count < ones) {
      uint64_t* const limbs = arena.allocate<uint64_t>(count);
      std::fill_n(limbs, count, 0);
      for (const auto& [index, bits] : drained_) limbs[index] = bits;
      return {limbs, count, ones};
    }
    int32_t* const first = arena.allocate<int32_t>(ones);
    int32_t* next = first;
    for (auto limb = drained_.rbegin(); limb != drained_.rend(); ++limb) {
      for (uint64_t bits = limb->bits; bits != 0; bits &= bits - 1) {
        *next++ = 64 * limb->index + std::countr_zero(bits);
      }
    }
    return Line{first, next};
  }

 private:
  struct Limb {
    int32_t index;
    uint64_t bits;
  };

  void mark(size_t level, int32_t index) {
    for (; level < levels_.size(); level++, index >>= 6) {
      uint64_t& word = levels_[level][index >> 6];
      if (word >> (index & 63) & 1) return;
      word |= uint64_t{1} << (index & 63);
    }
  }

  // Moves the non-zero limbs below a node to `drained_`, the last first. Returns their ones.
  int32_t drain(size_t level, int32_t index) {
    uint64_t word = std::exchange(levels_[level][index], 0);
    if (level == 0) {
      if (word != 0) drained_.push_back({index, word});
      return std::popcount(word);
    }
    int32_t ones = 0;
    while (word != 0) {
      const int bit = 63 - std::countl_zero(word);
      word ^= uint64_t{1} << bit;
      ones += drain(level - 1, 64 * index + bit);
    }
    return ones;
  }

  std::vector<Array<uint64_t>> levels_;  // the bits themselves first
  std::vector<Limb> drained_;
};

}  // namespace f2core::sparse
