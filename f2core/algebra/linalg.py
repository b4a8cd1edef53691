"""Ranks, reduced forms and bases, written once over elimination and indexing.

Small host problems leave at the top of each function, for `engine/small.py`. Sparse ones may
leave for `sparse_route.py`.
"""

from typing import Any

import numpy as np

from f2core.algebra import sparse_route
from f2core.algebra.echelon import eliminate, other_indices, pivot_columns
from f2core.algebra.internals import snapshot_of, wrap
from f2core.algebra.matrix import Matrix, as_matrices, as_spanning_rows
from f2core.algebra.stacking import vstack
from f2core.base.blocks import Indices, require_memory
from f2core.engine import small


def rank(a: Any) -> int:
    """The number of linearly independent rows of `a`.

    A SciPy array stays sparse where that is faster. `a` may also be a `Subspace`.

    Raises:
        MemoryError: If `a` is a SciPy array, and the part that must be made dense would not fit.

    Example:
        >>> import f2core
        >>> f2core.rank([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
        2
    """
    if type(a) is not Matrix:
        a = as_spanning_rows(a)
        if (found := sparse_route.rank(a)) is not None:
            return found
    storage = snapshot_of(a)
    if small.can_eliminate(storage):
        return small.rank(storage)
    return len(pivot_columns(wrap(storage.share(transpose=storage.transposed))))


def det(a: Any) -> int:
    """1 if the square matrix `a` is invertible, and 0 if not.

    Raises:
        ValueError: If `a` is not square.

    Example:
        >>> import f2core
        >>> f2core.det([[1, 1], [0, 1]])
        1
    """
    matrix = a if isinstance(a, Matrix) or sparse_route.is_large_and_sparse(a) else Matrix(a)
    rows, cols = matrix.shape
    if rows != cols:
        raise ValueError(f"only a square matrix has a determinant, not one of shape {matrix.shape}")
    return int(rank(matrix) == rows)


def rref(a: Any) -> tuple[Matrix, Indices]:
    """(reduced, pivots): the reduced row echelon form in the shape of `a`, and its pivot columns.

    Example:
        >>> import f2core
        >>> reduced, pivots = f2core.rref([[1, 1, 0], [1, 1, 1]])
        >>> reduced.to_supports(), pivots
        ([[0, 1], [2]], array([0, 2]))
    """
    storage = snapshot_of(a)
    if small.can_eliminate(storage):
        reduced, pivots = small.rref(storage)
        return wrap(reduced), pivots
    return eliminate(wrap(storage))[:2]


def row_space(a: Any) -> Matrix:
    """A basis of the span of the rows of `a`, in reduced row echelon form.

    Example:
        >>> import f2core
        >>> f2core.row_space([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
        Matrix(2x3 over GF(2), device='cpu')
        [1 0 1]
        [0 1 1]
    """
    reduced, pivots = rref(as_spanning_rows(a))
    return reduced if len(pivots) == len(reduced) else reduced[: len(pivots)]


def column_space(a: Any) -> Matrix:
    """A basis of the span of the columns of `a`, as rows in reduced row echelon form.

    Example:
        >>> import f2core
        >>> f2core.column_space([[1, 1], [1, 1], [0, 0]])
        Matrix(1x3 over GF(2), device='cpu')
        [1 1 0]
    """
    return row_space(Matrix(a).T)


def null_space(a: Any) -> Matrix:
    """A basis of {x : a @ x = 0}, as rows in reduced row echelon form.

    `a` may also be a `Subspace`. For a sparse basis, see `f2core.sparse.null_space`.

    Raises:
        MemoryError: If `a` is a SciPy array, and the basis or the dense work would not fit.

    Example:
        >>> import f2core
        >>> f2core.null_space([[1, 1, 0], [0, 1, 1]])
        Matrix(1x3 over GF(2), device='cpu')
        [1 1 1]
    """
    if type(a) is not Matrix:
        a = as_spanning_rows(a)
        if (found := sparse_route.null_space(a)) is not None:
            return found
    storage = snapshot_of(a)
    if small.can_eliminate(storage):
        return wrap(small.null_space(storage))
    matrix = wrap(storage)
    rows, cols = matrix.shape
    if not storage.is_resident:
        require_memory("the null space, at the least,", max(cols - rows, 0), cols, copies=1)
    # With pivots sought from the right, each basis vector starts at its own free column, so the
    # basis is born reduced.
    reduced, mirrored, _ = eliminate(matrix, order=slice(None, None, -1))
    pivots = cols - 1 - mirrored
    free = other_indices(cols, pivots)
    columns = Matrix.zeros(cols, len(free), device=matrix.device)
    columns[pivots] = reduced[: len(pivots), cols - 1 - free]
    del reduced
    columns[free] = Matrix.identity(len(free), device=matrix.device)
    return columns.T


def left_null_space(a: Any) -> Matrix:
    """A basis of {y : y @ a = 0}, as rows in reduced row echelon form.

    Raises:
        MemoryError: If `a` is a SciPy array, and the basis or the dense work would not fit.

    Example:
        >>> import f2core
        >>> f2core.left_null_space([[1, 0], [1, 0], [0, 1]])
        Matrix(1x3 over GF(2), device='cpu')
        [1 1 0]
    """
    if type(a) is not Matrix and (found := sparse_route.null_space(a, left=True)) is not None:
        return found
    return null_space(wrap(snapshot_of(a).share(transpose=True)))


def systematic_form(a: Any) -> tuple[Matrix, Indices]:
    """(s, order): `s` is [I | P] and spans the rows of a[:, order], which has the pivots first.

    Example:
        >>> import f2core
        >>> s, order = f2core.systematic_form([[1, 1, 0], [1, 1, 1]])
        >>> s.to_supports(), order
        ([[0, 2], [1]], array([0, 2, 1]))
    """
    reduced, pivots = rref(as_spanning_rows(a))
    order = np.concatenate([pivots, other_indices(reduced.shape[1], pivots)])
    return reduced[: len(pivots), order], order


def quotient_basis(space: Any, subspace: Any) -> Matrix:
    """Rows that extend a basis of `subspace` to one of it and `space` together.

    Each is a matrix, whose rows span it, or a `Subspace`. The result is those rows of the reduced
    form of both whose pivots the reduced form of `subspace` lacks. Logical operators and homology
    classes are such rows.

    Raises:
        ValueError: If the widths or the devices differ.

    Example:
        >>> import f2core
        >>> f2core.quotient_basis([[1, 0, 0], [0, 1, 0]], [[1, 1, 0]])
        Matrix(1x3 over GF(2), device='cpu')
        [0 1 0]
    """
    whole, part = as_matrices(as_spanning_rows(space), as_spanning_rows(subspace))
    if whole.shape[1] != part.shape[1]:
        raise ValueError(f"space has {whole.shape[1]} columns, and subspace {part.shape[1]}")
    reduced, pivots, _ = eliminate(vstack([whole, part]))
    result: Matrix = reduced[np.flatnonzero(~np.isin(pivots, pivot_columns(part)))]
    return result
