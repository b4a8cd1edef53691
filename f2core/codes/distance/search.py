"""Upper bounds on a code's distance, from a search for light words."""

import math
import numbers
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np

from f2core.algebra.matrix import Vector
from f2core.backends.operations.search import MOST_TRIALS, FindWords, SearchOptions, WordProblem
from f2core.base import progress
from f2core.base.blocks import Indices
from f2core.codes.distance.code import Code, Side, binary_code, quantum_code
from f2core.codes.distance.problem import host_block
from f2core.engine import operations
from f2core.engine.storage import backend_for
from f2core.interop.conversion import generator_key, natural_number

Method = Literal["auto", "uniform"]
METHODS = ("auto", "uniform")
OPTIONS = ("seconds", "trials", "stop_at", "seed", "method")
DEFAULT_SECONDS, PROGRESS_STEPS = 1.0, 100


@dataclass(frozen=True, eq=False)
class LightWord:
    """The lightest `word` that a search has found. Its `weight` is an upper bound on the distance.

    `trials` and `seconds` say how long the search ran.

    Example:
        >>> from f2core import codes
        >>> found = codes.low_weight([[1, 1, 0], [0, 1, 1]], trials=5)
        >>> found.weight, found.word
        (3, array([1, 1, 1], dtype=uint8))
    """

    weight: int
    word: Vector
    trials: int
    seconds: float

    def __repr__(self) -> str:
        return (
            f"<distance at most {self.weight}, after {self.trials} trials in {self.seconds:.3g} s>"
        )


@dataclass(frozen=True, eq=False)
class DistanceBound:
    """The lightest logical operator that was found on each side of a CSS code.

    `x` and `z` are a `LightWord` each. The X operator commutes with the Z checks.

    Example:
        >>> from f2core import codes
        >>> found = codes.distance_bound([[1, 1, 1, 1]], [[1, 1, 1, 1]], trials=5)
        >>> found.weight, found.x.weight, found.z.weight
        (2, 2, 2)
    """

    x: LightWord
    z: LightWord

    @property
    def weight(self) -> int:
        """An upper bound on the distance."""
        return min(self.x.weight, self.z.weight)

    @property
    def word(self) -> Vector:
        """The lighter of the two, as [x | z]."""
        is_x = self.x.weight <= self.z.weight
        return np.concatenate([self.x.word * np.uint8(is_x), self.z.word * np.uint8(not is_x)])

    def __repr__(self) -> str:
        return f"<distance at most {self.weight}: {self.x.weight} for X, {self.z.weight} for Z>"


def low_weight(
    h: Any,
    logicals: Any = None,
    *,
    seconds: float | None = None,
    trials: int | None = None,
    stop_at: int = 0,
    seed: int | None = None,
    method: Method = "auto",
) -> LightWord:
    """Search for a light non-zero w with h @ w == 0, and logicals @ w != 0 if they are given.

    The search ends at the first of its limits, and without `seconds` or `trials`, after a second.

    Args:
        trials: The most information sets to try. Each is a choice of columns that fixes a word.
        stop_at: A weight that is light enough.
        seed: With `trials`, it gives the same word on one backend, at any thread count, unless
            `seconds` ends the search first.
        method: "uniform" draws independent information sets, and reads single rows. "auto" is
            whatever reaches a light word soonest.

    Raises:
        ValueError: If there is no such word, or a limit is out of its range.

    Example:
        >>> from f2core import codes
        >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
        >>> codes.low_weight(hamming, trials=20).weight
        3
    """
    options = search_options(seconds, trials, stop_at, seed, method)
    (search,) = searches(binary_code(h, logicals, sectors_for(options)), options)
    return search.run()


