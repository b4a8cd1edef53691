"""Where work runs: defaults from the environment, and overrides for one thread or task."""

import functools
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

ProgressCallback = Callable[[str, int, int], object]

BACKENDS = ("auto", "cpu", "cuda")
GPU_KERNELS = ("wgmma", "mma", "int8")
MOST_THREADS = 4096


class Settings(NamedTuple):
    backend: str = "auto"
    threads: int = 0  # 0: every CPU that the process may use
    isa: str | None = None
    gpu_kernel: str | None = None
    device_memory: int | None = None
    progress: bool | ProgressCallback = False
    overridden: frozenset[str] = frozenset()  # the names of those that `config` has set


_overridden: ContextVar[Settings | None] = ContextVar("f2core settings", default=None)
in_force = _overridden.get  # None outside `config`


def current() -> Settings:
    return in_force() or from_environment()


@functools.cache
def from_environment() -> Settings:
    """Read at first use, so that a bad value does not make the import fail."""
    backend = os.environ.get("F2CORE_BACKEND") or "auto"
    threads = os.environ.get("F2CORE_NUM_THREADS")
    kernel = os.environ.get("F2CORE_GPU_KERNEL")
    if threads and not threads.strip().isdecimal():
        raise ValueError(f"F2CORE_NUM_THREADS must be a positive integer, not {threads!r}")
    return Settings(
        backend=_one_of("F2CORE_BACKEND", backend, BACKENDS),
        threads=min(_positive("F2CORE_NUM_THREADS", int(threads)), MOST_THREADS) if threads else 0,
        isa=os.environ.get("F2CORE_ISA") or None,
        gpu_kernel=_one_of("F2CORE_GPU_KERNEL", kernel, GPU_KERNELS) if kernel else None,
    )


def config(
    *,
    backend: Literal["auto", "cpu", "cuda"] | None = None,
    threads: int | None = None,
    device_memory: int | None = None,
    progress: bool | ProgressCallback | None = None,
) -> AbstractContextManager[None]:
    """Change settings inside a `with` block, for the current thread or task only.

    Args:
        backend: Where work on host matrices runs: products, eliminations, batches, searches,
            proofs, decoders, block Lanczos and `f2core.floats`. "auto" takes what finishes sooner,
            "cpu" never uses a GPU, and "cuda" runs there or raises. A matrix on a GPU always
            computes there.
        threads: The most CPU threads that one call may use.
        device_memory: The most bytes that f2core may have in use on a GPU.
        progress: True shows a bar on standard error during long work. A function is called as
            `progress(label, done, total)` instead.

    Raises:
        ValueError: If the backend is unknown, or a number is not positive.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> with f2core.config(backend="cpu", threads=2):
        ...     f2core.rank(Matrix.identity(100))
        100
    """
    changes: dict[str, Any] = {}
    if backend is not None:
        changes["backend"] = _one_of("backend", backend, BACKENDS)
    if threads is not None:
        changes["threads"] = min(_positive("threads", threads), MOST_THREADS)
    if device_memory is not None:
        changes["device_memory"] = _positive("device_memory", device_memory)
    if progress is not None:
        if not (isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be True, False or a function, not {progress!r}")
        changes["progress"] = progress
    return override(**changes)


@contextmanager
def override(**changes: Any) -> Iterator[None]:
    now = current()
    token = _overridden.set(now._replace(**changes, overridden=now.overridden.union(changes)))
    try:
        yield
    finally:
        _overridden.reset(token)


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def _positive(name: str, value: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a positive integer, not {value!r}") from None
    if number < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return number
