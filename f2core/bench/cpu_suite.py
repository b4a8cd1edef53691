"""Products on the CPU."""

from collections.abc import Iterator, Sequence

from f2core import settings
from f2core.bench.checks import is_product
from f2core.bench.measurement import Measurement, time_calls
from f2core.matrix import Matrix

SIZES = (1024, 4096)


def run(sizes: Sequence[int]) -> Iterator[Measurement]:
    for size in sizes:
        yield _product(size)


def _product(size: int) -> Measurement:
    a, b = Matrix.random(size, size), Matrix.random(size, size)
    with settings.config(backend="cpu"):
        (timing,) = time_calls(lambda: a @ b)
    correct = is_product(timing.result.to_limbs(), a.to_limbs(), b.to_limbs())
    return timing.of_product("product", size, correct)
