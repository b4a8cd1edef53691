"""Looks for cliffs: calls that cost far more than a neighbour with as much work.

Each operation walks up a ladder of sizes, on each kind of input. The ladder has both sides of every
power of two, and steps that are short enough to show a change of method anywhere else.
"""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from f2core.algebra import linalg, polynomials, solving, stacking
from f2core.algebra.factorization import factor
from f2core.algebra.matrix import Matrix
from f2core.algebra.subspace import Subspace
from f2core.algebra.symplectic import symplectic_basis
from f2core.algebra.triangular import plu
from f2core.backends import gpu
from f2core.base import settings
from f2core.batch import MatrixBatch
from f2core.bench.measurement import Measurement
from f2core.engine import system
from f2core.errors import BackendUnavailableError

CLIFF = 3
SMALLEST, LARGEST = 32, {"cpu": 4096, "cuda": 16384}
LONGEST_SECONDS = 0.05  # a walk ends after a call that takes longer
SAMPLES, SAMPLES_OF_A_SUSPECT = 2, 7
BATCH_BITS = {"cpu": 1 << 22, "cuda": 1 << 27}
LARGEST_MEMBER = 2100
LARGER_RESULTS = {("null_space", "wide"), ("left_null_space", "tall")}  # 64 times the input

Call = Callable[[], Any]


