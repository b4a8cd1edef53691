// Moving a run of bits between rows at any bit offset. The CPU backend compiles this file too.
#pragma once

#include "common/portable.h"

namespace f2core {

// Limb `limb` of a target row, after bits [from, from + count) of `source` have replaced the
// target's bits [to, to + count). Reads no source limb outside that run.
F2CORE_PORTABLE uint64_t spliced_limb(uint64_t old, int64_t limb, const uint64_t* source,
                                      int64_t to, int64_t from, int64_t count) {
  const int64_t begin = to > limb * 64 ? to : limb * 64;
  const int64_t end = to + count < limb * 64 + 64 ? to + count : limb * 64 + 64;
  const int64_t first = from + (begin - to);
  const int width = int(end - begin), skipped = int(first & 63), offset = int(begin & 63);
  uint64_t bits = source[first >> 6] >> skipped;
  if (skipped + width > 64) bits |= source[(first >> 6) + 1] << (64 - skipped);
  const uint64_t mask = (~uint64_t{0} >> (64 - width)) << offset;
  return (old & ~mask) | (bits << offset & mask);
}

}  // namespace f2core
