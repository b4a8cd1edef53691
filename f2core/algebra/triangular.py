"""The PLU decomposition, a panel of pivot columns at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from f2core.algebra import front_rows
from f2core.algebra.echelon import other_indices, pivot_columns
from f2core.algebra.internals import from_block, multiply_into, snapshot_of, storage_of, wrap
from f2core.algebra.matrix import Matrix
from f2core.algebra.solving import inv
from f2core.backends.cpu import in_order
from f2core.base import progress
from f2core.base.blocks import Indices
from f2core.engine.storage import Storage, backend_for

PANEL_COLUMNS = 512
LONGEST_CORNER_FOR_THE_HOST = 256  # which would cost a GPU many round trips


class _Step(NamedTuple):
    """What one panel gives. Rows are numbered as in the matrix that `_eliminate` got."""

    sources: Indices  # the row of each pivot
    band: Matrix  # rows of u, without leading columns that are zero
    rows: Indices  # those that had given no pivot before this panel
    multipliers: Matrix  # columns of l, at those rows


def plu(a: Any) -> tuple[Indices, Matrix, Matrix]:
    """(order, l, u), with a[order] == l @ u.

    `u` is in row echelon form and has no zero rows, and `l` is unit lower trapezoidal. Each pivot
    comes from the earliest row that can give it, and the other rows follow in their own order.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> a = Matrix([[0, 1, 1], [1, 1, 0], [1, 0, 1]])
        >>> order, lower, upper = f2core.plu(a)
        >>> order.tolist(), upper.to_supports(), a[order] == lower @ upper
        ([1, 0, 2], [[0, 1], [1, 2]], True)
    """
    matrix = Matrix(a)
    rows, cols = matrix.shape
    with progress.in_stages("elimination", _volume(rows, cols)) as stage:

        def report(*tops: int) -> None:
            before, after = (_volume(rows - top, cols - top) for top in tops)
            with stage(before - after):
                pass

        order, done, rests = np.arange(rows), 0, [matrix]
        lower, bands = matrix[:, :0], list[Matrix]()
        if front_rows.suits(matrix):
            order, lower, bands, rests[0] = front_rows.factor(matrix, report)
            done = rows - len(rests[0])
        if 2 * done < min(rows, cols):  # the other steps need the room
            lower = _resized(lower, done)
        if done and max(rests[0].shape) <= LONGEST_CORNER_FOR_THE_HOST:
            rests[0] = rests[0].to("cpu")
        steps = _eliminate(rests.pop(), stage)
    sources = np.concatenate([np.empty(0, np.int64), *(step.sources for step in steps)])
    # The rows after the last source keep their places. If it is early, that saves a copy.
    moved = np.concatenate([sources, other_indices(int(sources.max(initial=-1)) + 1, sources)])
    head, rank = slice(done, done + len(moved)), done + len(sources)
    order[head] = order[done + moved]
    if done and len(moved):
        lower[head] = lower[done + moved]
    lower = _resized(lower, rank)
    bands += [step.band for step in steps]
    _add_multipliers(lower, steps, moved, done)
    return order, lower, _stacked(bands, rank, cols, matrix.device)


def _stacked(bands: list[Matrix], rank: int, cols: int, device: str) -> Matrix:
    """Each band lacks some leading zeros. They are freed one by one."""
    backend = backend_for(device)
    upper = backend.constant(rank, cols, 0)
    while bands:
        band = snapshot_of(bands.pop()).untransposed().to(backend).block
        rows, first = upper.row_window(range(rank - band.rows, rank)), cols - band.cols
        if first % 64:
            backend.copy_columns(rows, first, band, 0, band.cols)
        else:
            backend.copy(rows.column_window(first, cols), band)
        rank -= band.rows
    return wrap(Storage(backend, upper))


def _resized(matrix: Matrix, cols: int) -> Matrix:
    """Cut short, or filled up with zeros."""
    if cols <= matrix.shape[1]:
        return matrix if cols == matrix.shape[1] else matrix[:, :cols]
    result = Matrix.zeros(len(matrix), cols, device=matrix.device)
    result[:, : matrix.shape[1]] = matrix
    return result


def _add_multipliers(lower: Matrix, steps: list[_Step], moved: Indices, top: int) -> None:
    """The steps give the pivots from `top` on. `moved` is the new order of their first rows."""
    end, positions = lower.shape[1], np.arange(top, len(lower))
    positions[moved] = positions[: len(moved)].copy()
    while steps:
        step = steps.pop()
        start = end - len(step.band)
        lower[positions[step.rows], start:end] = step.multipliers.to(lower.device)
        end = start


def _eliminate(rest: Matrix, stage: Callable[[int], AbstractContextManager[None]]) -> list[_Step]:
    steps, rows = [], np.arange(len(rest))
    pivots: Indices | None = None  # of `rest`, once the guess that they lie side by side has failed
    while 0 not in rest.shape and (pivots is None or len(pivots)):
        columns = _next_columns(rest, pivots)
        panel = rest[:, columns]
        chosen = pivot_columns(panel.T)
        if len(chosen) < panel.shape[1]:
            pivots = pivot_columns(rest)
            continue
        done = columns.stop if isinstance(columns, slice) else int(columns[-1]) + 1
        others = other_indices(len(rest), chosen)
        with stage(_volume(*rest.shape) - _volume(len(others), rest.shape[1] - done)):
            found = in_order.triangularize(storage_of(panel[chosen]).host_block())
            assert found
            transform, sources = found
            band = from_block(transform, rest.device) @ rest[chosen]
            multipliers = panel @ inv(band[:, columns])
            del panel
            steps.append(_Step(rows[chosen[sources]], band, rows, multipliers))
            rest, rows = rest[others, done:], rows[others]
            multiply_into(rest, multipliers[others], band[:, done:], accumulate=True)
        if pivots is not None:
            pivots = pivots[len(chosen) :] - done
    return steps


def _next_columns(rest: Matrix, pivots: Indices | None) -> slice | Indices:
    return slice(0, min(PANEL_COLUMNS, *rest.shape)) if pivots is None else pivots[:PANEL_COLUMNS]


def _volume(rows: int, cols: int) -> int:
    return rows * cols * min(rows, cols)
