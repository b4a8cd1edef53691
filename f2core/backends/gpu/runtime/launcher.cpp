// The driver calls that every small operation makes, which cost several microseconds more through
// cuda-bindings. driver.py supplies their addresses, so this needs no CUDA header or library.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/gil.hpp"

namespace nb = nanobind;

namespace {

struct LaunchAttribute {  // CUlaunchAttribute
  static constexpr int32_t kClusterDimension = 4, kClusterPolicy = 5, kBalanceLoad = 2;
  int32_t id;
  alignas(8) int32_t value[16];
};

struct LaunchConfig {  // CUlaunchConfig
  uint32_t grid[3], block[3], shared_bytes;
  uintptr_t stream;
  const LaunchAttribute* attributes;
  uint32_t attribute_count;
};

constexpr size_t kMostParameters = 15, kTensorMapBytes = 128;

struct alignas(64) Parameter {
  unsigned char bytes[kTensorMapBytes];

  template <class T>
  void set(T value, size_t index = 0) {
    std::memcpy(bytes + index * sizeof value, &value, sizeof value);
  }

  template <class T>
  bool set_number(nb::handle given, size_t index = 0) {
    T value;
    if (!nb::try_cast(given, value)) return false;
    set(value, index);
    return true;
  }

  bool set_fields(nb::handle given, size_t count) {
    if (!nb::isinstance<nb::tuple>(given) || nb::len(given) != count) return false;
    const auto fields = nb::borrow<nb::tuple>(given);
    for (size_t i = 0; i < count; i++) {
      if (!set_number<int64_t>(fields[i], i)) return false;
    }
    return true;
  }

  bool set_tensor_map(nb::handle given) {
    if (!nb::isinstance<nb::bytes>(given) || nb::len(given) != kTensorMapBytes) return false;
    std::memcpy(bytes, nb::borrow<nb::bytes>(given).data(), kTensorMapBytes);
    return true;
  }

  // The codes are those of TypeCode in cuda/common/kernel_record.cuh.
  bool read(char code, nb::handle given) {
    // clang-format off
    switch (code) {
      case 'P':
      case 'Q': return set_number<uint64_t>(given);
      case 'q': return set_number<int64_t>(given);
      case 'i': return set_number<int32_t>(given);
      case 'f': return set_number<float>(given);
      case 'V': return set_fields(given, 4);
      case 'F': return set_fields(given, 5);
      case 'T': return set_tensor_map(given);
      default:  return false;
    }
    // clang-format on
  }
};

using Parameters = std::array<Parameter, kMostParameters>;

// The bytes of a row, the rows, the pitch in bytes, and then the bytes and the rows of a box.
using MapLayout = std::array<uint64_t, 5>;

// For boxes of bytes with 128-byte swizzle, which read zeros past the edges.
int encode_map(uintptr_t encode, Parameter& map, uint64_t address, const MapLayout& layout) {
  using Encode = int (*)(void*, int, uint32_t, uint64_t, const uint64_t*, const uint64_t*,
                         const uint32_t*, const uint32_t*, int, int, int, int);
  // The values that cuTensorMapEncodeTiled's enumerations have.
  constexpr int kBytes = 0, kNoInterleave = 0, kSwizzle128 = 3, kPromote256 = 3, kFillZeros = 0;
  const uint32_t box[] = {uint32_t(layout[3]), uint32_t(layout[4])}, steps[] = {1, 1};
  return reinterpret_cast<Encode>(encode)(map.bytes, kBytes, 2, address, &layout[0], &layout[2],
                                          box, steps, kNoInterleave, kSwizzle128, kPromote256,
                                          kFillZeros);
}

int push_context(uintptr_t push, uintptr_t context) {
  return reinterpret_cast<int (*)(uintptr_t)>(push)(context);
}

int pop_context(uintptr_t pop) {
  uintptr_t context;
  return reinterpret_cast<int (*)(uintptr_t*)>(pop)(&context);
}

// While any thread captures a CUDA graph, a thread that allocates or waits breaks that capture,
// unless its own capture mode is relaxed. Ours is, as long as one of our contexts is current.
class RelaxedMode {
 public:
  void enter(uintptr_t exchange) {
    if (depth_++ == 0) reinterpret_cast<Exchange>(exchange)(&(previous_ = kRelaxed));
  }

  void leave(uintptr_t exchange) {
    if (--depth_ == 0) reinterpret_cast<Exchange>(exchange)(&previous_);
  }

 private:
  using Exchange = int (*)(int*);  // cuThreadExchangeStreamCaptureMode
  static constexpr int kRelaxed = 2;
  int depth_ = 0, previous_ = 0;
};

thread_local RelaxedMode relaxed_mode;

// The driver raises it from a thread of its own, perhaps after Python has ended.
struct Flag {
  using Shared = std::shared_ptr<std::atomic<bool>>;
  Shared is_raised = std::make_shared<std::atomic<bool>>(false);

  static void raise(void* share) { **std::unique_ptr<Shared>(static_cast<Shared*>(share)) = true; }
};

// All that stays the same from one launch of a kernel to the next.
struct Launcher {
  uintptr_t push, launch_kernel, pop;  // the driver's functions
  uintptr_t context, function;
  std::string signature;
  uint32_t threads, shared_bytes;
  int32_t flag;  // the number of a launch attribute to switch on, or 0

