"""A product of host matrices of any size, whose tiles stream through the GPU."""

import itertools
import threading
from collections import deque
from typing import NamedTuple

from f2core.backends.gpu.offload.slots import Slots
from f2core.backends.gpu.ops import strassen
from f2core.backends.gpu.plan import offload_planner, planner
from f2core.backends.gpu.runtime.device import Device, logger
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event
from f2core.backends.gpu.runtime.transfer import Bus, open_bus
from f2core.backends.protocol import HostCopier, HostProduct, TilePlan
from f2core.base import progress
from f2core.base.blocks import HostBlock, bands


class _Band(NamedTuple):
    """Some rows of a finished tile of c."""

    target: HostBlock
    source: DeviceBlock
    ready: Event


class _Operand:
    """Brings tiles of a or of b, unless the one that is wanted came last."""

    def __init__(
        self, bus: Bus, whole: HostBlock, tile: tuple[int, int], slots: int, is_transposed: bool
    ) -> None:
        self.whole, self.order = whole, -1 if is_transposed else 1
        rows, cols = tile[:: self.order]
        self.slots = Slots(bus, rows, cols, slots)
        self.latest: dict[tuple[range, ...], DeviceBlock] = {}

    def tile(self, *place: range) -> DeviceBlock:
        if place not in self.latest:
            self.latest = {place: self.slots.load(self.whole.window(*place[:: self.order]))}
        return self.latest[place]


def multiply(device: Device, job: HostProduct, plan: TilePlan, copier: HostCopier) -> None:
    with open_bus(device, copier) as bus:
        if plan.device_bytes > device.pool.available_bytes():
            raise device.pool.shortage(plan.device_bytes)
        shape = job.c.rows, job.a.cols, job.c.cols
        logger.debug("product %s on %s: streamed in tiles of %s", shape, device.name, plan.tile)
        bus.hold(job.a, job.b, job.c, pin=offload_planner.worth_pinning(plan, copier.threads))
        _run(bus, plan, job)  # a function, so that a failure can free its local blocks


def _run(bus: Bus, plan: TilePlan, job: HostProduct) -> None:
    """While a step runs, the next one's tiles go up, and some of the last tile of c comes down."""
    c, a, b, b_transposed, accumulate, written = job
    device, streams, (rows, depth, cols) = bus.device, bus.streams, plan.tile
    left = _Operand(bus, a, (rows, depth), plan.slots[0], False)
    right = _Operand(bus, b, (depth, cols), plan.slots[1], b_transposed)
    sums, k_ranges = Slots(bus, rows, cols, plan.slots[2]), bands(a.cols, depth)
    places = list(itertools.product(bands(c.rows, rows), bands(c.cols, cols)))
    finished: deque[_Band] = deque()
    with progress.track("product", len(places) * len(k_ranges)) as report:
        for step, ((down, across), k_range) in enumerate(itertools.product(places, k_ranges)):
            operands = left.tile(down, k_range), right.tile(k_range, across)
            if k_range.start == 0:
                streams.download.wait()  # for the tile that had this slot
                target = c.window(down, across)
                total = sums.load(target) if accumulate else sums.take(len(down), len(across))
            adds = accumulate or k_range.start > 0
            strassen.multiply(device, streams.compute, total, *operands, b_transposed, adds)
            if finished:
                _bring_down(bus, finished.popleft(), written)
            if k_range.stop == a.cols:
                ready = Event(streams.compute)
                for band in bands(len(down), planner.divide_up(len(down), len(k_ranges))):
                    finished.append(_Band(target.row_window(band), total.row_window(band), ready))
            if report:
                report(step)
        while finished:
            _bring_down(bus, finished.popleft(), written)
        streams.download.wait()
        if report:
            report(len(places) * len(k_ranges))


def _bring_down(bus: Bus, band: _Band, written: threading.Event) -> None:
    bus.streams.download.wait_for(band.ready)
    written.set()
    bus.fetch(bus.streams.download, band.target, band.source)
