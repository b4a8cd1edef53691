"""The `BlockMatrix` class, which checks arguments and brings results to the client."""

import operator
import os
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn

from f2core import io
from f2core.algebra.internals import from_block, storage_of
from f2core.algebra.matrix import Matrix, as_operand, is_operand
from f2core.base import progress, settings
from f2core.base.blocks import HostBlock, bands
from f2core.distributed import elimination, grid, reading
from f2core.distributed.grid import Grid
from f2core.distributed.steps import Held, Run, Step
from f2core.interop import conversion
from f2core.io import atomic, formats
from f2core.io.binary import native

DEFAULT_SIDE = 16384


class BlockMatrix:
    """An immutable matrix over GF(2), in square blocks on the workers of the current Dask client.

    `@`, `+` and `.T` only describe a result. It is computed each time that `compute`, `save`,
    `rank` or `==` needs it, unless `persist` has kept it. `block` is the side of a block.

    Raises:
        RuntimeError: If there is no client. The examples of the methods need one too.
        ValueError: If the shapes of two operands do not fit.

    Example:
        >>> from distributed import Client
        >>> from f2core.distributed import BlockMatrix
        >>> with Client(processes=False, dashboard_address=None):
        ...     a = BlockMatrix.random(200, 100, seed=1, block=64)
        ...     (a @ a.T).rank()
        100
    """

    __module__ = "f2core.distributed"
    __slots__ = ("_grid", "_held")
    __hash__: ClassVar[None] = None  # type: ignore[assignment]
    __array_ufunc__ = None

    _grid: Grid
    _held: Held

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("make a BlockMatrix with .from_matrix(), .random() or .load()")

    @staticmethod
    def from_matrix(m: Any, *, block: int | None = None) -> "BlockMatrix":
        """From the matrix `m`. The client keeps it, and sends blocks as needed.

        Raises:
            ValueError: If `block` is not positive.

        Example:
            >>> from f2core.distributed import BlockMatrix
            >>> BlockMatrix.from_matrix([[1, 1, 0], [0, 1, 1]]).shape
            (2, 3)
        """
        return _wrap(grid.of_matrix(Matrix(m), _side(block)), {})

    @staticmethod
    def random(
        rows: int, cols: int, seed: int | None = None, *, block: int | None = None
    ) -> "BlockMatrix":
        """The bits of `Matrix.random(rows, cols, seed)`, made on the workers.

        Raises:
            ValueError: If a number is negative, or `block` is 0.

        Example:
            >>> from f2core import Matrix
            >>> from f2core.distributed import BlockMatrix
            >>> BlockMatrix.random(100, 70, seed=1, block=64).compute() == Matrix.random(100, 70, 1)
            True
        """
        shape = conversion.dimension("rows", rows), conversion.dimension("cols", cols)
        return _wrap(grid.random(shape, _side(block), conversion.generator_key(seed)), {})

    @staticmethod
    def load(
        path: io.Path,
        *,
        block: int | None = None,
        format: str | None = None,
        cols: int | None = None,
        header: bool | None = None,
        labels: bool | None = None,
        unzip_limit: int | None = None,
        name: str | None = None,
        lift: int | None = None,
        base: int | None = None,
        mod2: bool = False,
    ) -> "BlockMatrix":
        """From a `path` that every worker can read, with the options and errors of `f2core.load`.

        An f2 file is read a block at a time, when needed. Any other is read now, by one worker.

        Example:
            >>> import f2core
            >>> from f2core import Matrix
            >>> from f2core.distributed import BlockMatrix
            >>> f2core.save("a.f2", Matrix.identity(100))
            >>> BlockMatrix.load("a.f2", block=64).rank()
            100
        """
        layout = {"format": format, "cols": cols, "header": header, "labels": labels}
        hints = formats.checked_hints(
            **layout, name=name, lift=lift, base=base, mod2=mod2, unzip_limit=unzip_limit
        )
        # The workers may have another working directory.
        absolute = os.path.join(os.getcwd(), os.fsdecode(path))
        return _wrap(*reading.load(absolute, _side(block), hints))

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self._grid.shape

    @property
    def block(self) -> int:
        """The side of a block."""
        return self._grid.side

    @property
    def T(self) -> "BlockMatrix":
        """The transpose."""
        return _wrap(grid.transposed(self._grid), self._held)

    def compute(self) -> Matrix:
        """The whole matrix, in the client's memory.

        Example:
            >>> from f2core.distributed import BlockMatrix
            >>> BlockMatrix.from_matrix([[1, 1, 0]]).T.compute().shape
            (3, 1)
        """
        result = Matrix.zeros(*self.shape)
        with Run(self._held) as run:
            run.start(self._grid.all_steps())
            self._collect(run, self._grid.steps, result)
        return result

    def persist(self) -> "BlockMatrix":
        """Compute the matrix, and return one whose blocks stay on the workers while it lives.

        Example:
            >>> from f2core.distributed import BlockMatrix
            >>> a = BlockMatrix.random(100, 70, seed=1, block=64)
            >>> (a @ a.T).persist().shape
            (100, 100)
        """
        steps = self._grid.all_steps()
        with Run(self._held) as run:
            run.start(steps)
            return _wrap(self._grid, run.keep(list(_tracked(run, steps))))

    def rank(self) -> int:
        """The number of linearly independent rows.

        Example:
            >>> from f2core import Matrix
            >>> from f2core.distributed import BlockMatrix
            >>> BlockMatrix.from_matrix(Matrix.identity(100), block=64).rank()
            100
        """
        with Run(self._held) as run:
            return 0 if 0 in self.shape else elimination.rank(run, self._grid)

    def save(self, path: io.Path, *, format: str | None = None) -> None:
        """Write it to `path`, on the client. `format` and the errors are those of `f2core.save`.

        For f2 it holds only one row of blocks at a time.

        Example:
            >>> import f2core
            >>> from f2core.distributed import BlockMatrix
            >>> BlockMatrix.random(100, 70, block=64).save("a.f2")
            >>> f2core.load("a.f2").shape
            (100, 70)
        """
        name = os.fsdecode(path)
        chosen = formats.format_for(name, format)
        with Run(self._held) as run, atomic.replacing(name) as file:
            if chosen == "f2":
                parts = native.write_bands(*self.shape, self._bands(run))
                formats.write_parts(file, name, self.shape[0], parts)
            else:
                formats.write(file, name, storage_of(self.compute()).on_host, chosen)

    def __matmul__(self, other: Any) -> "BlockMatrix":
        return self._combine(_product, other)

    def __rmatmul__(self, other: Any) -> "BlockMatrix":
        return self._combine(lambda mine, theirs: _product(theirs, mine), other)

    def __add__(self, other: Any) -> "BlockMatrix":
        return self._combine(_sum, other)

    __radd__ = __sub__ = __rsub__ = __xor__ = __rxor__ = __add__

    def __eq__(self, other: object) -> bool:
        if is_operand(other) and tuple(as_operand(other).shape) != self.shape:
            return False
        if (theirs := self._coerce(other)) is None:
            return NotImplemented
        if self.shape != theirs.shape:
            return False
        steps = grid.entrywise(operator.eq, self._grid, theirs._grid).all_steps()
        with Run({**self._held, **theirs._held}) as run:
            run.start(steps)
            return all(map(run.fetch, _tracked(run, steps)))

    def __bool__(self) -> NoReturn:
        raise TypeError("a BlockMatrix has no truth value: test .shape or .rank()")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a BlockMatrix lies on a cluster: .compute() brings it here as a Matrix")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a BlockMatrix belongs to a running cluster: store it with .save()")

    def __copy__(self) -> "BlockMatrix":
        return self

    def __deepcopy__(self, memo: Any) -> "BlockMatrix":
        return self

    def __repr__(self) -> str:
        return "<BlockMatrix {}x{}, block={}>".format(*self.shape, self.block)

    def _coerce(self, other: Any) -> "BlockMatrix | None":
        if isinstance(other, BlockMatrix):
            return other
        return BlockMatrix.from_matrix(other, block=self.block) if is_operand(other) else None

    def _combine(self, operation: Callable[[Grid, Grid], Grid], other: Any) -> "BlockMatrix":
        if (theirs := self._coerce(other)) is None:
            return NotImplemented  # type: ignore[no-any-return]
        return _wrap(operation(self._grid, theirs._grid), {**self._held, **theirs._held})

    def _bands(self, run: Run) -> Iterator[HostBlock]:
        run.start(self._grid.all_steps())
        for rows, steps in zip(bands(self.shape[0], self.block), self._grid.steps, strict=True):
            band = from_block(HostBlock.allocate(len(rows), self.shape[1], zeroed=True))
            with settings.override(progress=False):  # the writing reports
                self._collect(run, [steps], band)
            yield storage_of(band).on_host
            del band  # so that the next takes its memory

    def _collect(self, run: Run, rows_of_steps: list[list[Step]], target: Matrix) -> None:
        side = self.block
        places = {s: (i, j) for i, row in enumerate(rows_of_steps) for j, s in enumerate(row)}
        for step in _tracked(run, list(places)):
            top, left = (side * index for index in places[step])
            target[top : top + side, left : left + side] = run.fetch(step)
            run.release([step])


def _wrap(blocks: Grid, held: Held) -> BlockMatrix:
    matrix = object.__new__(BlockMatrix)
    matrix._grid, matrix._held = blocks, held
    return matrix


def _side(block: int | None) -> int:
    side = DEFAULT_SIDE if block is None else conversion.natural_number("block", block)
    if side == 0:
        raise ValueError("block must be at least 1")
    return side


def _product(a: Grid, b: Grid) -> Grid:
    if a.shape[1] != b.shape[0]:
        raise ValueError(
            f"cannot multiply shapes {a.shape} and {b.shape}: "
            f"{a.shape[1]} columns meet {b.shape[0]} rows"
        )
    return grid.product(a, b)


def _sum(a: Grid, b: Grid) -> Grid:
    if a.shape != b.shape:
        raise ValueError(f"the shapes {a.shape} and {b.shape} differ")
    return grid.entrywise(operator.add, a, b)


def _tracked(run: Run, steps: list[Step]) -> Iterator[Step]:
    with progress.track("blocks", len(steps)) as report:
        for done, step in enumerate(run.finished(steps), 1):
            yield step
            if report:
                report(done)
