"""Where a strided array of floats lies, on the host or on a GPU."""

import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ENTRY_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4}
CHUNK_BYTES = 16  # the most that a kernel reads at once, and so the most alignment that it wants

# All of a block that decides how it is read: its address within a chunk, shape, strides and type.
Layout = tuple[int, tuple[int, ...], tuple[int, ...], str]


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
    def layout(self) -> Layout:
        return self[0] % CHUNK_BYTES, self[1], self[2], self[3]

    @property
    def T(self) -> "FloatBlock":
        return FloatBlock(
            self.address, self.shape[::-1], self.strides[::-1], self.dtype, self.owner
        )

    def row_window(self, rows: range) -> "FloatBlock":
        address = self.address + rows.start * self.strides[0]
        return FloatBlock(address, (len(rows), self.shape[1]), self.strides, self.dtype, self.owner)

    def column_window(self, cols: range) -> "FloatBlock":
        return self.T.row_window(cols).T


# The n-th of some blocks whose addresses do not matter yet lies n times this far from zero.
STAND_IN_SPACING = 1 << 56


def stand_ins(layouts: Iterable[Layout]) -> list[FloatBlock]:
    """Blocks with these layouts, far apart, on which to work out what holds for any such blocks."""
    return [
        FloatBlock(number * STAND_IN_SPACING + offset, shape, strides, dtype, None)
        for number, (offset, shape, strides, dtype) in enumerate(layouts)
    ]


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # teaches NumPy the name
    return np.dtype(name)
