// Opens and makes DLPack capsules. Nothing here touches the memory that they describe.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <memory>

namespace nb = nanobind;

namespace {

// The structures of DLPack's ABI. nanobind does not let a caller choose between them, or set flags.
struct Description {  // DLTensor
  void* data;
  int32_t device_type, ordinal, dimensions;
  nb::dlpack::dtype dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Legacy {  // DLManagedTensor
  static constexpr const char* kName = "dltensor";
  Description tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {  // DLManagedTensorVersioned
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr uint64_t kReadOnly = 1, kIsCopied = 2;
  uint32_t major = 1, minor = 0;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Description tensor;
};

// Keeps the producer's memory alive until it is dropped.
struct Tensor {
  nb::ndarray<nb::ro> array;

  std::vector<int64_t> for_each_axis(const int64_t* values) const {
    return {values, values + array.ndim()};
  }
};

// A contiguous matrix that another library has borrowed.
template <class Managed>
struct Loan {
  Managed managed;
  int64_t shape[2], strides[2];
  nb::object owner;

  // The borrower calls this on any thread, and perhaps after Python has ended.
  static void end(Managed* managed) {
    if (!Py_IsInitialized()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    delete static_cast<Loan*>(managed->context);
    PyGILState_Release(state);
  }

  // A borrower renames the capsule, and then the loan is its to end.
  static void drop_capsule(PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kName)) return;
    const nb::error_scope pending_error;
    end(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName)));
  }

  static nb::object begin(Managed managed, int64_t rows, int64_t cols, nb::object owner) {
    std::unique_ptr<Loan> loan(new Loan{managed, {rows, cols}, {cols, 1}, std::move(owner)});
    loan->managed.context = loan.get(), loan->managed.deleter = end;
    loan->managed.tensor.shape = loan->shape, loan->managed.tensor.strides = loan->strides;
    PyObject* capsule = PyCapsule_New(&loan->managed, Managed::kName, drop_capsule);
    if (!capsule) throw nb::python_error();
    loan.release();
    return nb::steal(capsule);
  }
};

nb::object export_array(uintptr_t address, int64_t rows, int64_t cols, uint8_t code, uint8_t bits,
                        int device_type, int ordinal, nb::object owner, bool is_versioned,
                        bool is_copied) {
  const Description tensor{
      reinterpret_cast<void*>(address), device_type, ordinal, 2, {code, bits, 1}};
  if (!is_versioned) return Loan<Legacy>::begin({.tensor = tensor}, rows, cols, owner);
  const Versioned managed{.flags = is_copied ? Versioned::kIsCopied : 0, .tensor = tensor};
  return Loan<Versioned>::begin(managed, rows, cols, owner);
}

// For a capsule that has not been opened. Only those of DLPack 1 and later have flags.
bool is_read_only(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), Versioned::kName) &&
         static_cast<Versioned*>(PyCapsule_GetPointer(capsule.ptr(), Versioned::kName))->flags &
             Versioned::kReadOnly;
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
