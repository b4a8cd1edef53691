"""Sends work on host matrices to the CPU or a GPU, whichever finishes sooner."""

import logging
import math
from typing import TYPE_CHECKING

from f2core import cpu, gpu, settings
from f2core.blocks import HostBlock
from f2core.errors import BackendUnavailableError, CudaError, warn

if TYPE_CHECKING:
    from f2core.gpu.resident import GpuBackend

logger = logging.getLogger("f2core")

GPU_FAILURES = (CudaError, MemoryError)

# From `f2core bench dispatch` on an H100: see docs/performance.md.
GPU_START_SECONDS = 0.5
GPU_CALL_SECONDS = 80e-6
GPU_PRODUCT_SECONDS = 45e-6
BUS_BYTES_PER_SECOND = 40e9
GPU_BIT_PRODUCTS_PER_SECOND = 5e15
GPU_SECONDS_PER_PIVOT = 0.55e-6
# The part of a CPU elimination that threads do not shorten, for each pivot and each row and column.
CPU_SERIAL_SECONDS = 0.075e-9
# No CPU needs as long as a GPU call for a product this small, so it is not even estimated.
SMALL_VOLUME = 400**3

_seconds_forgone = 0.0


def gpu_seconds(rows: int, depth: int, cols: int, products: int = 1) -> float:
    """About how long products take on a started GPU, with one round of transfers."""
    moved = 8 * ((rows * -(-depth // 64)) + (depth + rows) * -(-cols // 64))
    compute = rows * depth * cols / GPU_BIT_PRODUCTS_PER_SECOND
    return (
        GPU_CALL_SECONDS + moved / BUS_BYTES_PER_SECOND + products * (compute + GPU_PRODUCT_SECONDS)
    )


def choose_gpu(a: HostBlock, cols: int, products: int = 1) -> "GpuBackend | None":
    """The GPU that should do `products` products like `a` times `cols` columns, or None."""
    if not _is_open_choice(a.rows * a.cols * cols):
        return gpu.backend(0) if settings.current().backend == "cuda" else None
    on_cpu = products * cpu.estimate_product_seconds(a, cols)
    return _gpu_if_it_saves(on_cpu - gpu_seconds(a.rows, a.cols, cols, products), products)


def choose_gpu_for_elimination(rows: int, cols: int) -> "GpuBackend | None":
    """As if the matrix were dense and of full rank, which cannot be known beforehand."""
    pivots = min(rows, cols)
    volume = rows * pivots * (cols - pivots // 2)
    if not _is_open_choice(volume):
        return gpu.backend(0) if settings.current().backend == "cuda" else None
    on_gpu = GPU_CALL_SECONDS + rows * cols / 4 / BUS_BYTES_PER_SECOND
    on_gpu += pivots * GPU_SECONDS_PER_PIVOT + 2 * volume / GPU_BIT_PRODUCTS_PER_SECOND
    return _gpu_if_it_saves(_cpu_elimination_seconds(rows, cols) - on_gpu, 1)


def product_deadline(a: HostBlock, cols: int) -> float:
    """The seconds past which a GPU that is short of memory should leave the work to the CPU."""
    return (
        cpu.estimate_product_seconds(a, cols) if settings.current().backend == "auto" else math.inf
    )


def elimination_deadline(rows: int, cols: int) -> float:
    return (
        _cpu_elimination_seconds(rows, cols) if settings.current().backend == "auto" else math.inf
    )


def _cpu_elimination_seconds(rows: int, cols: int) -> float:
    pivots = min(rows, cols)
    dense = cpu.estimate_dense_seconds(rows * pivots * (cols - pivots // 2))
    return dense + pivots * (rows + cols) * CPU_SERIAL_SECONDS


def _is_open_choice(volume: int) -> bool:
    automatic = volume >= SMALL_VOLUME and settings.current().backend == "auto"
    return automatic and not gpu.known_unavailable(0)


def _gpu_if_it_saves(saving: float, products: int) -> "GpuBackend | None":
    global _seconds_forgone
    if saving <= 0:
        return None
    if not gpu.started() and _seconds_forgone + saving < GPU_START_SECONDS:
        # A loop of mid-sized products starts CUDA once it has lost as much as the start costs.
        _seconds_forgone += saving / products
        return None
    return _gpu_if_it_starts()


def any_gpu() -> "GpuBackend | None":
    """For work that goes to a GPU whenever there is one, and the settings allow it."""
    backend = settings.current().backend
    if backend == "cuda":
        return gpu.backend(0)
    return None if backend == "cpu" or gpu.known_unavailable(0) else _gpu_if_it_starts()


def _gpu_if_it_starts() -> "GpuBackend | None":
    try:
        return gpu.backend(0)
    except BackendUnavailableError as error:
        if isinstance(error.__cause__, CudaError):  # a usable card is there, and did not start
            fall_back(error)
        logger.debug("staying on the CPU: %s", error)
        return None


def fall_back(error: Exception) -> None:
    """Raise a GPU failure if the GPU was demanded; otherwise warn that the CPU takes over."""
    if settings.current().backend == "cuda":
        raise error
    warn(f"the GPU failed, so the CPU takes over: {error}", RuntimeWarning)
