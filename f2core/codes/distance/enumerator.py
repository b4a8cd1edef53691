"""Counts a code's words by their weight."""

from typing import Any

import numpy as np

from f2core.algebra import linalg
from f2core.algebra.matrix import Matrix, as_matrices, as_spanning_rows
from f2core.backends.operations import Estimate
from f2core.backends.operations.exhaustive import Outcome
from f2core.backends.operations.sums import MOST_SUMS, CountSums, RowSums
from f2core.base import progress
from f2core.codes.distance import runners
from f2core.codes.distance.problem import host_block
from f2core.engine import operations
from f2core.engine.storage import backend_for

SLICE_SECONDS, LONGEST_SECONDS = 0.5, 86400


def weight_enumerator(h: Any) -> list[int]:
    """For each weight from 0 to n, the number of words w of that weight with h @ w == 0.

    It goes through the code or its dual, whichever has fewer words.

    Raises:
        ValueError: If that would take more than a day on this machine.

    Example:
        >>> from f2core.codes import weight_enumerator
        >>> weight_enumerator([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]])
        [1, 0, 0, 7, 7, 0, 0, 1]
    """
    (checks,) = as_matrices(as_spanning_rows(h))
    dual = linalg.row_space(checks)
    rank, cols = dual.shape
    if 2 ** (dimension := min(rank, cols - rank)) > MOST_SUMS:
        raise _too_long(dimension)
    if rank < cols - rank:
        return _of_dual(_count(dual), rank)
    return _count(linalg.null_space(dual))


def _count(basis: Matrix) -> list[int]:
    sums, device = RowSums.of_any_size(host_block(basis)), basis.device
    tasks, done, totals = sums.all_tasks(), 0, np.zeros(basis.shape[1] + 1, np.int64)
    whole = CountSums(tasks, SLICE_SECONDS, sums.tiles, Outcome(), sums)
    if device == "cpu":
        estimate = operations.run_where_faster(whole, lambda backend: backend.estimate(whole))
    else:
        estimate = backend_for(device).estimate(whole)
    if isinstance(estimate, Estimate) and estimate.seconds > LONGEST_SECONDS:
        raise _too_long(len(basis))
    with progress.track("weight enumerator", sums.tiles) as show:
        while len(tasks):
            op = CountSums(tasks, SLICE_SECONDS, sums.tiles - done, Outcome(), sums)
            outcome = runners.run_here(op, device)
            tasks, done, totals = outcome.tasks, done + outcome.work, totals + outcome.found
            if show:
                show(done)
    counts: list[int] = totals.tolist()
    return counts


def _of_dual(counts: list[int], dimension: int) -> list[int]:
    """MacWilliams's identity, with the Krawtchouk polynomials by their recurrence."""
    n, totals = len(counts) - 1, [0] * len(counts)
    for weight, count in enumerate(counts):
        before, term = 0, count
        for j in range(n + 1 if count else 0):
            totals[j] += term
            before, term = term, ((n - 2 * weight) * term - (n - j + 1) * before) // (j + 1)
    return [total >> dimension for total in totals]


def _too_long(dimension: int) -> ValueError:
    return ValueError(
        f"the smaller of the code and its dual has dimension {dimension}, "
        f"and weighing its 2**{dimension} words would take more than a day here"
    )
