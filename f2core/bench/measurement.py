"""Timing, and the record of one result."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from f2core.base import settings

FEWEST_SAMPLES, MOST_SAMPLES = 5, 200
SAMPLING_SECONDS = 0.4
LONG_SECONDS, LONG_SAMPLES = 5, 3  # such a call needs no second warm-up, and varies little


@dataclass
class Measurement:
    case: str
    size: int
    seconds: float
    first_seconds: float
    correct: bool
    operations: int | None = None
    notes: dict[str, float | str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.correct = bool(self.correct)  # JSON has no place for NumPy's

    @property
    def tops(self) -> float | None:
        return None if self.operations is None else 1e-12 * self.operations / self.seconds


class Timing(NamedTuple):
    seconds: float  # the median for one call
    first_seconds: float
    result: Any  # of the last call

    def of_product(self, case: str, size: int, correct: bool, **notes: float | str) -> Measurement:
        return Measurement(
            case, size, self.seconds, self.first_seconds, correct, 2 * size**3, notes
        )


def time_calls(
    *calls: Callable[[], Any], finish: Callable[[], object] = lambda: None, batch_seconds: float = 0
) -> list[Timing]:
    """Time the calls in turn, so that drifting clocks and noisy neighbours touch all alike.

    A sample is a batch of calls that lasts about `batch_seconds`, followed by one `finish`.
    """
    results: list[Any] = [None] * len(calls)

    def sample(index: int, repeats: int) -> float:
        call, result = calls[index], None
        results[index] = None  # as in a user's loop, the last result's memory is free for reuse
        start = time.perf_counter()
        for _ in range(repeats):
            result = call()
        finish()
        seconds = time.perf_counter() - start
        results[index] = result
        return seconds / repeats

    everyone = range(len(calls))
    firsts = [sample(index, 1) for index in everyone]
    is_long = min(firsts) > LONG_SECONDS
    fewest = LONG_SAMPLES if is_long else FEWEST_SAMPLES
    repeats = [1 if is_long else max(1, round(batch_seconds / sample(i, 1))) for i in everyone]
    rounds: list[list[float]] = []
    end = time.perf_counter() + SAMPLING_SECONDS * len(calls)
    while len(rounds) < fewest or (len(rounds) < MOST_SAMPLES and time.perf_counter() < end):
        rounds.append([sample(index, repeats[index]) for index in everyone])
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [Timing(*fields) for fields in zip(medians, firsts, results, strict=True)]


def ratio(first: Timing, second: Timing) -> float:
    return round(first.seconds / second.seconds, 2)


def on_threads(threads: int, work: Callable[[], Any]) -> Callable[[], Any]:
    def limited() -> Any:
        with settings.config(threads=threads):
            return work()

    return limited
