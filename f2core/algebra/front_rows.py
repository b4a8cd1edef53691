"""The steps of a PLU and of a symplectic basis that need to look only at the next few rows.

In a dense matrix, those rows hold the earliest pivot of each of the next columns, and the first
partner of each of the next rows. So one small square decides a whole step, and the matrix is
updated in place. Each function stops at the first step for which that is not so.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from f2core.algebra import stacking
from f2core.algebra.internals import snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix
from f2core.backends.operations.front_rows import LONGEST_STEP, SPARE_ROWS, PairRows, Triangularize
from f2core.backends.protocol import cloned
from f2core.base import settings
from f2core.base.blocks import Block, Indices, bands
from f2core.engine import chooser
from f2core.engine.storage import Storage

STEP, GRAIN = LONGEST_STEP, 128  # the last step may be shorter
LEAST_DENSITY = 1 / 64  # below which the first step would hardly succeed
# A step copies its front a few times, which a matrix of few long rows has no room for.
FEWEST_LONG_ROWS, LONG_ROW = 4 * LONGEST_STEP, 16384
QUEUED_STEPS = 16  # on a GPU, between two looks at whether they have succeeded

# Is told how many rows were done before some steps, and how many after.
Report = Callable[[int, int], None]


class Factors(NamedTuple):
    """a[order] == lower @ upper, plus `rest` in the last rows and columns.

    `lower` has room for the pivots of `rest` too, and is zero there.
    """

    order: Indices
    lower: Matrix
    upper: list[Matrix]  # bands of its rows, without leading columns that are zero
    rest: Matrix


class _Work:
    """A private copy of a matrix, and the rows that each step would take."""

    def __init__(self, storage: Storage, most_rows: int) -> None:
        self.backend, self.block = storage.backend, storage.block
        self._is_resident = storage.is_resident
        self.steps = bands(min(self.block.rows - SPARE_ROWS, most_rows) // GRAIN * GRAIN, STEP)
        self.tally, self.succeeded = self.backend.constant(1, 64, 0), 0

    @property
    def top(self) -> int:
        """The first row that is still to be done."""
        return self.steps[self.succeeded - 1].stop if self.succeeded else 0

    def each_step(self, report: Report) -> Iterator[tuple[int, range]]:
        """A GPU may be given some steps after one that has failed. They change nothing."""
        queued = QUEUED_STEPS if self._is_resident else 1
        for number, step in enumerate(self.steps):
            yield number, step
            if number % queued == 0 or step is self.steps[-1]:
                before, self.succeeded = self.top, int(self.backend.to_host(self.tally).limbs[0, 0])
                report(before, self.top)
                if self.succeeded <= number:
                    return

    def has_failed(self, number: int) -> bool:
        """Only the CPU can tell without a wait."""
        return not self._is_resident and self.backend.to_host(self.tally).limbs.item() == number

    def front(self, step: range) -> Block:
        return self.block.row_window(range(step.start, step.stop + SPARE_ROWS))

    def rows_from(self, top: int) -> Block:
        return self.block.row_window(range(top, self.block.rows))

    def product(self, a: Block, b: Block, *, b_transposed: bool = False) -> Block:
        c = self.backend.empty(a.rows, b.rows if b_transposed else b.cols)
        self.backend.multiply(c, a, b, b_transposed=b_transposed, accumulate=False)
        return c

    def matrix(self, block: Block) -> Matrix:
        return wrap(Storage(self.backend, block))


def suits(a: Matrix) -> bool:
    """A host matrix that must go through a GPU takes the steps that choose their backend."""
    if min(a.shape) < STEP + SPARE_ROWS or (a.device == "cpu" and chooser.demands_gpu()):
        return False
    if len(a) < FEWEST_LONG_ROWS and a.shape[1] > LONG_ROW:
        return False
    corner = a[: STEP + SPARE_ROWS, :STEP]
    return bool(corner.count_nonzero() >= LEAST_DENSITY * STEP**2)


def factor(a: Matrix, report: Report) -> Factors:
    """The columns before `top` hold the lower factor."""
    rows, cols = a.shape
    work = _Work(snapshot_of(a).private_copy(), cols)
    backend, upper = work.backend, []
    sources = backend.empty(len(work.steps), 64 * (STEP + SPARE_ROWS))
    room = backend.empty(2 * STEP + rows, STEP)  # since each allocation takes as long as a launch
    with settings.override(progress=False):
        for number, step in work.each_step(report):
            front, size = work.front(step), len(step)
            lower_inverse, upper_inverse, multipliers = (
                room.window(range(top, top + height), range(size))
                for top, height in ((0, size), (STEP, size), (2 * STEP, rows - step.start))
            )
            chosen = sources.window(range(number, number + 1), range(64 * front.rows))
            op = Triangularize(
                number, work.tally, front, step, lower_inverse, upper_inverse, chosen
            )
            backend.run(op)
            if not work.has_failed(number):
                upper.append(work.matrix(_clear_panel(work, op, multipliers)))
    del room, op, lower_inverse, upper_inverse, multipliers
    if not work.succeeded:
        return Factors(np.arange(rows), a[:, :0], [], a)
    order, taken = np.arange(rows), backend.to_host(sources).limbs.astype(np.int64)
    for step, moves in zip(work.steps[: work.succeeded], taken, strict=False):
        front_order = order[step.start : step.stop + SPARE_ROWS]
        front_order[:] = front_order[moves[: len(front_order)]]
    later = work.rows_from(work.top).column_window(work.top, cols)
    rest = work.matrix(cloned(backend, later))
    backend.add(later, later, later)
    return Factors(order, work.matrix(work.block), upper[: work.succeeded], rest)


def _clear_panel(work: _Work, op: Triangularize[Block], multipliers: Block) -> Block:
    """Returns the step's band of the upper factor."""
    step, cols = op.columns, work.block.cols
    rest = work.rows_from(step.start)
    band = work.product(op.lower_inverse, work.block.window(step, range(step.start, cols)))
    panel = rest.column_window(step.start, step.stop)
    work.backend.multiply(
        multipliers, panel, op.upper_inverse, b_transposed=False, accumulate=False
    )
    work.backend.copy(panel, multipliers)
    if step.stop < cols:
        later, added = rest.column_window(step.stop, cols), band.column_window(len(step), band.cols)
        work.backend.multiply(later, multipliers, added, b_transposed=False, accumulate=True)
    return band


