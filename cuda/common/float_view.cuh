// A matrix of 2-byte or 4-byte floats with any strides, as another library may lend it.
#pragma once

#include <cstdint>

namespace f2core {

struct FloatView {
  char* data;
  int64_t rows, cols;
  int64_t row_stride, col_stride;  // in bytes

  __device__ char* address(int64_t row, int64_t col) const {
    return data + row * row_stride + col * col_stride;
  }

  __device__ bool holds(int64_t row, int64_t col) const { return row < rows && col < cols; }

  template <class Entry>
  __device__ Entry& at(int64_t row, int64_t col) const {
    return *reinterpret_cast<Entry*>(address(row, col));
  }

  // Zero past the edges.
  template <class Entry>
  __device__ Entry padded(int64_t row, int64_t col) const {
    return holds(row, col) ? at<Entry>(row, col) : Entry{};
  }

  __device__ FloatView transposed() const { return {data, cols, rows, col_stride, row_stride}; }

  // Whether its rows can be read or written 16 bytes at a time.
  __device__ bool has_aligned_rows(int entry_bytes) const {
    return col_stride == entry_bytes && (reinterpret_cast<uintptr_t>(data) | row_stride) % 16 == 0;
  }
};

}  // namespace f2core
