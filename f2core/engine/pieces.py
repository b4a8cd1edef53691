"""Cuts a product of host matrices into pieces that fit in memory.

A mapped file may be larger than memory, and so may Strassen's workspace for it, or its transpose.
"""

import itertools
from collections.abc import Iterator

from f2core.backends import cpu
from f2core.base import host_memory
from f2core.base.blocks import Shape, bands, limbs_per_row
from f2core.engine import indexing
from f2core.engine.storage import Storage

# A piece of each matrix is held at once, beside the product's workspace and the result.
PIECE_BYTES = min(host_memory.USABLE_BYTES // 16, 2 << 30)


def is_oversized(storage: Storage) -> bool:
    """Whether it is a mapped file of more than a piece."""
    return storage.is_mapped and storage.on_host.limbs.nbytes > PIECE_BYTES


def piece_shape(shape: Shape, limit: int) -> Shape:
    """Halves the longest side of the largest matrix until none has more than `limit` bytes."""
    sides = list(shape)
    while True:
        size, *axes = max(
            (8 * sides[down] * limbs_per_row(sides[across]), down, across)
            for down, across in ((0, 1), (1, 2), (0, 2))
        )
        longest = max(axes, key=sides.__getitem__)
        if size <= limit or sides[longest] <= 64:
            return sides[0], sides[1], sides[2]
        sides[longest] = 64 * -(-sides[longest] // 128)


def cut(shape: Shape) -> Iterator[tuple[range, range, list[range]]]:
    """The rows and columns of each piece of the result, and the ranges of k that it sums."""
    rows, depth, cols = map(bands, shape, piece_shape(shape, PIECE_BYTES))
    return ((down, across, depth) for down, across in itertools.product(rows, cols))


def window(storage: Storage, rows: range, cols: range) -> Storage:
    """Part of a matrix, for reading. `cols` and `rows` start at multiples of 64."""
    if storage.transposed:
        rows, cols = cols, rows
    block = storage.on_host.window(rows, cols)
    return Storage(cpu.BACKEND, block, storage.transposed)


def in_memory(storage: Storage) -> Storage:
    """The same part in contiguous, ordinary memory, which is what a GPU can fetch quickly."""
    block = storage.on_host
    if block.limbs.flags.writeable and block.limbs.flags.c_contiguous:
        return storage
    whole = indexing.read(cpu.BACKEND, block, range(block.rows), range(block.cols))
    return Storage(cpu.BACKEND, whole, storage.transposed)
