"""The `Matrix` class, which checks arguments and keeps value semantics."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Literal, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from f2core import interop
from f2core.algebra import temporaries
from f2core.algebra.line import as_line
from f2core.algebra.protocols import Protocols
from f2core.backends import cpu
from f2core.base.blocks import HostBlock
from f2core.engine import chooser, holder, indexing, powers, products, small
from f2core.engine.holder import Holder
from f2core.engine.storage import Storage, backend_for, require_same_device
from f2core.interop import conversion, packed, sage, sparse, supports
from f2core.interop.conversion import dimension

Vector = NDArray[np.uint8]
BitOrder = Literal["big", "little"]


class Matrix(Protocols):
    """A bit-packed matrix over GF(2), on the host or on one GPU.

    `@`, `+`, `&` and `**` compute over GF(2), and `==` gives one bool. Indexing is as in NumPy, but
    gives copies. Writing to a matrix never changes another one, nor an array that it was made from
    or gave out.

    Args:
        data: Nested lists; a NumPy, SciPy sparse or galois array; a Sage matrix; a DLPack tensor;
            or another `Matrix`. Entries are taken mod 2. A function that takes a matrix takes any
            of these, and raises the same errors.
        device: "cpu", "cuda" or "cuda:N". By default it is where `data` lies.

    Raises:
        ValueError: If `data` is not 2-D, holds a fraction or NaN, or is ambiguous, as an array
            over another field is.
        TypeError: If its entries are not numbers.
        BackendUnavailableError: If `device` cannot be used.
        MemoryError: If the matrix does not fit there.

    Example:
        >>> from f2core import Matrix
        >>> a = Matrix([[1, 1, 0], [0, 1, 1]])
        >>> a[1, 2] = 0
        >>> a @ a.T
        Matrix(2x2 over GF(2), device='cpu')
        [0 1]
        [1 1]
    """

    __module__ = "f2core"
    __slots__ = ("__weakref__",)
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    def __init__(self, data: Any, *, device: str | None = None) -> None:
        backend = None if device is None else backend_for(device)
        source = data._snapshot() if isinstance(data, Matrix) else interop.pack(data)
        self._hold(source if backend is None or backend is source.backend else source.to(backend))

    @staticmethod
    def zeros(rows: int, cols: int, *, device: str | None = None) -> "Matrix":
        """A matrix of `rows` by `cols` zeros, on `device`, or else on the host.

        Raises:
            ValueError: If a side is negative.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.zeros(2, 3)
            Matrix(2x3 over GF(2), device='cpu')
            [0 0 0]
            [0 0 0]
        """
        backend = backend_for(device)
        block = backend.constant(dimension("rows", rows), dimension("cols", cols), 0)
        return _wrap(Storage(backend, block))

    @staticmethod
    def identity(n: int, *, device: str | None = None) -> "Matrix":
        """The `n` by `n` identity matrix, on `device`, or else on the host.

        Raises:
            ValueError: If `n` is negative.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.identity(2)
            Matrix(2x2 over GF(2), device='cpu')
            [1 0]
            [0 1]
        """
        backend = backend_for(device)
        return _wrap(Storage(backend, backend.identity(dimension("n", n))))

    @staticmethod
    def random(
        rows: int, cols: int, seed: int | None = None, *, device: str | None = None
    ) -> "Matrix":
        """A matrix of `rows` by `cols` uniform random bits, on `device`, or else on the host.

        Args:
            seed: It gives the same bits on every device and in every release. A smaller matrix with
                the same seed is the top left corner of a larger one.

        Raises:
            ValueError: If a side or the seed is negative.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.random(2, 5, seed=1)
            Matrix(2x5 over GF(2), device='cpu')
            [0 0 0 0 1]
            [0 1 0 0 1]
        """
        backend, key = backend_for(device), conversion.generator_key(seed)
        block = backend.random(dimension("rows", rows), dimension("cols", cols), key)
        return _wrap(Storage(backend, block))

    @staticmethod
    def from_limbs(limbs: NDArray[np.uint64], cols: int, *, device: str | None = None) -> "Matrix":
        """A matrix of `cols` columns from packed rows, on `device`, or else on the host.

        Args:
            limbs: A 2-D `uint64` array. Column j is bit j % 64 of limb j // 64 of its row, as in
                M4RI. Bits past the last column are ignored.

        Raises:
            TypeError: If `limbs` is of another type.
            ValueError: If its width does not fit `cols`.

        Example:
            >>> import numpy as np
            >>> from f2core import Matrix
            >>> Matrix.from_limbs(np.array([[0b011], [0b100]], np.uint64), 3)
            Matrix(2x3 over GF(2), device='cpu')
            [1 1 0]
            [0 0 1]
        """
        return _from_block(packed.from_limbs(limbs, dimension("cols", cols)), device)

    @staticmethod
    def from_packed(
        data: NDArray[np.uint8], cols: int, *, bitorder: BitOrder, device: str | None = None
    ) -> "Matrix":
        """A matrix of `cols` columns from rows of bytes, on `device`, or else on the host.

        Args:
            data: A 2-D `uint8` array. Bits past the last column are ignored.
            bitorder: "big" for the default of `np.packbits`, and "little" for Stim.

        Raises:
            TypeError: If `data` is of another type.
            ValueError: If its width does not fit `cols`.

        Example:
            >>> import numpy as np
            >>> from f2core import Matrix
            >>> Matrix.from_packed(np.packbits([[1, 1, 0]], axis=1), 3, bitorder="big")
            Matrix(1x3 over GF(2), device='cpu')
            [1 1 0]
        """
        return _from_block(packed.from_bytes(data, dimension("cols", cols), bitorder), device)

    @staticmethod
    def from_ints(rows: Iterable[int], cols: int, *, device: str | None = None) -> "Matrix":
        """A matrix of `cols` columns from Python's ints, on `device`, or else on the host.

        Args:
            rows: One int a row, whose bit j is column j.

        Raises:
            ValueError: If an int is negative, or has a bit past the last column.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.from_ints([0b011, 0b100], 3)
            Matrix(2x3 over GF(2), device='cpu')
            [1 1 0]
            [0 0 1]
        """
        return _from_block(packed.from_ints(rows, dimension("cols", cols)), device)

    @staticmethod
    def from_supports(
        rows: Iterable[Iterable[int]], cols: int, *, device: str | None = None
    ) -> "Matrix":
        """A matrix of `cols` columns from the places of its ones, on `device`, or else on the host.

        Args:
            rows: One list of column numbers a row. A column listed twice cancels.

        Raises:
            ValueError: If a number is out of range, or the lists could as well be entries.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.from_supports([[0, 1], [2]], 3)
            Matrix(2x3 over GF(2), device='cpu')
            [1 1 0]
            [0 0 1]
        """
        return _from_block(supports.from_lists(rows, dimension("cols", cols)), device)

    def to_limbs(self) -> NDArray[np.uint64]:
        """The packed rows as a read-only `uint64` array. On the host nothing is copied.

        Example:
            >>> from f2core import Matrix
            >>> Matrix([[1, 1, 0], [0, 0, 1]]).to_limbs().tolist()
            [[3], [4]]
        """
        return self._untransposed().export_limbs()

    def to_numpy(self) -> Vector:
        """A new 2-D `uint8` array of zeros and ones.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.identity(2).to_numpy()
            array([[1, 0],
                   [0, 1]], dtype=uint8)
        """
        return self._untransposed().read(cpu.unpack)

    def to_packed(self, *, bitorder: BitOrder) -> Vector:
        """A new `uint8` array of packed rows, as `np.packbits(..., axis=1)` gives them.

        Raises:
            ValueError: If `bitorder` is neither "big" nor "little".

        Example:
            >>> from f2core import Matrix
            >>> Matrix([[1, 1, 0]]).to_packed(bitorder="little")
            array([[3]], dtype=uint8)
        """
        return self._untransposed().read(lambda block: packed.to_bytes(block, bitorder))

    def to_ints(self) -> list[int]:
        """One int a row, whose bit j is column j.

        Example:
            >>> from f2core import Matrix
            >>> Matrix([[1, 1, 0], [0, 0, 1]]).to_ints()
            [3, 4]
        """
        return self._untransposed().read(packed.to_ints)

    def to_supports(self) -> list[list[int]]:
        """For each row, the columns of its ones, in ascending order.

        Example:
            >>> from f2core import Matrix
            >>> Matrix([[1, 1, 0], [0, 0, 1]]).to_supports()
            [[0, 1], [2]]
        """
        return self._untransposed().read(supports.to_lists)

    def nonzero(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rows and the columns of the ones, in row-major order, as in NumPy.

        Example:
            >>> from f2core import Matrix
            >>> Matrix([[1, 1, 0], [0, 0, 1]]).nonzero()
            (array([0, 0, 1]), array([0, 1, 2]))
        """
        return self._untransposed().read(supports.nonzero)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` of `uint8` ones. It needs SciPy.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.identity(3).to_scipy().nnz
            3
        """
        return self._untransposed().read(sparse.to_csr)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self._storage.shape

    @property
    def ndim(self) -> NoReturn:
        """Raises `AttributeError`, so that SciPy does not multiply by a `Matrix` over the reals."""
        # With `ndim`, SciPy would take a Matrix for an array of ordinary numbers.
        raise AttributeError(
            "a Matrix has no ndim, so that SciPy cannot multiply by it over the reals: "
            "write f2core.sparse.matmul(sparse, matrix), and use .shape for the dimensions"
        )

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._storage.backend.name

    @property
    def T(self) -> "Matrix":
        """The transpose. No bits move until they must."""
        return _wrap(self._snapshot(transpose=True))

    def to(self, device: str) -> "Matrix":
        """An equal matrix on `device`, which is "cpu", "cuda" or "cuda:N".

        Raises:
            BackendUnavailableError: If that GPU cannot be used.
            MemoryError: If the matrix does not fit there.

        Example:
            >>> from f2core import Matrix
            >>> Matrix.identity(2).to("cpu").device
            'cpu'
        """
        return _wrap(self._snapshot().to(backend_for(device)))

    def copy(self) -> "Matrix":
        """An equal matrix. No bits are copied until one of the two is written to.

        Example:
            >>> from f2core import Matrix
            >>> a = Matrix.identity(2)
            >>> b = a.copy()
            >>> b[0, 0] = 0
            >>> a[0, 0]
            1
        """
        return _wrap(self._snapshot())

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> "Matrix":
        return self.copy()

    @overload
    def count_nonzero(self, axis: None = None) -> int: ...
    @overload
    def count_nonzero(self, axis: int) -> NDArray[np.int64]: ...
    def count_nonzero(self, axis: int | None = None) -> int | NDArray[np.int64]:
        """The number of ones: in all, or as an array, in each column (`axis` 0) or row (1).

        Raises:
            ValueError: If there is no such axis.

        Example:
            >>> from f2core import Matrix
            >>> a = Matrix([[1, 1, 0], [0, 1, 1]])
            >>> a.count_nonzero(), a.count_nonzero(axis=0)
            (4, array([1, 2, 1]))
        """
        storage = self._snapshot()
        if axis is None:
            return storage.backend.count_ones(storage.block)
        if operator.index(axis) not in (0, 1, -1, -2):
            raise ValueError(f"axis must be None, 0 or 1, not {axis}")
        lines = storage.share(transpose=axis % 2 == 0).untransposed()
        return storage.backend.count_row_ones(lines.block)

    def add_row(self, target: SupportsIndex, source: SupportsIndex) -> None:
        """Add row `source` to row `target`, in place. A row added to itself becomes zero.

        Raises:
            IndexError: If there is no such row.
            ValueError: If the matrix is a copy with no name, such as `a.T`, so the write would be
                lost.

        Example:
            >>> from f2core import Matrix
            >>> a = Matrix.identity(2)
            >>> a.add_row(1, 0)
            >>> a.to_supports()
            [[0], [0, 1]]
        """
        if sys.getrefcount(self) <= temporaries.IN_CALL:
            temporaries.refuse_call(self)
        self._add_row(target, source)

    def swap_rows(self, i: SupportsIndex, j: SupportsIndex) -> None:
        """Exchange the rows `i` and `j`, in place.

        Raises:
            IndexError: If there is no such row.
            ValueError: If the matrix is a copy with no name, as for `add_row`.

        Example:
            >>> from f2core import Matrix
            >>> a = Matrix([[1, 1, 0], [0, 0, 1]])
            >>> a.swap_rows(0, 1)
            >>> a.to_supports()
            [[2], [0, 1]]
        """
        if sys.getrefcount(self) <= temporaries.IN_CALL:
            temporaries.refuse_call(self)
        self._swap_rows(i, j)

    # Native code stands in front of these two. It cannot count references for the public ones,
    # since a debugger adds a reference to each call of a native method.
    def _add_row(self, target: SupportsIndex, source: SupportsIndex) -> None:
        self._change_lines(self._storage.backend.add_row, target, source, 0)

    def _swap_rows(self, i: SupportsIndex, j: SupportsIndex) -> None:
        self._change_lines(self._storage.backend.swap_rows, i, j, 0)

    def swap_columns(self, i: SupportsIndex, j: SupportsIndex) -> None:
        """Exchange the columns `i` and `j`, in place.

        Raises:
            IndexError: If there is no such column.
            ValueError: If the matrix is a copy with no name, as for `add_row`.

        Example:
            >>> from f2core import Matrix
            >>> a = Matrix([[1, 1, 0], [0, 0, 1]])
            >>> a.swap_columns(0, 2)
            >>> a.to_supports()
            [[1, 2], [0]]
        """
        if sys.getrefcount(self) <= temporaries.IN_CALL:
            temporaries.refuse_call(self)
        self._change_lines(self._storage.backend.swap_columns, i, j, 1)

    @overload
    def __matmul__(self, other: "Matrix") -> "Matrix": ...
    @overload
    def __matmul__(self, other: Any) -> Any: ...
    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Matrix):
            return _wrap(products.multiply(self._left_factor(), other._snapshot()))
        is_array = type(other) is np.ndarray and other.ndim  # the usual case, and a quicker test
        return multiply_any(self, other) if is_array or is_operand(other) else NotImplemented

    def __rmatmul__(self, other: Any) -> Any:
        return multiply_any(other, self) if is_operand(other) else NotImplemented

    def __pow__(self, exponent: SupportsIndex) -> "Matrix":
        if not isinstance(exponent, SupportsIndex):
            raise TypeError(f"the exponent must be an integer, not {exponent!r}")
        return _wrap(powers.power(self._untransposed(), operator.index(exponent)))

    def __add__(self, other: Any) -> "Matrix":
        return self._combine("add", other)

    def __iadd__(self, other: Any) -> "Matrix":
        return self._combine("add", other, in_place=True)

    def __and__(self, other: Any) -> "Matrix":
        return self._combine("intersect", other)

    def __iand__(self, other: Any) -> "Matrix":
        return self._combine("intersect", other, in_place=True)

    __radd__ = __sub__ = __rsub__ = __xor__ = __rxor__ = __add__
    __isub__ = __ixor__ = __iadd__
    __rand__ = __and__
    __neg__ = __pos__ = copy

    def __mul__(self, other: Any) -> NoReturn:
        raise TypeError("* is ambiguous: use @ for the matrix product, or & for the entrywise one")

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        if not is_operand(other):
            return self.count_nonzero() == 0 if conversion.is_zero(other) else NotImplemented
        entries = as_operand(other)
        if not isinstance(entries, Matrix) and tuple(entries.shape) != self.shape:
            return False
        left, right = self._untransposed(), self._coerce(entries)._untransposed()
        require_same_device(left, right)
        return left.shape == right.shape and left.backend.equal(left.block, right.block)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Matrix has no truth value: test .count_nonzero() or .shape")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Vector]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        # No snapshot: it would make a thread that writes other rows copy the whole matrix.
        storage = self._storage
        backend, is_transposed = storage.backend, storage.transposed
        if type(key) is int and type(storage.block) is HostBlock and not is_transposed:
            row = indexing.line_number(key, storage.shape[0], "row")
            return as_line(cpu.read_row(storage.block, row))
        rows, cols, one_row, one_col, _ = indexing.parse_key(key, storage.shape)
        if is_transposed:
            rows, cols = cols, rows
        if one_row and one_col:
            return backend.read_entry(storage.block, int(rows[0]), int(cols[0]))
        part = indexing.read(backend, storage.block, rows, cols)
        if not (one_row or one_col):
            return _wrap(Storage(backend, part, is_transposed))
        return as_line(cpu.unpack(backend.to_host(part)).reshape(-1))

    def __setitem__(self, key: Any, value: Any) -> None:
        if sys.getrefcount(self) <= temporaries.FROM_NATIVE_CODE:
            temporaries.refuse_assignment(self)
        shape = self._storage.shape
        if type(key) is int and not self._storage.is_resident:
            row = indexing.line_number(key, shape[0], "row")
            if (entries := conversion.plain_vector(value, shape[1])) is not None:
                with self._lock():
                    target = self._writable()
                    cpu.BACKEND.write_row(target.on_host, row, entries)
                    self._storage = target
                return
        index = indexing.parse_key(key, shape)
        if not isinstance(value, int):
            value = as_operand(value)
        is_number = isinstance(value, int) or not value.shape
        if index.may_be_pairs and (is_number or len(value.shape) == 1):
            raise IndexError(
                "two index arrays may name a block, or single entries as in NumPy: write "
                "a[np.ix_(rows, cols)] for the block, or assign each a[i, j] of zip(rows, cols)"
            )
        source = conversion.scalar_parity(value) if is_number else self._assigned(index, value)
        with self._lock():
            target = self._writable()
            if isinstance(source, int):
                indexing.fill(target.backend, target.block, index.rows, index.cols, source)
            else:
                indexing.write(target.backend, target.block, index.rows, index.cols, source.block)
            self._storage = target

    def _change_lines(self, operation: Callable[..., None], i: Any, j: Any, axis: int) -> None:
        size, name = self._storage.shape[axis], "column" if axis else "row"
        i, j = indexing.line_number(i, size, name), indexing.line_number(j, size, name)
        with self._lock():
            target = self._writable()
            operation(target.block, i, j)
            self._storage = target

    def _assigned(self, index: indexing.Key, value: "Matrix | NDArray[Any]") -> Storage:
        """A snapshot of `value`, in the shape of the selection."""
        shape, given = (len(index.rows), len(index.cols)), tuple(value.shape)
        if not isinstance(value, Matrix) and len(given) == 1:
            value = value[:, None] if index.one_col else value[None, :]
            if value.shape == (1, shape[1]) and not index.one_col:
                value = np.broadcast_to(value, shape)
        if tuple(value.shape) != shape:
            raise ValueError(f"cannot assign shape {given} to a selection of shape {shape}")
        source = self._coerce(value)._untransposed()
        require_same_device(self._storage, source)
        return source

    def _combine(
        self, operation: Literal["add", "intersect"], other: Any, in_place: bool = False
    ) -> "Matrix":
        if isinstance(other, Matrix):
            shape = other._storage.shape
        elif is_operand(other):
            shape = tuple((other := as_operand(other)).shape)
        else:
            return NotImplemented  # type: ignore[no-any-return]
        if self._storage.shape != shape:
            raise ValueError(f"the shapes {self.shape} and {shape} differ")
        right = (other if isinstance(other, Matrix) else self._coerce(other))._untransposed()
        backend = right.backend
        if self._storage.backend is not backend:
            require_same_device(self._storage, right)
        if not in_place:
            left, block = self._untransposed(), backend.empty(*shape)
            getattr(backend, operation)(block, left.block, right.block)
            return _wrap(Storage(backend, block))
        with self._lock():
            left = self._storage.untransposed()
            out = left if left.writable else Storage(backend, backend.empty(*left.shape))
            getattr(backend, operation)(out.block, left.block, right.block)
            self._storage = out
        return self

    def _coerce(self, other: Any) -> "Matrix":
        """Lists, arrays and tensors join this matrix's device."""
        return other if isinstance(other, Matrix) else Matrix(other, device=self.device)

    def _left_factor(self) -> Storage:
        """An untransposed snapshot, except of a mapped file, which may not fit in memory."""
        storage = self._storage
        return (
            self._snapshot() if storage.transposed and storage.is_mapped else self._untransposed()
        )

    @staticmethod
    def _wrap(storage: Storage) -> "Matrix":
        matrix = object.__new__(Matrix)
        matrix._hold(storage)
        return matrix

    @staticmethod
    def _from_block(block: HostBlock, device: str | None = None) -> "Matrix":
        storage = Storage(cpu.BACKEND, block)
        if not block.limbs.flags.writeable:
            storage.freeze()
        return _wrap(storage.to(backend_for(device)))


_wrap, _from_block = Matrix._wrap, Matrix._from_block
# Native code stands in front of indexing, `_add_row` and `_swap_rows`: see bindings/entries.cpp.
cpu.Engine.add_shortcuts(Matrix, Storage, HostBlock, vars(holder))


def as_operand(data: Any) -> Any:
    """Something with `shape` that `Matrix()` takes. It is an array, unless it is 2-D."""
    return data if isinstance(data, Matrix) else interop.as_entries(data)


def as_spanning_rows(data: Any) -> Any:
    """Where only the span of the rows matters, a `Subspace` stands for its basis."""
    is_subspace = isinstance(data, Holder) and not isinstance(data, Matrix)
    return data.basis if is_subspace else data


def common_device(*operands: Any) -> str | None:
    """That of the first matrix, or else of the first tensor on a GPU."""
    for operand in operands:
        if isinstance(operand, Matrix):
            return operand.device
    return next(filter(None, map(interop.home_of, operands)), None)


def as_matrices(*operands: Any) -> list[Matrix]:
    """The operands on one device. Lists and arrays join the matrices among them."""
    given = [operand for operand in operands if isinstance(operand, Matrix)]
    for other in given[1:]:
        require_same_device(given[0]._storage, other._storage)
    device = common_device(*operands)
    return [m if isinstance(m, Matrix) else Matrix(m, device=device) for m in operands]


def is_operand(value: object) -> bool:
    is_sequence = isinstance(value, (Matrix, list, tuple))
    return is_sequence or getattr(value, "ndim", 0) > 0 or sage.is_array(value)


def multiply_any(a: Any, b: Any) -> Any:
    """a @ b, for anything that `Matrix()` takes, and for vectors."""
    from_left = not isinstance(a, Matrix)
    matrix, other = (b, a) if from_left else (a, b)
    if isinstance(matrix, Matrix) and small.is_small_operand(matrix._storage):
        vector = conversion.plain_vector(other, matrix._storage.shape[not from_left])
        if vector is not None and not chooser.demands_gpu():
            return small.multiply_vector(matrix._snapshot(), vector, from_left)
    a, b, device = as_operand(a), as_operand(b), common_device(a, b)
    if len(a.shape) == len(b.shape) == 2 and a.shape[1] != b.shape[0]:
        raise products.mismatch(tuple(a.shape), tuple(b.shape))  # before a sparse one is made dense
    (left, a_is_vector), (right, b_is_vector) = as_factor(a, device), as_factor(b, device)
    # Shapes that do not fit keep their order, so that the error names them as they were given.
    fits = b_is_vector and left.shape[1] == right.shape[1]
    if fits and left.device == "cpu" and not chooser.demands_gpu():
        result = right @ left.T  # one row, since a column would take a limb for each entry
    else:
        result = left @ (right.T if b_is_vector else right)
    if not (a_is_vector or b_is_vector):
        return result
    entries = result.to_numpy().reshape(-1)
    return entries[0] if a_is_vector and b_is_vector else entries


def as_factor(data: Any, device: str | None) -> tuple[Matrix, bool]:
    """`data` as a matrix, and whether it was a vector, which becomes one row."""
    if isinstance(data, Matrix):
        return data, False
    entries = interop.as_entries(data)
    is_vector = len(entries.shape) == 1
    return Matrix(entries[None, :] if is_vector else entries, device=device), is_vector
