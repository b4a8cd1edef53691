// Reads or writes an entry of a host Matrix, or changes a row, without running any Python code.
//
// Each of these stands in front of the Python method of its name. It serves only the plain case,
// and passes anything else on, so the method alone decides what is an error.
#include "bindings/engine.hpp"
// This one needs Python.h first.
#include <structmember.h>

namespace f2core {
namespace {

// An attribute that a Python class keeps in one of its `__slots__`.
class Slot {
 public:
  Slot() = default;
  Slot(nb::handle type, const char* name) {
    const nb::object descriptor = type.attr(name);
    require(Py_IS_TYPE(descriptor.ptr(), &PyMemberDescr_Type));
    offset_ = reinterpret_cast<PyMemberDescrObject*>(descriptor.ptr())->d_member->offset;
  }

  // Borrowed, or null if it has not been set.
  PyObject* of(PyObject* owner) const {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(owner) + offset_);
  }

 private:
  Py_ssize_t offset_ = 0;
};

// What engine/holder.py, engine/storage.py and base/blocks.py define. It is never freed.
struct Classes {
  PyObject *storage_type, *block_type, *holder_globals, *process_name, *acquire, *release;
  Slot storage, locks, block, transposed, token, limbs, cols;
} classes;

// The bits of a matrix, if they are on the host.
class HostBits {
 public:
  HostBits(PyObject* matrix, int flags) {
    PyObject* const storage = classes.storage.of(matrix);
    if (!storage || (PyObject*)Py_TYPE(storage) != classes.storage_type) return;
    PyObject* const block = classes.block.of(storage);
    if ((PyObject*)Py_TYPE(block) != classes.block_type) return;
    is_transposed = classes.transposed.of(storage) != Py_False;
    if (flags & PyBUF_WRITABLE && (is_transposed || Py_REFCNT(classes.token.of(storage)) > 1))
      return;
    if (PyObject_GetBuffer(classes.limbs.of(block), &buffer_, flags) != 0) {
      PyErr_Clear();
      return;
    }
    is_held_ = true;
    view = {static_cast<uint64_t*>(buffer_.buf), buffer_.strides[0] / 8, buffer_.shape[0],
            PyLong_AsLongLong(classes.cols.of(block))};
  }
  HostBits(const HostBits&) = delete;
  ~HostBits() {
    if (is_held_) PyBuffer_Release(&buffer_);
  }

  BitView view{};  // without rows otherwise, so that no index is inside it
  bool is_transposed = false;