def _low_rank(n: int, device: str) -> Matrix:
    return Matrix.random(n, n // 8, 1, device=device) @ Matrix.random(n // 8, n, 2, device=device)


def _sparse(n: int, device: str) -> Matrix:
    a = Matrix.random(n, n, 1, device=device)
    for seed in range(2, n.bit_length() - 2):  # which leaves about eight ones in a row
        a &= Matrix.random(n, n, seed, device=device)
    return a


INPUTS: dict[str, Callable[[int, str], Matrix]] = {
    "square": lambda n, device: Matrix.random(n, n, 1, device=device),
    "tall": lambda n, device: Matrix.random(8 * n, n // 8 + 1, 1, device=device),
    "wide": lambda n, device: Matrix.random(n // 8 + 1, 8 * n, 1, device=device),
    "low-rank": _low_rank,
    "sparse": _sparse,
    "repeated": lambda n, device: Matrix.random(n, n, 1, device=device)[:, np.arange(n) // 32],
}


def _like(a: Matrix, rows: int, cols: int) -> Matrix:
    return Matrix.random(rows, cols, 3, device=a.device)


def _on_squares(function: Callable[[Matrix], Any]) -> Callable[[Matrix], Call | None]:
    return lambda a: functools.partial(function, a) if len(a) == a.shape[1] else None


def _inverse(a: Matrix) -> Matrix | None:
    try:
        return solving.inv(a)
    except np.linalg.LinAlgError:
        return None


def _of(function: Callable[..., Any]) -> Callable[[Matrix], Call]:
    return lambda a: functools.partial(function, a)


def _on_batch(function: Callable[[MatrixBatch], Any]) -> Callable[[Matrix], Call | None]:
    """Of copies of the input, with as many bits at every size."""

    def prepare(a: Matrix) -> Call | None:
        if max(a.shape) > LARGEST_MEMBER or (function is MatrixBatch.inv and len(a) != a.shape[1]):
            return None
        count = BATCH_BITS[a.device.partition(":")[0]] // (len(a) * a.shape[1]) + 1
        batch = MatrixBatch.random(count, *a.shape, 1, device=a.device)
        return functools.partial(function, batch + batch + a)

    return prepare


# Each gives the call to time, or None if it does not take such an input.
OPERATIONS: dict[str, Callable[[Matrix], Call | None]] = {
    "a @ b": lambda a: functools.partial(a.__matmul__, _like(a, a.shape[1], min(a.shape))),
    "a @ a.T": lambda a: lambda: a @ a.T if len(a) <= a.shape[1] else a.T @ a,
    "a @ vector": lambda a: functools.partial(a.__matmul__, np.ones(a.shape[1], np.uint8)),
    "a + b.T": lambda a: functools.partial(lambda b: a + b.T, _like(a, *a.shape[::-1])),
    "a ** 5": _on_squares(lambda a: a**5),
    "columns": lambda a: functools.partial(
        a.__getitem__, (slice(None), np.arange(a.shape[1])[::-3])
    ),
    "count_nonzero": lambda a: lambda: (a.count_nonzero(0), a.count_nonzero(1)),
    "hstack": lambda a: lambda: stacking.hstack([a, a]),
    "to_numpy and back": lambda a: lambda: Matrix(a.to_numpy(), device=a.device),
    "kron": lambda a: functools.partial(stacking.kron, a, _like(a, 2, 3)),
    "solve": lambda a: functools.partial(solving.solve, a, a @ _like(a, a.shape[1], 3)),
    "factor": lambda a: lambda: factor(a).solve(a[:, 0]),
    "inv": _on_squares(_inverse),
    "quotient_basis": lambda a: functools.partial(linalg.quotient_basis, a, a[::2]),
    "Subspace &": lambda a: functools.partial(Subspace(a[::2]).__and__, Subspace(a[1::2])),
    "symplectic_basis": lambda a: functools.partial(symplectic_basis, a[:, a.shape[1] % 2 :]),
    "polyval": _on_squares(lambda a: polynomials.polyval(0b1101, a)),
    "charpoly": _on_squares(polynomials.charpoly),
    "minpoly": _on_squares(polynomials.minpoly),
    **{
        function.__name__: _of(function)
        for function in (
            *(linalg.rank, linalg.rref, linalg.null_space, linalg.left_null_space),
            *(linalg.column_space, linalg.systematic_form, plu),
        )
    },
    "batch rank": _on_batch(MatrixBatch.rank),
    "batch rref": _on_batch(MatrixBatch.rref),
    "batch inv": _on_batch(MatrixBatch.inv),
    "batch product": _on_batch(
        lambda batch: batch @ batch.T if batch.shape[1] <= batch.shape[2] else batch.T @ batch
    ),
}


class _Point(NamedTuple):
    operation: str
    kind: str
    size: int


def run(sizes: Sequence[int] | None) -> Iterator[Measurement]:
    """A size is the top of the ladder. It measures one CPU thread, and a GPU if there is one."""
    for device in ["cpu", *["cuda"] * _has_gpu()]:
        with settings.config(backend="cpu", threads=1):
            results = [*_Survey(device, max(sizes or [LARGEST[device]])).run()]
        yield from results


def ladder(largest: int) -> list[int]:
    powers = itertools.takewhile(largest.__ge__, (SMALLEST << step for step in itertools.count()))
    sizes = (size for n in powers for size in (n, n + 1, n * 5 // 4, n * 25 // 16))
    return [size for size in sizes if size <= largest + 1]


class _Survey:
    def __init__(self, device: str, largest: int) -> None:
        self._device, self._sizes = device, ladder(largest)
        self._seconds: dict[_Point, float] = {}

    def run(self) -> Iterator[Measurement]:
        start = time.perf_counter()
        for kind in INPUTS:
            self._walk(kind)
        cliffs = [found for pair in self._neighbours() if (found := self._cliff(*pair))]
        yield from cliffs
        seconds = time.perf_counter() - start
        notes: dict[str, float | str] = {"calls": len(self._seconds), "cliffs": len(cliffs)}
        yield Measurement(
            f"{self._device}: all", self._sizes[-1], seconds, seconds, True, None, notes
        )

    def _walk(self, kind: str) -> None:
        walking = dict(OPERATIONS)
        for size in self._sizes:
            a = INPUTS[kind](size, self._device)
            for name, prepare in [*walking.items()]:
                if call := prepare(a):
                    self._seconds[_Point(name, kind, size)] = seconds = self._time(call, SAMPLES)
                    if seconds > LONGEST_SECONDS:
                        del walking[name]

    def _neighbours(self) -> Iterator[tuple[_Point, _Point, float]]:
        """A call, another, and how many times the other's work it may have."""
        for point in self._seconds:
            place = self._sizes.index(point.size)
            for size in self._sizes[max(place - 1, 0) : place + 2]:
                yield point, point._replace(size=size), max(point.size / size, 1) ** 3
            if (point.operation, point.kind) not in LARGER_RESULTS:
                yield point, point._replace(kind="square"), 1

    def _cliff(self, point: _Point, other: _Point, work: float) -> Measurement | None:
        if self._seconds[point] <= CLIFF * work * self._seconds.get(other, np.inf):
            return None
        for each in point, other:  # so that noise makes no cliff
            call = OPERATIONS[each.operation](INPUTS[each.kind](each.size, self._device))
            assert call
            self._seconds[each] = min(self._seconds[each], self._time(call, SAMPLES_OF_A_SUSPECT))
        seconds = self._seconds[point]
        if (times := seconds / self._seconds[other] / work) <= CLIFF:
            return None
        notes: dict[str, float | str] = {
            "times": round(times, 1),
            "beside": f"{other.kind} {other.size}",
        }
        case = f"{self._device}: {point.operation}, {point.kind}"
        return Measurement(case, point.size, seconds, seconds, True, None, notes)

    def _time(self, call: Call, samples: int) -> float:
        """The least of several, or fewer of a long call. Results are not checked here."""
        times: list[float] = []
        while len(times) <= samples and sum(times[1:]) < LONGEST_SECONDS:
            start = time.perf_counter()
            call()
            if self._device != "cpu":
                system.synchronize()
            times.append(time.perf_counter() - start)
        return min(times)


def _has_gpu() -> bool:
    try:
        gpu.get(0)
    except BackendUnavailableError:
        return False
    return True
