"""The native format, `.f2`. docs/formats.md gives its layout. Every version must open for ever."""

import itertools
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from f2core.base.blocks import HostBlock, bands, limbs_per_row
from f2core.interop import conversion, packed
from f2core.io.binary.mapping import map_rows
from f2core.io.source import Source

# As in PNG, a transfer that changes line ends or drops the top bit spoils the magic.
MAGIC = b"\x89F2C\r\n\x1a\n"
UNFINISHED_MAGIC = b"\x89F2U\r\n\x1a\n"  # see unfinished.py
VERSION = 1
CHUNK_BYTES = 1 << 22

_FIELDS = struct.Struct("<8sI4xQQ28x")
_CHECKSUM = struct.Struct("<I")
HEADER_BYTES = _FIELDS.size + _CHECKSUM.size


def read(source: Source) -> HostBlock:
    rows, cols = read_header(source)
    size = 8 * rows * limbs_per_row(cols)
    if not (source.hints.mmap and size) or max(rows, cols) > conversion.LARGEST_DIMENSION:
        source.require_shape(rows, cols)
    source.require_remaining(size + table_bytes(size))
    mapped = source.hints.mmap and size > 0
    block = (
        map_rows(source.file, HEADER_BYTES, rows, cols)
        if mapped
        else HostBlock.allocate(rows, cols)
    )
    target, chunks = packed.as_buffer(block), []
    # A mapped file is checked through plain reads too, which leave none of it resident.
    for span in bands(size, CHUNK_BYTES):
        data = source.read_exactly(len(span), "rows")
        chunks.append(Chunk.examine(data, span.start, cols))
        if not mapped:
            target[span.start : span.stop] = data
    for chunk in chunks:
        chunk.require_sound(source, source.read_exactly(_CHECKSUM.size, "checksums"))
    source.require_end()
    return block


class Chunk(NamedTuple):
    """What was found in one chunk of the rows."""

    span: range
    checksum: int
    has_stray_bits: bool  # kernels rely on there being none, and any program may write a file

    @staticmethod
    def examine(data: bytes | bytearray, offset: int, cols: int) -> "Chunk":
        width = limbs_per_row(cols)
        last_limbs = np.frombuffer(data, np.uint64)[(width - 1 - offset // 8) % width :: width]
        has_stray_bits = cols % 64 != 0 and bool((last_limbs >> np.uint64(cols % 64)).any())
        return Chunk(range(offset, offset + len(data)), zlib.crc32(data), has_stray_bits)

    def require_sound(self, source: Source, stored_checksum: bytes | bytearray) -> None:
        where = f"bytes {HEADER_BYTES + self.span.start} to {HEADER_BYTES + self.span.stop}"
        if _CHECKSUM.pack(self.checksum) != stored_checksum:
            raise source.fault(f"the file is damaged: {where} do not match their checksum")
        if self.has_stray_bits:
            raise source.fault(f"{where} have ones past the last column")


def table_bytes(size: int) -> int:
    """Those of the checksums of `size` bytes of rows."""
    return _CHECKSUM.size * -(-size // CHUNK_BYTES)


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    return write_bands(block.rows, block.cols, [block])


def write_bands(rows: int, cols: int, blocks: Iterable[HostBlock]) -> Iterator[tuple[int, bytes]]:
    """For a matrix that is never in memory all at once."""
    yield 0, header(rows, cols)
    checksums = Checksums()
    for part in itertools.chain.from_iterable(map(_copied_chunks, blocks)):
        checksums.add(part)
        yield checksums.size // (8 * limbs_per_row(cols)), part
    yield rows, checksums.table()


def _copied_chunks(block: HostBlock) -> Iterator[bytes]:
    data = packed.as_buffer(block)
    for chunk in bands(len(data), CHUNK_BYTES):
        yield bytes(data[chunk.start : chunk.stop])


class Checksums:
    """Those of the chunks of the rows, whose bytes may come in parts of any size."""

    def __init__(self) -> None:
        self.size = 0
        self._sums: list[int] = []

    def add(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            if self.size % CHUNK_BYTES == 0:
                self._sums.append(0)
            taken = min(len(rest), CHUNK_BYTES - self.size % CHUNK_BYTES)
            self._sums[-1] = zlib.crc32(rest[:taken], self._sums[-1])
            self.size, rest = self.size + taken, rest[taken:]

    def table(self) -> bytes:
        return b"".join(map(_CHECKSUM.pack, self._sums))


def header(rows: int, cols: int) -> bytes:
    return with_checksum(_FIELDS.pack(MAGIC, VERSION, rows, cols))


def with_checksum(fields: bytes) -> bytes:
    return fields + _CHECKSUM.pack(zlib.crc32(fields))


def is_mappable(path: str) -> bool:
    if not os.path.isfile(path):  # a look into a pipe would use its bytes up
        return False
    with open(path, "rb") as file:
        return file.tell() == 0 and os.pread(file.fileno(), len(MAGIC), 0) == MAGIC


def refuse_unfinished(source: Source) -> None:
    if source.peek(len(UNFINISHED_MAGIC)) == UNFINISHED_MAGIC:
        raise source.fault("it holds only part of a product: run the same product again to end it")


def read_header(source: Source) -> tuple[int, int]:
    if source.peek(len(MAGIC)) != MAGIC:
        raise source.fault("it does not start as an f2 file does")
    source.rewind()
    fields = source.read_exactly(_FIELDS.size, "header")
    _, version, rows, cols = _FIELDS.unpack(fields)
    if version != VERSION:
        raise source.fault(
            f"it has format version {version}, and this release of f2core reads version "
            f"{VERSION}: upgrade f2core"
        )
    if source.read_exactly(_CHECKSUM.size, "header") != _CHECKSUM.pack(zlib.crc32(fields)):
        raise source.fault("the file is damaged: its header does not match its checksum")
    return rows, cols
