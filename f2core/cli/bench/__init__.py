"""The measurements behind `f2core bench`."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from f2core.backends import gpu
from f2core.cli.bench import (
    algebra_suite,
    batch_suite,
    call_suite,
    cpu_suite,
    dispatch_suite,
    distance_suite,
    file_suite,
    gpu_suite,
    layer_suite,
    osd_suite,
    rref_suite,
    sgemm_suite,
    shape_suite,
    small_suite,
    sparse_input_suite,
    sparse_suite,
    streaming_suite,
)
from f2core.cli.bench.measurement import Measurement
from f2core.engine import system
from f2core.errors import BackendUnavailableError

CPU_SUITES, GPU_SUITES = ("cpu", "cpu-rref"), ("gpu", "gpu-rref")
SUITES = (
    *CPU_SUITES,
    *GPU_SUITES,
    "cpu-calls",
    "cpu-batch",
    "gpu-calls",
    "gpu-batch",
    "cpu-distance",
    "gpu-distance",
    "cpu-osd",
    "gpu-osd",
    "cpu-sparse",
    "gpu-sparse",
    "cpu-algebra",
    "gpu-algebra",
    "gpu-shapes",
    "gpu-sweep",
    "streaming",
    "sparse",
    "sparse-layers",
    "sgemm",
    "dispatch",
    "files",
    "distributed",
)


def describe_machine(suites: Sequence[str]) -> tuple[dict[str, Any], float]:
    """The hardware, and the seconds that starting CUDA took. Raises if `suites` need a GPU."""
    start = time.perf_counter()
    try:
        device = gpu.get(0).device.facts.name
    except BackendUnavailableError:
        if any(not name.startswith(("cpu", "files", "distributed")) for name in suites):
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
    runs = {
        "cpu": cpu_suite.run(sizes),
        "cpu-rref": rref_suite.run_on_cpu(sizes, files),
        "gpu": gpu_suite.run(sizes),
        "gpu-rref": rref_suite.run_on_gpu(sizes, files),
        "cpu-calls": small_suite.run(sizes),
        "cpu-batch": batch_suite.run(sizes, "cpu"),
        "gpu-batch": batch_suite.run(sizes, "cuda"),
        "cpu-distance": distance_suite.run(files, "cpu"),
        "gpu-distance": distance_suite.run(files, "cuda"),
        "cpu-osd": osd_suite.run(files, "cpu"),
        "gpu-osd": osd_suite.run(files, "cuda"),
        "cpu-sparse": sparse_input_suite.run_on_cpu(sizes, files),
        "gpu-sparse": sparse_input_suite.run_on_gpu(sizes),
        "cpu-algebra": algebra_suite.run_on_cpu(sizes),
        "gpu-algebra": algebra_suite.run_on_gpu(sizes),
        "gpu-calls": call_suite.run(sizes),
        "gpu-shapes": shape_suite.run(sizes),
        "gpu-sweep": shape_suite.sweep(sizes),
        "streaming": streaming_suite.run(sizes),
        "sparse": sparse_suite.run(sizes),
        "sparse-layers": layer_suite.run(sizes),
        "sgemm": sgemm_suite.run(sizes),
        "dispatch": dispatch_suite.run(sizes),
        "files": file_suite.run(sizes, files),
        "distributed": _run_distributed(sizes),
    }
    for name in suites:
        if name == "gpu":
            yield name, Measurement("CUDA start-up, once", 0, start_up, start_up, correct=True)
        for result in runs[name]:
            yield name, result


def _run_distributed(sizes: Sequence[int] | None) -> Iterator[Measurement]:
    import f2core.distributed  # noqa: F401  # if Dask is missing, this says how to get it
    from f2core.cli.bench import distributed_suite

    yield from distributed_suite.run(sizes)
