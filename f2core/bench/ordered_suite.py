"""Persistence pairs and sparse kernels, on one thread, beside lophat, GUDHI and Python's sets."""

import importlib
import importlib.util
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core import io, sparse
from f2core.algebra import linalg
from f2core.base import settings
from f2core.bench import memory
from f2core.bench import sparse_workloads as workloads
from f2core.bench.measurement import Measurement, Timing, ratio, time_calls

RIPS_POINTS, PICTURE_SIDE, SIMPLEX_VERTICES = 300, 64, 140

Work = Callable[[], Any]


def run(files: Sequence[str]) -> Iterator[Measurement]:
    """With files, it finds the left kernel of each, and nothing else."""
    with settings.config(backend="cpu", threads=1):
        yield from map(_kernel, files) if files else _filtrations()


def _filtrations() -> Iterator[Measurement]:
    s = workloads.rips(RIPS_POINTS)
    yield from _pairs(f"rips({RIPS_POINTS})", s, {}, reduces=False)
    picture = np.random.default_rng(0).random((PICTURE_SIDE,) * 3)
    s = workloads.cubical(picture)
    yield from _pairs(f"cubical({PICTURE_SIDE})", s, _gudhi(picture), reduces=True)
    s = workloads.rips(SIMPLEX_VERTICES)
    sizes = np.diff(s.indptr)
    s = s[sizes == 2][:, sizes == 3].T.tocsr()
    (timing,) = time_calls(call := partial(linalg.rank, s))
    is_right = timing.result == s.shape[1] - SIMPLEX_VERTICES + 1
    yield _result(f"rank, triangles of {SIMPLEX_VERTICES} vertices", call, timing, is_right, {})


def _pairs(name: str, s: Any, peers: dict[str, Work], *, reduces: bool) -> Iterator[Measurement]:
    """`reduce` goes by columns, so it would take long on a Rips complex."""
    peers |= _lophat(s)
    calls: dict[str, Work] = {"lows": partial(sparse.lows, s), "rank": partial(linalg.rank, s)}
    if reduces:
        calls["reduce with v"] = partial(sparse.reduce, s, transform=True)
    timings = dict(zip(calls, time_calls(*calls.values()), strict=True))
    lows, theirs = timings["lows"].result, {peer: _once(call) for peer, call in peers.items()}
    ends = np.flatnonzero(lows >= 0)
    pairs = {*zip(lows[ends].tolist(), ends.tolist(), strict=True)}
    is_right = {
        "lows": len(np.union1d(lows[ends], ends)) == 2 * len(ends)
        and ("lophat" not in peers or theirs["lophat"].result.paired == pairs),
        "rank": timings["rank"].result == len(ends),
        "reduce with v": reduces and _is_reduction(s, timings["reduce with v"].result, lows),
    }
    for case, call in calls.items():
        yield _result(f"{case}, {name}", call, timings[case], is_right[case], theirs)


def _once(call: Work) -> Timing:
    """For a peer that takes many seconds."""
    start, result = time.perf_counter(), call()
    return Timing(seconds := time.perf_counter() - start, seconds, result)


def _is_reduction(s: Any, result: tuple[Any, Any], lows: NDArray[Any]) -> bool:
    r, v = result
    last_ones = np.where(np.diff(r.indptr), r.indices[r.indptr[1:] - 1], -1)
    return np.array_equal(last_ones, lows) and not ((s @ v + r).data & 1).any()


def _kernel(path: str) -> Measurement:
    s = io.load(path, sparse=True).tocsr()
    call = partial(sparse.null_space, s, left=True)
    ours, sets = time_calls(call, partial(_kernel_on_sets, s))
    is_right = ours.result.shape[0] == len(sets.result) and not ((ours.result @ s).data & 1).any()
    return _result(f"left null_space, {Path(path).name}", call, ours, is_right, {"sets": sets})


def _kernel_on_sets(s: Any) -> list[set[int]]:
    by_last: dict[int, tuple[set[int], set[int]]] = {}
    kernel = []
    for number, columns in enumerate(np.split(s.indices, s.indptr[1:-1])):
        row, terms = set(columns.tolist()), {number}
        while row and (earlier := by_last.get(max(row))):
            row ^= earlier[0]
            terms ^= earlier[1]
        if row:
            by_last[max(row)] = row, terms
        else:
            kernel.append(terms)
    return kernel


def _lophat(s: Any) -> dict[str, Work]:
    """From lists that were built beforehand."""
    if not importlib.util.find_spec("lophat"):
        return {}
    lophat, faces = importlib.import_module("lophat"), s.indices.tolist()
    columns: list[tuple[int, list[int]]] = []
    for start, end in itertools.pairwise(s.indptr.tolist()):
        columns.append((columns[faces[start]][0] + 1 if start < end else 0, faces[start:end]))
    options = lophat.LoPhatOptions(num_threads=1)
    return {"lophat": lambda: lophat.compute_pairings(columns, options=options)}


def _gudhi(picture: NDArray[Any]) -> dict[str, Work]:
    """From the picture, since it builds no matrix."""
    if not importlib.util.find_spec("gudhi"):
        return {}
    build = importlib.import_module("gudhi").PeriodicCubicalComplex
    return {
        "gudhi": lambda: build(
            vertices=picture, periodic_dimensions=[True] * 3
        ).compute_persistence(2)
    }


def _result(
    case: str, call: Work, ours: Timing, is_right: bool, peers: dict[str, Timing]
) -> Measurement:
    notes: dict[str, float | str] = {
        f"speedup_over_{name}": ratio(timing, ours) for name, timing in peers.items()
    }
    if (extra := memory.peak_bytes(call, "cpu")) is not None:
        notes["extra_mib"] = round(extra / 2**20, 1)
    return Measurement(case, 0, *ours[:2], bool(is_right), None, notes)
