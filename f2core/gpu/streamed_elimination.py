"""Gaussian elimination of a host matrix that does not fit on the GPU, a block of columns at a time.

Each block goes up once, takes the updates of all earlier blocks, and is swept. Its own update then
waits on the host. So the matrix is only read, and the updates take rows x rank bits in all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from f2core import host_memory, progress
from f2core.backend import HostCopier
from f2core.blocks import HostBlock, Indices, bands
from f2core.gpu import planner, product, strassen, stream_planner, transfer
from f2core.gpu.bus import Bus, Slots, open_bus
from f2core.gpu.card import Card, logger
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.sweep import Sweep, Update

BANDS_OF_AN_UPDATE = 4
# The updates come one by one, so no single allocation shows that they do not fit.
HOST_SHARE = 0.75


class StoredUpdate(NamedTuple):
    shares: HostBlock
    rows: Indices


def eliminate(
    card: Card, copier: HostCopier, source: HostBlock, result: HostBlock | None, deadline: float
) -> Indices | None:
    """The pivot columns, or None if it would take more than `deadline` seconds. No side is zero.

    `result` is zero, and gets the reduced form.
    """
    shape = source.rows, source.cols
    with card.streaming, open_bus(card, copier) as bus:
        width = stream_planner.streamed_width(*shape, card.pool.dependable_bytes())
        if stream_planner.streamed_seconds(*shape, width) > deadline:
            return None
        logger.debug("elimination of %s on %s: streamed by %d columns", shape, card.name, width)
        bus.hold(*filter(None, [source, result]), pin=False)  # each crosses only once
        with progress.track("elimination", source.cols) as report:
            return _sweep_blocks(bus, source, result, width, report)


def _sweep_blocks(
    bus: Bus,
    source: HostBlock,
    result: HostBlock | None,
    width: int,
    report: Callable[[int], object] | None,
) -> Indices:
    card, rows, cols, updates = bus.card, source.rows, source.cols, list[StoredUpdate]()
    host_bytes = result.limbs.nbytes if result else 0
    sweep, slot = Sweep(card, bus.lane, rows, width), Slots(bus, rows, width, 1)
    for columns in bands(cols, width):
        if result is None and not sweep.rows_left:
            break
        block = slot.load(source.column_window(columns.start, columns.stop))
        _catch_up(bus, block, updates)
        update = sweep.finish_block(block, columns.start, report) if sweep.rows_left else None
        if update and columns.stop < cols and (result or sweep.rows_left):
            host_bytes += 8 * update.shares.limbs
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
    return np.sort(np.concatenate(sweep.pivots))


def _catch_up(bus: Bus, block: DeviceBlock, updates: list[StoredUpdate]) -> None:
    if not updates:
        return
    card, stream = bus.card, bus.lane.compute
    height = planner.divide_up(block.rows, BANDS_OF_AN_UPDATE)
    slots = Slots(bus, height, max(len(update.rows) for update in updates), 2)
    for update in updates:
        rows = transfer.gather_rows(card, stream, block, update.rows)
        columns = product.right_operand(card, stream, rows, False)
        del rows
        for band in bands(block.rows, height):
            shares = slots.load(update.shares.row_window(band))
            strassen.multiply(card, stream, block.row_window(band), shares, columns, True, True)
        del columns


def _store(bus: Bus, update: Update) -> StoredUpdate:
    shares = HostBlock.allocate(update.shares.rows, update.shares.cols)
    bus.hold(shares, pin=True)
    _fetch_now(bus, shares, update.shares)
    return StoredUpdate(shares, update.rows)


def _bring_down(bus: Bus, target: HostBlock, block: DeviceBlock, sweep: Sweep) -> None:
    """Later pivot rows are zero in these columns, so they are final."""
    if len(order := sweep.outcome()[1]):
        ordered = transfer.gather_rows(bus.card, bus.lane.compute, block, order)
        _fetch_now(bus, target.row_window(range(len(order))), ordered)


def _fetch_now(bus: Bus, target: HostBlock, source: DeviceBlock) -> None:
    source.allocation.before_reading(bus.lane.download)
    bus.fetch(target, source)
    bus.lane.download.wait()
