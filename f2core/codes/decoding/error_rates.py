"""Estimates a decoder's error rate, in rounds of shots that are drawn, decoded and counted."""

import collections
import contextlib
import functools
import math
import pickle
import sys
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.internals import wrap
from f2core.backends import gpu
from f2core.backends.operations.propagation import Propagate
from f2core.backends.operations.sampling import Sample
from f2core.backends.protocol import Backend
from f2core.base import progress, settings
from f2core.base.blocks import HostBlock, Indices, limbs_per_row
from f2core.codes.decoding.columns import Columns
from f2core.codes.decoding.options import positive_count, real_number
from f2core.codes.decoding.solver import Solver
from f2core.engine import operations
from f2core.engine.storage import Storage

DEFAULT_ERRORS, DEFAULT_SECONDS = 100, 60.0
NORMAL_QUANTILE = 1.959964  # for 95%
PROGRESS_STEPS = 100
FIRST_ROUND, MOST_GROWTH = 16, 16
ROUND_BYTES, OTHER_BYTES_A_SHOT = 160 << 20, 80  # padding, outcomes and counts
# A round ends by waiting for its hardest shot, so rounds get longer as the run does.
SHORTEST_ROUND_SECONDS, LONGEST_ROUND_SECONDS = 0.5, 5.0


