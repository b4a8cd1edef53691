"""Ordered-statistics decoding, for a batch of shots."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core import interop
from f2core.algebra import linalg
from f2core.algebra.internals import snapshot_of, wrap
from f2core.algebra.matrix import Matrix
from f2core.backends.operations.osd import NOT_A_NUMBER, Osd, Scores
from f2core.base.blocks import Mask, bands
from f2core.batch.chosen_columns import on_common_device
from f2core.codes.decoding import arguments
from f2core.engine import operations
from f2core.engine.storage import Storage
from f2core.interop.conversion import BAND_ENTRIES, natural_number


def osd(h: Any, syndromes: Any, llrs: Any, *, order: int = 0, costs: Any = None) -> tuple[Any, Any]:
    """(x, solved), a row a shot, with h @ x[i] == syndromes[i] where solved, and otherwise zeros.

    One 1-D syndrome gives a 1-D array and a bool.

    Args:
        llrs: A row for each shot, or one for all. Columns are tried by ascending LLR, with ties by
            index. It may be a GPU tensor.
        order: 0 is OSD-0. A larger one is the combination sweep, which also tries each free column
            alone, and pairs among the first `order`.
        costs: In the sweep, the least `costs @ x` wins. They are the shot's `llrs` by default.

    Raises:
        ValueError: If a shape does not fit, or an LLR or a cost is NaN.

    Example:
        >>> from f2core import codes
        >>> codes.osd([[1, 1, 0], [0, 1, 1]], [1, 1], [2.0, -1.0, 2.0])
        (array([0, 1, 0], dtype=uint8), True)
    """
    order = natural_number("order", order)
    matrix = on_common_device(h, syndromes, llrs, costs)
    shots, is_single = arguments.syndrome_rows(syndromes, matrix.shape[0], matrix.device)
    x, solved = _decode(matrix, shots, llrs, order, costs)
    return (x[0], bool(solved[0])) if is_single else (x, solved)


def _decode(
    matrix: Matrix, shots: Matrix, llrs: Any, order: int, costs: Any
) -> tuple[Matrix, Mask]:
    (rows, cols), count = matrix.shape, len(shots)
    reliabilities = _scores("llrs", llrs, matrix, count)
    weights = reliabilities if costs is None else _scores("costs", costs, matrix, count)
    if costs is not None and isinstance(weights, np.ndarray):
        _refuse_nan("costs", weights)
    if count * cols == 0:
        return Matrix.zeros(count, cols, device=matrix.device), shots.count_nonzero(1) == 0
    if rows == 0:  # the sweep may still find negative costs
        matrix, shots = (Matrix.zeros(*s, device=matrix.device) for s in ((1, cols), (count, 1)))
    columns, targets = snapshot_of(matrix.T).untransposed(), snapshot_of(shots).untransposed()
    rank = linalg.rank(matrix)
    x, outcomes = columns.backend.empty(count, cols), np.empty(count, np.int64)
    order = min(order, cols - rank)
    scores = reliabilities, weights if order else reliabilities
    batch = Osd(count, columns.block, rank, targets.block, *scores, order, x, outcomes)
    operations.run_batch(batch, columns.backend)
    if len(spoilt := np.flatnonzero(outcomes == NOT_A_NUMBER)):
        which = "llrs" if costs is None or isinstance(weights, np.ndarray) else "llrs or costs"
        raise ValueError(f"the {which} of shot {spoilt[0]} have a NaN")
    return wrap(Storage(columns.backend, x)), outcomes == 1


def _scores(name: str, data: Any, h: Matrix, count: int) -> Scores:
    if (home := interop.home_of(data)) and home != h.device:
        raise ValueError(f"{name} is on {home}, and the matrices are on {h.device}")
    return arguments.score_rows(name, data, h.shape[1], count)


def _refuse_nan(name: str, array: NDArray[Any]) -> None:
    rows = array[:1] if array.strides[0] == 0 else array
    for band in bands(len(rows), BAND_ENTRIES // max(rows.shape[1], 1)):
        if len(spoilt := np.flatnonzero(np.isnan(rows[band.start : band.stop]).any(1))):
            raise ValueError(f"the {name} of shot {band[spoilt[0]]} have a NaN")
