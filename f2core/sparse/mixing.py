"""The random matrices D and E, which keep block Lanczos from vectors orthogonal to themselves.

Over GF(2), Bᵀ B is zero if every row of B comes twice, and its square is zero if every column does.
Bᵀ D B and its product with E nearly keep the rank of B. A checkpoint stores only the key, so the
same arguments must give the same matrix in every release.
"""

from collections.abc import Callable

import numpy as np

from f2core.backends import cpu
from f2core.backends.protocol import Backend
from f2core.base.blocks import B, Limbs
from f2core.base.sparse_rows import SparseRows

PERMUTATIONS = 2
INDEX_MASK = np.uint64(2**31 - 1)


def symmetric(size: int, key: int) -> SparseRows:
    """A random diagonal, plus random permutations and their inverses. Columns may repeat."""
    # Arrays are changed in place, since new memory takes longer than the work on it.
    numbers = np.arange(size, dtype=np.int32)
    columns = np.empty((size, 2 * PERMUTATIONS + 1), np.int32)
    for index in range(PERMUTATIONS):
        ranks = _draw(size, key, index + 1)
        ranks &= ~INDEX_MASK
        ranks |= numbers.view(np.uint32)
        ranks.sort()
        ranks &= INDEX_MASK
        order = ranks.view(np.int64)
        columns[:, 2 * index], columns[:, 2 * index + 1][order] = order, numbers
    columns[:, -1], is_kept = numbers, np.ones(columns.shape, bool)
    is_kept[:, -1] = _draw(size, key, 0).astype(np.uint8) & 1
    starts = np.zeros(size + 1, np.int64)
    np.add(is_kept[:, -1], 2 * PERMUTATIONS, out=starts[1:])
    return SparseRows(np.cumsum(starts, out=starts), columns[is_kept], size)


def power(backend: Backend[B], a: SparseRows, exponent: int) -> Callable[[B, B], None]:
    """The product with an odd power, whose weight grows exponentially and its cost linearly."""
    once = backend.sparse_product(a)

    def multiply(target: B, source: B) -> None:
        once(target, source)
        for _ in range(exponent // 2):
            between = backend.empty(target.rows, target.cols)
            once(between, target)
            once(target, between)

    return multiply


def _draw(size: int, key: int, row: int) -> Limbs:
    return cpu.random_window(key, range(row, row + 1), range(64 * size)).limbs.reshape(-1)
