"""Where a strided array of floats lies, on the host or on a GPU."""

import importlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ENTRY_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4}


class FloatBlock(NamedTuple):
    """Until it has been checked, it may have any type and any number of dimensions."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: str
    owner: Any  # keeps the memory alive

    @staticmethod
    def of_array(array: NDArray[Any]) -> "FloatBlock":
        return FloatBlock(array.ctypes.data, array.shape, array.strides, array.dtype.name, array)

    @property
    def entry_bytes(self) -> int:
        return ENTRY_BYTES[self.dtype]

    @property
    def T(self) -> "FloatBlock":
        return FloatBlock(
            self.address, self.shape[::-1], self.strides[::-1], self.dtype, self.owner
        )

    def row_window(self, rows: range) -> "FloatBlock":
        address = self.address + rows.start * self.strides[0]
        return FloatBlock(address, (len(rows), self.shape[1]), self.strides, self.dtype, self.owner)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # teaches NumPy the name
    return np.dtype(name)
