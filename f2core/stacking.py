"""Building a matrix out of others."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from f2core import conversion
from f2core.matrix import Matrix, as_matrices


def hstack(matrices: Iterable[Any]) -> Matrix:
    """The matrices side by side."""
    return block([list(matrices)])


def vstack(matrices: Iterable[Any]) -> Matrix:
    """The matrices one above another. A 1-D array counts as a row."""
    parts = (
        m if isinstance(m, Matrix) else np.atleast_2d(conversion.as_array(m)) for m in matrices
    )
    return block([[part] for part in parts])


def block(blocks: Sequence[Sequence[Any]]) -> Matrix:
    """The matrix assembled from a list of rows of blocks. A flat list of matrices is one row."""
    if not isinstance(blocks, list | tuple):
        raise TypeError(f"block takes a list of lists of matrices, not {type(blocks).__name__}")
    rows = blocks if all(isinstance(row, list | tuple) for row in blocks) else [blocks]
    if not rows or not all(rows):
        raise ValueError("there is nothing to stack: every row needs at least one matrix")
    parts = iter(as_matrices(*(part for row in rows for part in row)))
    grid = [[next(parts) for _ in row] for row in rows]
    for row in grid:
        if len({len(part) for part in row}) > 1:
            shapes = ", ".join(str(part.shape) for part in row)
            raise ValueError(f"matrices side by side need equally many rows, not shapes {shapes}")
    widths = [sum(part.shape[1] for part in row) for row in grid]
    if len(set(widths)) > 1:
        raise ValueError(f"stacked matrices need equally many columns, not {widths}")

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
    left, right = as_matrices(a, b)
    (rows, cols), (height, width) = left.shape, right.shape
    # Allocated first, so that an impossible size fails before any index array is built.
    result = Matrix.zeros(rows * height, cols * width, device=left.device)
    if 0 in result.shape:
        return result
    del result
    outer_cols, inner_cols = np.divmod(np.arange(cols * width), width)
    outer_rows, inner_rows = np.divmod(np.arange(rows * height), height)
    product: Matrix = left[:, outer_cols][outer_rows]
    product &= right[:, inner_cols][inner_rows]
    return product
