"""The structures that kernels take as arguments, and the types of all their parameters."""

import ctypes
from typing import Any


class BitView(ctypes.Structure):
    """BitView in cuda/common/bit_view.h."""

    _fields_ = [(name, ctypes.c_int64) for name in ("data", "pitch", "rows", "cols")]


class FloatView(ctypes.Structure):
    """FloatView in cuda/common/float_view.cuh."""

    _fields_ = [
        (name, ctypes.c_int64) for name in ("data", "rows", "cols", "row_stride", "col_stride")
    ]


class TensorMap(ctypes.Structure):
    """CUtensorMap, which the driver wants on 64 bytes. The bindings' own objects lie anywhere."""

    _fields_ = [("opaque", ctypes.c_uint64 * 16)]
    ALIGNMENT = 64

    @classmethod
    def aligned(cls) -> "TensorMap":
        room = ctypes.create_string_buffer(ctypes.sizeof(cls) + cls.ALIGNMENT)
        return cls.from_buffer(room, -ctypes.addressof(room) % cls.ALIGNMENT)


# TypeCode in cuda/common/kernel_record.cuh. None passes a structure as it lies in memory.
_PARAMETER_TYPES = {
    "P": ctypes.c_void_p,
    "i": ctypes.c_int,
    "q": ctypes.c_longlong,
    "Q": ctypes.c_ulonglong,
    "f": ctypes.c_float,
    "V": None,
    "F": None,
    "T": None,
}


def parameter_types(signature: str) -> tuple[Any, ...]:
    return tuple(_PARAMETER_TYPES[code] for code in signature)
