"""Sparse answers from sparse matrices, by reducing the columns in their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.matrix import Matrix
from f2core.backends.cpu import ordered_reduction
from f2core.base.blocks import Indices, require_memory
from f2core.base.sparse_rows import SparseMatrix, SparseRows
from f2core.interop import sparse, sparse_matrices
from f2core.sparse import dense_input

COPIES = 4  # of an integer for each column, while a result is built


def lows(s: Any) -> Indices:
    """For each column of `reduce(s)`, the row of its last one, or -1.

    For a filtration's boundary matrix, cell j ends the class that cell `lows(s)[j]` began.

    Raises:
        MemoryError: If the reduced columns would not fit.

    Example:
        >>> from f2core.sparse import lows
        >>> lows([[1, 1, 0], [1, 0, 1], [0, 1, 1]]).tolist()
        [1, 2, -1]
    """
    columns = _columns(s)
    found = ordered_reduction.lows(columns)
    assert found is not None
    result, paired = np.full(columns.shape[0], -1), np.flatnonzero(found >= 0)
    result[columns.row_numbers[paired]] = columns.column_numbers[found[paired]]
    return result


def reduce(s: Any, *, transform: bool = False) -> Any:
    """Adds earlier columns to later ones until no two end in the same row.

    The result is a `csc_array` r. With `transform` it is (r, v), where s @ v == r mod 2 and v is
    unit upper triangular.

    Raises:
        MemoryError: If the result would not fit.
        ImportError: If SciPy is not installed.

    Example:
        >>> from f2core.sparse import reduce
        >>> r, v = reduce([[1, 1, 0], [1, 0, 1], [0, 1, 1]], transform=True)
        >>> r.toarray()[:, 2].tolist(), v.toarray()[:, 2].tolist()
        ([0, 0, 0], [1, 1, 1])
    """
    scipy, columns = sparse.import_scipy("reduce()"), _columns(s)
    of_r, of_v = ordered_reduction.reduce(columns, r=True, v=transform)
    cols, rows = columns.shape
    starts = _starts(of_r, columns.row_numbers, cols, 0)
    items = _renumbered(of_r, columns.column_numbers, rows)
    r = scipy.csc_array(_entries(items, starts), (rows, cols))
    if not transform:
        return r
    return r, scipy.csc_array(_entries(*_with_units(of_v, columns)), (cols, cols))


def null_space(s: Any, *, left: bool = False) -> Any:
    """A `csr_array` whose rows are a basis of the x with s @ x == 0, or with `left`, x @ s == 0.

    The rows end in distinct columns, which ascend.

    Raises:
        MemoryError: If the basis would not fit.
        ImportError: If SciPy is not installed.

    Example:
        >>> from f2core.sparse import null_space
        >>> null_space([[1, 1, 0, 0], [0, 1, 1, 0]]).toarray().tolist()
        [[1, 1, 1, 0], [0, 0, 0, 1]]
    """
    scipy, columns = sparse.import_scipy("null_space()"), _columns(s, of_transpose=left)
    items, starts = _with_units(ordered_reduction.reduce(columns, r=False, v=True)[1], columns)
    starts = np.append(starts[:-1][starts[:-1] < starts[1:]], len(items))
    return scipy.csr_array(_entries(items, starts), (len(starts) - 1, columns.shape[0]))


def _columns(s: Any, *, of_transpose: bool = False) -> SparseMatrix:
    """The matrix whose rows list them."""
    if sparse.is_sparse(s):
        columns = sparse_matrices.from_scipy(s, as_transpose=not of_transpose)
    else:
        columns = dense_input.listed(Matrix(s) if of_transpose else Matrix(s).T)
    require_memory("a result with a place for each column", columns.shape[0], 64, COPIES)
    return columns


def _starts(lines: SparseRows, numbers: Indices, count: int, other_weight: int) -> Indices:
    """Of `count` lines, among which these lie at `numbers`."""
    starts = np.full(count + 1, other_weight)
    starts[0], starts[numbers + 1] = 0, np.diff(lines.starts)
    return np.cumsum(starts, out=starts)


def _renumbered(lines: SparseRows, numbers: Indices, size: int) -> NDArray[Any]:
    if len(numbers) == size:
        return lines.columns
    return numbers.astype(np.int32 if size < 2**31 else np.int64)[lines.columns]


def _with_units(v: SparseRows, columns: SparseMatrix) -> tuple[NDArray[Any], Indices]:
    """The items and starts of v, with a unit vector for each zero column of the matrix."""
    numbers, count = columns.row_numbers, columns.shape[0]
    units = np.delete(np.arange(count), numbers)
    starts, items = _starts(v, numbers, count, 1), _renumbered(v, numbers, count)
    if len(units):
        items = np.insert(items, starts[units] - np.arange(len(units)), units)
    return items, starts


def _entries(items: NDArray[Any], starts: Indices) -> tuple[NDArray[Any], ...]:
    """SciPy would widen the items to the type of the starts."""
    narrow = starts.astype(items.dtype) if len(items) < 2**31 else starts
    return np.ones(len(items), np.uint8), items, narrow
