"""Batches: ranks of many small matrices, and erasure decoding."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.algebra import linalg
from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.batch import MatrixBatch, solve_in_columns
from f2core.bench import memory
from f2core.bench.known_codes import bicycle_code
from f2core.bench.measurement import Measurement, Timing, on_threads, ratio, time_calls

# How many members of each size. Other sizes get up to `MEMBERS`, as far as `MOST_ENTRIES` allows.
COUNTS = {
    "cpu": {32: 100_000, 256: 2048},
    "cuda": {8: 10**7, 32: 10**6, 256: 32768, 1024: 2000, 1100: 500},
}
MEMBERS, MOST_ENTRIES = 100_000, {"cpu": 1 << 27, "cuda": 1 << 31}
CHECKED_MEMBERS = 100
PATTERNS, PEER_PATTERNS, ERASURE_RATE = 100_000, 300, 0.4


def run(sizes: Sequence[int] | None, device: str) -> Iterator[Measurement]:
    """On the CPU, with one thread; on a GPU, resident."""
    with settings.config(backend="cpu"):
        results = [result for size in sizes or COUNTS[device] for result in _members(size, device)]
        results.append(_erasures(device))
    yield from results


def _members(size: int, device: str) -> Iterator[Measurement]:
    count = COUNTS[device].get(size) or max(min(MEMBERS, MOST_ENTRIES[device] // size**2), 1)
    batch = MatrixBatch.random(count, size, size, device=device)
    sample = np.random.default_rng().integers(0, count, CHECKED_MEMBERS).tolist()
    chosen = {i: batch[i].to("cpu") for i in sample}
    cases: dict[str, tuple[Callable[[], Any], Callable[[Any, int, Matrix], bool]]] = {
        "rank": (batch.rank, lambda ranks, i, a: ranks[i] == linalg.rank(a)),
        "rref": (batch.rref, lambda pair, i, a: pair[0][i].to("cpu") == linalg.rref(a)[0]),
        "inv": (batch.inv, _is_inverse),
        "product": (lambda: batch @ batch, lambda c, i, a: c[i].to("cpu") == a @ a),
    }
    for case, (call, is_right) in cases.items():
        calls = [on_threads(1, call)]
        if (case, device) == ("rank", "cpu"):
            entries = batch.to_numpy()
            calls.append(lambda entries=entries: np.packbits(entries, axis=-1))  # type: ignore[misc]
        ours, *peers = time_calls(
            *calls, finish=lambda: batch[0].to("cpu") if device != "cpu" else None
        )
        notes = _notes(ours, count, calls[0], device)
        if peers:
            notes["times_packbits"] = ratio(ours, peers[0])
        correct = all(is_right(ours.result, i, a) for i, a in chosen.items())
        yield Measurement(f"{case}, {count} members", size, *ours[:2], correct, None, notes)


def _is_inverse(result: tuple[MatrixBatch, NDArray[np.bool_]], i: int, a: Matrix) -> bool:
    inverse, is_invertible = result[0][i].to("cpu"), result[1][i]
    if linalg.rank(a) < len(a):
        return not is_invertible and inverse == 0
    return bool(is_invertible) and inverse @ a == Matrix.identity(len(a))


def _erasures(device: str) -> Measurement:
    checks, generator = bicycle_code("144-12-12")[0], np.random.default_rng()
    masks = generator.random((PATTERNS, checks.shape[1]), np.float32) < ERASURE_RATE
    errors = masks & generator.integers(0, 2, masks.shape, np.bool_)
    syndromes = Matrix(errors) @ checks.T
    arguments = checks.to(device), syndromes.to(device), Matrix(masks, device=device)
    call = on_threads(1, lambda: solve_in_columns(*arguments))
    peer = _binar(checks.to_numpy(), syndromes.to_numpy(), masks) if device == "cpu" else []
    ours, *peers = time_calls(call, *peer)
    notes = _notes(ours, PATTERNS, call, device)
    if peers:
        notes["times_binar"] = round(
            ours.seconds / PATTERNS / (peers[0].seconds / PEER_PATTERNS), 3
        )
    x, solved = ours.result[0].to("cpu"), ours.result[1]
    correct = bool(solved.all()) and x @ checks.T == syndromes and x & masks == x
    case = f"erasures of [[144,12,12]], {PATTERNS} patterns"
    return Measurement(case, 0, *ours[:2], correct, None, notes)


def _notes(
    timing: Timing, count: int, call: Callable[[], object], device: str
) -> dict[str, float | str]:
    notes: dict[str, float | str] = {"millions_a_second": round(count / timing.seconds / 1e6, 3)}
    if (peak := memory.peak_bytes(call, device)) is not None:
        notes["peak_mib"] = round(peak / 2**20, 1)
    return notes


def _binar(
    checks: NDArray[Any], syndromes: NDArray[Any], masks: NDArray[Any]
) -> list[Callable[[], object]]:
    """Its solves alone, of submatrices that were built beforehand."""
    if not importlib.util.find_spec("binar"):
        return []
    binar: Any = importlib.import_module("binar")
    systems = [
        (
            binar.BitMatrix((checks[:, mask] == 1).tolist()),
            binar.BitVector((syndrome == 1).tolist()),
        )
        for mask, syndrome in zip(masks[:PEER_PATTERNS], syndromes, strict=False)
    ]
    return [lambda: [binar.solve(a, b) for a, b in systems]]
