"""Reads any rectangle of a native file, so that several processes can share the reading.

It does not map the file: the pages around each short row would count as the process's memory.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator

from f2core.backends import cpu
from f2core.base.blocks import HostBlock, bands, limbs_per_row
from f2core.engine import indexing
from f2core.interop import packed
from f2core.io.binary import native
from f2core.io.source import Hints, Source


class NativeFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        rows, cols = self.shape = native.read_header(source)
        self.row_bytes = 8 * limbs_per_row(cols)
        self.size = rows * self.row_bytes
        source.require_remaining(self.size + native.table_bytes(self.size))
        self.table = bytearray(native.table_bytes(self.size))
        self._read_into(memoryview(self.table), self.size)
        if source.stored_bytes > (end := native.HEADER_BYTES + self.size + len(self.table)):
            raise source.fault(f"the file goes on after the matrix ends, at byte {end}")
        changed = str(os.fstat(source.file.fileno()).st_mtime_ns).encode()
        self.digest = hashlib.sha256(native.header(rows, cols) + self.table + changed).digest()

    def check(self, rows: range) -> None:
        """Test the chunks that start within these rows."""
        first, end = (
            -(-row * self.row_bytes // native.CHUNK_BYTES) for row in (rows.start, rows.stop)
        )
        for start in range(
            first * native.CHUNK_BYTES, end * native.CHUNK_BYTES, native.CHUNK_BYTES
        ):
            data = bytearray(min(native.CHUNK_BYTES, self.size - start))
            self._read_into(memoryview(data), start)
            stored = self.table[native.table_bytes(start) : native.table_bytes(start + 1)]
            native.Chunk.examine(data, start, self.shape[1]).require_sound(self.source, stored)

    def read(self, rows: range, cols: range) -> HostBlock:
        start, stop = (
            cols.start - cols.start % 64,
            min(64 * limbs_per_row(cols.stop), self.shape[1]),
        )
        block = HostBlock.allocate(len(rows), stop - start)
        target, offset = packed.as_buffer(block), rows.start * self.row_bytes + start // 8
        run_bytes = len(target) if block.cols == self.shape[1] else 8 * limbs_per_row(block.cols)
        for row, run in enumerate(bands(len(target), run_bytes)):
            self._read_into(target[run.start : run.stop], offset + row * self.row_bytes)
        if block.cols == len(cols):
            return block
        inside = range(cols.start - start, cols.stop - start)
        return indexing.read(cpu.BACKEND, block, range(block.rows), inside)

    def _read_into(self, target: memoryview, offset: int) -> None:
        while target:
            count = os.preadv(self.source.file.fileno(), [target], native.HEADER_BYTES + offset)
            if count == 0:
                raise self.source.fault("the file was cut short while it was being read")
            target, offset = target[count:], offset + count


@contextlib.contextmanager
def opened(path: str) -> Iterator[NativeFile]:
    with open(path, "rb") as file:
        source = Source(file, path, Hints())
        source.codec = None  # so that a gzip file in its place is refused as not native
        yield NativeFile(source)
