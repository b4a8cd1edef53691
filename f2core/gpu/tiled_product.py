"""A product of host matrices of any size, whose tiles stream through the GPU."""

import itertools
import threading
from collections import deque
from typing import NamedTuple

from f2core import progress
from f2core.backend import HostProduct
from f2core.blocks import HostBlock, bands
from f2core.gpu import planner, strassen
from f2core.gpu.bus import Bus, Slots
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.stream_planner import TilePlan
from f2core.gpu.streams import Event


class _Share(NamedTuple):
    """Some rows of a finished tile of c."""

    target: HostBlock
    source: DeviceBlock
    ready: Event


class _Operand:
    """Brings tiles of a or of b, unless the one that is wanted came last."""

    def __init__(
        self, bus: Bus, whole: HostBlock, tile: tuple[int, int], slots: int, turned: bool
    ) -> None:
        self.whole, self.order = whole, -1 if turned else 1
        rows, cols = tile[:: self.order]
        self.slots = Slots(bus, rows, cols, slots)
        self.latest: dict[tuple[range, ...], DeviceBlock] = {}

    def tile(self, *place: range) -> DeviceBlock:
        if place not in self.latest:
            self.latest = {place: self.slots.load(self.whole.window(*place[:: self.order]))}
        return self.latest[place]


def multiply(bus: Bus, plan: TilePlan, job: HostProduct) -> None:
    """While a step runs, the next one's tiles go up, and some of the last tile of c comes down."""
    c, a, b, b_transposed, accumulate, written = job
    card, lane, (rows, depth, cols) = bus.card, bus.lane, plan.tile
    left = _Operand(bus, a, (rows, depth), plan.slots[0], False)
    right = _Operand(bus, b, (depth, cols), plan.slots[1], b_transposed)
    sums, stretches = Slots(bus, rows, cols, plan.slots[2]), bands(a.cols, depth)
    places = list(itertools.product(bands(c.rows, rows), bands(c.cols, cols)))
    finished: deque[_Share] = deque()
    with progress.track("product", len(places) * len(stretches)) as report:
        for step, ((down, across), stretch) in enumerate(itertools.product(places, stretches)):
            operands = left.tile(down, stretch), right.tile(stretch, across)
            if stretch.start == 0:
                lane.download.wait()  # for the tile that had this slot
                target = c.window(down, across)
                total = sums.load(target) if accumulate else sums.take(len(down), len(across))
            adds = accumulate or stretch.start > 0
            strassen.multiply(card, lane.compute, total, *operands, b_transposed, adds)
            if finished:
                _bring_down(bus, finished.popleft(), written)
            if stretch.stop == a.cols:
                ready = Event(lane.compute)
                for band in bands(len(down), planner.divide_up(len(down), len(stretches))):
                    finished.append(_Share(target.row_window(band), total.row_window(band), ready))
            if report:
                report(step)
        while finished:
            _bring_down(bus, finished.popleft(), written)
        lane.download.wait()
        if report:
            report(len(places) * len(stretches))


def _bring_down(bus: Bus, share: _Share, written: threading.Event) -> None:
    bus.lane.download.wait_for(share.ready)
    written.set()
    bus.fetch(share.target, share.source)
