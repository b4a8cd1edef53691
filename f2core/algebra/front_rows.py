"""The steps of a PLU and of a symplectic basis that need to look only at the next few rows.

In a dense matrix, those rows hold the earliest pivot of each of the next columns, and the first
partner of each of the next rows. So the CPU can decide a whole step from one small square, and the
matrix is updated in place. Each function stops at the first step for which that is not so.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from f2core.algebra import stacking
from f2core.algebra.internals import snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix
from f2core.backends import cpu
from f2core.backends.cpu import in_order
from f2core.backends.protocol import cloned, transposed
from f2core.base.blocks import Block, HostBlock, Indices
from f2core.engine import chooser
from f2core.engine.storage import Storage

STEP, SPARE_ROWS = 512, 32  # a step is a multiple of 128, where every product can start
LEAST_DENSITY = 1 / 64  # below which the first step would hardly succeed

# Gives the stage of a step's progress, from the rows that are done before it and after it.
Stages = Callable[[int, int], AbstractContextManager[None]]


class Factors(NamedTuple):
    """a[order] == lower @ upper, plus `rest` in the last rows and columns.

    `lower` has room for the pivots of `rest` too, and is zero there.
    """

    order: Indices
    lower: Matrix
    upper: list[Matrix]  # bands of its rows, without leading columns that are zero
    rest: Matrix


class _Work:
    """A private copy of a matrix, whose rows from `top` on are still to be done."""

    def __init__(self, storage: Storage) -> None:
        self.backend, self.block, self.top = storage.backend, storage.block, 0

    @property
    def front(self) -> Block:
        return self.block.row_window(range(self.top, self.top + STEP + SPARE_ROWS))

    @property
    def rest(self) -> Block:
        return self.block.row_window(range(self.top, self.block.rows))

    def product(self, a: Block, b: Block, *, b_transposed: bool = False) -> Block:
        c = self.backend.empty(a.rows, b.rows if b_transposed else b.cols)
        self.backend.multiply(c, a, b, b_transposed=b_transposed, accumulate=False)
        return c

    def advance(self, order: Indices, done: int) -> None:
        """Puts the front in that order, and passes its first rows."""
        moved = self.backend.empty(len(order), self.block.cols)
        self.backend.gather_rows(moved, self.front, order)
        self.backend.copy(self.front, moved)
        self.top += done

    def matrix(self, block: Block) -> Matrix:
        return wrap(Storage(self.backend, cloned(self.backend, block)))


def suits(a: Matrix) -> bool:
    """A host matrix that must go through a GPU takes the steps that choose their backend."""
    if min(a.shape) < STEP + SPARE_ROWS or (a.device == "cpu" and chooser.demands_gpu()):
        return False
    corner = a[: STEP + SPARE_ROWS, :STEP]
    return bool(corner.count_nonzero() >= LEAST_DENSITY * STEP**2)


def factor(a: Matrix, stages: Stages) -> Factors:
    """The columns before `top` hold the lower factor."""
    work, (rows, cols) = _Work(snapshot_of(a).private_copy()), a.shape
    backend, order = work.backend, np.arange(rows)
    upper = []
    while (end := (top := work.top) + STEP) <= min(rows - SPARE_ROWS, cols):
        square = backend.to_host(work.front.column_window(top, end))
        if (found := in_order.triangularize(square)) is None:
            break
        transform, sources = found
        # The two cross the bus together.
        both = HostBlock.allocate(2 * STEP, transform.cols, zeroed=True)
        both.limbs[:STEP] = transform.limbs
        inverse = cpu.invert(cpu.product(transform, square, False), False)[0]
        both.limbs[STEP:, : inverse.limbs.shape[1]] = inverse.limbs
        with stages(top, end):
            given, panel = backend.from_host(both), work.rest.column_window(top, end)
            band = backend.empty(STEP, cols - top)
            operands = given.row_window(range(STEP)), work.front.column_window(top, cols)
            backend.multiply(band, *operands, b_transposed=False, accumulate=False)
            multipliers = work.product(panel, given.window(range(STEP, 2 * STEP), range(STEP)))
            backend.copy(panel, multipliers)
            if end < cols:
                later = work.rest.column_window(end, cols)
                operands = multipliers, band.column_window(STEP, band.cols)
                backend.multiply(later, *operands, b_transposed=False, accumulate=True)
            upper.append(wrap(Storage(backend, band)))
            order[top : top + len(sources)] = order[top + sources]
            work.advance(sources, STEP)
    later = work.rest.column_window(work.top, cols)
    rest = work.matrix(later)
    backend.add(later, later, later)
    lower = wrap(Storage(backend, work.block))
    return Factors(order, lower, upper, rest)


def pair(a: Matrix, stages: Stages) -> tuple[list[tuple[Matrix, Matrix]], Matrix]:
    """The p and q of each step, and the rows that are left, which pair with none of those."""
    half = a.shape[1] // 2
    gap = -half % 128  # so that z is a window too
    if gap:
        a = stacking.hstack([a[:, :half], Matrix.zeros(len(a), gap, device=a.device), a[:, half:]])
    work, pairs = _Work(storage_of(a) if gap else snapshot_of(a).private_copy()), []
    backend = work.backend

    def halves(block: Block) -> tuple[Block, Block]:
        return block.column_window(0, half), block.column_window(half + gap, block.cols)

    def unspread(block: Block) -> Matrix:
        rows = work.matrix(block)
        return stacking.hstack([rows[:, :half], rows[:, half + gap :]]) if gap else rows

    while work.top + STEP + SPARE_ROWS <= len(a):
        crossed = backend.to_host(work.product(*halves(work.front), b_transposed=True))
        gram = transposed(cpu.BACKEND, crossed)
        gram.limbs ^= crossed.limbs
        transform, sources, count = in_order.pair_rows(gram, STEP)
        if np.count_nonzero(sources[: 2 * count] < STEP) < STEP:  # a partner may lie further on
            break
        with stages(work.top, work.top + 2 * count):
            chosen = np.r_[: 2 * count, :count]  # p and q, and from the middle on, q and p
            given = backend.from_host(HostBlock(transform.limbs[chosen], transform.cols))
            new = work.product(given, work.front)
            work.advance(sources, 2 * count)
            (x, z), (new_x, new_z) = (
                halves(work.rest),
                halves(new.row_window(range(count, 3 * count))),
            )
            if work.rest.rows:
                form = work.product(x, new_z, b_transposed=True)
                backend.multiply(form, z, new_x, b_transposed=True, accumulate=True)
                both = new.row_window(range(2 * count))
                backend.multiply(work.rest, form, both, b_transposed=False, accumulate=True)
            p, q = (unspread(new.row_window(range(top, top + count))) for top in (0, count))
            pairs.append((p, q))
    return pairs, unspread(work.rest)
