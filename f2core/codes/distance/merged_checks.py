"""A lower bound for a circuit, from a far smaller problem that does not know when a fault happens.

A failed measurement flips two detectors of one check, and no observable. Adding up the detectors
that such columns join leaves one row for each check. Every wanted word passes those sums, so none
is lighter than the lightest wanted word of the sums alone.
"""

import math

import numpy as np

from f2core.algebra import stacking
from f2core.algebra.matrix import Matrix
from f2core.backends.cpu import graphs
from f2core.base.blocks import HostBlock, Indices
from f2core.codes.distance.clusters import ClusterProver
from f2core.codes.distance.problem import Problem, column_lists, row_keys
from f2core.codes.distance.prover import NO_TASKS, Runner, State
from f2core.codes.distance.symmetry import Symmetry

LEAST_SHRINKING = 3  # of the checks


def with_merged_checks(problem: Problem) -> tuple[Problem, Indices] | None:
    """That problem, and its column for each of the given one's. None if it is no gain."""
    checks, logicals = problem.distinct_checks, problem.logicals
    if logicals is None:
        return None
    joins = np.flatnonzero((problem.degrees == 2) & (logicals.count_nonzero(0) == 0))
    if 2 * len(joins) < len(checks) or len(joins) == 0:
        return None
    # Columns of two ones are never sums of others among them, so their sectors are the components.
    pairs = column_lists(checks[:, joins])
    sectors = graphs.sectors(pairs, HostBlock.allocate(len(joins), 1, zeroed=True))
    labels, is_first = np.arange(len(checks)), sectors >= 0
    labels[pairs.columns.reshape(-1, 2)[is_first]] = sectors[is_first, None]
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    if LEAST_SHRINKING * len(starts) > len(checks):
        return None
    sums = np.bitwise_xor.reduceat(checks.to_limbs()[order], starts)
    merged = Matrix.from_limbs(sums, problem.cols)
    keys = row_keys(stacking.vstack([merged, logicals]).T)
    _, firsts, classes = np.unique(keys, return_index=True, return_inverse=True)
    merged, logicals = (rows[:, firsts].to(problem.device) for rows in (merged, logicals))
    return Problem(merged, logicals, lambda word: problem.embed(firsts[word])), classes


class MergedChecksProver(ClusterProver):
    """Its words need not be the code's, so it reports none. The first one ends its use."""

    name = "merged checks"

    def __init__(self, problem: Problem, classes: Indices) -> None:
        super().__init__(problem, Symmetry(problem), wants_all=False)
        self.classes, self.is_spent = classes, False

    def seconds_to_pass(self, lower: int) -> float:
        return math.inf if self.is_spent else super().seconds_to_pass(lower)

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        lower = self.lower
        if super().advance(upper, seconds, run):
            self.lower, self.tasks, self.is_spent = lower, NO_TASKS, True
        return []

    def state(self) -> State:
        return {**super().state(), "is_spent": np.array(self.is_spent)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.is_spent = bool(state["is_spent"])
