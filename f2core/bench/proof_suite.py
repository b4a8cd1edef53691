"""Proofs of a distance, lists of lightest words, and weight enumerators. Each is a whole call."""

import importlib
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from f2core import codes
from f2core.algebra.linalg import null_space
from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.bench import known_codes
from f2core.bench.measurement import Measurement, ratio, time_calls
from f2core.bench.peers import import_sage
from f2core.codes import error_models

LEADERBOARD_SECONDS, LEADERBOARD_THREADS = 5.0, 2
LONGEST_SECONDS, SEARCH_SECONDS = 60.0, 10.0
PROVEN = "288-12-18", "360-12-24"
ENUMERATED_DIMENSIONS = {"cpu": 29, "cuda": 40}
ENUMERATED_LENGTH, LIGHTEST_OF_144 = 128, 1884


def run(sizes: Sequence[int] | None, files: Sequence[str], backend: str) -> Iterator[Measurement]:
    """On one CPU thread, or with the default backend. A size is a dimension to enumerate.

    A file is a circuit, an error model, or a code of the qLDPC leaderboard.
    """
    chosen: dict[str, Any] = (
        {"backend": "cpu", "threads": 1} if backend == "cpu" else {"backend": "auto"}
    )
    paths = [*map(Path, files)]
    models = [path for path in paths if path.suffix in (".stim", ".dem")]
    if listed := [path for path in paths if path.suffix == ".json"]:
        yield _leaderboard(listed, chosen["backend"])
    cases: list[tuple[Any, ...]] = [(_circuit, path) for path in models]
    cases += [(_enumerator, size) for size in sizes or ()]
    if not (cases or listed):
        cases = [(_one_side, name) for name in PROVEN]
        cases += [(_enumerator, ENUMERATED_DIMENSIONS[backend])]
        cases += [(_lightest,)] if backend == "cpu" else [(_bch,), (_largest,)]
    for measure, *arguments in cases:
        with settings.config(**chosen):
            results = [*measure(*arguments)]
        yield from results


def _shuffled_side(name: str) -> tuple[Matrix, Matrix]:
    """So that the order of the columns gives no symmetry away."""
    hx, hz = known_codes.bicycle_code(name)
    order = np.random.default_rng(1).permutation(hx.shape[1])
    return hz[:, order], codes.logical_operators(hx, hz)[1][:, order]


def _proof(case: str, h: Matrix, logicals: Matrix | None, distance: int | None) -> Measurement:
    (timing,) = time_calls(lambda: codes.min_weight(h, logicals, seconds=LONGEST_SECONDS))
    found = timing.result
    is_word = not (h @ found.word).any() and (logicals is None or (logicals @ found.word).any())
    is_right = is_word and (distance is None or found.lower <= distance <= found.upper)
    return Measurement(
        case, 0, *timing[:2], is_right, None, {"lower": found.lower, "upper": found.upper}
    )


def _one_side(name: str) -> Iterator[Measurement]:
    yield _proof(f"min_weight, {name}", *_shuffled_side(name), int(name.rpartition("-")[2]))


def _bch() -> Iterator[Measurement]:
    yield _proof("min_weight, BCH 128-64-22", known_codes.extended_bch_checks(), None, 22)


def _largest() -> Iterator[Measurement]:
    """One run, which notes when each lower bound was reached."""
    reached: dict[str, float | str] = {}
    (h, logicals), start = _shuffled_side("756-16-34"), time.perf_counter()

    def note(label: str, *_: int) -> None:
        if label.startswith("distance from") and int(lower := label.split()[2]) >= 28:
            reached.setdefault(f"seconds_to_{lower}", round(time.perf_counter() - start, 2))

    with settings.config(progress=note):
        found = codes.min_weight(h, logicals, seconds=2 * LONGEST_SECONDS)
    notes = {"lower": found.lower, "upper": found.upper, **reached}
    is_right = found.lower <= 34 and not (h @ found.word).any() and (logicals @ found.word).any()
    yield Measurement(
        "min_weight, 756-16-34", 0, found.seconds, found.seconds, is_right, None, notes
    )


def _circuit(path: Path) -> Iterator[Measurement]:
    h, observables, _ = codes.dem_matrices(error_models.as_model(path))
    yield (proof := _proof(f"min_weight, {path.stem}", h, observables, None))
    weight = int(proof.notes["upper"])
    (timing,) = time_calls(
        lambda: codes.low_weight(h, observables, seconds=SEARCH_SECONDS, stop_at=weight)
    )
    is_right = timing.result.weight >= int(proof.notes["lower"])
    notes: dict[str, float | str] = {"weight": timing.result.weight}
    yield Measurement(f"low_weight, {path.stem}", 0, *timing[:2], is_right, None, notes)


def _lightest() -> Iterator[Measurement]:
    h, logicals = _shuffled_side("144-12-12")
    (timing,) = time_calls(lambda: codes.lightest_words(h, logicals))
    words = timing.result
    is_right = len({*words.to_ints()}) == LIGHTEST_OF_144 and words @ h.T == 0
    yield Measurement("lightest_words, 144-12-12", 0, *timing[:2], is_right)


def _enumerator(dimension: int) -> Iterator[Measurement]:
    length = max(ENUMERATED_LENGTH, 2 * dimension)
    generator = Matrix.random(dimension, length, 1)
    h = null_space(generator)
    peer = _sage_enumerator(generator)
    ours, *theirs = time_calls(lambda: codes.weight_enumerator(h), *peer)
    counts, used = ours.result, np.count_nonzero(generator.count_nonzero(0))
    # Each column that is used has a one in half of the words.
    is_right = 2 * sum(w * count for w, count in enumerate(counts)) == int(used) * sum(counts)
    is_right &= sum(counts) == 2 ** (length - len(h))
    is_right &= all(list(timing.result) == counts for timing in theirs)
    notes: dict[str, float | str] = {"times_sage": ratio(theirs[0], ours)} if theirs else {}
    yield Measurement(
        f"weight_enumerator, length {length}", dimension, *ours[:2], is_right, None, notes
    )


def _sage_enumerator(generator: Matrix) -> list[Any]:
    """Nothing if Sage is not installed."""
    if not (sage := import_sage()):
        return []
    weigh = importlib.import_module("sage.coding.binary_code").weight_dist
    rows = sage.matrix(sage.GF(2), generator.to_numpy().tolist())
    return [lambda: weigh(rows)]


def _leaderboard(paths: list[Path], backend: Any) -> Measurement:
    """A claim is the weight of a known word. A proof of it lies in the folder `certs`, if any."""
    proven = conflicts = lighter = 0
    start = time.perf_counter()
    for path in paths:
        hx, hz, claims = known_codes.from_leaderboard(path)
        with settings.config(backend=backend, threads=LEADERBOARD_THREADS):
            found = codes.exact_distance(hx, hz, seconds=LEADERBOARD_SECONDS)
        proof, claim = path.parent.parent / "certs" / path.name, min(claims)
        is_settled = proof.exists() and json.loads(proof.read_text()).get("d_exact")
        proven, lighter = proven + found.is_exact, lighter + (found.upper < claim)
        conflicts += found.lower > claim or bool(is_settled and found.upper < claim)
    seconds = time.perf_counter() - start
    notes: dict[str, float | str] = {"proven": proven, "conflicts": conflicts, "lighter": lighter}
    return Measurement(
        "exact_distance, leaderboard", len(paths), seconds, seconds, not conflicts, None, notes
    )