 private:
  Py_buffer buffer_;
  bool is_held_ = false;
};

// From the start, or -1 unless it is a plain int within that size.
int64_t place(PyObject* index, int64_t size) {
  int overflow = 0;
  if (!PyLong_CheckExact(index)) return -1;
  const int64_t number = PyLong_AsLongLongAndOverflow(index, &overflow);
  return overflow || number >= size || number < -size ? -1 : number < 0 ? number + size : number;
}

struct Entry {
  uint64_t* limb = nullptr;
  int bit = 0;
};

Entry find_entry(const HostBits& bits, PyObject* key) {
  if (!PyTuple_CheckExact(key) || PyTuple_GET_SIZE(key) != 2) return {};
  const int64_t row = place(PyTuple_GET_ITEM(key, bits.is_transposed), bits.view.rows);
  const int64_t col = place(PyTuple_GET_ITEM(key, !bits.is_transposed), bits.view.cols);
  return row < 0 || col < 0 ? Entry{} : Entry{bits.view.row(row) + col / 64, int(col % 64)};
}

// Calls change(bits) under the matrix's lock, if that is free. Returns None if the change was made.
template <class Change>
PyObject* write(PyObject* matrix, Change change) {
  PyObject* const locks = classes.locks.of(matrix);
  if (!locks || Py_REFCNT(matrix) < 2) return nullptr;  // a write to a temporary is refused
  PyObject* const process = PyDict_GetItem(classes.holder_globals, classes.process_name);
  PyObject* const arguments[] = {PyDict_GetItem(locks, process), Py_False};
  if (!arguments[0]) return nullptr;
  const nb::object is_ours =
      nb::steal(PyObject_VectorcallMethod(classes.acquire, arguments, 2, nullptr));
  if (is_ours.ptr() != Py_True) return PyErr_Clear(), nullptr;
  const bool is_done = change(HostBits(matrix, PyBUF_STRIDES | PyBUF_WRITABLE));
  PyObject* const none = PyObject_VectorcallMethod(classes.release, arguments, 1, nullptr);
  return is_done ? none : (Py_XDECREF(none), nullptr);
}

PyObject* read_entry(PyObject* matrix, PyObject* const* arguments) {
  if (!PyTuple_CheckExact(arguments[0])) return nullptr;
  const HostBits bits(matrix, PyBUF_STRIDES);
  const Entry entry = find_entry(bits, arguments[0]);
  return entry.limb ? PyLong_FromLong(*entry.limb >> entry.bit & 1) : nullptr;
}

PyObject* write_entry(PyObject* matrix, PyObject* const* arguments) {
  PyObject *const key = arguments[0], *const value = arguments[1];
  if (!PyTuple_CheckExact(key) || !(PyLong_CheckExact(value) || PyBool_Check(value)))
    return nullptr;
  return write(matrix, [&](const HostBits& bits) {
    const Entry entry = find_entry(bits, key);
    if (!entry.limb) return false;
    const uint64_t wrong = (*entry.limb >> entry.bit ^ PyLong_AsUnsignedLongLongMask(value)) & 1;
    *entry.limb ^= wrong << entry.bit;
    return true;
  });
}

template <bool kSwaps>
PyObject* change_rows(PyObject* matrix, PyObject* const* arguments) {
  return write(matrix, [&](const HostBits& bits) {
    const BitView view = bits.view;
    const int64_t i = place(arguments[0], view.rows), j = place(arguments[1], view.rows);
    if (i < 0 || j < 0 || view.limbs_per_row() > Engine::kMostLimbsWithGil) return false;
    uint64_t *const first = view.row(i), *const second = view.row(j);
    for (int64_t limb = 0; limb < view.limbs_per_row(); limb++) {
      kSwaps ? std::swap(first[limb], second[limb]) : void(first[limb] ^= second[limb]);
    }
    return true;
  });
}

// `kQuick` gives null, with no error set, for a call that it does not serve.
template <PyObject* (*kQuick)(PyObject*, PyObject* const*), int kArguments>
struct Shortcut {
  static inline PyObject* method;
  static inline PyMethodDef definition;
  static inline std::string doc;

  static PyObject* call(PyObject* self, PyObject* const* given, Py_ssize_t count, PyObject* names) {
    if (count == kArguments && !names) {
      if (PyObject* const result = kQuick(self, given)) return result;
    }
    const Py_ssize_t all = count + (names ? PyTuple_GET_SIZE(names) : 0);
    if (all > kArguments)
      return PyErr_Format(PyExc_TypeError, "%s() takes %d arguments, not %zd", definition.ml_name,
                          kArguments, all);
    PyObject* arguments[1 + kArguments] = {self};
    std::copy_n(given, all, arguments + 1);
    return PyObject_Vectorcall(method, arguments, 1 + count, names);
  }

  static void install(nb::handle type, const char* name, const char* parameters) {
    nb::object old = type.attr(name);
    const nb::object text = old.attr("__doc__");
    doc = std::string(name) + "($self, " + parameters + ")\n--\n\n" +
          (text.is_none() ? "" : nb::str(text).c_str());
    method = old.release().ptr();
    definition = {name, PyCFunction(reinterpret_cast<void*>(call)), METH_FASTCALL | METH_KEYWORDS,
                  doc.c_str()};
    type.attr(name) =
        nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &definition));
  }
};

void add_shortcuts(nb::handle matrix, nb::object storage, nb::object block,
                   nb::object holder_globals) {
  classes = {storage.inc_ref().ptr(),
             block.inc_ref().ptr(),
             holder_globals.inc_ref().ptr(),
             PyUnicode_InternFromString("_process"),
             PyUnicode_InternFromString("acquire"),
             PyUnicode_InternFromString("release"),
             {matrix, "_storage"},
             {matrix, "_locks"},
             {storage, "block"},
             {storage, "transposed"},
             {storage, "_token"},
             {block, "limbs"},
             {block, "cols"}};
  Shortcut<read_entry, 1>::install(matrix, "__getitem__", "key");
  Shortcut<write_entry, 2>::install(matrix, "__setitem__", "key, value");
  Shortcut<change_rows<false>, 2>::install(matrix, "_add_row", "target, source");
  Shortcut<change_rows<true>, 2>::install(matrix, "_swap_rows", "i, j");
}

const Bindings bindings([](nb::class_<Engine>& engine) {
  engine.def_static("add_shortcuts", add_shortcuts);
});

}  // namespace
}  // namespace f2core
