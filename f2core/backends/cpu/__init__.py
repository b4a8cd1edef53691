"""The CPU backend: a thin layer over the C++ in `native/`."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from f2core.backends.operations import Estimate, Operation, Refusal, find_method
from f2core.backends.protocol import HostCopier, Pivots
from f2core.base import limits, progress, settings
from f2core.base.blocks import HostBlock, Indices, bands
from f2core.base.sparse_rows import SparseRows
from f2core.errors import BackendUnavailableError

try:
    import f2core.backends.cpu._native as _native
except ModuleNotFoundError as error:
    raise ImportError(
        "this is f2core's source folder, which has no compiled code: run `pip install .`, and then "
        "start Python in another folder, or as `python -P`"
    ) from error

# No CPU takes a noticeable time over fewer bit products than this, so they report no progress.
SMALLEST_TRACKED_VOLUME = 1 << 35
RANDOM_RUN = 128  # the columns that the generator makes at a time
DIAGONAL_AT_A_TIME = 1024  # each entry may touch new pages, and Ctrl-C waits for that
_BYTE, _METHODS = np.dtype(np.uint8), f"{__name__}.methods"

Engine = _native.Engine

if quota := limits.cpu_limit():
    _native.limit_cpus(quota)


def instruction_sets() -> list[str]:
    """The instruction sets that this CPU can run, fastest first."""
    return _native.instruction_sets()


def instruction_set() -> str:
    return settings.current().isa or instruction_sets()[0]


def thread_count() -> int:
    return settings.current().threads or _native.usable_cpus()


@functools.cache
def _make_engine(isa: str | None, threads: int) -> Engine:
    available = instruction_sets()
    if isa is not None and isa not in available:
        raise BackendUnavailableError(
            f"F2CORE_ISA is {isa!r}, but this CPU offers only {', '.join(available)}"
        )
    return Engine(isa or available[0], threads)


def _engine() -> Engine:
    now = settings.current()
    return _make_engine(now.isa, now.threads)


@contextlib.contextmanager
def tracked_engine(label: str) -> Iterator[Engine]:
    with progress.track(label, 100) as report:
        if report is None:
            yield _engine()
        else:
            yield _engine().reporting_to(lambda share: report(int(100 * share)))
            report(100)


def _as_numbers(rows: Indices) -> Indices:
    return np.ascontiguousarray(rows, np.int64)


class CpuBackend:
    name = "cpu"

    empty = staticmethod(HostBlock.allocate)

    def constant(self, rows: int, cols: int, bit: int) -> HostBlock:
        block = HostBlock.allocate(rows, cols, zeroed=not bit)
        if bit:
            _engine().fill_ones(block.limbs, cols)
        return block

    def identity(self, size: int) -> HostBlock:
        block = self.constant(size, size, 0)
        for band in bands(size, DIAGONAL_AT_A_TIME):
            diagonal = np.arange(band.start, band.stop)
            block.limbs[diagonal, diagonal >> 6] = np.uint64(1) << (diagonal & 63).astype(np.uint64)
        return block

    def random(self, rows: int, cols: int, key: int) -> HostBlock:
        return random_window(key, range(rows), range(cols))

    def from_host(self, block: HostBlock) -> HostBlock:
        return block

    def to_host(self, block: HostBlock) -> HostBlock:
        return block

    def copy(self, target: HostBlock, source: HostBlock) -> None:
        """Stray bits past the source's last column are dropped."""
        _engine().copy(target.limbs, source.limbs, target.cols)

    def copy_columns(
        self, target: HostBlock, to: int, source: HostBlock, start: int, count: int
    ) -> None:
        _engine().copy_columns(target.limbs, to, source.limbs, start, count)

    def gather_rows(self, target: HostBlock, source: HostBlock, rows: Indices) -> None:
        _engine().gather_rows(target.limbs, source.limbs, _as_numbers(rows), target.cols)

    def scatter_rows(self, target: HostBlock, source: HostBlock, rows: Indices) -> None:
        _engine().scatter_rows(target.limbs, source.limbs, _as_numbers(rows), target.cols)

    def transpose(self, target: HostBlock, source: HostBlock) -> None:
        _engine().transpose(target.limbs, source.limbs)

    def add(self, target: HostBlock, a: HostBlock, b: HostBlock) -> None:
        _engine().add(target.limbs, a.limbs, b.limbs, target.cols)

    def intersect(self, target: HostBlock, a: HostBlock, b: HostBlock) -> None:
        _engine().intersect(target.limbs, a.limbs, b.limbs, target.cols)

    def multiply(
        self, c: HostBlock, a: HostBlock, b: HostBlock, *, b_transposed: bool, accumulate: bool
    ) -> None:
        arguments = c.limbs, a.limbs, b.limbs, a.cols, c.cols, b_transposed, accumulate
        if a.rows * a.cols * c.cols < SMALLEST_TRACKED_VOLUME:
            _engine().multiply(*arguments)
        else:
            with tracked_engine("product") as engine:
                engine.multiply(*arguments)

    def sparse_product(self, a: SparseRows) -> Callable[[HostBlock, HostBlock], None]:
        def multiply(target: HostBlock, source: HostBlock) -> None:
            arguments = target.limbs, a.starts, a.columns, source.limbs, target.cols
            if len(a.columns) * target.cols < SMALLEST_TRACKED_VOLUME:
                _engine().multiply_sparse(*arguments)
            else:
                with tracked_engine("product") as engine:
                    engine.multiply_sparse(*arguments)

        return multiply

    def eliminate(self, block: HostBlock, *, reduce: bool) -> Pivots:
        most = min(block.rows, block.cols)
        found = np.empty(2 * most, np.int64)
        if block.rows * block.cols * most < SMALLEST_TRACKED_VOLUME:
            rank = _engine().eliminate(block.limbs, block.cols, reduce, found)
        else:
            with tracked_engine("elimination") as engine:
                rank = engine.eliminate(block.limbs, block.cols, reduce, found)
        return Pivots(found[:rank].copy(), found[most : most + rank])

    def rank(self, block: HostBlock) -> int:
        """Of a small block, which is only read."""
        return _engine().rank(block.limbs, block.cols)

    def read_entry(self, block: HostBlock, row: int, col: int) -> int:
        return int(block.limbs.item(row, col >> 6)) >> (col & 63) & 1

    def write_row(self, block: HostBlock, row: int, entries: NDArray[np.uint8]) -> None:
        _engine().write_row(block.limbs, row, entries)

    def add_row(self, block: HostBlock, target: int, source: int) -> None:
        _engine().add_row(block.limbs, target, source)

    def swap_rows(self, block: HostBlock, i: int, j: int) -> None:
        _engine().swap_rows(block.limbs, i, j)

    def swap_columns(self, block: HostBlock, i: int, j: int) -> None:
        _engine().swap_columns(block.limbs, i, j)

    def equal(self, a: HostBlock, b: HostBlock) -> bool:
        return _engine().equal(a.limbs, b.limbs, a.cols)

    def count_ones(self, block: HostBlock) -> int:
        return _engine().count_ones(block.limbs, block.cols)

    def count_row_ones(self, block: HostBlock) -> Indices:
        weights = np.empty(block.rows, np.int64)
        _engine().count_row_ones(weights, block.limbs, block.cols)
        return weights

    def estimate(self, operation: Operation) -> Estimate | Refusal:
        return find_method(_METHODS, operation).estimate(operation, _engine())

    def run(self, operation: Operation) -> None:
        find_method(_METHODS, operation).run(_engine(), operation)

    def synchronize(self) -> None:
        """CPU work is finished when its call returns."""


