// Gathers one instruction set's kernels into its table.
#pragma once

#include "isa/batch_table.hpp"
#include "isa/belief_lanes.hpp"
#include "isa/packing.hpp"
#include "isa/panel.hpp"
#include "isa/row_kernels.hpp"
#include "isa/search_table.hpp"
#include "isa/transpose.hpp"

namespace f2core::F2CORE_ISA {

template <class Product>
constexpr Kernels make_kernels(const char* name, double dense_rate, int64_t smallest_leaf) {
  return {.name = name,
          .block_rows = Product::kBlockRows,
          .block_depth = Product::kBlockDepth,
          .scratch_bytes = sizeof(typename Product::Scratch),
          .dense_rate = dense_rate,
          .row_granule = Product::kRowGranule,
          .depth_granule = Product::kDepthGranule,
          .column_granule = Product::kColumnGranule,
          .smallest_leaf = smallest_leaf,
          .multiply_block = Product::multiply_block,
          .add_selected_rows = add_selected_rows,
          .add_to_rows = add_to_rows,
          .add_dot_products = add_dot_products,
          .reduce_panel = reduce_panel,
          .xor_rows = xor_rows,
          .and_rows = and_rows,
          .transpose_tile = transpose_tile,
          .count_ones = count_ones,
          .pack_row = pack_row,
          .unpack_row = unpack_row,
          .pack_rows = pack_rows,
          .unpack_rows = unpack_rows,
          .belief_lanes = kShorts,
          .step_beliefs = step_beliefs,
          .batch = &kBatchKernels,
          .search = &kSearchKernels};
}

}  // namespace f2core::F2CORE_ISA
