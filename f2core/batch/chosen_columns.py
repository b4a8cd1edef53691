"""One matrix, and many choices among its columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core import interop
from f2core.algebra.internals import snapshot_of, wrap
from f2core.algebra.matrix import Matrix, as_matrices, common_device
from f2core.backends.operations.columns import ColumnLists, ColumnRanks, SolveInColumns
from f2core.base import dlpack
from f2core.base.blocks import Indices, Mask
from f2core.batch import column_lists, one_by_one
from f2core.batch.matrix_batch import rows_for_each
from f2core.engine.storage import Storage
from f2core.interop import fields

MOST_COLUMNS = 2**31 - 1


def column_ranks(a: Any, columns: Any) -> Indices:
    """The rank of each choice of the columns of `a`, as a NumPy array.

    Args:
        columns: A row for each choice: a list of column numbers, an array of those padded by -1, or
            a mask of bools.

    Raises:
        IndexError: If there is no such column.
        ValueError: If integers could be a mask as well as column numbers.

    Example:
        >>> from f2core.batch import column_ranks
        >>> column_ranks([[1, 1, 0, 1], [0, 1, 1, 1]], [[1, 3], [0, 1]])
        array([1, 2])
    """
    matrix = on_common_device(a, columns)
    choices = _choices(columns, matrix)
    (rows, cols), (count, length) = matrix.shape, _shape(choices)
    ranks = np.zeros(count, np.int64)
    if rows * cols * count * length:
        transposed = snapshot_of(matrix.T).untransposed()
        batch = ColumnRanks(count, transposed.block, _argument(choices), ranks)
        one_by_one.run(batch, transposed.backend)
    return ranks


def solve_in_columns(a: Any, b: Any, columns: Any) -> tuple[Matrix, Mask]:
    """(x, solved), with a @ x[i] == b[i] where solved, and otherwise x[i] zero.

    Row i of `x` is zero except at the independent columns of choice i, taken greedily in order.
    `b` has a row for each choice, and `columns` is as for `column_ranks`.

    Raises:
        IndexError: If there is no such column.
        ValueError: If the shape of `b` does not fit, or as for `column_ranks`.

    Example:
        >>> from f2core.batch import solve_in_columns
        >>> h = [[1, 1, 0, 1], [0, 1, 1, 1]]
        >>> x, solved = solve_in_columns(h, [[1, 0], [1, 0]], [[1, 3], [2, 1]])
        >>> x.to_supports(), solved.tolist()
        ([[], [1, 2]], [False, True])
    """
    matrix = on_common_device(a, b, columns)
    choices = _choices(columns, matrix)
    (rows, cols), (count, length) = matrix.shape, _shape(choices)
    right = rows_for_each(matrix, b, count, rows, "choice")
    if rows * cols * count * length == 0:
        return Matrix.zeros(count, cols, device=matrix.device), right.count_nonzero(1) == 0
    transposed, shots = snapshot_of(matrix.T).untransposed(), snapshot_of(right).untransposed()
    backend = transposed.backend
    x, solved = backend.empty(count, cols), np.empty(count, np.bool_)
    batch = SolveInColumns(count, transposed.block, _argument(choices), shots.block, x, solved)
    one_by_one.run(batch, backend)
    return wrap(Storage(backend, x)), solved


def on_common_device(a: Any, *others: Any) -> Matrix:
    matrix = Matrix(a, device=common_device(a, *others))
    if matrix.shape[1] > MOST_COLUMNS:
        raise ValueError(f"a has {matrix.shape[1]} columns, and at most {MOST_COLUMNS} are allowed")
    return matrix


def _shape(choices: Storage | ColumnLists) -> tuple[int, int]:
    return choices.shape if isinstance(choices, Storage) else (choices.rows, choices.cols)


def _argument(choices: Storage | ColumnLists) -> Any:
    return choices.block if isinstance(choices, Storage) else choices


def _choices(columns: Any, a: Matrix) -> Storage | ColumnLists:
    """A snapshot of masks on the device of `a`, or lists."""
    cols = a.shape[1]
    if isinstance(columns, Iterable) and not hasattr(columns, "shape"):
        rows = _rows(columns, cols)
        if not rows or rows[0].dtype.kind != "b":
            return column_lists.checked(rows, cols)
        columns = np.stack(rows)
    elif not isinstance(columns, Matrix):
        columns = interop.as_entries(columns)
        is_on_gpu = interop.home_of(columns) is not None
        if is_on_gpu and dlpack.Borrowed(columns, dlpack.UNKNOWN_STREAM).family != "bool":
            raise TypeError("choices on a GPU must be bools: move column numbers to the host")
    if len(columns.shape) != 2:
        raise ValueError(f"columns needs a row for each choice, not shape {tuple(columns.shape)}")
    if isinstance(columns, np.ndarray) and columns.dtype.kind != "b":
        return column_lists.checked(columns, cols)
    if interop.sparse.is_sparse(columns):
        if columns.dtype.kind != "b":
            raise TypeError(f"a sparse matrix of choices must hold bools, not {columns.dtype}")
        columns = interop.sparse.as_mask(columns)
    if columns.shape[1] != cols:
        raise ValueError(f"the mask of each choice needs {cols} entries, not {columns.shape[1]}")
    return snapshot_of(as_matrices(a, columns)[1]).untransposed()


def _rows(choices: Iterable[Any], cols: int) -> list[NDArray[Any]]:
    """All masks, or all column numbers."""
    fields.require_parity(choices := list(choices))
    rows = [np.asarray(choice) for choice in choices]
    is_mask = any(row.dtype.kind == "b" for row in rows)
    for i, row in enumerate(rows):
        if row.ndim != 1 or (row.size and row.dtype.kind not in ("b" if is_mask else "iu")):
            wanted = "a mask, as others are" if is_mask else "a list of column numbers or a mask"
            raise TypeError(f"choice {i} must be {wanted}, not {row.dtype} of shape {row.shape}")
        if is_mask and len(row) != cols:
            raise ValueError(f"the mask of choice {i} needs {cols} entries, not {len(row)}")
    return rows
