"""SciPy's sparse `.npz`, or an archive of one dense array.

SciPy is not needed, and its own reader trusts the indices that it finds.
"""

import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core import coordinates
from f2core.blocks import HostBlock
from f2core.errors import FormatError
from f2core.formats import npy
from f2core.formats.source import Readable, Source

MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
# What a damaged archive, or arrays that do not fit together, can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)

Array = NDArray[Any]


def read(source: Source) -> HostBlock:
    with source.unzipped() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                source.require_unzippable(sum(member.file_size for member in archive.infolist()))
                return _Archive(source, archive).matrix()
        except FormatError:
            raise
        except _DAMAGE as error:
            raise source.fault(f"the archive is damaged: {error}") from None


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    starts, cols = coordinates.compressed_rows(block)
    archive = io.BytesIO()
    np.savez_compressed(
        archive,
        format=b"csr",
        shape=(block.rows, block.cols),
        data=np.ones(len(cols), np.uint8),
        indices=cols,
        indptr=starts,
        _is_array=True,
    )
    yield block.rows, archive.getvalue()


class _Archive:
    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self.source, self.archive = source, archive
        self.names = [name.removesuffix(".npy") for name in archive.namelist()]

    def matrix(self) -> HostBlock:
        if "format" not in self.names:
            return self._dense()
        layout = self._array("format", "SU", 0).astype(str).item()
        if layout not in ("csr", "csc", "bsr", "coo", "dia"):
            raise self.source.fault(f"the sparse format {layout!r} is unknown")
        shape = self._array("shape", "iu", 1).tolist()
        if len(shape) != 2:
            raise self.source.fault(f"an array of shape {tuple(shape)} is not a matrix")
        block = self.source.zeros(shape[0], shape[1])
        rows, cols, values = getattr(self, f"_{layout}")(block)
        if not len(rows) == len(cols) == len(values):
            raise self.source.fault("its indices and its values differ in number")
        try:
            coordinates.add_values(block, rows, cols, values)
        except ValueError as error:
            raise self.source.fault(str(error)) from None
        return block

    def _dense(self) -> HostBlock:
        if len(self.names) != 1:
            found = ", ".join(map(repr, self.names)) or "nothing"
            raise self.source.fault(f"it holds {found}, not one matrix: choose with np.load")
        with self.archive.open(self.archive.namelist()[0]) as member:
            block = npy.read_matrix(self.source, member, npy.read_header(self.source, member))
            self._require_end(member)
        return block

    def _csr(self, block: HostBlock) -> tuple[Array, Array, Array]:
        return *self._expand(block.rows), self._array("data", "biuf", 1)

    def _csc(self, block: HostBlock) -> tuple[Array, Array, Array]:
        cols, rows = self._expand(block.cols)
        return rows, cols, self._array("data", "biuf", 1)

    def _coo(self, block: HostBlock) -> tuple[Array, Array, Array]:
        if "coords" in self.names:
            rows, cols = self._array("coords", "iu", 2)
        else:
            rows, cols = self._array("row", "iu", 1), self._array("col", "iu", 1)
        return rows, cols, self._array("data", "biuf", 1)

    def _bsr(self, block: HostBlock) -> tuple[Array, Array, Array]:
        values = self._array("data", "biuf", 3)
        count, height, width = values.shape
        rows, cols = self._expand(block.rows // max(height, 1))
        if len(cols) != count or (count and not 0 <= cols.min() <= cols.max() < block.cols):
            raise self.source.fault("its indices do not fit its blocks")
        which, down, across = np.nonzero(values)
        return rows[which] * height + down, cols[which] * width + across, values[values != 0]

    def _dia(self, block: HostBlock) -> tuple[Array, Array, Array]:
        values, offsets = self._array("data", "biuf", 2), self._array("offsets", "iu", 1)
        if len(offsets) != len(values):
            raise self.source.fault("its offsets and its diagonals differ in number")
        which, cols = np.nonzero(values[:, : block.cols])
        rows = cols - offsets[which]
        inside = (rows >= 0) & (rows < block.rows)  # the rest is padding
        return rows[inside], cols[inside], values[which, cols][inside]

    def _expand(self, lines: int) -> tuple[Array, Array]:
        """Each entry's line, and its index within that line."""
        starts, indices = self._array("indptr", "iu", 1), self._array("indices", "iu", 1)
        counts = np.diff(starts)
        fits = len(starts) == lines + 1 and starts[0] == 0 and starts[-1] == len(indices)
        if not fits or (counts < 0).any() or (starts < 0).any():
            raise self.source.fault("its indptr does not fit its shape and its indices")
        return np.repeat(np.arange(lines), counts), indices

    def _array(self, name: str, kinds: str, dimensions: int) -> Array:
        if f"{name}.npy" not in self.archive.namelist():
            raise self.source.fault(f"the sparse matrix lacks its array {name!r}")
        with self.archive.open(f"{name}.npy") as member:
            header = npy.read_header(self.source, member)
            if header.dtype.kind not in kinds or len(header.shape) != dimensions:
                raise self.source.fault(
                    f"{name!r} cannot be {header.dtype} of shape {header.shape}"
                )
            flat = npy.read_entries(self.source, member, header.dtype, math.prod(header.shape))
            self._require_end(member)
        array = flat.reshape(header.shape, order="F" if header.column_major else "C")
        return array.astype(np.int64) if kinds == "iu" else array

    def _require_end(self, member: Readable) -> None:
        """Reaching the end also tests the member's checksum."""
        if member.read(1):
            raise self.source.fault("an array is longer than its header says")
