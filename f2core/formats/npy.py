"""NumPy's `.npy`, a band at a time. Arrays of objects are refused, so nothing is unpickled."""

import io
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from f2core import conversion, cpu
from f2core.backend import transposed
from f2core.blocks import HostBlock, tiles
from f2core.formats import growing
from f2core.formats.source import PIECE_BYTES, Readable, Source

MAGIC = b"\x93NUMPY"
LONGEST_HEADER = 1 << 14


class Header(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read(source: Source) -> HostBlock:
    source.rewind()
    header = read_header(source, source)
    source.require_shape(*matrix_shape(source, header))
    source.require_remaining(header.size)
    block = read_matrix(source, source, header)
    source.require_end()
    return block


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": (block.rows, block.cols)}
    npy_format.write_array_header_1_0(header, fields)
    yield 0, header.getvalue()
    for rows, cols in growing.text_tiles(block):
        yield rows.stop, cpu.unpack(block.window(rows, cols)).tobytes()


def read_header(source: Source, stream: Readable) -> Header:
    opening = stream.read(len(MAGIC) + 2)
    if opening[:-2] != MAGIC or opening[-2] not in (1, 2, 3):
        raise source.fault("it does not start as a NumPy array does")
    length = stream.read(2 if opening[-2] == 1 else 4)
    fields = io.BytesIO(length + stream.read(min(int.from_bytes(length, "little"), LONGEST_HEADER)))
    parse = (
        npy_format.read_array_header_1_0 if opening[-2] == 1 else npy_format.read_array_header_2_0
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            header = Header(*parse(fields))
    except Exception as error:  # NumPy lets the errors of Python's own parser through
        raise source.fault(f"the array's header is damaged: {str(error)[:100]!r}") from None
    if header.dtype.hasobject:
        raise source.fault("the array holds pickled objects, which are never loaded")
    if min(header.shape, default=0) < 0:
        raise source.fault(f"the shape {header.shape} is negative")
    return header._replace(shape=tuple(map(int, header.shape)))


def matrix_shape(source: Source, header: Header) -> tuple[int, int]:
    """A vector counts as one row."""
    if header.dtype.kind not in "biuf":
        raise source.fault(f"matrix entries must be integers, not {header.dtype}")
    if len(header.shape) not in (1, 2):
        raise source.fault(f"an array of shape {header.shape} is not a matrix")
    return (1, *header.shape)[-2], header.shape[-1]


def read_matrix(source: Source, stream: Readable, header: Header) -> HostBlock:
    shape = matrix_shape(source, header)
    source.require_shape(*shape)
    turned = header.column_major and min(shape) > 1
    block = source.zeros(*(shape[::-1] if turned else shape))
    for rows, cols in tiles(block.rows, block.cols, PIECE_BYTES // header.dtype.itemsize):
        entries = read_entries(source, stream, header.dtype, len(rows) * len(cols))
        try:
            conversion.pack_tile(block, rows, cols, entries.reshape(len(rows), -1), turned)
        except ValueError as error:
            raise source.fault(str(error)) from None
    return transposed(cpu.BACKEND, block) if turned else block


def read_entries(
    source: Source, stream: Readable, dtype: np.dtype[Any], count: int
) -> NDArray[Any]:
    source.require_memory(count * dtype.itemsize, "an array")
    data = stream.read(count * dtype.itemsize)
    if len(data) < count * dtype.itemsize:
        raise source.fault("the file ends inside an array")
    return np.frombuffer(data, dtype)
