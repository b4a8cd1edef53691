"""Pooled storage for large host matrices.

Touching new memory, and pinning it for the GPU, each cost more than a transfer over the bus, so
freed regions are kept and handed out again.
"""

import contextlib
import mmap
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.base import limits, pooling
from f2core.base.finalizing import InterruptAgain

HUGE_PAGE = 2 << 20
# From this size on, malloc gives freed pages back to the system, and must fault them in again.
SMALLEST_POOLED = 128 << 10
MOST_IDLE_REGIONS = 64
LIMBS_ZEROED_AT_A_TIME = 1 << 21  # Ctrl-C waits for each NumPy call

_LIMB = np.dtype(np.uint64)  # NumPy takes this sooner than the type

MACHINE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
USABLE_BYTES = min(MACHINE_BYTES, limits.memory_limit() or MACHINE_BYTES)
IDLE_LIMIT = min(USABLE_BYTES // 8, 16 << 30)


class Region:
    """Private anonymous pages. The GPU backend may pin them, and then sets `unpin`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        self.address = np.frombuffer(self.pages, np.uint8).ctypes.data
        self.unpin: Callable[[Region], None] | None = None
        self.pin_lock = threading.Lock()
        self.transfers = 0
        if size >= HUGE_PAGE:
            with contextlib.suppress(AttributeError, OSError):  # not every system has huge pages
                self.pages.madvise(mmap.MADV_HUGEPAGE)

    def close(self) -> None:
        if self.unpin is not None:
            with self.pin_lock:
                if self.unpin is not None:
                    self.unpin(self)
        self.pages.close()


class Pool:
    """Idle regions, oldest first.

    Regions come back from finalizers, which can run at any point in any thread, so there is no
    lock: whoever removes a region from the list owns it.
    """

    def __init__(self, idle_limit: int) -> None:
        self.idle_limit = idle_limit
        self._idle: list[Region] = []

    def idle_bytes(self) -> int:
        return sum(region.size for region in self._idle.copy())

    def take(self, size: int) -> Region | None:
        fitting = [r for r in reversed(self._idle.copy()) if size <= r.size <= size + size // 4]
        for region in sorted(fitting, key=lambda r: (r.unpin is None, r.size)):
            with contextlib.suppress(ValueError):
                self._idle.remove(region)
                return region
        return None

    def give_back(self, region: Region) -> None:
        if region.size > self.idle_limit:
            region.close()
        else:
            self._idle.append(region)
            self.shrink_to(self.idle_limit)

    def shrink_to(self, limit: int) -> None:
        with contextlib.suppress(IndexError):
            while len(self._idle) > MOST_IDLE_REGIONS or self.idle_bytes() > limit:
                self._idle.pop(0).close()


pool = Pool(IDLE_LIMIT)


class _Lease:
    """The base of an array over a region. The region goes back when the last view of it dies."""

    def __init__(self, region: Region, shape: tuple[int, int]) -> None:
        self._region, self._pool = region, pool
        self.__array_interface__: dict[str, Any] = {
            "version": 3,
            "shape": shape,
            "typestr": "<u8",
            "data": (region.address, False),
        }

    def __del__(self, finalizing: Callable[[], bool] = sys.is_finalizing) -> object:
        try:
            if not finalizing():
                self._pool.give_back(self._region)
        except KeyboardInterrupt:
            return InterruptAgain()
        return None


def allocate(rows: int, width: int, *, zeroed: bool) -> tuple[NDArray[np.uint64], Region | None]:
    """A contiguous array of limbs, and the pooled region that it lies in, if any."""
    size = 8 * rows * width
    if size > USABLE_BYTES:
        raise MemoryError(f"a matrix needs {size} bytes, and this process may use {USABLE_BYTES}")
    if size < SMALLEST_POOLED or not pooling.ENABLED:
        return (np.zeros if zeroed else np.empty)((rows, width), _LIMB), None
    granule = HUGE_PAGE if size >= HUGE_PAGE else SMALLEST_POOLED // 2
    rounded = -(-size // granule) * granule
    reused = pool.take(rounded)
    region = reused or _new_region(rounded)
    limbs: NDArray[np.uint64] = np.asarray(_Lease(region, (rows, width)))
    if zeroed and reused:
        flat = limbs.reshape(-1)
        for start in range(0, len(flat), LIMBS_ZEROED_AT_A_TIME):
            flat[start : start + LIMBS_ZEROED_AT_A_TIME] = 0
    return limbs, region


def region_of(array: NDArray[Any]) -> Region | None:
    """That an array from `allocate`, or any view of one, lies in."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner._region if isinstance(owner, _Lease) else None


def _new_region(size: int) -> Region:
    # A miss means the idle regions are the wrong size. Dropping as much as is asked for keeps them
    # from adding to the peak.
    pool.shrink_to(max(pool.idle_bytes() - size, pool.idle_limit // 8))
    with contextlib.suppress(OSError):
        return Region(size)
    pool.shrink_to(0)
    try:
        return Region(size)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size} bytes for a matrix: {error.strerror}") from None
