"""Takes a circuit's lower bound one past the distance of its merged checks.

Let that distance be r. A wanted word of weight r becomes a wanted word of the merged checks that is
no heavier, and so a lightest one. Its columns are then among those that the columns of that word
stand for. Each lightest word thus leaves a small problem, and those are all that need a search.
"""

import math
import time

import numpy as np

from f2core.backends.cpu import graphs
from f2core.backends.operations.exhaustive import Items
from f2core.base import settings
from f2core.base.blocks import Indices
from f2core.codes.distance import runners
from f2core.codes.distance.clusters import ClusterProver
from f2core.codes.distance.merged_checks import MergedChecksProver
from f2core.codes.distance.problem import NoSuchWordError, Problem, restricted
from f2core.codes.distance.prover import NO_TASKS, Prover, Runner, State, part_of
from f2core.codes.distance.symmetry import Symmetry

WORD_SECONDS, MOST_WORDS = 3e-3, 1 << 20


class LiftingProver(Prover):
    """Its first steps list those words. In the last step, each of them is a task."""

    name = "lifting"

    def __init__(self, problem: Problem, merged: MergedChecksProver) -> None:
        super().__init__(problem, wants_all=False)
        self._merged = merged
        self._lister = ClusterProver(merged.problem, merged.symmetry, wants_all=True)
        self._generators = merged.symmetry.generators  # that the lister's step relies on
        self._words: Items = np.empty((0, 0), np.int32)

    def seconds_to_pass(self, lower: int) -> float:
        if not self._merged.is_spent or lower > self._merged.lower or len(self._words) > MOST_WORDS:
            return math.inf
        return (
            self._lister.seconds_to_pass(lower)
            if self._is_listing
            else WORD_SECONDS * len(self._words)
        )

    def begin_step(self) -> None:
        if self._is_listing:
            self._generators = self._merged.symmetry.generators
            self._lister.begin_step()
            self.tasks, self.work_expected = self._lister.tasks, self._lister.work_expected
        else:
            self.tasks, self.work_expected = self._words, len(self._words)
        self.work_done = 0

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        weight, end = self._merged.lower, time.perf_counter() + seconds
        if self._is_listing:
            self._add(self._lister.advance(weight + 1, seconds, run))
            self.tasks = self._lister.tasks if len(self._words) <= MOST_WORDS else NO_TASKS
            self.work_done = self._lister.work_done
            return []
        found: list[Indices] = []
        while len(self.tasks):
            with settings.override(backend="cpu"):  # a GPU would wait for the host at each one
                found = self._lifted(self.tasks[0], weight)
            self.tasks, self.work_done = self.tasks[1:], self.work_done + 1
            if found or time.perf_counter() >= end:
                break
        if len(self.tasks) == 0:
            self.lower = weight + 1
        return found

    def state(self) -> State:
        lister = {f"lister/{name}": array for name, array in self._lister.state().items()}
        return {**super().state(), **lister, "generators": self._generators, "words": self._words}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._lister.restore(part_of(state, "lister"))
        self._generators, self._words = state["generators"], state["words"]

    @property
    def _is_listing(self) -> bool:
        return self._lister.lower <= self._merged.lower

    def _add(self, words: list[Indices]) -> None:
        if words:
            known = self._words.reshape(-1, len(words[0]))
            both = np.concatenate([known, words], dtype=np.int32, casting="unsafe")
            self._words = graphs.orbits(both, self._generators, MOST_WORDS)[1]

    def _lifted(self, word: Indices, weight: int) -> list[Indices]:
        columns = np.flatnonzero(np.isin(self._merged.classes, word))
        checks, logicals = self.problem.distinct_checks, self.problem.independent
        try:
            part = restricted(checks, logicals, self.problem.embed, columns)
        except NoSuchWordError:
            return []
        prover = ClusterProver(part, Symmetry(part), wants_all=False)
        prover.lower = weight
        prover.begin_step()
        found: list[Indices] = []
        while len(prover.tasks) and not found:
            found = prover.advance(weight + 1, math.inf, runners.run_here)
        return [columns[each] for each in found]