  // `blanks` has a bit for each argument that is left out.
  void read(Parameters& parameters, const nb::tuple& arguments, uint32_t blanks = 0) const {
    if (arguments.size() != signature.size() || signature.size() > kMostParameters) {
      nb::raise_type_error("the kernel takes %zu arguments, not %zu", signature.size(),
                           arguments.size());
    }
    for (size_t i = 0; i < signature.size(); i++) {
      if (!(blanks >> i & 1) && !parameters[i].read(signature[i], arguments[i])) {
        nb::raise_type_error("argument %zu does not fit the kernel's signature %s", i,
                             signature.c_str());
      }
    }
  }

  // The context must be current.
  int queue(uintptr_t stream, uint32_t blocks, Parameters& parameters, int32_t cluster = 1) const {
    std::array<void*, kMostParameters> places;
    for (size_t i = 0; i < signature.size(); i++) places[i] = parameters[i].bytes;
    LaunchAttribute attributes[3];
    uint32_t count = 0;
    if (flag) attributes[count++] = {flag, {1}};
    if (cluster > 1) {
      attributes[count++] = {LaunchAttribute::kClusterDimension, {cluster, 1, 1}};
      attributes[count++] = {LaunchAttribute::kClusterPolicy, {LaunchAttribute::kBalanceLoad}};
    }
    const LaunchConfig config{{blocks, 1, 1}, {threads, 1, 1}, shared_bytes,
                              stream,         attributes,      count};
    using Launch = int (*)(const LaunchConfig*, uintptr_t, void**, void**);
    return reinterpret_cast<Launch>(launch_kernel)(&config, function, places.data(), nullptr);
  }

  template <class Work>
  int in_context(Work work) const {
    const f2core::GilReleased released;  // a launch blocks while the device's queue is full
    if (const int status = push_context(push, context)) return status;
    const int status = work();
    pop_context(pop);
    return status;
  }

  int launch(uintptr_t stream, uint32_t blocks, const nb::tuple& arguments) const {
    Parameters parameters;
    read(parameters, arguments);
    return in_context([&] { return queue(stream, blocks, parameters); });
  }
};

// A launch with all its arguments read, but for their addresses. See `Blank` in arguments.py.
class PreparedLaunch {
 public:
  using Blank = std::tuple<size_t, size_t, int64_t, std::optional<MapLayout>>;

  PreparedLaunch(Launcher launcher, uintptr_t encode, uint32_t blocks, int32_t cluster,
                 const nb::tuple& arguments, std::vector<Blank> blanks)
      : launcher_(std::move(launcher)),
        encode_(encode),
        blocks_(blocks),
        cluster_(cluster),
        blanks_(std::move(blanks)) {
    uint32_t maps = 0;
    for (const auto& [position, block, offset, map] : blanks_)
      maps |= uint32_t(map.has_value()) << position;
    launcher_.read(parameters_, arguments, maps);
  }

  int launch(uintptr_t stream, const nb::tuple& addresses) const {
    Parameters parameters = parameters_;  // another thread may be launching it too
    std::array<uint64_t, kMostParameters> filled;
    for (const auto& [position, block, offset, map] : blanks_) {
      if (block >= addresses.size()) nb::raise_type_error("address %zu is missing", block);
      filled.at(position) = nb::cast<uint64_t>(addresses[block]) + offset;
    }
    return launcher_.in_context([&] {
      for (const auto& [position, block, offset, map] : blanks_) {
        if (!map) {
          parameters[position].set(filled[position]);
        } else if (const int status =
                       encode_map(encode_, parameters[position], filled[position], *map)) {
          return status;
        }
      }
      return launcher_.queue(stream, blocks_, parameters, cluster_);
    });
  }

 private:
  Launcher launcher_;
  uintptr_t encode_;
  uint32_t blocks_;
  int32_t cluster_;
  std::vector<Blank> blanks_;
  Parameters parameters_{};
};

}  // namespace

NB_MODULE(_launcher, module) {
  nb::set_leak_warnings(false);  // devices, and so their launchers, live until the process ends
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, std::string, uint32_t,
                    uint32_t, int32_t>())
      .def("launch", &Launcher::launch);
  nb::class_<PreparedLaunch>(module, "PreparedLaunch")
      .def(nb::init<Launcher, uintptr_t, uint32_t, int32_t, const nb::tuple&,
                    std::vector<PreparedLaunch::Blank>>())
      .def("launch", &PreparedLaunch::launch);
  module.def("encode_map", [](uintptr_t encode, uint64_t address, const MapLayout& layout) {
    Parameter map{};
    const int status = encode_map(encode, map, address, layout);
    return nb::make_tuple(status, nb::bytes(map.bytes, sizeof map.bytes));
  });
  nb::class_<Flag>(module, "Flag")
      .def(nb::init<>())
      .def("is_raised", [](const Flag& flag) { return flag.is_raised->load(); })
      .def("share", [](const Flag& flag) { return uintptr_t(new Flag::Shared(flag.is_raised)); });
  module.attr("RAISE_FLAG") = reinterpret_cast<uintptr_t>(&Flag::raise);
  module.def("enter_context", [](uintptr_t push, uintptr_t exchange, uintptr_t context) {
    const int status = push_context(push, context);
    if (status == 0) relaxed_mode.enter(exchange);
    return status;
  });
  module.def("leave_context", [](uintptr_t pop, uintptr_t exchange) {
    relaxed_mode.leave(exchange);
    return pop_context(pop);
  });
}