def pair(a: Matrix, report: Report) -> tuple[Matrix, Matrix, Matrix]:
    """p, q, and the rows that are left, which pair with none of those."""
    half = a.shape[1] // 2
    gap = -half % GRAIN  # so that z is a window too
    if gap:
        a = stacking.hstack([a[:, :half], Matrix.zeros(len(a), gap, device=a.device), a[:, half:]])
    work = _Work(storage_of(a) if gap else snapshot_of(a).private_copy(), len(a))
    backend, cols = work.backend, work.block.cols
    p, q = (backend.empty(work.steps[-1].stop // 2, cols) for _ in range(2))

    def halves(block: Block) -> tuple[Block, Block]:
        return block.column_window(0, half), block.column_window(half + gap, cols)

    with settings.override(progress=False):
        for number, step in work.each_step(report):
            front = work.front(step)
            crossed = work.product(*halves(front), b_transposed=True)
            transform = backend.empty(front.rows, front.rows)
            backend.run(PairRows(number, work.tally, crossed, transform))
            if not work.has_failed(number):
                places = range(step.start // 2, step.stop // 2)
                _take_out(work, step, transform, halves, p.row_window(places), q.row_window(places))
    pairs = range(work.top // 2)
    blocks = [p.row_window(pairs), q.row_window(pairs), cloned(backend, work.rows_from(work.top))]
    if len(pairs) < p.rows:  # a window would keep the whole alive
        blocks[:2] = [cloned(backend, block) for block in blocks[:2]]
    parts = list(map(work.matrix, blocks))
    del a, work, front, blocks, p, q
    for index, part in enumerate(parts if gap else ()):
        parts[index] = stacking.hstack([part[:, :half], part[:, half + gap :]])
    return parts[0], parts[1], parts[2]


def _take_out(
    work: _Work,
    step: range,
    transform: Block,
    halves: Callable[[Block], tuple[Block, Block]],
    p: Block,
    q: Block,
) -> None:
    """Writes the step's pairs to p and q, and clears them from the later rows."""
    backend, front, count = work.backend, work.front(step), p.rows
    new = backend.empty(front.rows + count, front.cols)  # the spare rows, p, q, and p again

    def parts(first: int, end: int) -> Block:
        return new.row_window(range(SPARE_ROWS + first * count, SPARE_ROWS + end * count))

    formed = new.row_window(range(front.rows))
    backend.multiply(formed, transform, front, b_transposed=False, accumulate=False)
    backend.copy(front.row_window(range(len(step), front.rows)), new.row_window(range(SPARE_ROWS)))
    for target, part in (p, 0), (q, 1), (parts(2, 3), 0):
        backend.copy(target, parts(part, part + 1))
    if (rest := work.rows_from(step.stop + SPARE_ROWS)).rows:
        (x, z), (new_x, new_z) = halves(rest), halves(parts(1, 3))
        form = work.product(x, new_z, b_transposed=True)
        backend.multiply(form, z, new_x, b_transposed=True, accumulate=True)
        backend.multiply(rest, form, parts(0, 2), b_transposed=False, accumulate=True)
