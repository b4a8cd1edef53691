"""A sparse matrix times a dense one, or times a vector."""

from typing import Any

import numpy as np

from f2core.algebra.internals import snapshot_of, wrap
from f2core.algebra.matrix import Matrix, as_factor, common_device
from f2core.base.sparse_rows import SparseMatrix, SparseRows
from f2core.engine.storage import Storage
from f2core.sparse.dense_input import as_sparse_or_dense


def matmul(s: Any, m: Any) -> Any:
    """s @ m over GF(2), on the device of `m`. A 1-D `m` gives a 1-D `uint8` array.

    Raises:
        ValueError: If the shapes do not fit.

    Example:
        >>> from scipy.sparse import csr_array
        >>> from f2core import sparse
        >>> sparse.matmul(csr_array([[1, 1, 0], [0, 1, 1]]), [1, 1, 0])
        array([0, 1], dtype=uint8)
    """
    a, (given, is_vector) = as_sparse_or_dense(s), as_factor(m, common_device(m))
    depth = given.shape[1] if is_vector else len(given)
    if depth != a.shape[1]:
        raise ValueError(f"s has shape {a.shape}, so m needs {a.shape[1]} rows, not {depth}")
    if isinstance(a, Matrix):
        return a.to(given.device) @ (given[0] if is_vector else given)
    if not is_vector:
        return multiply(a, given)
    result = np.zeros(a.shape[0], np.uint8)
    result[a.row_numbers] = multiply_rows(a.occupied, given[:, a.column_numbers].T).T[0]
    return result


def multiply(a: SparseMatrix, m: Matrix) -> Matrix:
    used = m if a.occupied.cols == len(m) else m[a.column_numbers]
    sums = multiply_rows(a.occupied, used)
    if len(sums) == a.shape[0]:
        return sums
    result = Matrix.zeros(a.shape[0], m.shape[1], device=m.device)
    result[a.row_numbers] = sums
    return result


def multiply_rows(a: SparseRows, m: Matrix) -> Matrix:
    source = snapshot_of(m).untransposed()
    target = source.backend.empty(a.rows, m.shape[1])
    source.backend.sparse_product(a)(target, source.block)
    return wrap(Storage(source.backend, target))
