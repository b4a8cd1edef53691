"""Solutions and inverses. Small host problems leave at the top, for `engine/small.py`."""

from typing import Any

from f2core.algebra.echelon import LONG_RATIO, SPARE_LINES, Echelon, eliminate
from f2core.algebra.internals import snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix, Vector, as_matrices, as_operand
from f2core.backends import cpu
from f2core.base.blocks import Indices
from f2core.engine import powers, small
from f2core.errors import InconsistentSystemError
from f2core.interop import sparse
from f2core.interop.conversion import plain_vector


def right_hand_side(a: Any, b: Any, name: str = "b") -> tuple[Matrix, Matrix, bool]:
    """Both as matrices on one device, and whether `b` was a vector, which becomes a column."""
    given = as_operand(b)
    is_vector = len(given.shape) == 1
    shape = tuple((a := as_operand(a)).shape)
    if len(shape) == 2 and given.shape and shape[0] != given.shape[0]:
        raise ValueError(
            f"a has shape {shape}, so {name} needs {shape[0]} rows, not {given.shape[0]}"
        )
    left, right = as_matrices(a, given[None, :] if is_vector else given)
    return left, right.T if is_vector else right, is_vector


def as_solution(values: Matrix, pivots: Indices, size: int, is_vector: bool) -> Matrix | Vector:
    """`values` at the pivot variables, and zero at the free ones."""
    solution = Matrix.zeros(size, values.shape[1], device=values.device)
    solution[pivots] = values
    return solution.T.to_numpy()[0] if is_vector else solution


def inconsistency(column: int, is_vector: bool) -> InconsistentSystemError:
    which = "b" if is_vector else f"column {column} of b"
    cause = f"{which} is not a sum of the matrix's columns"
    return InconsistentSystemError(f"there is no solution: {cause}")


def solved(x: Vector | None) -> Vector:
    if x is None:
        raise inconsistency(0, True)
    return x


def solve(a: Any, b: Any) -> Any:
    """An x with a @ x == b, whose free variables are 0. A 1-D `b` gives a 1-D `uint8` array.

    Raises:
        InconsistentSystemError: If there is no such x.
        ValueError: If `b` has another number of rows than `a`.

    Example:
        >>> import f2core
        >>> f2core.solve([[1, 1, 0], [0, 1, 1]], [1, 0])
        array([1, 0, 0], dtype=uint8)
    """
    if isinstance(a, Matrix) and (vector := plain_vector(b, len(a))) is not None:
        storage = snapshot_of(a)
        if small.can_eliminate(storage, 1):
            return solved(small.solve_vector(storage, vector))
        del storage
    left, right, is_vector = right_hand_side(a, b)
    if small.can_eliminate(storage_of(left), right.shape[1]):
        found = small.solve(snapshot_of(left), snapshot_of(right))
        if isinstance(found, int):
            raise inconsistency(found, is_vector)
        return found.read(cpu.unpack).reshape(-1) if is_vector else wrap(found)
    cols = left.shape[1]
    echelon = _eliminate_first_square(left, right)
    if echelon is not None:
        pivots, values = echelon.pivots, pivot_values(echelon, right, is_vector)
        # More columns cannot change this solution, but more rows can rule it out.
        if len(left) < cols or left @ values == right:
            return as_solution(values, pivots, cols, is_vector)
    echelon = eliminate(left.copy(), right=right)
    return as_solution(pivot_values(echelon, right, is_vector), echelon.pivots, cols, is_vector)


def _eliminate_first_square(left: Matrix, right: Matrix) -> Echelon | None:
    """Of a long system, if that part is consistent and has full rank, as it often does."""
    side = min(left.shape) + SPARE_LINES
    if max(left.shape) < LONG_RATIO * side or 0 in left.shape:
        return None
    square = left[:side, :side]
    cols = square.shape[1]
    echelon = eliminate(square, right=right[:side])
    return echelon if len(echelon.pivots) == min(left.shape) and echelon.pivots[-1] < cols else None


def pivot_values(echelon: Echelon, right: Matrix, is_vector: bool) -> Matrix:
    """The pivot variables, from an elimination with this right-hand side."""
    reduced, pivots, _ = echelon
    cols = reduced.shape[1] - right.shape[1]
    if len(pivots) and pivots[-1] >= cols:
        raise inconsistency(int(pivots[pivots >= cols][0]) - cols, is_vector)
    values: Matrix = reduced[: len(pivots), cols:]
    return values


def inv(a: Any) -> Matrix:
    """The inverse of `a`.

    Raises:
        SingularMatrixError: If there is none.
        ValueError: If `a` is not square.

    Example:
        >>> import f2core
        >>> f2core.inv([[1, 1], [1, 0]])
        Matrix(2x2 over GF(2), device='cpu')
        [0 1]
        [1 1]
    """
    if (
        type(a) is not Matrix and sparse.is_sparse(a) and len(a.shape) == 2
    ):  # before it is made dense
        powers.require_square(a.shape)
    storage = snapshot_of(a)
    if storage.shape[0] == storage.shape[1] and small.can_eliminate(storage):
        return wrap(small.inverse(storage))
    matrix = wrap(storage)
    del storage  # a pending transpose can then free the bits that it replaces
    return matrix**-1
