"""Pins pooled host memory when the GPU first uses it, and keeps it readable across a fork."""

import contextlib
import mmap
import os
from collections.abc import Iterator

from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.device import Device, logger
from f2core.base import host_memory
from f2core.base.blocks import HostBlock
from f2core.base.host_memory import Region
from f2core.errors import CudaError

# Pinned pages cannot be swapped or moved. Past this, transfers take the driver's slower path.
PINNED_LIMIT = host_memory.USABLE_BYTES // 2

_pinned: dict[Region, Device] = {}
_caught_in_fork: set[Region] = set()


def pinned_bytes() -> int:
    return sum(region.size for region in _pinned.copy())


@contextlib.contextmanager
def transferring(device: Device, *blocks: HostBlock, pin: bool = True) -> Iterator[None]:
    """Pin the blocks' regions, where possible, and keep them pinned until the block is left."""
    held: list[Region] = []
    try:
        for region in {block.region for block in blocks if block.region is not None}:
            with region.pin_lock:
                region.transfers += 1
                held.append(region)
                if pin and region.unpin is None and region.transfers == 1:
                    _pin(device, region)
        yield
    finally:
        for region in held:
            with region.pin_lock:
                region.transfers -= 1
                if region.transfers == 0 and region.unpin and region in _caught_in_fork:
                    _unpin(region)


def _pin(device: Device, region: Region) -> None:
    if pinned_bytes() + region.size > PINNED_LIMIT:
        host_memory.pool.shrink_to(0)
        if pinned_bytes() + region.size > PINNED_LIMIT:
            return
    # Recorded first: an interrupt must not leave pages pinned that nothing will unpin.
    _pinned[region], region.unpin = device, _unpin
    try:
        driver.pin(region.address, region.size)
    except CudaError as error:
        logger.debug("transferring without pinning: %s", error)
        del _pinned[region]
        region.unpin = None
    _let_children_read(region)


def _unpin(region: Region) -> None:
    """Forgotten last: after an interrupt, `_pinned` keeps pages mapped that may be pinned still."""
    with contextlib.suppress(CudaError), _pinned[region]:
        driver.unpin(region.address)
    _let_children_read(region)
    region.unpin = None
    del _pinned[region]
    _caught_in_fork.discard(region)


def _let_children_read(region: Region) -> None:
    """The driver may have hidden the pages from forked children."""
    with contextlib.suppress(OSError, ValueError):
        region.pages.madvise(mmap.MADV_DOFORK)


def _before_fork() -> None:
    """Unpin: a fork copies pinned pages at once, or on old kernels parts them from the GPU."""
    for region in _pinned.copy():
        _caught_in_fork.add(region)
        if region.pin_lock.acquire(blocking=False):
            try:
                if region.transfers == 0 and region.unpin:
                    _unpin(region)
            finally:
                region.pin_lock.release()


def _in_child() -> None:
    for region in _pinned:
        region.unpin = None
    _pinned.clear()


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
