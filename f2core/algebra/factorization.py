"""One elimination, kept for many questions."""

import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from f2core.algebra import linalg, solving
from f2core.algebra.echelon import Echelon, eliminate
from f2core.algebra.internals import storage_of
from f2core.algebra.matrix import Matrix, Vector
from f2core.backends import cpu
from f2core.base.blocks import Indices
from f2core.engine import chooser, small
from f2core.interop.conversion import plain_vector

T = TypeVar("T")


class _Kept(Generic[T]):
    """A `cached_property` without Python 3.11's lock, which a forked child may find held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:  # `help` looks at the class
            raise AttributeError(self.compute.__name__)
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


class Factorization:
    """One elimination of `a`, which answers many questions. `factor` describes the arguments.

    Later writes to the matrix, or to a result, do not affect it. The elimination waits for the
    first question, so that a first `solve` can take its right-hand side along. It runs with the
    settings that held when the factorization was made.

    Raises:
        ValueError: If `column_order` is not a permutation of the columns.

    Example:
        >>> import f2core
        >>> found = f2core.Factorization([[1, 1, 0], [0, 1, 1]])
        >>> found.rank, found.pivots.tolist()
        (2, [0, 1])
    """

    def __init__(self, a: Any, *, column_order: Any = None) -> None:
        self._a, self._settings = Matrix(a), contextvars.copy_context()
        self._order = None if column_order is None else _permutation(column_order, self._a.shape[1])
        self._has_tried_at_once = False
        self._small_rows = 0  # until `_solver` is ready, and unless the system is small

    @property
    def rank(self) -> int:
        """The number of pivots."""
        return len(self._pivots)

    @property
    def pivots(self) -> Indices:
        """The pivot columns, by their original numbers, in the order found."""
        return self._pivots.copy()

    @property
    def rref(self) -> Matrix:
        """The reduced form, with the original columns, and its rows in the order of `pivots`."""
        return self._rref.copy()

    @property
    def transform(self) -> Matrix:
        """The square matrix with transform @ a == rref. It is built when first asked for."""
        return self._transform.copy()

    def solve(self, b: Any) -> Any:
        """An x with a @ x == b that is zero outside `pivots`. Repeated calls cost two products.

        Args:
            b: A matrix, which gives a `Matrix`, or a vector, which gives a 1-D `uint8` array.

        Raises:
            InconsistentSystemError: If there is no such x.
            ValueError: If `b` has another number of rows than `a`.

        Example:
            >>> import f2core
            >>> f2core.factor([[1, 1, 0], [0, 1, 1]]).solve([1, 0])
            array([1, 0, 0], dtype=uint8)
        """
        if (vector := self._small_vector(b)) is not None:
            return solving.solved(self._factors.solve(vector))
        _, right, is_vector = solving.right_hand_side(self._a, b)
        if "_echelon" not in vars(self) and not self._has_tried_at_once:
            self._has_tried_at_once = True
            return self._solve_while_eliminating(right, is_vector)
        values, residue = self._attempt(right)
        if residue.count_nonzero():
            raise solving.inconsistency(int(np.flatnonzero(residue.count_nonzero(0))[0]), is_vector)
        return solving.as_solution(values, self._pivots, self._a.shape[1], is_vector)

    def is_solvable(self, b: Any) -> Any:
        """Whether a @ x == b has a solution: a bool, or one for each column of a matrix `b`.

        Raises:
            ValueError: If `b` has another number of rows than `a`.

        Example:
            >>> import f2core
            >>> found = f2core.factor([[1, 1], [1, 1]])
            >>> found.is_solvable([1, 1]), found.is_solvable([0, 1])
            (True, False)
        """
        if (vector := self._small_vector(b)) is not None:
            return self._factors.solve(vector) is not None
        _, right, is_vector = solving.right_hand_side(self._a, b)
        solvable = self._attempt(right)[1].count_nonzero(0) == 0
        return bool(solvable[0]) if is_vector else solvable

    def null_space(self) -> Matrix:
        """The same as `f2core.null_space(a)`.

        Example:
            >>> import f2core
            >>> f2core.factor([[1, 1, 0], [0, 1, 1]]).null_space().to_supports()
            [[0, 1, 2]]
        """
        return self._null_space.copy()

    def __deepcopy__(self, memo: Any = None) -> "Factorization":
        return self  # it never changes

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return f"<factorization of rank {self.rank}, of a matrix of shape {self._a.shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored as the public call that makes it, so that no private state must open for ever.
        order = None if self._order is None else self._order.tolist()
        return partial(factor, column_order=order), (self._a,)

    def _small_vector(self, b: Any) -> Vector | None:
        """`b`, if `_factors` can solve for it."""
        is_ready = self._small_rows and not chooser.demands_gpu()
        return plain_vector(b, self._small_rows) if is_ready else None

    def _attempt(self, right: Matrix) -> tuple[Matrix, Matrix]:
        """The only values that the pivot variables could have, and what they leave unsolved."""
        basis, rows, inverse = self._solver
        values = inverse @ right[rows]
        return values, basis @ values + right

    def _eliminate(self, right: Matrix | None) -> Echelon:
        run = self._settings.copy().run
        return run(eliminate, self._a.copy(), order=self._order, right=right)

    def _solve_while_eliminating(self, right: Matrix, is_vector: bool) -> Any:
        echelon, cols = self._eliminate(right), self._a.shape[1]
        values = solving.pivot_values(echelon, right, is_vector)
        vars(self).setdefault("_echelon", echelon)  # only if solvable: then its rows are a's basis
        return solving.as_solution(values, self._pivots, cols, is_vector)

    @_Kept
    def _echelon(self) -> Echelon:
        """It may have the columns of a right-hand side too."""
        return self._eliminate(None)

    @_Kept
    def _pivots(self) -> Indices:
        found = self._echelon.pivots
        return found if self._order is None else self._order[found]

    @_Kept
    def _rref(self) -> Matrix:
        reduced, cols = self._echelon.reduced, self._a.shape[1]
        if self._order is None:
            return reduced if reduced.shape[1] == cols else reduced[:, :cols]
        position = np.empty_like(self._order)
        position[self._order] = np.arange(len(position))
        result: Matrix = reduced[:, position]
        return result

    @_Kept
    def _null_space(self) -> Matrix:
        return linalg.null_space(self._rref[: self.rank])

    @_Kept
    def _transform(self) -> Matrix:
        rows, cols = self._a.shape
        identity = Matrix.identity(rows, device=self._a.device)
        result: Matrix = self._eliminate(identity).reduced[:, cols:]
        return result

    @_Kept
    def _solver(self) -> tuple[Matrix, Indices, Matrix]:
        """Inverts a rank by rank part, since `transform` is quadratic in the number of rows."""
        basis, rows = self._a[:, self._pivots], self._echelon.rows
        inverse = solving.inv(basis[rows])
        self._small_rows = len(basis) * small.is_small_operand(storage_of(self._a))
        return basis, rows, inverse

    @_Kept
    def _factors(self) -> cpu.Factors:
        """`_solver`, laid out for one call. Nothing writes to these blocks."""
        basis, rows, inverse = self._solver
        blocks = storage_of(basis.T).host_block(), storage_of(inverse).host_block()
        return cpu.Factors(*blocks, rows, self._pivots, self._a.shape[1])


def factor(a: Any, *, column_order: Any = None) -> Factorization:
    """Eliminate `a` once. The `Factorization` then solves many systems, and gives the rank.

    Args:
        column_order: The order in which to seek pivots. By default it is from left to right.

    Raises:
        ValueError: If `column_order` is not a permutation of the columns.

    Example:
        >>> import f2core
        >>> found = f2core.factor([[1, 1, 0], [0, 1, 1]], column_order=[2, 1, 0])
        >>> found.pivots.tolist(), found.solve([1, 0]).tolist()
        ([2, 1], [0, 1, 1])
    """
    return Factorization(a, column_order=column_order)


factor.__module__ = "f2core"  # the name that pickles store


def _permutation(given: Any, cols: int) -> Indices:
    order = np.asarray(given)
    if order.size and order.dtype.kind not in "iu":
        raise TypeError(f"column_order must hold integers, not {order.dtype}")
    if order.shape != (cols,):
        raise ValueError(f"column_order must list all {cols} columns, but has shape {order.shape}")
    seen = np.zeros(cols, bool)
    seen[order[(order >= 0) & (order < cols)].astype(np.int64)] = True
    if not seen.all():
        raise ValueError(f"column_order must list each column once, and lacks {seen.argmin()}")
    return order.astype(np.int64)
