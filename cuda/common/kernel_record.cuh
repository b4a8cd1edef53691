// What the host needs to launch a kernel, stored beside it in the cubin.
// f2core/backends/gpu/runtime/catalogue.py finds these records by their marker, so no size or
// argument type is written twice.
#pragma once

#include <cuda.h>

#include "common/bit_view.h"
#include "common/float_view.cuh"

namespace f2core {

struct LaunchShape {
  int32_t threads;
  int32_t shared_bytes = 0;  // dynamic shared memory
  int32_t cluster = 1;       // blocks in a cluster
  int32_t tile_rows = 0, tile_cols = 0, tile_depth = 0;
  int32_t starts_early = 0;   // it calls ptx::wait_for_earlier_kernels
  int32_t most_resident = 1;  // blocks of a tiled kernel that a multiprocessor has registers for
};

// For a kernel among which a planner chooses. With this, a new one needs no change on the host: a
// product kernel takes its operands as views or as tensor maps, and its signature shows which.
struct Rating {
  char family[8] = "";     // the value of F2CORE_GPU_KERNEL that selects it
  float cost = 0;          // its time for a unit of work, where its usual rival on an H100 takes 1
  int32_t idle_waves = 0;  // the most waves of tiles that it may compute for nothing
  int32_t most_steps = 0;  // of the depth, or 0 for any number
};

struct KernelRecord {
  char marker[16];
  char name[48];
  char signature[16];
  LaunchShape shape;
  Rating rating;
};

// One letter for each parameter. A type with no letter does not compile.
template <class T>
struct TypeCode;
// clang-format off
template <class T> struct TypeCode<T*>  { static constexpr char value = 'P'; };
template <> struct TypeCode<int32_t>     { static constexpr char value = 'i'; };
template <> struct TypeCode<int64_t>     { static constexpr char value = 'q'; };
template <> struct TypeCode<uint64_t>    { static constexpr char value = 'Q'; };
template <> struct TypeCode<float>       { static constexpr char value = 'f'; };
template <> struct TypeCode<FloatView>   { static constexpr char value = 'F'; };
template <> struct TypeCode<BitView>     { static constexpr char value = 'V'; };
template <> struct TypeCode<CUtensorMap> { static constexpr char value = 'T'; };
// clang-format on

template <class Kernel>
struct Describe;

template <class... Parameters>
struct Describe<void(Parameters...)> {
  template <size_t kLength>
  static constexpr KernelRecord record(const char (&name)[kLength], LaunchShape shape,
                                       Rating rating = {}) {
    KernelRecord result{"f2core-kernel-2", {}, {TypeCode<Parameters>::value...}, shape, rating};
    for (size_t i = 0; i < kLength; i++) result.name[i] = name[i];
    return result;
  }
};

}  // namespace f2core

#define F2CORE_PUBLISH(kernel, ...)                                  \
  extern "C" __device__ const f2core::KernelRecord kernel##_record = \
      f2core::Describe<decltype(kernel)>::record(#kernel, __VA_ARGS__)
