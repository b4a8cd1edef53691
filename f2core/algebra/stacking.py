"""Building a matrix out of others. A 1-D array counts as one row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from f2core.algebra.matrix import Matrix, as_matrices, as_operand
from f2core.base.blocks import bands

# A Kronecker product is built in tiles, which bounds its index arrays and temporaries.
TILE_SIDE, TILE_ENTRIES = 1 << 18, 1 << 28


def hstack(matrices: Iterable[Any]) -> Matrix:
    """The matrices side by side."""
    return block([list(matrices)])


def vstack(matrices: Iterable[Any]) -> Matrix:
    """The matrices one above another."""
    return block([[part] for part in matrices])


def block(blocks: Sequence[Sequence[Any]]) -> Matrix:
    """The matrix assembled from a list of rows of blocks. A flat list of matrices is one row."""
    if not isinstance(blocks, list | tuple):
        raise TypeError(f"block takes a list of lists of matrices, not {type(blocks).__name__}")
    rows = blocks if all(isinstance(row, list | tuple) for row in blocks) else [blocks]
    if not rows or not all(rows):
        raise ValueError("there is nothing to stack: every row needs at least one matrix")
    parts = iter(_as_parts(*(part for row in rows for part in row)))
    grid = [[next(parts) for _ in row] for row in rows]
    for row in grid:
        _require_equal([len(part) for part in row], "matrices side by side", "rows")
    widths = [sum(part.shape[1] for part in row) for row in grid]
    _require_equal(widths, "matrices one above another", "columns")

    result = Matrix.zeros(sum(len(row[0]) for row in grid), widths[0], device=grid[0][0].device)
    top = 0
    for row in grid:
        left, bottom = 0, top + len(row[0])
        for part in row:
            result[top:bottom, left : left + part.shape[1]] = part
            left += part.shape[1]
        top = bottom
    return result


def kron(a: Any, b: Any) -> Matrix:
    """The Kronecker product: block (i, j) is `b` where a[i, j] is 1, and zero elsewhere."""
    left, right = _as_parts(a, b)
    height, width = right.shape
    result = Matrix.zeros(len(left) * height, left.shape[1] * width, device=left.device)
    for cols in bands(result.shape[1] if len(result) else 0, TILE_SIDE):
        outer_cols, inner_cols = np.divmod(np.arange(cols.start, cols.stop), width)
        stretched, repeated = left[:, outer_cols], right[:, inner_cols]
        for rows in bands(len(result), min(TILE_SIDE, TILE_ENTRIES // len(cols))):
            outer_rows, inner_rows = np.divmod(np.arange(rows.start, rows.stop), height)
            tile = stretched[outer_rows]
            tile &= repeated[inner_rows]
            result[rows.start : rows.stop, cols.start : cols.stop] = tile
    return result


def _as_parts(*parts: Any) -> list[Matrix]:
    arrays = map(as_operand, parts)
    return as_matrices(*(p[None, :] if len(p.shape) == 1 else p for p in arrays))


def _require_equal(sizes: list[int], parts: str, lines: str) -> None:
    for index, size in enumerate(sizes):
        if size != sizes[0]:
            raise ValueError(
                f"{parts} need equally many {lines}, but the first has {sizes[0]} "
                f"and number {index} has {size}"
            )
