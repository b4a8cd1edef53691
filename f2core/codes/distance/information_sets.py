"""Proofs by sums of few rows, after Brouwer and Zimmermann. They suit short or dense codes.

In a basis that is the identity on an information set, the sums of t rows are the words with t ones
in that set. So a word that has not been met has more ones there than any sum so far has rows.
"""

import functools
import math

import numpy as np

from f2core.algebra import linalg
from f2core.algebra.echelon import other_indices
from f2core.algebra.matrix import Matrix
from f2core.backends.cpu.methods.sums import sum_seconds
from f2core.backends.operations.exhaustive import Outcome
from f2core.backends.operations.sums import MOST_SUMS, FindLightSums, RowSums
from f2core.base.blocks import Indices
from f2core.codes.distance.problem import Problem, host_block
from f2core.codes.distance.prover import STEP_SECONDS, Prover, Runner, State
from f2core.codes.distance.symmetry import Symmetry, orbit_labels

MOST_SETS, ATTEMPTS = 64, 4
ELIMINATION_SECONDS_A_BIT_PRODUCT = 1e-12


class _SumProver(Prover):
    """A step weighs the sums of one more row, for one of its information sets."""

    def __init__(self, problem: Problem, wants_all: bool) -> None:
        super().__init__(problem, wants_all)
        self._dimension = problem.cols - len(problem.reduced)
        self._sets: Indices = np.empty((0, self._dimension), np.int64)  # once they are chosen
        self._overlaps: list[int] = []  # of each set, as `_least_ones` reads them
        self._terms: list[int] = []  # for each set, the most rows whose sums have all been weighed
        self._current = 0
        self._step: tuple[Matrix, RowSums] | None = None

    def _choose_sets(self) -> None:
        raise NotImplementedError

    def _expected_overlaps(self) -> list[int]:
        raise NotImplementedError

    def _least_ones(self, terms: list[int], overlaps: list[int]) -> int:
        """In a word that is no sum of so few rows."""
        raise NotImplementedError

    def _next_set(self, terms: list[int], overlaps: list[int]) -> int:
        return 0

    def seconds_to_pass(self, lower: int) -> float:
        overlaps = self._overlaps or self._expected_overlaps()
        terms, sums, steps = self._terms.copy() or [0] * len(overlaps), 0, 0
        while self._bound(terms, overlaps) <= lower:
            terms[chosen := self._next_set(terms, overlaps)] += 1
            sums, steps = sums + math.comb(self._dimension, terms[chosen]), steps + 1
            if sums > MOST_SUMS:
                return math.inf
        eliminations = steps + (0 if self._overlaps else ATTEMPTS * len(overlaps))
        each = (
            STEP_SECONDS
            + self._dimension**2 * self.problem.cols * ELIMINATION_SECONDS_A_BIT_PRODUCT
        )
        return sums * sum_seconds(len(self.problem.reduced)) + eliminations * each

    def begin_step(self) -> None:
        if not self._overlaps:
            self._choose_sets()
            self._terms = [0] * len(self._sets)
        self._current, self._step = self._next_set(self._terms, self._overlaps), None
        sums = self._prepared()[1]
        self.tasks, self.work_done, self.work_expected = sums.all_tasks(), 0, sums.tiles

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        (basis, sums), terms = self._prepared(), self._terms[self._current] + 1
        bound = (upper - 1) * self.problem.ones_a_unit - terms
        tags = host_block(basis @ self.problem.independent.T)
        tasks = self.tasks, seconds, self.work_left, Outcome()
        outcome = run(FindLightSums(*tasks, sums, tags, terms, bound, self.wants_all))
        self.tasks, self.work_done = outcome.tasks, self.work_done + outcome.work
        if len(self.tasks) == 0:
            self._terms[self._current] = terms
            self.lower = self._bound(self._terms, self._overlaps)
        words = Matrix.zeros(len(outcome.found), basis.shape[1])
        for rows in outcome.found.T if len(words) else ():
            words += basis[rows]
        return [np.array(columns, np.int64) for columns in words.to_supports()]

    @property
    def work_left(self) -> float:
        return max(self.work_expected - self.work_done, 1)

    def state(self) -> State:
        lists = {"overlaps": self._overlaps, "terms": self._terms, "current": [self._current]}
        arrays = {name: np.array(numbers, np.int64) for name, numbers in lists.items()}
        return {**super().state(), "sets": self._sets, **arrays}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._sets, self._current = state["sets"], int(state["current"][0])
        self._overlaps, self._terms = state["overlaps"].tolist(), state["terms"].tolist()

    @functools.cached_property
    def _words(self) -> Matrix:
        return linalg.null_space(self.problem.reduced)

    @functools.cached_property
    def _divisor(self) -> int:
        """Of every weight. The sum of two words with an even overlap keeps a multiple of four."""
        if not self.problem.is_even:
            return 1
        if 2 * self._dimension > self.problem.cols or (self._words.count_nonzero(1) % 4).any():
            return 2
        return 4 if self._words @ self._words.T == 0 else 2

    def _bound(self, terms: list[int], overlaps: list[int]) -> int:
        if max(terms) == self._dimension:  # every word has been weighed
            return self.problem.cols + 1
        ones = self._least_ones(terms, overlaps)
        return -(-(ones + -ones % self._divisor) // self.problem.ones_a_unit)

    def _first_set_in(self, order: Indices) -> Indices:
        return order[linalg.rref(self._words[:, order])[1]]

    def _prepared(self) -> tuple[Matrix, RowSums]:
        """The step's basis, and the sums of its rows without the identity."""
        if self._step is None:
            chosen = self._sets[self._current]
            others = other_indices(self.problem.cols, np.sort(chosen))
            order = np.r_[chosen, others]
            basis = linalg.rref(self._words[:, order])[0]
            rest = host_block(basis[:, self._dimension :])
            sums = RowSums.of_size(rest, self._terms[self._current] + 1)
            self._step = basis[:, np.argsort(order)], sums
        return self._step


class DisjointSetsProver(_SumProver):
    """Each set has as many new columns as it can, and its overlap is the number of old ones.

    A word's ones in the new columns of different sets add up.
    """

    name = "disjoint sets"

    def _expected_overlaps(self) -> list[int]:
        whole, rest = divmod(self.problem.cols, self._dimension)
        return ([0] * whole + [self._dimension - rest] * (rest > 0))[:MOST_SETS]

    def _choose_sets(self) -> None:
        best: list[tuple[int, Indices]] = []
        for attempt in range(ATTEMPTS):
            order = np.random.default_rng(attempt).permutation(self.problem.cols)
            is_old = np.zeros(self.problem.cols, bool)
            found: list[tuple[int, Indices]] = []
            while len(found) < MOST_SETS:
                chosen = self._first_set_in(order[np.argsort(is_old[order], kind="stable")])
                if (old := int(np.count_nonzero(is_old[chosen]))) == self._dimension:
                    break
                is_old[chosen] = True
                found.append((old, chosen))
            best = min(best or found, found, key=lambda sets: [old for old, _ in sets])
            if [old for old, _ in best] == self._expected_overlaps():
                break
        self._overlaps, self._sets = [old for old, _ in best], np.array([new for _, new in best])

    def _least_ones(self, terms: list[int], overlaps: list[int]) -> int:
        return sum(max(most + 1 - old, 0) for most, old in zip(terms, overlaps, strict=True))

    def _next_set(self, terms: list[int], overlaps: list[int]) -> int:
        """The one that soonest adds a one. But once the sums so far are nearly as many as the
        code's words, it is quicker to finish with one set."""
        if self._dimension < 64 and sum(map(self._sums_up_to, terms)) >= 2**self._dimension / 4:
            return terms.index(max(terms))
        needed = [max(most + 1, old) for most, old in zip(terms, overlaps, strict=True)]
        return needed.index(min(needed))

    def _sums_up_to(self, terms: int) -> int:
        return sum(math.comb(self._dimension, count) for count in range(terms + 1))


class SpreadSetProver(_SumProver):
    """One set, spread over the orbits of a group. Its overlaps are how many columns it has of the
    orbit that it fills most, and that orbit's size.

    On average, a word's images have at most that fraction of their ones in the set. So one does.
    """

    name = "spread set"

    def __init__(self, problem: Problem, symmetry: Symmetry, wants_all: bool) -> None:
        super().__init__(problem, wants_all)
        self._symmetry = symmetry

    def seconds_to_pass(self, lower: int) -> float:
        is_useful = self._overlaps or len(self._symmetry.generators)
        return super().seconds_to_pass(lower) if is_useful else math.inf

    def _expected_overlaps(self) -> list[int]:
        return [self._dimension, self.problem.cols]

    def _choose_sets(self) -> None:
        cols, generators = self.problem.cols, self._symmetry.generators
        _, orbits, sizes = np.unique(
            orbit_labels(generators), return_inverse=True, return_counts=True
        )
        shuffled = np.lexsort([np.random.default_rng(0).random(cols), orbits])
        # Each column's part of its orbit, with those before it. The set takes the least parts.
        counts = np.empty(cols, np.int64)
        counts[shuffled] = np.arange(1, cols + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        chosen = self._first_set_in(np.argsort(counts / sizes[orbits], kind="stable"))
        taken = np.bincount(orbits[chosen], minlength=len(sizes))
        fullest = int(np.argmax(taken / sizes))
        self._overlaps, self._sets = [int(taken[fullest]), int(sizes[fullest])], chosen[None]

    def _least_ones(self, terms: list[int], overlaps: list[int]) -> int:
        return -(-(terms[0] + 1) * overlaps[1] // overlaps[0])
