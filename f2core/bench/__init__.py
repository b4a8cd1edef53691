"""The measurements behind `f2core bench`."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from f2core.backends import gpu
from f2core.bench import (
    algebra_suite,
    batch_suite,
    call_suite,
    cliff_suite,
    codeword_suite,
    cpu_suite,
    decoder_suite,
    dispatch_suite,
    distance_suite,
    file_suite,
    gpu_suite,
    layer_suite,
    ordered_suite,
    osd_suite,
    proof_suite,
    rref_suite,
    sgemm_suite,
    shape_suite,
    small_suite,
    sparse24_suite,
    sparse_suite,
    streaming_suite,
)
from f2core.bench.measurement import Measurement
from f2core.engine import system
from f2core.errors import BackendUnavailableError

CPU_SUITES, GPU_SUITES = ("cpu", "cpu-rref"), ("gpu", "gpu-rref")

Sizes = Sequence[int] | None
Results = Iterator[Measurement]


def _sized(run: Callable[..., Results], *others: str) -> Callable[[Sizes, Sequence[str]], Results]:
    """For a suite that takes no files."""
    return lambda sizes, files: run(sizes, *others)


def _run_distributed(sizes: Sizes) -> Results:
    import f2core.distributed  # noqa: F401  # if Dask is missing, this says how to get it
    from f2core.bench import distributed_suite

    return distributed_suite.run(sizes)


SUITES: dict[str, Callable[[Sizes, Sequence[str]], Results]] = {
    "cpu": _sized(cpu_suite.run),
    "cpu-rref": rref_suite.run_on_cpu,
    "gpu": _sized(gpu_suite.run),
    "gpu-rref": rref_suite.run_on_gpu,
    "cpu-calls": _sized(small_suite.run),
    "cpu-batch": _sized(batch_suite.run, "cpu"),
    "gpu-calls": _sized(call_suite.run),
    "gpu-batch": _sized(batch_suite.run, "cuda"),
    "cpu-distance": lambda sizes, files: distance_suite.run(files, "cpu"),
    "gpu-distance": lambda sizes, files: distance_suite.run(files, "cuda"),
    "cpu-proofs": lambda sizes, files: proof_suite.run(sizes, files, "cpu"),
    "gpu-proofs": lambda sizes, files: proof_suite.run(sizes, files, "cuda"),
    "cpu-osd": lambda sizes, files: osd_suite.run(files, "cpu"),
    "gpu-osd": lambda sizes, files: osd_suite.run(files, "cuda"),
    "cpu-decode": decoder_suite.run_on_cpu,
    "gpu-decode": decoder_suite.run_on_gpu,
    "cpu-codewords": codeword_suite.run,
    "cpu-sparse": sparse_suite.run_on_cpu,
    "cpu-ordered": lambda _, files: ordered_suite.run(files),
    "gpu-sparse": _sized(sparse_suite.run_on_gpu),
    "cpu-algebra": _sized(algebra_suite.run_on_cpu),
    "gpu-algebra": _sized(algebra_suite.run_on_gpu),
    "gpu-shapes": _sized(shape_suite.run),
    "gpu-sweep": _sized(shape_suite.sweep),
    "streaming": _sized(streaming_suite.run),
    "sparse": _sized(sparse24_suite.run),
    "sparse-layers": _sized(layer_suite.run),
    "sgemm": _sized(sgemm_suite.run),
    "dispatch": _sized(dispatch_suite.run),
    "cliffs": _sized(cliff_suite.run),
    "files": file_suite.run,
    "distributed": _sized(_run_distributed),
}


def describe_machine(suites: Sequence[str]) -> tuple[dict[str, Any], float]:
    """The hardware, and the seconds that starting CUDA took. Raises if `suites` need a GPU."""
    start = time.perf_counter()
    try:
        device = gpu.get(0).device.facts.name
    except BackendUnavailableError:
        if any(not name.startswith(("cpu", "cliffs", "files", "distributed")) for name in suites):
            raise
        device = None
    start_up = time.perf_counter() - start
    cpu = system.info()["cpu"]
    return {
        "gpu": device,
        "cpu": cpu["name"],
        "isa": cpu["isa"],
        "threads": cpu["threads"],
    }, start_up


def run_suites(
    suites: Sequence[str], sizes: Sequence[int] | None, files: Sequence[str], start_up: float
) -> Iterator[tuple[str, Measurement]]:
    for name in suites:
        if name == "gpu":
            yield name, Measurement("CUDA start-up, once", 0, start_up, start_up, correct=True)
        for result in SUITES[name](sizes, files):
            yield name, result
