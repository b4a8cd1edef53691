// Gathers one instruction set's kernels for the search for light words.
#pragma once

#include "isa/row_pairs.hpp"
#include "isa/search_rows.hpp"

namespace f2core::F2CORE_ISA {

constexpr SearchKernels kSearchKernels{.add_where_set = add_where_set,
                                       .weigh_rows = weigh_rows,
                                       .lightest_of_two = lightest_sum<2>,
                                       .lightest_of_four = lightest_sum<4>,
                                       .next_light_pair = next_light_pair,
                                       .count_pairs = count_pairs};

}  // namespace f2core::F2CORE_ISA
