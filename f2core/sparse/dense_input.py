"""Input with so many ones that a list of them would far outweigh its bits. It stays packed."""

from typing import Any

from f2core.algebra import linalg
from f2core.algebra.echelon import other_indices
from f2core.algebra.matrix import Matrix
from f2core.base import host_memory
from f2core.base.sparse_rows import SparseMatrix
from f2core.interop import sparse, sparse_matrices

ENTRIES_FOR_A_LISTED_ONE, MOST_ONES_ALWAYS_LISTED = 128, 1 << 18
LISTING_BYTES = 28  # for each one, while the list is made


def as_sparse_or_dense(data: Any, *, must_list: bool = False) -> SparseMatrix | Matrix:
    """From anything that `Matrix()` takes. SciPy's arrays are lists already."""
    if sparse.is_sparse(data) and len(data.shape) == 2:
        return sparse_matrices.from_scipy(data)
    matrix = Matrix(data)
    most_ones = max(
        len(matrix) * matrix.shape[1] // ENTRIES_FOR_A_LISTED_ONE, MOST_ONES_ALWAYS_LISTED
    )
    if matrix.count_nonzero() > most_ones and not must_list:
        return matrix
    return listed(matrix)


def listed(matrix: Matrix) -> SparseMatrix:
    ones = matrix.count_nonzero()
    if (size := LISTING_BYTES * ones) > host_memory.USABLE_BYTES // 2:
        raise MemoryError(
            f"a list of the matrix's {ones} ones would take {size} bytes, over half of the "
            f"{host_memory.USABLE_BYTES} that this process may use. It is better kept dense"
        )
    return sparse_matrices.from_positions(matrix.shape, *matrix.nonzero())


def kernel_vectors(a: Matrix, count: int, key: int) -> Matrix:
    """Random ones, in rows. An identity among their free entries makes them independent."""
    reduced, pivots = linalg.rref(a)
    free = other_indices(a.shape[1], pivots)
    count = min(count, len(free))
    x = Matrix.zeros(a.shape[1], count, device=a.device)
    x[free] = Matrix.random(len(free), count, key, device=a.device)
    x[free[:count]] = Matrix.identity(count, device=a.device)
    x[pivots] = (reduced @ x)[: len(pivots)]
    return x.T
