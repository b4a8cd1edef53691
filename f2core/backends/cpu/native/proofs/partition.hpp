// Classes of numbers that can be joined, and hashes of lists of numbers.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace f2core {

class Partition {
 public:
  explicit Partition(int64_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  // The least number of its class.
  int32_t find(int32_t number) {
    while (parents_[number] != number) number = parents_[number] = parents_[parents_[number]];
    return number;
  }

  void join(int32_t a, int32_t b) {
    a = find(a), b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<int32_t> parents_;
};

inline uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 32) * 0x9e3779b97f4a7c15 + 1;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

inline size_t hash_of(std::span<const int32_t> numbers) {
  uint64_t hash = 0;
  for (int32_t number : numbers) hash = scramble(hash + number);
  return hash;
}

}  // namespace f2core
