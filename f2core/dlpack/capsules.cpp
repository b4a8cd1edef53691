// Opens and makes DLPack capsules. Nothing here touches the memory that they describe.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace {

// Keeps the producer's memory alive until it is dropped.
struct Tensor {
  nb::ndarray<nb::ro> array;

  std::vector<int64_t> for_each_axis(const int64_t* values) const {
    return {values, values + array.ndim()};
  }
};

nb::ndarray<> export_array(uintptr_t address, size_t rows, size_t cols, uint8_t code, uint8_t bits,
                           int device_type, int ordinal, nb::handle owner) {
  return nb::ndarray<>(reinterpret_cast<void*>(address), {rows, cols}, owner, {}, {code, bits, 1},
                       device_type, ordinal);
}

// For a capsule that has not been opened. Only those of DLPack 1 and later have flags.
bool is_read_only(nb::handle capsule) {
  struct Header {  // how DLManagedTensorVersioned begins
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
  };
  constexpr const char* kName = "dltensor_versioned";
  return PyCapsule_IsValid(capsule.ptr(), kName) &&
         static_cast<Header*>(PyCapsule_GetPointer(capsule.ptr(), kName))->flags & 1;
}

}  // namespace

NB_MODULE(_capsules, module) {
  nb::set_leak_warnings(false);  // a traceback may hold a tensor at exit
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("address", [](const Tensor& t) { return uintptr_t(t.array.data()); })
      .def_prop_ro("shape", [](const Tensor& t) { return t.for_each_axis(t.array.shape_ptr()); })
      .def_prop_ro("strides", [](const Tensor& t) { return t.for_each_axis(t.array.stride_ptr()); })
      .def_prop_ro("code", [](const Tensor& t) { return int(t.array.dtype().code); })
      .def_prop_ro("bits", [](const Tensor& t) { return int(t.array.dtype().bits); })
      .def_prop_ro("lanes", [](const Tensor& t) { return int(t.array.dtype().lanes); });
  module.def("export_array", export_array);
  module.def("is_read_only", is_read_only);
}
