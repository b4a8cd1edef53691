"""A row space that grows."""

import copyreg
import pickle
from typing import Any, ClassVar

import numpy as np

from f2core.algebra import linalg
from f2core.algebra.echelon import pivot_columns
from f2core.algebra.internals import multiply_into, snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix, as_operand
from f2core.algebra.stacking import vstack
from f2core.backends.cpu import in_order
from f2core.base.blocks import HostBlock, Indices
from f2core.engine.holder import Holder
from f2core.engine.storage import require_same_device
from f2core.interop.conversion import dimension, plain_vector

PICKLE_VERSION = 1  # the state is (1, the reduced basis as a Matrix)
FEWEST_SPARE_ROWS = 8


class Subspace(Holder):
    """The span of some rows, on their device. It can grow, and its copies are independent.

    `s + t` is the sum of two spaces, `s & t` their intersection, and `s <= t` tests inclusion.

    Args:
        rows: A matrix, or one vector. So is the argument of each method, which gives one answer for
            a vector, and one for each row of a matrix.

    Raises:
        ValueError: If `rows` is neither.

    Example:
        >>> from f2core import Subspace
        >>> s = Subspace([[1, 1, 0], [0, 1, 1]])
        >>> s.dim, [1, 0, 1] in s, (s & Subspace([1, 0, 0])).dim
        (2, True, 0)
    """

    # The storage holds a basis, and then spare rows, whose pivots are -1. The first `_settled` rows
    # are reduced, but for their order. Single vectors follow, and `_state` settles them. All three
    # change together, under the lock.
    __slots__ = ("__weakref__", "_pivots", "_settled")
    __hash__: ClassVar[None] = None  # type: ignore[assignment]
    __array_ufunc__ = None  # or NumPy would combine the space with each entry of an array

    def __init__(self, rows: Any) -> None:
        if isinstance(rows, Subspace):
            self._start(*rows._state())
            return
        given = as_operand(rows)
        reduced, pivots = linalg.rref(given[None, :] if len(given.shape) == 1 else given)
        self._start(_first_rows(reduced, len(pivots)), pivots)

    @staticmethod
    def zero(n: int, *, device: str | None = None) -> "Subspace":
        """The space that holds only the zero vector of length `n`, on `device`, or on the host.

        Raises:
            ValueError: If `n` is negative.

        Example:
            >>> from f2core import Subspace
            >>> Subspace.zero(3)
            <Subspace of dimension 0 in GF(2)^3, on cpu>
        """
        return Subspace(Matrix.zeros(0, dimension("n", n), device=device))

    @property
    def dim(self) -> int:
        """The dimension."""
        with self._lock():
            return int(np.count_nonzero(self._pivots >= 0))

    @property
    def basis(self) -> Matrix:
        """A basis, in reduced row echelon form."""
        rows, pivots = self._state()
        return rows if (pivots[:-1] < pivots[1:]).all() else rows[np.argsort(pivots)]

    @property
    def pivots(self) -> Indices:
        """The pivot columns of `basis`."""
        with self._lock():
            return np.sort(self._pivots[self._pivots >= 0])

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._storage.backend.name

    def to(self, device: str) -> "Subspace":
        """An equal space on `device`.

        Raises:
            BackendUnavailableError: If that GPU cannot be used.

        Example:
            >>> from f2core import Subspace
            >>> Subspace([1, 1]).to("cpu").device
            'cpu'
        """
        moved, (rows, pivots) = object.__new__(Subspace), self._state()
        moved._start(rows.to(device), pivots)
        return moved

    def copy(self) -> "Subspace":
        """An equal space, which grows on its own.

        Example:
            >>> from f2core import Subspace
            >>> s = Subspace([1, 1, 0])
            >>> s.copy().add([0, 0, 1]), s.dim
            (True, 1)
        """
        return Subspace(self)

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> "Subspace":
        return self.copy()

    def add(self, rows: Any) -> Any:
        """Take the `rows` in, in order. Returns a mask of those that raised the dimension.

        Raises:
            ValueError: If they have another length than the space's vectors.

        Example:
            >>> from f2core import Subspace
            >>> Subspace.zero(3).add([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
            array([ True,  True, False])
        """
        if (vector := self._host_vector(rows)) is not None:
            return self._add_vector(vector)
        matrix, is_vector = self._as_rows(rows)
        with self._lock():
            basis, pivots = self._state()
            residues = _residues(matrix, basis, pivots)
            new, new_pivots = Subspace(residues)._state()
            raised = np.full(len(matrix), len(new) == len(matrix))
            if 0 < len(new) < len(matrix):
                raised[pivot_columns(residues.T)] = True
            del residues
            if len(new):
                self._settle(basis, pivots, new, new_pivots)
        return bool(raised[0]) if is_vector else raised

    def reduce(self, rows: Any) -> Any:
        """The `rows` plus vectors of the space, such that they are zero at the pivots.

        Rows in one coset give one result.

        Raises:
            ValueError: If they have another length than the space's vectors.

        Example:
            >>> from f2core import Subspace
            >>> Subspace([1, 1, 0]).reduce([1, 0, 1])
            array([0, 1, 1], dtype=uint8)
        """
        if (vector := self._host_vector(rows)) is not None:
            return self._reduce_vector(vector)[0]
        matrix, is_vector = self._as_rows(rows)
        residues = _residues(matrix, *self._state())
        return residues.to_numpy()[0] if is_vector else residues

    def contains(self, rows: Any) -> Any:
        """A mask of those `rows` that lie in the space.

        Raises:
            ValueError: If they have another length than the space's vectors.

        Example:
            >>> from f2core import Subspace
            >>> Subspace([1, 1, 0]).contains([[1, 1, 0], [1, 0, 0]])
            array([ True, False])
        """
        if (vector := self._host_vector(rows)) is not None:
            return self._reduce_vector(vector)[1]
        matrix, is_vector = self._as_rows(rows)
        inside = _residues(matrix, *self._state()).count_nonzero(1) == 0
        return bool(inside[0]) if is_vector else inside

    def orthogonal(self) -> "Subspace":
        """The space of the vectors whose dot product with each of this space is 0.

        Example:
            >>> from f2core import Subspace
            >>> Subspace([1, 1, 0]).orthogonal().basis.to_supports()
            [[0, 1], [2]]
        """
        return Subspace(linalg.null_space(self._state()[0]))

    def __contains__(self, vector: Any) -> bool:
        inside = self.contains(vector)
        if not isinstance(inside, bool):
            raise TypeError("`in` takes one vector: use .contains(rows) for a matrix")
        return inside

    def __add__(self, other: "Subspace") -> "Subspace":
        if not isinstance(other, Subspace):
            return NotImplemented
        total = self.copy()
        total.add(other._state()[0])
        return total

    def __and__(self, other: "Subspace") -> "Subspace":
        if not isinstance(other, Subspace):
            return NotImplemented
        rows = other._state()[0]
        return Subspace(linalg.left_null_space(self.reduce(rows)) @ rows)

    def __le__(self, other: "Subspace") -> bool:
        if not isinstance(other, Subspace):
            return NotImplemented
        return bool(other.reduce(self._state()[0]) == 0)

    def __lt__(self, other: "Subspace") -> bool:
        if not isinstance(other, Subspace):
            return NotImplemented
        return self <= other and self.dim < other.dim

    def __eq__(self, other: object) -> bool:
        return self.basis == other.basis if isinstance(other, Subspace) else NotImplemented

    def __repr__(self) -> str:
        length = self._storage.shape[1]
        return f"<Subspace of dimension {self.dim} in GF(2)^{length}, on {self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = PICKLE_VERSION, self.basis
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != PICKLE_VERSION:
            raise pickle.UnpicklingError(
                f"this Subspace was pickled in version {state[0]!r}, and this release of f2core "
                f"reads version {PICKLE_VERSION}: upgrade f2core"
            )
        self._start(*Subspace(state[1])._state())

    def _start(self, rows: Matrix, pivots: Indices) -> None:
        self._hold(storage_of(rows))
        self._pivots, self._settled = pivots, len(pivots)

    def _state(self) -> tuple[Matrix, Indices]:
        """A snapshot of the reduced basis, in any order, and its pivots."""
        with self._lock():
            if self.dim > (settled := self._settled):
                rows = wrap(self._storage.share())
                new, new_pivots = linalg.rref(rows[settled : self.dim])
                self._settle(rows[:settled], self._pivots[:settled], new, new_pivots)
            rows, pivots = wrap(self._storage.share()), self._pivots[: self._settled].copy()
        return _first_rows(rows, len(pivots)), pivots

    def _settle(self, rows: Matrix, pivots: Indices, new: Matrix, new_pivots: Indices) -> None:
        """Joins two reduced bases, of which the new one is zero at the other's pivots."""
        storage = storage_of(vstack([_residues(rows, new, new_pivots), new]))
        pivots = np.append(pivots, new_pivots)
        self._storage, self._pivots, self._settled = storage, pivots, len(pivots)

    def _as_rows(self, rows: Any) -> tuple[Matrix, bool]:
        """As a matrix on this device, and whether it was one vector."""
        if isinstance(rows, Subspace):
            raise TypeError("this takes vectors: pass the other space's .basis, or use + or <=")
        given, storage = as_operand(rows), self._storage
        is_vector = len(given.shape) == 1
        if isinstance(given, Matrix):
            require_same_device(storage, snapshot_of(given))
        matrix = Matrix(given[None, :] if is_vector else given, device=self.device)
        if (found := matrix.shape[1]) != (length := storage.shape[1]):
            raise ValueError(f"the vectors of this space have {length} entries, not {found}")
        return matrix, is_vector

    def _host_vector(self, rows: Any) -> in_order.Vector | None:
        storage = self._storage
        return plain_vector(rows, storage.shape[1]) if type(storage.block) is HostBlock else None

    def _reduce_vector(self, vector: in_order.Vector) -> tuple[in_order.Vector, bool]:
        with self._lock():
            return in_order.reduce_vector(self._storage.on_host, self._pivots, vector)

    def _add_vector(self, vector: in_order.Vector) -> bool:
        with self._lock():
            self._storage = storage = self._writable()
            outcome = in_order.add_vector(storage.on_host, self._pivots, vector)
            if outcome != in_order.NO_SPARE_ROW:
                return outcome == 1
            rows, length = storage.shape
            spare = min(max(rows // 2, FEWEST_SPARE_ROWS), length - rows)
            grown = storage_of(vstack([wrap(storage), Matrix.zeros(spare, length)]))
            self._storage, self._pivots = grown, np.append(self._pivots, np.full(spare, -1))
            return self._add_vector(vector)


def _first_rows(matrix: Matrix, count: int) -> Matrix:
    return matrix if count == len(matrix) else matrix[:count]


def _residues(rows: Matrix, basis: Matrix, pivots: Indices) -> Matrix:
    return multiply_into(rows.copy(), rows[:, pivots], basis, accumulate=True)
