"""Small calls on the CPU, whose time is mostly overhead, beside binar's, NumPy's and Sage's."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from f2core.algebra import linalg, solving
from f2core.algebra.factorization import factor
from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.bench.measurement import Measurement, ratio, time_calls
from f2core.bench.peers import import_sage

SIZES = (8, 64)
BATCH_SECONDS = 1e-3
Entries = NDArray[np.uint8]
Work = Callable[[], Any]


class Case(NamedTuple):
    name: str
    work: Work
    is_correct: Callable[[Any], object]  # given the result
    peer: str | None = None


def run(sizes: Sequence[int] | None) -> Iterator[Measurement]:
    for size in sizes or SIZES:
        with settings.config(backend="cpu"):
            measurements = list(_measure(size))
        yield from measurements


def _measure(size: int) -> Iterator[Measurement]:
    generator = np.random.default_rng(size)
    x = generator.integers(0, 2, (size, size), np.uint8)
    v = generator.integers(0, 2, size, np.uint8)
    peers = _peers(x, v)
    for case in _cases(x, v):
        rival = [peers[case.peer]] if case.peer in peers else []
        timing, *others = time_calls(case.work, *rival, batch_seconds=BATCH_SECONDS)
        notes: dict[str, float | str] = {"microseconds": round(1e6 * timing.seconds, 2)}
        if others:
            notes[f"times_{case.peer}"] = ratio(timing, others[0])
        correct = bool(case.is_correct(timing.result))
        yield Measurement(
            case.name, size, timing.seconds, timing.first_seconds, correct, None, notes
        )


def _cases(x: Entries, v: Entries) -> list[Case]:
    # Sums of bytes wrap around at 256, which keeps their parity.
    a, b, rank, last = Matrix(x), x @ v & 1, _rank(x), len(x) - 1
    factors, scratch = factor(a), Matrix(x)
    # The first two solves prepare the factors. A batch that was sized by them would be too short.
    factors.solve(b)
    factors.solve(b)

    def is_null_space(result: Matrix) -> bool:
        basis = result.to_numpy()
        return len(basis) == _rank(basis) == len(x) - rank and not (x @ basis.T & 1).any()

    def solves(result: Entries) -> bool:
        return np.array_equal(x @ result & 1, b)

    def adds_a_row(_: None) -> bool:
        expected = scratch.to_numpy()
        expected[0] ^= expected[last]
        scratch.add_row(0, last)
        return scratch == expected

    def swaps_rows(_: None) -> bool:
        expected = scratch.to_numpy()
        expected[[0, last]] = expected[[last, 0]]
        scratch.swap_rows(0, last)
        return scratch == expected

    written = Matrix.zeros(*x.shape)

    def write() -> None:
        written[last, 0] = 1

    return [
        Case("read an entry", lambda: a[last, 0], x[last, 0].__eq__, "sage_read"),
        Case("write an entry", write, lambda _: written.to_supports()[last] == [0], "sage_write"),
        Case("swap_rows", lambda: scratch.swap_rows(0, last), swaps_rows, "sage_swap_rows"),
        Case("rank", lambda: linalg.rank(a), rank.__eq__, "binar_rank"),
        Case("null_space", lambda: linalg.null_space(a), is_null_space, "binar_null_space"),
        Case("solve", lambda: solving.solve(a, b), solves, "binar_solve"),
        Case("factored solve", lambda: factors.solve(b), solves, "binar_solve"),
        Case("a @ vector", lambda: a @ v, partial(np.array_equal, b), "numpy_product"),
        Case("add_row", lambda: scratch.add_row(0, last), adds_a_row, "numpy_row_sum"),
        Case("a @ b", lambda: a @ a, lambda result: result == x @ x & 1),
    ]


def _peers(x: Entries, v: Entries) -> dict[str | None, Work]:
    limbs, last = Matrix(x).to_limbs().copy(), len(x) - 1

    def add_row() -> None:
        limbs[0] ^= limbs[last]

    peers: dict[str | None, Work] = {"numpy_product": lambda: x @ v & 1, "numpy_row_sum": add_row}
    if importlib.util.find_spec("binar"):
        binar = importlib.import_module("binar")
        a = binar.BitMatrix(x.astype(bool).tolist())
        b = binar.BitVector((x @ v & 1).astype(bool).tolist())
        peers["binar_rank"] = lambda: binar.rank(a)
        peers["binar_null_space"] = lambda: binar.null_space(a)
        peers["binar_solve"] = lambda: binar.solve(a, b)
    if sage := import_sage():
        m = sage.matrix(sage.GF(2), x.tolist())

        def write() -> None:
            m[last, 0] = 1

        peers |= {"sage_read": lambda: m[last, 0], "sage_write": write}
        peers["sage_swap_rows"] = lambda: m.swap_rows(0, last)
    return peers


def _rank(entries: Entries) -> int:
    """On Python's integers, so that it shares nothing with what it checks."""
    leaders: dict[int, int] = {}
    for packed in np.packbits(entries, axis=1):
        row = int.from_bytes(packed.tobytes())
        while row.bit_length() in leaders:
            row ^= leaders[row.bit_length()]
        if row:
            leaders[row.bit_length()] = row
    return len(leaders)