BACKEND = CpuBackend()


def copier() -> HostCopier:
    return HostCopier(BACKEND.copy, thread_count())


def random_window(key: int, rows: range, cols: range) -> HostBlock:
    """Part of the random matrix with this key. `cols` starts at a multiple of RANDOM_RUN."""
    block = HostBlock.allocate(len(rows), len(cols))
    _engine().fill_random(block.limbs, block.cols, key, rows.start, cols.start // RANDOM_RUN)
    return block


def pack(target: HostBlock, entries: NDArray[np.uint8]) -> None:
    """Pack the low bit of each entry. Rows are contiguous."""
    _engine().pack(target.limbs, entries)


def unpack(block: HostBlock) -> NDArray[np.uint8]:
    entries = np.empty((block.rows, block.cols), np.uint8)
    _engine().unpack(entries, block.limbs)
    return entries


def read_row(block: HostBlock, row: int) -> NDArray[np.uint8]:
    entries = np.empty(block.cols, _BYTE)
    _engine().read_row(entries, block.limbs, row)
    return entries


# These do the whole of a small problem. `transposed` says that the block holds the transpose.
def null_space(a: HostBlock, transposed: bool) -> HostBlock:
    return _engine().null_space(a.limbs, a.cols, transposed, HostBlock.allocate)  # type: ignore[return-value]


def rref(a: HostBlock, transposed: bool) -> tuple[HostBlock, Indices]:
    rows, cols = (a.cols, a.rows) if transposed else (a.rows, a.cols)
    reduced, pivots = HostBlock.allocate(rows, cols), np.empty(min(rows, cols), np.int64)
    rank = _engine().rref(reduced.limbs, pivots, a.limbs, a.cols, transposed)
    return reduced, pivots if rank == len(pivots) else pivots[:rank].copy()


def product(a: HostBlock, b: HostBlock, transposed: bool) -> HostBlock:
    """`transposed` is said of `b`."""
    c = HostBlock.allocate(a.rows, b.rows if transposed else b.cols)
    _engine().multiply(c.limbs, a.limbs, b.limbs, a.cols, c.cols, transposed, False)
    return c


def invert(a: HostBlock, transposed: bool) -> tuple[HostBlock, int]:
    """The inverse, which is undefined unless the rank is full, and the rank."""
    inverse = HostBlock.allocate(a.rows, a.cols)
    return inverse, _engine().invert(inverse.limbs, a.limbs, transposed)


def solve(x: HostBlock, a: HostBlock, a_transposed: bool, b: HostBlock, b_transposed: bool) -> int:
    """Writes `x` and returns -1, or else returns the first column of `b` that has no solution."""
    return _engine().solve(x.limbs, a.limbs, a.cols, a_transposed, b.limbs, b.cols, b_transposed)


def solve_vector(a: HostBlock, transposed: bool, b: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    x = np.empty(a.rows if transposed else a.cols, _BYTE)
    return x if _engine().solve_vector(x, a.limbs, a.cols, transposed, b) else None


class Factors:
    """Solves a system of `cols` unknowns for one vector after another.

    `basis` holds its pivot columns as rows. `inverse` inverts the square in which they meet `rows`.
    """

    def __init__(
        self, basis: HostBlock, inverse: HostBlock, rows: Indices, pivots: Indices, cols: int
    ) -> None:
        # The native object reads these arrays.
        self._arrays = (
            basis.limbs,
            basis.cols,
            inverse.limbs,
            _as_numbers(rows),
            _as_numbers(pivots),
        )
        self._native, self._cols = _engine().keep_factors(*self._arrays, cols), cols

    def solve(self, b: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
        x = np.empty(self._cols, _BYTE)
        return x if _engine().solve_factored(self._native, x, b) else None


def times_vector(a: HostBlock, transposed: bool, x: NDArray[np.uint8]) -> NDArray[np.uint8]:
    y = np.empty(a.cols if transposed else a.rows, _BYTE)
    _engine().times_vector(y, a.limbs, a.cols, transposed, x)
    return y


def estimate_product_seconds(a: HostBlock, cols: int) -> float:
    """About how long `a` times a matrix of `cols` columns takes, given the density of `a`."""
    return _engine().estimate_product_seconds(a.limbs, a.cols, cols)


def estimate_dense_seconds(volume: int) -> float:
    """About how long this many bit products take, in large dense blocks."""
    return _engine().estimate_dense_seconds(volume)
