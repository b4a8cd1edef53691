"""Gaussian elimination of a host matrix that does not fit on the GPU, a block of columns at a time.

Each block goes up once, takes the updates of all earlier blocks, and is swept. Its own update then
waits on the host. So the matrix is only read, and the updates take rows x rank bits in all.
"""

from collections.abc import Callable
from typing import NamedTuple

from f2core.backends.gpu.offload.slots import Slots
from f2core.backends.gpu.ops import strassen
from f2core.backends.gpu.ops.sweep import Sweep
from f2core.backends.gpu.ops.update import Update, source_columns
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device, logger
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.transfer import Bus, open_bus
from f2core.backends.protocol import HostCopier, Pivots
from f2core.base import host_memory, progress
from f2core.base.blocks import HostBlock, Indices, bands

BANDS_OF_AN_UPDATE = 4
# The updates come one by one, so no single allocation shows that they do not fit.
HOST_SHARE = 0.75


class StoredUpdate(NamedTuple):
    multipliers: HostBlock
    rows: Indices


def eliminate(
    device: Device, source: HostBlock, result: HostBlock | None, width: int, copier: HostCopier
) -> Pivots:
    """`result` is zero, and gets the reduced form. No side is zero."""
    shape = source.rows, source.cols
    with open_bus(device, copier) as bus:
        logger.debug("elimination of %s on %s: streamed by %d columns", shape, device.name, width)
        bus.hold(*filter(None, [source, result]), pin=False)  # each crosses only once
        with progress.track("elimination", source.cols) as report:
            pivots = _sweep_blocks(bus, source, result, width, report)
        bus.streams.drain()
    return pivots


def _sweep_blocks(
    bus: Bus,
    source: HostBlock,
    result: HostBlock | None,
    width: int,
    report: Callable[[int], object] | None,
) -> Pivots:
    device, rows, cols, updates = bus.device, source.rows, source.cols, list[StoredUpdate]()
    host_bytes = result.limbs.nbytes if result else 0
    sweep, slot = Sweep(device, bus.streams, rows, width), Slots(bus, rows, width, 1)
    for columns in bands(cols, width):
        if result is None and not sweep.rows_left:
            break
        block = slot.load(source.column_window(columns.start, columns.stop))
        _catch_up(bus, block, updates)
        update = sweep.finish_block(block, columns.start, report) if sweep.rows_left else None
        if update and columns.stop < cols and (result or sweep.rows_left):
            host_bytes += 8 * update.multipliers.total_limbs
            if host_bytes > HOST_SHARE * host_memory.USABLE_BYTES:
                raise MemoryError(
                    f"the elimination needs over {host_bytes} bytes on the host, "
                    f"and this process may use {host_memory.USABLE_BYTES} in all"
                )
            updates.append(_store(bus, update))
        del update
        if result:
            _bring_down(bus, result.column_window(columns.start, columns.stop), block, sweep)
        if report:
            report(columns.stop)
    return Pivots(*sweep.outcome())


def _catch_up(bus: Bus, block: DeviceBlock, updates: list[StoredUpdate]) -> None:
    if not updates:
        return
    device, stream = bus.device, bus.streams.compute
    height = planner.divide_up(block.rows, BANDS_OF_AN_UPDATE)
    slots = Slots(bus, height, max(len(update.rows) for update in updates), 2)
    for update in updates:
        columns = source_columns(device, stream, block, update.rows)
        for band in bands(block.rows, height):
            multipliers = slots.load(update.multipliers.row_window(band))
            strassen.multiply(
                device, stream, block.row_window(band), multipliers, columns, True, True
            )
        del columns


def _store(bus: Bus, update: Update) -> StoredUpdate:
    multipliers = HostBlock.allocate(update.multipliers.rows, update.multipliers.cols)
    bus.hold(multipliers)
    _fetch_now(bus, multipliers, update.multipliers)
    return StoredUpdate(multipliers, update.rows)


def _bring_down(bus: Bus, target: HostBlock, block: DeviceBlock, sweep: Sweep) -> None:
    """Later pivot rows are zero in these columns, so they are final."""
    if len(order := sweep.outcome()[1]):
        ordered = transfer.gather_rows(bus.device, bus.streams.compute, block, order)
        _fetch_now(bus, target.row_window(range(len(order))), ordered)


def _fetch_now(bus: Bus, target: HostBlock, source: DeviceBlock) -> None:
    source.allocation.before_reading(bus.streams.download)
    bus.fetch(bus.streams.download, target, source)
    bus.streams.download.wait()
