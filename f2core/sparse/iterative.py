"""Kernel vectors and solutions from runs of block Lanczos, which start again after a breakdown."""

from functools import partial

import numpy as np

from f2core.algebra import linalg, solving
from f2core.algebra.internals import from_block, snapshot_of
from f2core.algebra.matrix import Matrix
from f2core.algebra.stacking import hstack, vstack
from f2core.backends.operations.lanczos import WIDTH
from f2core.base.blocks import HostBlock, bands
from f2core.base.sparse_rows import SparseRows
from f2core.errors import InconsistentSystemError
from f2core.interop.conversion import generator_key
from f2core.sparse import lanczos
from f2core.sparse.checkpoint import Checkpoint, Position
from f2core.sparse.lanczos import Problem, State

# The power of each mixing matrix, after so many breakdowns. A checkpoint depends on them.
POWERS = (1, 5, 11, 21)
# Random vectors of which this many add nothing new leave something unfound once in 2^40 times.
SPARE_SAMPLES = 40
FEWEST_SAMPLES = 64  # of a run that has not broken down
RIGHT_SIDES_AT_A_TIME = WIDTH - FEWEST_SAMPLES


def first_position(key: int, cols: int) -> Position:
    return Position(key, 0, 0, HostBlock.allocate(0, cols))


def kernel_vectors(
    matrix: SparseRows,
    transpose: SparseRows,
    count: int,
    position: Position,
    state: State | None = None,
    checkpoint: Checkpoint | None = None,
) -> Matrix:
    """At least `count` independent rows, in reduced form, or else a basis of the whole kernel."""
    while position.found.rows < count or state:
        key, runs, breakdowns, known = position
        problem = Problem(matrix, transpose, _key_of_run(key, runs), _power(breakdowns))
        observer = partial(checkpoint.write_if_due, position) if checkpoint else None
        span, state = lanczos.run(problem, state, observer), None
        sums = linalg.null_space(span.images)
        samples = linalg.rank(sums[:, :WIDTH])
        found = linalg.row_space(vstack([from_block(known), sums @ span.vectors.T]))
        if samples >= max(len(found) - known.rows + SPARE_SAMPLES, FEWEST_SAMPLES):
            return found
        breakdowns += samples < FEWEST_SAMPLES
        position = Position(key, runs + 1, breakdowns, snapshot_of(found).host_block())
    return from_block(position.found)


def solve(matrix: SparseRows, transpose: SparseRows, b: Matrix, key: int) -> Matrix | int:
    """A solution, or else a column of `b` that is proven to have none."""
    parts = [Matrix.zeros(matrix.cols, 0)]
    for band in bands(b.shape[1], RIGHT_SIDES_AT_A_TIME):
        x = _solve_few(matrix, transpose, b[:, band.start : band.stop], key)
        if isinstance(x, int):
            return band.start + x
        parts.append(x)
    return hstack(parts)


def _solve_few(matrix: SparseRows, transpose: SparseRows, b: Matrix, key: int) -> Matrix | int:
    right = snapshot_of(hstack([b, Matrix.zeros(len(b), WIDTH - b.shape[1])])).host_block()
    breakdowns = 0
    while True:
        this_key, power = _key_of_run(key, breakdowns), _power(breakdowns)
        span = lanczos.run(Problem(matrix, transpose, this_key, power, right))
        try:
            x: Matrix = span.vectors @ solving.solve(span.images, b)
            return x
        except InconsistentSystemError:
            pass
        # A sum of rows that is zero in the matrix, and not in b, is a proof.
        span = lanczos.run(Problem(transpose, matrix, this_key, power))
        proofs = linalg.null_space(span.images) @ (span.vectors.T @ b)
        if len(refuted := np.flatnonzero(proofs.count_nonzero(0))):
            return int(refuted[0])
        breakdowns += 1


def _key_of_run(key: int, run: int) -> int:
    return generator_key((run + 2) << 64 | key)


def _power(breakdowns: int) -> int:
    if breakdowns >= len(POWERS):
        raise np.linalg.LinAlgError(
            f"block Lanczos broke down {breakdowns} times, each with a new seed"
        )
    return POWERS[breakdowns]
