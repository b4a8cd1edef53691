"""`kernel_vectors` and `solve`: by elimination where the dense core is small, or else by Lanczos.

The matrix alone decides which, so a seed gives the same bits on every machine.
"""

import contextlib
import os
from typing import Any

import numpy as np

from f2core.algebra import linalg, solving, sparse_reduction
from f2core.algebra.matrix import Matrix, Vector, as_factor, common_device
from f2core.algebra.stacking import vstack
from f2core.base.sparse_rows import SparseMatrix
from f2core.errors import InconsistentSystemError
from f2core.interop import sparse_matrices
from f2core.interop.conversion import generator_key, natural_number
from f2core.io import Path
from f2core.sparse import dense_input, iterative
from f2core.sparse.checkpoint import Checkpoint, Position
from f2core.sparse.lanczos import State
from f2core.sparse.product import multiply, multiply_rows

MOST_CORE_BITS = 1 << 31
# An elimination cannot go on after a kill, so with a checkpoint only a brief one will do.
MOST_CORE_BITS_WITH_CHECKPOINT = 1 << 24


def kernel_vectors(
    s: Any,
    count: int = 64,
    *,
    left: bool = False,
    seed: int | None = None,
    checkpoint: Path | None = None,
) -> Matrix:
    """Up to `count` independent rows x with s @ x == 0, as a host `Matrix`. Each is checked.

    Fewer come back only if the kernel has no more, but for a chance of about 1 in 2^40.

    Args:
        left: Seek x @ s == 0 instead.
        seed: It gives the same vectors on every backend.
        checkpoint: A path, from which the same call goes on after a kill. It is removed at the end.

    Raises:
        FormatError: If the checkpoint is damaged, or belongs to another matrix.
        ValueError: If `count` is negative, or the checkpoint had another seed.
        numpy.linalg.LinAlgError: If block Lanczos breaks down four times.

    Example:
        >>> from scipy.sparse import eye_array
        >>> from f2core import sparse
        >>> path = eye_array(999, 1000) + eye_array(999, 1000, k=1)
        >>> sparse.kernel_vectors(path).count_nonzero(axis=1)
        array([1000])
    """
    count, key = natural_number("count", count), generator_key(seed)
    # Only block Lanczos can go on after a kill.
    a = dense_input.as_sparse_or_dense(s, must_list=checkpoint is not None)
    if isinstance(a, Matrix):
        dense = a.T if left else a
        vectors = dense_input.kernel_vectors(dense, count, key)
        if dense @ vectors.T != 0 or linalg.rank(vectors) != len(vectors):
            raise _fault("kernel vectors")
        return vectors.to("cpu")
    a, other = (sparse_matrices.transposed(a), a) if left else (a, None)
    store = None if checkpoint is None else Checkpoint(os.fsdecode(checkpoint), a)
    saved = store.read() if store else None
    if store and saved and seed is not None and saved[0].key != key:
        raise ValueError(
            f"{store.file.path}: that run had another seed: give the same one, or none"
        )
    most_bits = MOST_CORE_BITS_WITH_CHECKPOINT if store else MOST_CORE_BITS
    if reduction := None if saved else sparse_reduction.reduce(a, most_bits):
        vectors = reduction.kernel_vectors(count, key)
    else:
        position, state = saved or (iterative.first_position(key, a.occupied.cols), None)
        transpose = other or sparse_matrices.transposed(a)
        vectors = _iterated(a, transpose, count, position, state, store)
    sums = multiply_rows(a.occupied, vectors[:, a.column_numbers].T)
    if sums != 0 or linalg.rank(vectors) != len(vectors):
        raise _fault("kernel vectors")
    if store:
        store.file.remove()
    return vectors


def _iterated(
    a: SparseMatrix,
    transpose: SparseMatrix,
    count: int,
    position: Position,
    state: State | None,
    store: Checkpoint | None,
) -> Matrix:
    cols, used = a.shape[1], a.column_numbers
    # Each zero column gives a vector for nothing.
    zeros = np.setdiff1d(np.arange(min(cols, len(used) + count)), used, True)[:count]
    missing = count - len(zeros)
    found = iterative.kernel_vectors(
        a.occupied, transpose.occupied, missing, position, state, store
    )[:missing]
    spread = Matrix.zeros(len(found), cols)
    spread[:, used] = found
    return vstack([spread, Matrix.from_supports(zeros[:, None], cols)])


def solve(s: Any, b: Any) -> Any:
    """Some x with s @ x == b, checked, on the device of `b`. A 1-D `b` gives a 1-D `uint8` array.

    Raises:
        InconsistentSystemError: Only where it is proven that there is none.
        ValueError: If the shapes do not fit.
        numpy.linalg.LinAlgError: If block Lanczos breaks down four times.

    Example:
        >>> from scipy.sparse import csr_array
        >>> from f2core import sparse
        >>> sparse.solve(csr_array([[1, 1], [0, 1]]), [0, 1])
        array([1, 1], dtype=uint8)
    """
    a, (given, is_vector) = dense_input.as_sparse_or_dense(s), as_factor(b, common_device(b))
    right = given.to("cpu")
    if (height := right.shape[is_vector]) != a.shape[0]:
        raise ValueError(f"s has shape {a.shape}, so b needs {a.shape[0]} rows, not {height}")
    if isinstance(a, Matrix):
        a, wanted = a.to(given.device), given[0] if is_vector else given
        x = solving.solve(a, wanted)
        if not np.all(a @ x == wanted):
            raise _fault("a solution")
        return x
    return _solve_vector(a, right) if is_vector else _checked_solution(a, right).to(given.device)


def _solve_vector(a: SparseMatrix, row: Matrix) -> Vector:
    """Within the occupied part, since a column takes a limb for each entry."""
    shape, used = (a.occupied.rows, a.occupied.cols), row[:, a.row_numbers]
    if used.count_nonzero() == row.count_nonzero():
        with contextlib.suppress(InconsistentSystemError):
            part = SparseMatrix(shape, a.occupied, np.arange(shape[0]), np.arange(shape[1]))
            x = np.zeros(a.shape[1], np.uint8)
            x[a.column_numbers] = _checked_solution(part, used.T).T[0]
            return x
    raise solving.inconsistency(0, True)


def _checked_solution(a: SparseMatrix, b: Matrix) -> Matrix:
    x = _solution(a, b)
    if multiply(a, x) != b:
        raise _fault("a solution")
    return x


def _solution(a: SparseMatrix, b: Matrix) -> Matrix:
    if reduction := sparse_reduction.reduce(a, MOST_CORE_BITS):
        return reduction.solve(b)
    used = b[a.row_numbers]
    if len(beside_zeros := np.flatnonzero(b.count_nonzero(0) != used.count_nonzero(0))):
        raise solving.inconsistency(int(beside_zeros[0]), False)
    found = iterative.solve(a.occupied, sparse_matrices.transposed(a).occupied, used, 0)
    if isinstance(found, int):
        raise solving.inconsistency(found, False)
    x = Matrix.zeros(a.shape[1], b.shape[1])
    x[a.column_numbers] = found
    return x


def _fault(result: str) -> RuntimeError:
    return RuntimeError(f"the check of {result} failed: the machine or f2core has a fault")
