"""Rows that are already packed: into limbs, bytes or Python ints."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends import cpu
from f2core.base.blocks import HostBlock, limbs_per_row, tiles
from f2core.interop import conversion

BYTES_AT_A_TIME = 1 << 22
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def from_limbs(limbs: Any, cols: int) -> HostBlock:
    limbs = _checked("limbs", limbs, np.dtype(np.uint64), cols, limbs_per_row(cols))
    if not (limbs.dtype.isnative and limbs.flags.aligned and limbs.strides[1] == 8):
        limbs = limbs.astype(np.uint64, order="C")
    block = HostBlock.allocate(len(limbs), cols)
    cpu.BACKEND.copy(block, HostBlock(limbs.view(np.uint64), cols))
    return block


def from_bytes(data: Any, cols: int, bitorder: str) -> HostBlock:
    mirror = _is_big(bitorder)
    data = _checked("packed data", data, np.dtype(np.uint8), cols, -(-cols // 8))
    block = HostBlock.allocate(len(data), cols, zeroed=True)
    _copy_bytes(row_bytes(block), data, mirror)
    if cols % 64:
        block.limbs[:, -1] &= np.uint64(2 ** (cols % 64) - 1)
    return block


def to_bytes(block: HostBlock, bitorder: str) -> NDArray[np.uint8]:
    mirror, source = _is_big(bitorder), row_bytes(block)
    result = np.empty(source.shape, np.uint8)
    _copy_bytes(result, source, mirror)
    return result


def row_bytes(block: HostBlock) -> NDArray[np.uint8]:
    """A view of the bytes that hold columns, low bit first."""
    return block.limbs.view(np.uint8)[:, : -(-block.cols // 8)]


def from_ints(rows: Iterable[int], cols: int) -> HostBlock:
    if not isinstance(rows, Iterable):
        raise TypeError(f"rows must be a sequence of ints, one for each row, not {rows!r}")
    given = list(rows)
    block = HostBlock.allocate(len(given), cols)
    target, size = as_buffer(block), 8 * limbs_per_row(cols)
    for index, row in enumerate(given):
        try:
            number = operator.index(row)
        except TypeError:
            raise TypeError(f"row {index} must be an int, not {type(row).__name__}") from None
        if number < 0:
            raise ValueError(f"row {index} is negative")
        if number.bit_length() > cols:
            raise ValueError(
                f"row {index} has bit {number.bit_length() - 1} set, and cols is {cols}"
            )
        target[index * size : (index + 1) * size] = number.to_bytes(size, "little")
    return block


def to_ints(block: HostBlock) -> list[int]:
    source, size = as_buffer(block), 8 * limbs_per_row(block.cols)
    return [int.from_bytes(source[i * size : (i + 1) * size], "little") for i in range(block.rows)]


def as_buffer(block: HostBlock) -> memoryview:
    """The bytes of a contiguous block."""
    return block.limbs.reshape(-1).view(np.uint8).data


def _checked(name: str, data: Any, dtype: np.dtype[Any], cols: int, width: int) -> NDArray[Any]:
    if not isinstance(data, np.ndarray) or data.dtype.newbyteorder("=") != dtype:
        found = data.dtype if isinstance(data, np.ndarray) else type(data).__name__
        raise TypeError(f"{name} must be a NumPy array of {dtype}, not {found}")
    if data.ndim != 2 or data.shape[1] != width:
        raise ValueError(f"{cols} columns need {name} of shape (rows, {width}), not {data.shape}")
    return conversion.as_array(data)


def _is_big(bitorder: str) -> bool:
    if bitorder not in ("big", "little"):
        raise ValueError(
            f"bitorder must be 'big', as np.packbits has by default, or 'little', as Stim has, "
            f"not {bitorder!r}"
        )
    return bitorder == "big"


def _copy_bytes(target: NDArray[np.uint8], source: NDArray[np.uint8], mirror: bool) -> None:
    for rows, cols in tiles(source.shape[0], source.shape[1], BYTES_AT_A_TIME):
        place = slice(rows.start, rows.stop), slice(cols.start, cols.stop)
        target[place] = _MIRRORED[source[place]] if mirror else source[place]
