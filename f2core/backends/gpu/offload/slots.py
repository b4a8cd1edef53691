"""Device memory that blocks take in turn, so that one crosses the bus while another is in use."""

from collections import deque

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event
from f2core.backends.gpu.runtime.transfer import Bus
from f2core.base.blocks import HostBlock


class Slots:
    def __init__(self, bus: Bus, rows: int, cols: int, count: int) -> None:
        streams, self._bus = bus.streams, bus
        memories = [
            bus.device.allocate_bytes(streams.compute, planner.matrix_bytes(rows, cols))
            for _ in range(count)
        ]
        for memory in memories:
            memory.freed_after = (streams.upload, streams.download)
        self._slots = deque((memory, Event(streams.compute)) for memory in memories)

    def take(self, rows: int, cols: int) -> DeviceBlock:
        """Reuses the oldest slot once its kernels end. Queue all work on the last one first."""
        self._slots[-1] = self._slots[-1][0], Event(self._bus.streams.compute)
        self._slots.rotate(-1)
        memory, idle = self._slots[-1]
        idle.wait()
        return DeviceBlock(memory, memory.address, planner.row_pitch(cols), rows, cols)

    def load(self, source: HostBlock) -> DeviceBlock:
        """A slot with a copy of `source`, which is ready for the compute stream."""
        block, streams = self.take(source.rows, source.cols), self._bus.streams
        self._bus.send(streams.upload, block, source)
        streams.compute.follow(streams.upload)
        return block
