"""Building a matrix out of others. A 1-D array counts as one row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from f2core.algebra.matrix import Matrix, as_matrices, as_operand
from f2core.base.blocks import bands

# A Kronecker product is built in tiles, which bounds its index arrays and temporaries.
TILE_SIDE, TILE_ENTRIES = 1 << 18, 1 << 28


def hstack(matrices: Iterable[Any]) -> Matrix:
    """The `matrices` side by side. A 1-D array counts as one row.

    Raises:
        ValueError: If there are none, or their heights or devices differ.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> f2core.hstack([Matrix.identity(2), [[1], [1]]])
        Matrix(2x3 over GF(2), device='cpu')
        [1 0 1]
        [0 1 1]
    """
    return block([list(matrices)])


def vstack(matrices: Iterable[Any]) -> Matrix:
    """The `matrices` one above another. A 1-D array counts as one row.

    Raises:
        ValueError: If there are none, or their widths or devices differ.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> f2core.vstack([Matrix.identity(2), [1, 1]])
        Matrix(3x2 over GF(2), device='cpu')
        [1 0]
        [0 1]
        [1 1]
    """
    return block([[part] for part in matrices])


def block(blocks: Sequence[Sequence[Any]]) -> Matrix:
    """The matrix assembled from `blocks`, a list of rows of matrices. A flat list is one row.

    Raises:
        ValueError: If the shapes do not fit, or the matrices are on different devices.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> one, zero = Matrix.identity(2), Matrix.zeros(2, 2)
        >>> f2core.block([[zero, one], [one, one]]).to_supports()
        [[2], [3], [0, 2], [1, 3]]
    """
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
    """The Kronecker product: block (i, j) is `b` where a[i, j] is 1, and zero elsewhere.

    Raises:
        ValueError: If the two are on different devices.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> f2core.kron(Matrix.identity(2), [[1, 1]])
        Matrix(2x4 over GF(2), device='cpu')
        [1 1 0 0]
        [0 0 1 1]
    """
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
