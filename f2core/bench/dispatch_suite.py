"""Host products and reductions on each backend, beside the estimates that choose between them."""

from collections.abc import Iterator, Sequence
from typing import Literal

from f2core import cpu, dispatch, linalg, settings
from f2core.bench.checks import is_product
from f2core.bench.measurement import Measurement, time_calls
from f2core.bench.rref_suite import is_reduced_form
from f2core.blocks import HostBlock
from f2core.matrix import Matrix

SIZES = (256, 512, 768, 1024, 1536, 2048, 3072, 4096, 8192)


def run(sizes: Sequence[int] | None) -> Iterator[Measurement]:
    sizes = sizes or SIZES
    for size in sizes:
        a, b = Matrix.random(size, size), Matrix.random(size, size)
        left = HostBlock(a.to_limbs(), size)
        choice = "cuda" if dispatch.choose_gpu(left, size) else "cpu"
        yield _measure(a, b, "cpu", cpu.estimate_product_seconds(left, size), choice)
        yield _measure(a, b, "cuda", dispatch.gpu_seconds(size, size, size), choice)
        yield _measure_rref(a, "cpu")
        yield _measure_rref(a, "cuda")


def _measure(
    a: Matrix, b: Matrix, backend: Literal["cpu", "cuda"], estimate: float, choice: str
) -> Measurement:
    with settings.config(backend=backend):
        (timing,) = time_calls(lambda: a @ b)
    correct = is_product(timing.result.to_limbs(), a.to_limbs(), b.to_limbs())
    case = f"host product on {backend}"
    return timing.of_product(
        case, len(a), correct, estimate_ms=round(1e3 * estimate, 3), auto=choice
    )


def _measure_rref(a: Matrix, backend: Literal["cpu", "cuda"]) -> Measurement:
    choice = "cuda" if dispatch.choose_gpu_for_elimination(*a.shape) else "cpu"
    with settings.config(backend=backend):
        (timing,) = time_calls(lambda: linalg.rref(a))
    case, correct = f"host rref on {backend}", is_reduced_form(a, *timing.result)
    notes: dict[str, float | str] = {"auto": choice}
    return Measurement(case, len(a), timing.seconds, timing.first_seconds, correct, notes=notes)
