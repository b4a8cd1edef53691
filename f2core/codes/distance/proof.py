"""Closes in on a distance: searches lower the upper bound, and provers raise the lower one."""

import functools
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from f2core.algebra.matrix import Vector
from f2core.backends.operations.exhaustive import Exhaust, Outcome
from f2core.base import progress, settings
from f2core.codes.distance import runners, symmetry
from f2core.codes.distance.checkpoint import Checkpoint
from f2core.codes.distance.code import Code, Side
from f2core.codes.distance.prover import Prover, State, part_of
from f2core.codes.distance.search import Search, search_options
from f2core.codes.distance.side_proof import SYMMETRY_SHARE, SideProof

PROGRESS_STEPS = 100
SHORTEST_SLICE, LONGEST_SLICE, LONGEST_SHARED_SLICE = 0.05, 1.0, 8.0  # in seconds
# The search gets the first share of the time for a few seconds of its own, and then the second.
EARLY_SEARCH_SHARE, LATE_SEARCH_SHARE, SHORTEST_SEARCH_SECONDS = 0.1, 0.02, 1e-3
EARLY_SEARCH_SECONDS = 3.0
SHORTEST_SHARED_SECONDS = 0.2  # a step that takes less is not worth sending to workers

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


@dataclass(frozen=True, eq=False)
class DistanceRange:
    """A distance is at least `lower`, which is proven, and at most `upper`, the weight of `word`.

    A quantum code's word is [x | z]. `seconds` is the time that this call took.

    Example:
        >>> from f2core.codes import min_weight
        >>> found = min_weight([[1, 1, 0], [0, 1, 1]])
        >>> found.lower, found.upper, found.is_exact, found.word.tolist()
        (3, 3, True, [1, 1, 1])
    """

    lower: int
    upper: int
    word: Vector
    seconds: float

    @property
    def is_exact(self) -> bool:
        """Whether the bounds meet."""
        return self.lower == self.upper

    def __repr__(self) -> str:
        return f"<{bounds_text(self.lower, self.upper)}, after {self.seconds:.3g} s>"


def bounds_text(lower: int, upper: int) -> str:
    return f"distance exactly {upper}" if lower == upper else f"distance from {lower} to {upper}"


