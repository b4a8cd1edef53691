"""Functions that concern the process and its devices, not one matrix."""

from typing import Any

from f2core.backends import cpu, gpu
from f2core.base import host_memory
from f2core.engine import chooser
from f2core.errors import BackendUnavailableError


def synchronize() -> None:
    """Wait for all queued GPU work. Without a GPU it does nothing.

    Raises:
        CudaError: If some of that work has failed.

    Example:
        >>> import f2core
        >>> f2core.synchronize()
    """
    for backend in gpu.started():
        backend.finish_all_work()


def release_memory() -> None:
    """Return the idle memory of the host and device pools to the system.

    Example:
        >>> import f2core
        >>> f2core.release_memory()
    """
    host_memory.pool.shrink_to(0)
    for backend in gpu.started():
        backend.release_memory()


def info() -> dict[str, Any]:
    """A dict that describes the CPU, the GPUs and the built kernels.

    Its "cuda_unavailable" says why no GPU can be used, or is None. This call starts CUDA if it can
    be started.

    Example:
        >>> import f2core
        >>> sorted(f2core.info())
        ['backend', 'cpu', 'cuda_unavailable', 'gpus', 'kernels', 'version']
    """
    from importlib.metadata import version

    from f2core.backends.gpu.runtime import catalogue

    gpus, reason = gpu.survey(), None
    try:
        gpu.get(0)
    except BackendUnavailableError as error:
        reason = str(error)
    return {
        "version": version("f2core"),
        "backend": chooser.backend_setting(),
        "cpu": {
            "name": _processor_name(),
            "threads": cpu.thread_count(),
            "isa": cpu.instruction_set(),
            "available_isas": cpu.instruction_sets(),
        },
        "gpus": gpus,
        "cuda_unavailable": reason,
        "kernels": catalogue.built_architectures(),
    }


def _processor_name() -> str:
    import platform

    try:
        with open("/proc/cpuinfo") as lines:
            return (
                next(line for line in lines if line.startswith("model name")).split(":")[1].strip()
            )
    except (OSError, StopIteration):
        return platform.processor() or platform.machine()
