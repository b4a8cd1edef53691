"""The measurements behind `f2core bench`."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from f2core import gpu, system
from f2core.bench import cpu_suite, dispatch_suite, gpu_suite
from f2core.bench.measurement import Measurement
from f2core.errors import BackendUnavailableError

SUITES = {"cpu": cpu_suite, "gpu": gpu_suite, "dispatch": dispatch_suite}


def describe_machine(suites: Sequence[str]) -> tuple[dict[str, Any], float]:
    """The hardware, and the seconds that starting CUDA took. Raises if `suites` need a GPU."""
    start = time.perf_counter()
    try:
        card = gpu.backend(0).card.facts.name
    except BackendUnavailableError:
        if set(suites) - {"cpu"}:
            raise
        card = None
    start_up = time.perf_counter() - start
    cpu = system.info()["cpu"]
    return {"gpu": card, "cpu": cpu["name"], "isa": cpu["isa"], "threads": cpu["threads"]}, start_up


def run_suites(
    suites: Sequence[str], sizes: Sequence[int] | None, start_up: float
) -> Iterator[tuple[str, Measurement]]:
    for name in suites:
        if name == "gpu":
            yield name, Measurement("CUDA start-up, once", 0, start_up, start_up, correct=True)
        for result in SUITES[name].run(sizes or SUITES[name].SIZES):
            yield name, result