class Proof:
    """`found` holds the bounds so far, even after an interrupt."""

    def __init__(
        self, code: Code, start: float, seconds: float, checkpoint: Path | None, client: Any
    ) -> None:
        self._code, self._client, self._start, self._end = code, client, start, start + seconds
        self._file = None if checkpoint is None else Checkpoint(os.fsdecode(checkpoint), code)
        # A side leaves once it is known to map onto an earlier one.
        self._sides = dict(enumerate(map(SideProof, code.sides)))
        self._efforts = {
            pair: symmetry.Effort(code.sides[pair[0]].sparse)
            for pair in itertools.combinations(self._sides, 2)
        }
        self._upper, self._word = 0, np.empty(0, np.uint8)
        self._searched, self._least_search, self._turns = 0.0, SHORTEST_SEARCH_SECONDS, 0
        self._seconds_a_unit: dict[str, float] = {}  # of each method's work, in its latest slice
        self.found: DistanceRange | None = None
        self._settled: State = {}

    def run(self) -> DistanceRange:
        with progress.track("distance", PROGRESS_STEPS) as show, settings.override(progress=False):
            if state := self._file and self._file.read():
                self._restore(state)
            else:
                for side in self._code.sides:
                    self._search(side, 0.0)
            try:
                while not self._settle().is_exact and self._seconds_left() > 0:
                    self._advance(show)
            finally:
                if self._file and self._settled:
                    self._file.write(self._settled)
        assert self.found
        return self.found

    def _seconds_left(self) -> float:
        return max(self._end - time.perf_counter(), 0)

    def _lower(self) -> int:
        return min(self._upper, *(side.lower for side in self._sides.values()))

    def _settle(self) -> DistanceRange:
        """Between two slices. Only here do the tasks and the words agree, so an interrupt reports
        and stores what this has seen."""
        seconds = time.perf_counter() - self._start
        self.found = DistanceRange(self._lower(), self._upper, self._word, seconds)
        if self._file:
            self._settled = self._state()
            self._file.write_if_due(lambda: self._settled)
        return self.found

    def _advance(self, show: Callable[..., object] | None) -> None:
        self._drop_equivalent_sides()
        side = min(self._sides.values(), key=lambda side: side.lower)
        if side.lower >= self._upper:
            return
        prover = side.begin_step(self._upper, self._seconds_left())
        to_go = prover.work_left * self._seconds_a_unit.get(prover.name, 0)
        is_shared = self._client is not None and to_go > SHORTEST_SHARED_SECONDS
        if show:
            step = f", next step in {_duration(to_go)}" if to_go >= 1 else ""
            label = bounds_text(self._lower(), self._upper) + step
            show(int(PROGRESS_STEPS * prover.share_done), label)
        if prover.lower < side.lower:  # it has short steps to catch up on, before a long one
            to_go = max(
                to_go, min(side.seconds_to_pass(), EARLY_SEARCH_SECONDS / EARLY_SEARCH_SHARE)
            )
        self._search_if_due(to_go)
        if side.lower < self._upper:
            self._run_slice(prover, is_shared)

    def _run_slice(self, prover: Prover, is_shared: bool) -> None:
        start, before = time.perf_counter(), prover.work_done
        longest = LONGEST_SHARED_SLICE if is_shared else LONGEST_SLICE
        seconds = min(max(start - self._start, SHORTEST_SLICE), longest, self._seconds_left())
        run: Callable[[Exhaust], Outcome] = functools.partial(
            runners.run_here, device=prover.problem.device
        )
        if is_shared:
            run = functools.partial(runners.run_on, self._client, self._end)
        if words := prover.advance(self._upper, seconds, run):
            self._offer(prover.problem.embed(min(words, key=len)))
        if work := prover.work_done - before:
            self._seconds_a_unit[prover.name] = (time.perf_counter() - start) / work

    def _drop_equivalent_sides(self) -> None:
        for (first, second), effort in self._efforts.items():
            kept, other = self._sides.get(first), self._sides.get(second)
            if kept is None or other is None or any(len(p.tasks) for p in other.provers):
                continue
            seconds = min(SYMMETRY_SHARE * other.seconds_to_pass(), self._seconds_left())
            if symmetry.are_equivalent(kept.side.sparse, other.side.sparse, effort, seconds):
                del self._sides[second]

    def _search_if_due(self, seconds_to_go: float) -> None:
        """Before a long step too, since a lighter word may make it needless."""
        horizon = time.perf_counter() - self._start + min(seconds_to_go, self._seconds_left())
        due = (
            min(EARLY_SEARCH_SHARE * horizon, EARLY_SEARCH_SECONDS + LATE_SEARCH_SHARE * horizon)
            - self._searched
        )
        # However long the step is, the search takes at most half of the time so far.
        due = min(due, time.perf_counter() - self._start - 2 * self._searched + SHORTEST_SLICE)
        if due > self._least_search:
            sides = [side.side for side in self._sides.values() if side.lower < self._upper]
            self._turns += 1
            seconds = min(due, LONGEST_SLICE, self._seconds_left())
            self._search(sides[self._turns % len(sides)], seconds)

    def _search(self, side: Side, seconds: float) -> None:
        start = time.perf_counter()
        search = Search(self._code, side, search_options(seconds, stop_at=self._lower()))
        self._offer(search.run().word)
        taken = time.perf_counter() - start
        self._searched += taken
        # Searches get longer, since only a long one comes to try each of its methods.
        longer = min(self._searched, LONGEST_SLICE)
        self._least_search = max(2 * (taken - seconds), longer, SHORTEST_SEARCH_SECONDS)

    def _offer(self, word: Vector) -> None:
        weight = self._code.weigh(word)
        if weight < self._upper or not self._upper:
            self._upper, self._word = weight, word

    def _state(self) -> State:
        sides = {
            f"{number}/{name}": array
            for number, side in self._sides.items()
            for name, array in side.state().items()
        }
        return {"word": self._word, **sides}

    def _restore(self, state: State) -> None:
        self._offer(state["word"])
        parts = {number: part_of(state, str(number)) for number in self._sides}
        self._sides = {number: self._sides[number] for number, part in parts.items() if part}
        for number, side in self._sides.items():
            side.restore(parts[number])


def _duration(seconds: float) -> str:
    units = (365 * 86400, "years"), (86400, "days"), (3600, "h"), (60, "min")
    size, name = next((unit for unit in units if seconds >= 2 * unit[0]), (1, "s"))
    return (
        f"about {seconds / size:.3g} {name}"
        if seconds > 1000 * size
        else f"about {seconds / size:.0f} {name}"
    )