@overload
def distance_bound(hx: Any, hz: None = None, *, gauge: bool = ..., **options: Any) -> LightWord: ...
@overload
def distance_bound(hx: Any, hz: Any, *, gauge: bool = ..., **options: Any) -> DistanceBound: ...
def distance_bound(
    hx: Any, hz: Any = None, *, gauge: bool = False, **options: Any
) -> DistanceBound | LightWord:
    """Search for a light logical operator, with `low_weight`'s options for each side of the code.

    Args:
        hx: A CSS code's X checks. Without `hz`, any code's checks as rows [x | z]. The result is
            then one `LightWord`, whose word is such a row, and whose weight counts qubits.
        hz: A CSS code's Z checks.
        gauge: The rows generate a subsystem code's gauge group, and the operator may be dressed.

    Raises:
        ValueError: If there is no logical qubit, or two rows do not commute without `gauge`.

    Example:
        >>> from f2core.codes import distance_bound, from_paulis
        >>> distance_bound(from_paulis(["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]), trials=50).weight
        3
    """
    if unknown := [name for name in options if name not in OPTIONS]:
        raise TypeError(f"distance_bound() takes {', '.join(OPTIONS)}, and not {unknown[0]!r}")
    chosen = search_options(**options)
    found = [search.run() for search in searches(quantum_code(hx, hz, gauge), chosen)]
    if hz is None:
        return min(found, key=lambda best: best.weight)
    x, z = (replace(best, word=np.split(best.word, 2)[side]) for side, best in enumerate(found))
    return DistanceBound(x, z)


def sectors_for(options: SearchOptions) -> int:
    """The uniform search keeps every column, since its hit rate is a statistic of the code."""
    return 0 if options.is_uniform else 1


def searches(code: Code, options: SearchOptions) -> list["Search"]:
    return [Search(code, side, options) for side in code.sides]


def search_options(
    seconds: float | None = None,
    trials: int | None = None,
    stop_at: int = 0,
    seed: int | None = None,
    method: str = "auto",
) -> SearchOptions:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if seconds is None:
        seconds = DEFAULT_SECONDS if trials is None else math.inf
    seconds = time_limit(seconds)
    most = MOST_TRIALS if trials is None else min(natural_number("trials", trials), MOST_TRIALS)
    if most == 0:
        raise ValueError("trials must be at least 1")
    enough = min(natural_number("stop_at", stop_at), MOST_TRIALS)
    return SearchOptions(seconds, most, enough, generator_key(seed), method == "uniform")


def time_limit(seconds: float) -> float:
    if not isinstance(seconds, numbers.Real):
        raise TypeError(f"seconds must be a number, not {seconds!r}")
    if not float(seconds) >= 0:
        raise ValueError(f"seconds must be 0 or more, not {seconds}")
    return float(seconds)


class Search:
    """One search. `best` holds the lightest word so far, even after an interrupt."""

    def __init__(self, code: Code, side: Side, options: SearchOptions) -> None:
        self._code, self._problem, self._options = code, side.compact, options
        self._label = f"{side.name} distance".lstrip()
        self.best: LightWord | None = None

    def run(self) -> LightWord:
        start, problem = time.perf_counter(), self._problem
        options = self._options._replace(stop_at=self._options.stop_at * problem.ones_a_unit)
        with progress.track(self._label, PROGRESS_STEPS) as show:

            def report(trials: int, columns: Indices | None) -> None:
                self._note(trials, columns, time.perf_counter() - start)
                if show and self.best:
                    self._show(show, self.best)

            blocks = map(host_block, (problem.checks, problem.reduced, problem.independent))
            search = FindWords(WordProblem(*blocks), options, report)
            operations.run(search, backend_for(problem.device))
        assert self.best
        return self.best

    def _note(self, trials: int, columns: Indices | None, seconds: float) -> None:
        """Of words that are as good, the last counts, since the others depend on timing."""
        heaviest = max(self.best.weight, self._options.stop_at) if self.best else math.inf
        if columns is not None and len(columns) <= heaviest * self._problem.ones_a_unit:
            word = self._problem.embed(columns)
            self.best = LightWord(self._code.weigh(word), word, trials, seconds)
        elif self.best:
            self.best = replace(self.best, trials=trials, seconds=seconds)

    def _show(self, show: Callable[..., object], best: LightWord) -> None:
        options = self._options
        share = max(best.trials / options.trials, best.seconds / max(options.seconds, 1e-9))
        show(int(PROGRESS_STEPS * min(share, 1)), f"{self._label} at most {best.weight}")
