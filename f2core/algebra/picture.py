"""A PNG of a matrix's pattern: ones are dark. Large matrices are shaded by density."""

import itertools
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from f2core.backends.protocol import transposed
from f2core.base.blocks import bands
from f2core.engine import indexing
from f2core.engine.storage import Storage

SIDE = 512  # the most pixels either way
LARGEST_ENTRY, THINNEST_SIDE = 16, 32  # in pixels
FAINTEST = 0.3  # a pixel that covers any one is at least this dark, so sparse patterns show
TILE_ROWS, TILE_COLS = 1 << 16, 1 << 16


def png(storage: Storage) -> bytes:
    if 0 in storage.shape:
        raise ValueError(f"a matrix of shape {storage.shape} has no entries to draw")
    density = _densities(storage)
    ink = np.where(density > 0, FAINTEST + (1 - FAINTEST) * density, 0)
    pixels = np.rint(255 * (1 - (ink.T if storage.transposed else ink))).astype(np.uint8)
    zoom = min(SIDE // max(pixels.shape), LARGEST_ENTRY)
    return _encode(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))


def _densities(storage: Storage) -> NDArray[np.float64]:
    """The share of ones in each cell of the block as it lies. Its own device does the counting."""
    backend, block = storage.backend, storage.block
    step = -(-max(storage.shape) // SIDE)
    down, across = (_edges(size, step) for size in (block.rows, block.cols))
    counts = np.zeros((len(down) - 1, len(across) - 1))
    for cols in bands(block.cols, TILE_COLS):
        cells = np.searchsorted(across, np.arange(cols.start, cols.stop), side="right") - 1
        for cell, (top, bottom) in enumerate(itertools.pairwise(down.tolist())):
            for rows in bands(bottom - top, TILE_ROWS):
                tile = indexing.read(backend, block, range(top + rows.start, top + rows.stop), cols)
                weights = backend.count_row_ones(transposed(backend, tile))
                counts[cell] += np.bincount(cells, weights, counts.shape[1])
    density: NDArray[np.float64] = counts / np.outer(np.diff(down), np.diff(across))
    return density


def _edges(size: int, step: int) -> NDArray[np.int64]:
    cells = max(-(-size // step), min(size, THINNEST_SIDE))
    return np.array([size * edge // cells for edge in range(cells + 1)], np.int64)


def _encode(pixels: NDArray[np.uint8]) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    height, width = pixels.shape
    eight_bit_grey = struct.pack(">IIBxxxx", width, height, 8)
    unfiltered_rows = np.pad(pixels, ((0, 0), (1, 0))).tobytes()
    chunks = (b"IHDR", eight_bit_grey), (b"IDAT", zlib.compress(unfiltered_rows)), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)
