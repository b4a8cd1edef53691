// The generator behind Matrix.random. The CPU backend compiles this file too, so that a seed gives
// the same bits everywhere. Its output is frozen: users' seeds depend on it.
#pragma once

#include "common/portable.h"

namespace f2core {

struct LimbPair {
  uint64_t even, odd;
};

// Limbs 2 * pair and 2 * pair + 1 of a row: Philox4x32-10 of the counter (pair, row).
F2CORE_PORTABLE LimbPair random_limbs(uint64_t key, uint64_t row, uint64_t pair) {
  uint32_t x0 = uint32_t(pair), x1 = uint32_t(pair >> 32);
  uint32_t x2 = uint32_t(row), x3 = uint32_t(row >> 32);
  uint32_t key0 = uint32_t(key), key1 = uint32_t(key >> 32);
  for (int round = 0; round < 10; round++) {
    const uint64_t first = uint64_t{0xD2511F53} * x0, second = uint64_t{0xCD9E8D57} * x2;
    x0 = uint32_t(second >> 32) ^ x1 ^ key0;
    x1 = uint32_t(second);
    x2 = uint32_t(first >> 32) ^ x3 ^ key1;
    x3 = uint32_t(first);
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return {x0 | uint64_t{x1} << 32, x2 | uint64_t{x3} << 32};
}

}  // namespace f2core
