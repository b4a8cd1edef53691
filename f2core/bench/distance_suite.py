"""The search for light words: information sets a second, and the time to a published weight."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.bench.known_codes import bicycle_code, from_leaderboard
from f2core.bench.measurement import Measurement
from f2core.codes import LightWord, logical_operators, low_weight

SEARCHED = "144-12-12", "288-12-18", "682-20-22"
RATE_SECONDS, RATE_SAMPLES, SETS = 0.3, 3, 10_000
SEEDS, LONGEST_SECONDS = {"cpu": 9, "cuda": 3}, {"cpu": 5.0, "cuda": 30.0}
DENSE_SHAPE, DENSE_SECONDS, DENSE_SEEDS = (640, 1280), 2.0, 3


def run(files: Sequence[str], device: str) -> Iterator[Measurement]:
    """On the X side, with one CPU thread or resident. A file is a code of the qLDPC leaderboard."""
    codes = [_from_leaderboard(Path(file)) for file in files if file.endswith(".json")]
    known = [(name, *bicycle_code(name), int(name.rpartition("-")[2])) for name in SEARCHED]
    for name, hx, hz, weight in codes or known:
        with settings.config(backend="cpu", threads=1):
            checks, logicals = hz.to(device), logical_operators(hx, hz)[1].to(device)
            results = _rate(name, checks, logicals), _time_to(name, checks, logicals, weight)
        yield from results
    if not codes:
        yield _dense(device)


def _dense(device: str) -> Measurement:
    """A random code, of which only the weight that a fixed time reaches can be measured."""
    checks = Matrix.random(*DENSE_SHAPE, 1, device=device)
    with settings.config(backend="cpu", threads=1):
        found = [low_weight(checks, seconds=DENSE_SECONDS) for _ in range(DENSE_SEEDS)]
    correct = all(f.word.any() and not (checks @ f.word).any() for f in found)
    times = statistics.median(f.seconds for f in found), found[0].seconds
    notes: dict[str, float | str] = {"weight": statistics.median(f.weight for f in found)}
    return Measurement("a random code of rate 1/2", checks.shape[1], *times, correct, None, notes)


def _from_leaderboard(path: Path) -> tuple[str, Matrix, Matrix, int]:
    hx, hz, weights = from_leaderboard(path)
    return path.stem, hx, hz, weights[0]


def _rate(name: str, checks: Matrix, logicals: Matrix) -> Measurement:
    first, *found = (
        low_weight(checks, logicals, seconds=RATE_SECONDS, method="uniform")
        for _ in range(1 + RATE_SAMPLES)
    )
    seconds = statistics.median(result.seconds / result.trials for result in found)
    correct, notes = _are_words(found, checks, logicals), {"sets_a_second": round(1 / seconds)}
    times = SETS * seconds, SETS * first.seconds / first.trials
    return Measurement(f"{SETS} uniform sets, {name}", 0, *times, correct, None, {**notes})


def _time_to(name: str, checks: Matrix, logicals: Matrix, weight: int) -> Measurement:
    device = checks.device.partition(":")[0]
    found = [
        low_weight(checks, logicals, seconds=LONGEST_SECONDS[device], stop_at=weight)
        for _ in range(SEEDS[device])
    ]
    notes: dict[str, float | str] = {
        "reached": f"{sum(result.weight <= weight for result in found)} of {len(found)}",
        "lightest": min(result.weight for result in found),
    }
    times = statistics.median(result.seconds for result in found), found[0].seconds
    correct = _are_words(found, checks, logicals)
    return Measurement(f"to weight {weight}, {name}", 0, *times, correct, None, notes)


def _are_words(found: list[LightWord], checks: Matrix, logicals: Matrix) -> bool:
    return all(not (checks @ f.word).any() and (logicals @ f.word).any() for f in found)