@dataclass(frozen=True)
class ErrorRate:
    """What `Decoder.error_rate` found: `errors` among `shots`, in `seconds`.

    `iterations` is the sum over all shots.

    Example:
        >>> from f2core.codes import ErrorRate
        >>> found = ErrorRate(shots=20_000, errors=100, iterations=150_000, seconds=2.0)
        >>> found.rate, [round(end, 4) for end in found.interval]
        (0.005, [0.0041, 0.0061])
    """

    shots: int
    errors: int
    iterations: int
    seconds: float

    @property
    def rate(self) -> float:
        """Errors per shot."""
        return self.errors / self.shots if self.shots else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% confidence interval for the rate."""
        square, successes = NORMAL_QUANTILE**2, self.shots - self.errors
        centre, total = self.errors + square / 2, self.shots + square
        reach = math.sqrt(square * (self.errors * successes / max(self.shots, 1) + square / 4))
        low, high = (centre - reach) / total, (centre + reach) / total
        return low if self.errors else 0.0, high if successes else 1.0

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"<error rate {self.rate:.3g}, from {low:.3g} to {high:.3g}: "
            f"{self.errors} errors in {self.shots} shots and {self.seconds:.3g} s>"
        )


class Limits(NamedTuple):
    shots: int
    errors: int
    seconds: float

    @staticmethod
    def checked(shots: Any, errors: Any, seconds: Any) -> "Limits":
        if shots is None and errors is None and seconds is None:
            errors, seconds = DEFAULT_ERRORS, DEFAULT_SECONDS
        seconds = math.inf if seconds is None else real_number("seconds", seconds)
        if not seconds >= 0:
            raise ValueError(f"seconds must be 0 or more, not {seconds}")
        return Limits(_count_limit("shots", shots), _count_limit("errors", errors), seconds)

    def share_reached(self, found: ErrorRate) -> float:
        of_time = found.seconds / self.seconds if self.seconds else 1.0
        return max(found.shots / self.shots, found.errors / self.errors, of_time)


def _count_limit(name: str, value: Any) -> int:
    if value is None:
        return sys.maxsize
    is_whole = isinstance(value, float) and value.is_integer()  # such as 1e6
    return min(positive_count(name, int(value) if is_whole else value), sys.maxsize)


class Round(NamedTuple):
    shots: int
    iterations: int
    failures: Indices  # the places of the shots that failed
    iterations_to_failure: Indices  # of all shots up to and with each of those
    seconds: float


class Experiment(NamedTuple):
    """A shot fails if the `effects` of its errors and of its correction differ."""

    solver: Solver
    effects: Columns
    hazards: Indices

    @property
    def largest_round(self) -> int:
        syndrome, result = (limbs_per_row(m.lists.cols) for m in (self.solver.checks, self.effects))
        each = 8 * (syndrome + 2 * result) + OTHER_BYTES_A_SHOT
        most = ROUND_BYTES
        if (limit := settings.current().device_memory) is not None:
            used = sum(card.used_bytes() for card in gpu.started()[:1])
            most = min(most, (limit - used) // 4)
        return max(most // each, 1)

    def run_round(self, key: int, numbers: range) -> Round:
        start, solver, nothing = time.perf_counter(), self.solver, HostBlock.allocate(0, 0)
        shots = nothing, None, nothing, np.empty(0, np.int32), None
        decoding = Propagate(len(numbers), solver.graph, solver.rules, self.effects.lists, *shots)
        with settings.override(progress=False):
            failures, iterations = operations.run_where_faster(
                decoding, lambda backend: self._decode(backend, key, numbers)
            )
        totals = np.cumsum(iterations, dtype=np.int64)
        seconds = time.perf_counter() - start
        return Round(len(numbers), int(totals[-1]), failures, totals[failures], seconds)

    def _decode(
        self, backend: Backend[Any], key: int, numbers: range
    ) -> tuple[Indices, NDArray[np.int32]]:
        graph, effects, count = self.solver.graph, self.effects.lists, len(numbers)
        blocks = [backend.empty(count, lists.cols) for lists in (graph.checks, effects)]
        sample = Sample(count, graph, effects, self.hazards, key, numbers, *blocks)
        operations.run_batch(sample, backend)
        syndromes, flips = (wrap(Storage(backend, block)) for block in blocks)
        answers = self.solver.solve(syndromes, self.effects)
        flips += answers.results
        return np.flatnonzero(flips.count_nonzero(1)), answers.iterations


class Tally:
    """One estimate. `found` holds the counts so far, even after an interrupt.

    Rounds count in the order of their shots, and only up to the last error that is wanted. So the
    counts do not depend on how the shots were cut into rounds.
    """

    def __init__(self, experiment: Experiment, limits: Limits, key: int) -> None:
        self._experiment, self._limits, self._key = experiment, limits, key
        self.found = ErrorRate(0, 0, 0, 0.0)
        self._begun = 0
        self._last: Round | None = None

    def run(self, rounds: Generator[Round, None, None]) -> ErrorRate:
        start = time.perf_counter()
        with progress.track("error rate", PROGRESS_STEPS) as show, contextlib.closing(rounds):
            for self._last in rounds:
                self._count(self._last, time.perf_counter() - start)
                found, share = self.found, min(self._limits.share_reached(self.found), 1)
                if show:
                    label = f"error rate {found.rate:.3g} ({found.errors} in {found.shots})"
                    show(int(PROGRESS_STEPS * share), label)
                if share == 1:
                    break
        return self.found

    def rounds_here(self) -> Generator[Round, None, None]:
        while numbers := self._next_shots(1):
            yield self._experiment.run_round(self._key, numbers)

    def rounds_on(
        self, client: Any, make: Callable[[], Experiment]
    ) -> Generator[Round, None, None]:
        """`make` is pickled. Dask repeats whatever a lost worker held."""
        from f2core.distributed import worker

        remote = client.submit(bytes, pickle.dumps(make), pure=False)
        changes = worker.changed_settings()
        pending: collections.deque[Any] = collections.deque()
        try:
            while True:
                # Twice the threads, so that one slow round leaves the others work to do.
                ahead = 2 * max(sum(client.nthreads().values()), 1)
                while len(pending) < ahead and (numbers := self._next_shots(ahead)):
                    task = _run_round_of, changes, remote, self._key, numbers
                    pending.append(client.submit(worker.perform, *task, pure=False))
                if not pending:
                    return
                yield pending.popleft().result()
        finally:
            client.cancel([*pending, remote])

    def _count(self, new: Round, seconds: float) -> None:
        old, shots, iterations = self.found, new.shots, new.iterations
        errors = min(len(new.failures), self._limits.errors - old.errors)
        if old.errors + errors == self._limits.errors:
            shots = int(new.failures[errors - 1]) + 1
            iterations = int(new.iterations_to_failure[errors - 1])
        totals = old.shots + shots, old.errors + errors, old.iterations + iterations
        self.found = ErrorRate(*totals, seconds)

    def _next_shots(self, ahead: int) -> range:
        """For one of so many rounds that are under way at once."""
        found, limits, last = self.found, self._limits, self._last
        size = float(FIRST_ROUND)
        if last:
            seconds = min(max(2 * found.seconds, SHORTEST_ROUND_SECONDS), LONGEST_ROUND_SECONDS)
            seconds = min(seconds, limits.seconds - found.seconds)
            needed = (limits.errors - found.errors + 1) * found.shots / max(found.errors, 1)
            size = max(min(last.shots * seconds / last.seconds, needed / ahead), size)
            size = min(size, MOST_GROWTH * last.shots)
        first = self._begun
        self._begun = min(first + min(int(size), self._experiment.largest_round), limits.shots)
        return range(first, self._begun)


def _run_round_of(pickled: bytes, key: int, numbers: range) -> Round:
    return _made(pickled).run_round(key, numbers)


@functools.lru_cache(2)
def _made(pickled: bytes) -> Experiment:
    """Each worker prepares its own, since a prepared graph cannot travel."""
    experiment: Experiment = pickle.loads(pickled)()
    return experiment
