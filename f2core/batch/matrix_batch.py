"""The `MatrixBatch` class."""

import copyreg
import pickle
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.internals import snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix, as_matrices, as_operand, is_operand
from f2core.backends.operations.batch import (
    Invert,
    Multiply,
    OnMembers,
    Rank,
    Rref,
    Solve,
    Transpose,
)
from f2core.base import host_memory
from f2core.base.blocks import Block, Indices, Mask, bands, limbs_per_row
from f2core.batch import one_by_one, stacking
from f2core.engine import indexing
from f2core.engine.storage import Storage
from f2core.interop.conversion import dimension

# Version 1 is the tuple (1, count, rows, a Matrix of the members one above another).
PICKLE_VERSION = 1
REPEATED_LIMBS = 1 << 17  # of a matrix that is added to every member
GATHERED_LIMBS = 1 << 20


class MatrixBatch:
    """Many matrices of one shape, on the host or on one GPU. It cannot be changed.

    `@` and `+` work member by member, and one operand may be a matrix that serves for all. An int
    as an index gives a `Matrix`, and a slice, a list or a mask gives a batch.

    Args:
        data: A 3-D array or tensor, or a sequence of matrices. Entries are taken mod 2.
        device: "cpu", "cuda" or "cuda:N". By default it is where `data` lies.

    Raises:
        ValueError: If the members differ in shape.
        BackendUnavailableError: If `device` cannot be used.

    Example:
        >>> from f2core.batch import MatrixBatch
        >>> batch = MatrixBatch([[[1, 1], [0, 1]], [[1, 1], [1, 1]]])
        >>> (batch @ batch).rank()
        array([2, 0])
    """

    __slots__ = ("__weakref__", "_backend", "_block", "_count", "_rows", "_stacked")
    __hash__: ClassVar[None] = None  # type: ignore[assignment]
    __array_ufunc__ = None  # NumPy hands its operators over to ours

    def __init__(self, data: Any, *, device: str | None = None) -> None:
        if isinstance(data, MatrixBatch):
            self._hold(Matrix(data._stacked, device=device), data._count, data._rows)
        else:
            self._hold(*stacking.stack(data, device))

    def _hold(self, stacked: Matrix, count: int, rows: int) -> None:
        self._stacked = wrap(snapshot_of(stacked).untransposed())
        self._count, self._rows = count, rows
        # Nothing ever writes to these bits.
        self._backend, self._block = (
            storage_of(self._stacked).backend,
            storage_of(self._stacked).block,
        )

    @staticmethod
    def from_limbs(
        limbs: NDArray[np.uint64], cols: int, *, device: str | None = None
    ) -> "MatrixBatch":
        """A batch with `cols` columns from packed rows, on `device`, or else on the host.

        Args:
            limbs: A 3-D `uint64` array, with each member packed as for `Matrix.from_limbs`.

        Raises:
            TypeError: If `limbs` is of another type.
            ValueError: If its shape does not fit `cols`.

        Example:
            >>> import numpy as np
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch.from_limbs(np.ones((5, 2, 1), np.uint64), 3).shape
            (5, 2, 3)
        """
        if not isinstance(limbs, np.ndarray):
            raise TypeError(f"limbs must be a NumPy array of uint64, not {type(limbs).__name__}")
        width = limbs_per_row(dimension("cols", cols))
        if limbs.ndim != 3 or limbs.shape[2] != width:
            raise ValueError(
                f"{cols} columns need limbs of shape (count, rows, {width}), not {limbs.shape}"
            )
        count, rows, _ = limbs.shape
        stacked = Matrix.from_limbs(limbs.reshape(count * rows, width), cols, device=device)
        return _batch(stacked, count, rows)

    @staticmethod
    def random(
        count: int, rows: int, cols: int, seed: int | None = None, *, device: str | None = None
    ) -> "MatrixBatch":
        """`count` members of `rows` by `cols` random bits, on `device`, or else on the host.

        They are the rows of `Matrix.random(count * rows, cols, seed)`, in order.

        Raises:
            ValueError: If a number is negative.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch.random(5, 4, 4, seed=1).rank()
            array([2, 3, 3, 4, 4])
        """
        count, rows = dimension("count", count), dimension("rows", rows)
        return _batch(Matrix.random(count * rows, cols, seed, device=device), count, rows)

    @property
    def shape(self) -> tuple[int, int, int]:
        """(members, rows, columns)."""
        return self._count, self._rows, self._stacked.shape[1]

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._stacked.device

    def to(self, device: str) -> "MatrixBatch":
        """An equal batch on `device`.

        Raises:
            BackendUnavailableError: If that GPU cannot be used.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch.random(5, 4, 4).to("cpu").device
            'cpu'
        """
        return _batch(self._stacked.to(device), self._count, self._rows)

    def to_numpy(self) -> NDArray[np.uint8]:
        """A new 3-D `uint8` array of zeros and ones.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch([[[1, 0]], [[1, 1]]]).to_numpy().tolist()
            [[[1, 0]], [[1, 1]]]
        """
        return self._stacked.to_numpy().reshape(self.shape)

    def to_limbs(self) -> NDArray[np.uint64]:
        """The packed rows as a read-only 3-D `uint64` array. On the host nothing is copied.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch([[[1, 0]], [[1, 1]]]).to_limbs().tolist()
            [[[1]], [[3]]]
        """
        limbs = self._stacked.to_limbs()
        return limbs.reshape(self._count, self._rows, limbs.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self._stacked.__array__(dtype, copy).reshape(self.shape)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Refused as for a `Matrix`, since NumPy would compute over the reals."""
        if function is np.shape:
            return self.shape
        return self._stacked.__array_function__(function, types, args, kwargs)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Matrix]:
        return (self[i] for i in range(self._count))

    @overload
    def __getitem__(self, key: int) -> Matrix: ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            raise IndexError("a MatrixBatch takes one index: write batch[i][row, col]")
        members, is_one = indexing.parse_axis(key, self._count, "member")
        rows = self._rows
        if isinstance(members, range) and (members.step == 1 or rows == 0):
            part = self._stacked[members.start * rows : members.stop * rows]
        else:
            part = self._stacked[key] if rows == 1 else self._gathered(members)
        return part if is_one else _batch(part, len(members), rows)

    def _gathered(self, members: indexing.Selection) -> Matrix:
        """In bands, so that the numbers of the rows never outweigh the rows themselves."""
        _, rows, cols = self.shape
        result = Matrix.zeros(len(members) * rows, cols, device=self.device)
        for band in bands(len(members), GATHERED_LIMBS // max(rows * limbs_per_row(cols), 1)):
            chosen = members[band.start : band.stop]
            if isinstance(chosen, range):
                chosen = np.arange(chosen.start, chosen.stop, chosen.step)
            if cols:
                numbers = (chosen[:, None] * rows + np.arange(rows)).reshape(-1)
                result[band.start * rows : band.stop * rows] = self._stacked[numbers]
        return result

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MatrixBatch):
            if not is_operand(other):
                return self._stacked.__eq__(other)
            if np.shape(other) != self.shape:  # type: ignore[call-overload]
                return False
            other = MatrixBatch(other, device=self.device)
        return self.shape == other.shape and self._stacked == other._stacked

    def __bool__(self) -> NoReturn:
        raise TypeError("a MatrixBatch has no truth value: test len() or .shape")

    def __repr__(self) -> str:
        return "<MatrixBatch of {} matrices of {}x{}, on {}>".format(*self.shape, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        state = PICKLE_VERSION, self._count, self._rows, self._stacked
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != PICKLE_VERSION:
            raise pickle.UnpicklingError(
                f"this MatrixBatch was pickled in version {state[0]!r}, and this release of f2core "
                f"reads version {PICKLE_VERSION}: upgrade f2core"
            )
        _, count, rows, stacked = state
        if count * rows != len(stacked):
            raise pickle.UnpicklingError(f"{len(stacked)} rows are not {count} members of {rows}")
        self._hold(stacked, count, rows)

    @property
    def T(self) -> "MatrixBatch":
        """The transpose of each member."""
        count, rows, cols = self.shape
        target = self._target(count * cols, rows)
        self._run(Transpose(count, self._block, target))
        return _batch(self._wrap(target), count, cols)

    def __add__(self, other: Any) -> "MatrixBatch":
        if (right := self._operand(other)) is None:
            return NotImplemented
        if right.shape[-2:] != self.shape[1:]:
            raise ValueError(f"the members' shapes {self.shape[1:]} and {right.shape[-2:]} differ")
        total = (
            self._stacked + right._stacked if isinstance(right, MatrixBatch) else self._plus(right)
        )
        return _batch(total, self._count, self._rows)

    __radd__ = __sub__ = __rsub__ = __xor__ = __rxor__ = __add__

    def __matmul__(self, other: Any) -> "MatrixBatch":
        if (right := self._operand(other)) is None:
            return NotImplemented
        if isinstance(right, MatrixBatch):
            return right._multiplied_by(self)
        _require_product(self, right)
        return _batch(self._stacked @ right, self._count, self._rows)

    def __rmatmul__(self, other: Any) -> "MatrixBatch":
        left = self._operand(other)
        return NotImplemented if left is None else self._multiplied_by(left)

    def __mul__(self, other: Any) -> NoReturn:
        raise TypeError("* is ambiguous: use @ for the product of each pair of members")

    __rmul__ = __mul__

    def rank(self) -> Indices:
        """The rank of each member, as a NumPy array.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> MatrixBatch([[[1, 1], [0, 1]], [[1, 1], [1, 1]]]).rank()
            array([2, 1])
        """
        ranks = _numbers(self._count, 1, zeroed=0 in self.shape)[:, 0]
        self._run(Rank(self._count, self._block, ranks))
        return ranks

    def rref(self) -> tuple["MatrixBatch", Indices]:
        """The reduced forms, and a row of pivot columns for each, padded by -1.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> reduced, pivots = MatrixBatch([[[1, 1], [0, 1]], [[1, 1], [1, 1]]]).rref()
            >>> pivots.tolist()
            [[0, 1], [0, -1]]
        """
        count, rows, cols = self.shape
        target = self._target(count * rows, cols)
        pivots = _numbers(count, min(rows, cols), zeroed=False)
        self._run(Rref(count, self._block, target, pivots))
        return _batch(self._wrap(target), count, rows), pivots

    def solve(self, b: Any) -> tuple[Matrix, Mask]:
        """(x, solved), with self[i] @ x[i] == b[i] where solved, and otherwise x[i] zero.

        `b` has a row for each member. The free variables are zero.

        Raises:
            ValueError: If the shape of `b` does not fit.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> batch = MatrixBatch([[[1, 1], [0, 1]], [[1, 1], [1, 1]]])
            >>> x, solved = batch.solve([[0, 1], [0, 1]])
            >>> x.to_supports(), solved.tolist()
            ([[0, 1], []], [True, False])
        """
        count, rows, cols = self.shape
        right = rows_for_each(self._stacked, b, count, rows, "member")
        x, solved = self._target(count, cols), np.ones(count, np.bool_)
        if cols == 0:
            solved = right.count_nonzero(1) == 0
        snapshot = snapshot_of(right).untransposed()
        self._run(Solve(count, self._block, snapshot.block, x, solved))
        return self._wrap(x), solved

    def inv(self) -> tuple["MatrixBatch", Mask]:
        """(inverses, invertible). A singular member gives zeros.

        Raises:
            ValueError: If the members are not square.

        Example:
            >>> from f2core.batch import MatrixBatch
            >>> inverses, invertible = MatrixBatch([[[1, 1], [1, 0]], [[1, 1], [1, 1]]]).inv()
            >>> inverses[0].to_supports(), invertible.tolist()
            ([[1], [0, 1]], [True, False])
        """
        count, rows, cols = self.shape
        if rows != cols:
            raise ValueError(f"only square members have inverses, not those of {rows}x{cols}")
        target, invertible = self._target(count * rows, cols), np.ones(count, np.bool_)
        self._run(Invert(count, self._block, target, invertible))
        return _batch(self._wrap(target), count, rows), invertible

    def _operand(self, other: Any) -> "MatrixBatch | Matrix | None":
        """On this batch's device, and with as many members if it is a batch."""
        if not isinstance(other, MatrixBatch):
            if not is_operand(other):
                return None
            entries = other if len(getattr(other, "shape", ())) == 3 else as_operand(other)
            if len(entries.shape) != 3:
                return as_matrices(self._stacked, entries)[1]
            other = MatrixBatch(entries, device=self.device)
        as_matrices(self._stacked, other._stacked)
        if len(other) != self._count:
            raise ValueError(f"one batch has {self._count} members, and the other {len(other)}")
        return other  # type: ignore[no-any-return]

    def _multiplied_by(self, left: "MatrixBatch | Matrix") -> "MatrixBatch":
        _require_product(left, self)
        (count, depth, cols), rows = self.shape, left.shape[-2]
        snapshot = snapshot_of(
            left._stacked if isinstance(left, MatrixBatch) else left
        ).untransposed()
        target = self._target(count * rows, cols)
        if count * rows * depth * cols:
            one_by_one.run(Multiply(count, snapshot.block, self._block, target), self._backend)
        return _batch(self._wrap(target), count, rows)

    def _plus(self, matrix: Matrix) -> Matrix:
        count, rows, cols = self.shape
        own, target = snapshot_of(self._stacked), self._target(count * rows, cols)
        copies = min(max(REPEATED_LIMBS // max(rows * limbs_per_row(cols), 1), 1), count)
        repeated = snapshot_of(matrix[np.tile(np.arange(rows), copies)]).untransposed()
        for band in bands(count * rows, copies * rows):
            terms = own.block.row_window(band), repeated.block.row_window(range(len(band)))
            own.backend.add(target.row_window(band), *terms)
        return self._wrap(target)

    def _target(self, rows: int, cols: int) -> Block:
        """No operation runs on empty members, so then it must be zero already."""
        backend = self._backend
        return backend.constant(rows, cols, 0) if 0 in self.shape else backend.empty(rows, cols)

    def _wrap(self, block: Block) -> Matrix:
        return wrap(Storage(self._backend, block))

    def _run(self, operation: OnMembers[Block]) -> None:
        if 0 not in self.shape:
            one_by_one.run(operation, self._backend)


def rows_for_each(
    like: Matrix, b: Any, count: int, length: int, item: str, name: str = "b"
) -> Matrix:
    """Right-hand sides, on the device of `like`."""
    for i, row in enumerate(b) if isinstance(b, list | tuple) else ():
        if isinstance(row, list | tuple) and len(row) != length:
            raise ValueError(f"{name} has {len(row)} entries for {item} {i}, and needs {length}")
    given = as_operand(b)
    if tuple(given.shape) != (count, length):
        raise ValueError(
            f"{name} needs a row of {length} entries for each {item}, "
            f"so shape ({count}, {length}), not {tuple(given.shape)}"
        )
    return as_matrices(like, given)[1]


def _numbers(rows: int, cols: int, *, zeroed: bool) -> Indices:
    """From the pool, since touching new memory would take longer than a GPU takes to fill it."""
    return host_memory.allocate(rows, cols, zeroed=zeroed)[0].view(np.int64)


def _batch(stacked: Matrix, count: int, rows: int) -> MatrixBatch:
    result = object.__new__(MatrixBatch)
    result._hold(stacked, count, rows)
    return result


def _require_product(left: MatrixBatch | Matrix, right: MatrixBatch | Matrix) -> None:
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(
            f"cannot multiply members of shapes {left.shape[-2:]} and {right.shape[-2:]}: "
            f"{left.shape[-1]} columns meet {right.shape[-2]} rows"
        )
