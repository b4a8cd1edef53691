"""Moves windows of host matrices over the bus, while the GPU works on others."""

import contextlib
from collections import deque
from collections.abc import Iterator

from f2core.backend import HostCopier
from f2core.blocks import HostBlock, bands, limb_count
from f2core.gpu import driver, pinning, planner
from f2core.gpu.card import Card
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.streams import Event, Lane

BUFFER_BYTES, BUFFERS = 32 << 20, 3
# The copy engine pays for each row, and is slower than the CPU with shorter ones.
SHORTEST_DIRECT_ROW_BYTES, LONGEST_DIRECT_PITCH_BYTES = 512, 1 << 30


class Bus:
    """Pinned windows go straight to the copy engine. The CPU takes others through pinned buffers.

    A device block here has the padding after its rows to itself. The caller orders the lane's
    upload and download streams against its compute stream.
    """

    def __init__(
        self, card: Card, lane: Lane, copier: HostCopier, held: contextlib.ExitStack
    ) -> None:
        self.card, self.lane, self._copy, self._held = card, lane, copier.copy, held
        self._buffers: deque[tuple[HostBlock, Event]] = deque()

    def hold(self, *blocks: HostBlock, pin: bool) -> None:
        """Needed before a block crosses. It then lives, and stays pinned, until the bus closes."""
        self._held.enter_context(pinning.transferring(self.card, *blocks, pin=pin))

    def send(self, target: DeviceBlock, source: HostBlock) -> None:
        stream = self.lane.upload
        if _goes_directly(source):
            driver.copy_rows(
                _device_rows(target), _host_rows(source), *_extent(source), stream.handle
            )
            return
        for band in _buffer_bands(target):
            part = target.row_window(band)
            buffer, rows = self._take_buffer(part)
            self._copy(rows, source.row_window(band))
            driver.upload(part.address, rows.limbs.ctypes.data, _span(part), stream.handle)
            self._buffers.append((buffer, Event(stream)))

    def fetch(self, target: HostBlock, source: DeviceBlock) -> None:
        stream = self.lane.download
        if _goes_directly(target):
            driver.copy_rows(
                _host_rows(target), _device_rows(source), *_extent(target), stream.handle
            )
            return
        arriving: deque[tuple[range, HostBlock, HostBlock, Event]] = deque()

        def unload() -> None:
            band, buffer, rows, arrived = arriving.popleft()
            arrived.wait()
            self._copy(target.row_window(band), rows)
            self._buffers.append((buffer, arrived))

        for band in _buffer_bands(source):
            part = source.row_window(band)
            buffer, rows = self._take_buffer(part, len(arriving))
            driver.download(rows.limbs.ctypes.data, part.address, _span(part), stream.handle)
            arriving.append((band, buffer, rows, Event(stream)))
            if len(arriving) == BUFFERS:
                unload()
        while arriving:
            unload()

    def _take_buffer(self, like: DeviceBlock, taken: int = 0) -> tuple[HostBlock, HostBlock]:
        """An idle buffer, and its front laid out as `like` is, so that bytes cross in one run."""
        limbs, buffer = like.rows * like.pitch, None
        if len(self._buffers) + taken >= BUFFERS:
            buffer, idle = self._buffers.popleft()
            idle.wait()
        if buffer is None or buffer.limbs.size < limbs:
            # Pinning takes time, so a buffer is small at first and grows few times.
            buffer = HostBlock.allocate(1, 64 * max(limbs, min(4 * limbs, BUFFER_BYTES // 8)))
            self.hold(buffer, pin=True)
        padded = buffer.limbs[0, :limbs].reshape(like.rows, like.pitch)
        return buffer, HostBlock(padded[:, : limb_count(like.cols)], like.cols)


@contextlib.contextmanager
def open_bus(card: Card, copier: HostCopier) -> Iterator[Bus]:
    """However it ends, nothing is running afterwards."""
    with card as lane, contextlib.ExitStack() as held:
        lane.compute.wait()  # now, while Ctrl-C need not wait for it
        try:
            yield Bus(card, lane, copier, held)
            lane.download.wait()
        except BaseException as error:
            lane.abandon(error)
            raise
        lane.drain()


class Slots:
    """Device memory that blocks take in turn, so that one crosses the bus while one is in use."""

    def __init__(self, bus: Bus, rows: int, cols: int, count: int) -> None:
        lane, self._bus = bus.lane, bus
        memories = [
            bus.card.allocate_bytes(lane.compute, planner.matrix_bytes(rows, cols))
            for _ in range(count)
        ]
        for memory in memories:
            memory.freed_after = (lane.upload, lane.download)
        self._slots = deque((memory, Event(lane.compute)) for memory in memories)

    def take(self, rows: int, cols: int) -> DeviceBlock:
        """The oldest slot, once its kernels have run. Those of the latest must all be queued."""
        self._slots[-1] = self._slots[-1][0], Event(self._bus.lane.compute)
        self._slots.rotate(-1)
        memory, idle = self._slots[-1]
        idle.wait()
        return DeviceBlock(memory, memory.address, planner.row_pitch(cols), rows, cols)

    def load(self, source: HostBlock) -> DeviceBlock:
        """A slot with a copy of `source`, which is ready for the compute stream."""
        block, lane = self.take(source.rows, source.cols), self._bus.lane
        self._bus.send(block, source)
        lane.compute.follow(lane.upload)
        return block


def _goes_directly(block: HostBlock) -> bool:
    row_bytes, pitch = _extent(block)[0], block.limbs.strides[0]
    is_pinned = block.region is not None and block.region.unpin is not None
    return (
        is_pinned and SHORTEST_DIRECT_ROW_BYTES <= row_bytes <= pitch <= LONGEST_DIRECT_PITCH_BYTES
    )


def _buffer_bands(block: DeviceBlock) -> list[range]:
    return bands(block.rows, BUFFER_BYTES // (8 * block.pitch))


def _span(block: DeviceBlock) -> int:
    return 8 * (block.pitch * (block.rows - 1) + limb_count(block.cols))


def _extent(block: HostBlock) -> tuple[int, int]:
    return 8 * limb_count(block.cols), block.rows


def _host_rows(block: HostBlock) -> driver.Rows:
    return driver.Rows(block.limbs.ctypes.data, block.limbs.strides[0], on_host=True)


def _device_rows(block: DeviceBlock) -> driver.Rows:
    return driver.Rows(block.address, 8 * block.pitch, on_host=False)
