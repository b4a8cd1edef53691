"""The native format, `.f2`. docs/formats.md gives its layout. Every version must open for ever."""

import mmap
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from f2core import conversion
from f2core.blocks import HostBlock, bands, limb_count
from f2core.formats.source import Source
from f2core.interop import packed

# As in PNG, a transfer that changes line ends or drops the top bit spoils the magic.
MAGIC = b"\x89F2C\r\n\x1a\n"
VERSION = 1
CHUNK_BYTES = 1 << 22

_FIELDS = struct.Struct("<8sI4xQQ28x")
_CHECKSUM = struct.Struct("<I")
HEADER_BYTES = _FIELDS.size + _CHECKSUM.size


def read(source: Source) -> HostBlock:
    rows, cols = _read_header(source)
    size = 8 * rows * limb_count(cols)
    if not (source.hints.mmap and size) or max(rows, cols) > conversion.LARGEST_DIMENSION:
        source.require_shape(rows, cols)
    source.require_remaining(size + _CHECKSUM.size * -(-size // CHUNK_BYTES))
    mapped = source.hints.mmap and size > 0
    block = _map(source, rows, cols) if mapped else HostBlock.allocate(rows, cols)
    target, checksums = packed.as_buffer(block), []
    # A mapped file is checked through plain reads too, which leave none of it resident.
    for chunk in bands(size, CHUNK_BYTES):
        data = source.read_exactly(len(chunk), "rows")
        checksums.append((chunk, zlib.crc32(data), _has_stray_bits(data, chunk.start, cols)))
        if not mapped:
            target[chunk.start : chunk.stop] = data
    for chunk, found, has_strays in checksums:
        where = f"bytes {HEADER_BYTES + chunk.start} to {HEADER_BYTES + chunk.stop}"
        if _CHECKSUM.pack(found) != source.read_exactly(_CHECKSUM.size, "checksums"):
            raise source.fault(f"the file is damaged: {where} do not match their checksum")
        if has_strays:
            raise source.fault(f"{where} have ones past the last column")
    source.require_end()
    return block


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    fields = _FIELDS.pack(MAGIC, VERSION, block.rows, block.cols)
    yield 0, fields + _CHECKSUM.pack(zlib.crc32(fields))
    data, checksums = packed.as_buffer(block), []
    for chunk in bands(len(data), CHUNK_BYTES):
        part = bytes(data[chunk.start : chunk.stop])
        checksums.append(_CHECKSUM.pack(zlib.crc32(part)))
        yield block.rows * chunk.stop // len(data), part
    yield block.rows, b"".join(checksums)


def _read_header(source: Source) -> tuple[int, int]:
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


def _map(source: Source, rows: int, cols: int) -> HostBlock:
    pages = mmap.mmap(source.file.fileno(), 0, access=mmap.ACCESS_READ)
    limbs = np.frombuffer(pages, np.uint64, rows * limb_count(cols), HEADER_BYTES)
    return HostBlock(limbs.reshape(rows, limb_count(cols)), cols)


def _has_stray_bits(data: bytes, offset: int, cols: int) -> bool:
    """Kernels rely on there being none, and another program may have written the file."""
    width = limb_count(cols)
    last_limbs = np.frombuffer(data, np.uint64)[(width - 1 - offset // 8) % width :: width]
    return cols % 64 != 0 and bool((last_limbs >> np.uint64(cols % 64)).any())
