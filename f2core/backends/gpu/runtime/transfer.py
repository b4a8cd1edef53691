"""Moves blocks and small arrays between the host and a GPU. Every transfer goes through here."""

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import driver, pinning
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import Allocation, DeviceBlock
from f2core.backends.gpu.runtime.streams import Event, Stream, StreamSet
from f2core.backends.protocol import HostCopier
from f2core.base import host_memory
from f2core.base.blocks import HostBlock, Indices, bands, limbs_per_row

BUFFER_BYTES, BUFFERS = 32 << 20, 3
# The copy engine pays for each row, and is slower than the CPU with shorter ones.
SHORTEST_DIRECT_ROW_BYTES, LONGEST_DIRECT_PITCH_BYTES = 512, 1 << 30


class Bus:
    """Copies between host and GPU. Call `hold` on a host block first, and order the streams.

    A contiguous block crosses in one run of bytes, and a pinned window row by row. For any other
    window the CPU copies bands into pinned buffers, which needs a `copier`. Such a transfer also
    overwrites the padding after the rows of the device's block.
    """

    def __init__(
        self,
        device: Device,
        streams: StreamSet,
        copier: HostCopier | None,
        held: contextlib.ExitStack,
    ) -> None:
        self.device, self.streams, self._copier, self._held = device, streams, copier, held
        self._buffers: deque[tuple[HostBlock, Event]] = deque()

    def hold(self, *blocks: HostBlock, pin: bool = True) -> None:
        """Needed before a block crosses. It then lives, and stays pinned, until the bus closes."""
        self._held.enter_context(pinning.transferring(self.device, *blocks, pin=pin))

    def send(self, stream: Stream, target: DeviceBlock, source: HostBlock) -> None:
        if source.limbs.size == 0:
            return
        if self._goes_in_one_run(source, target):
            driver.upload(target.address, _address(source), _span(target), stream.handle)
        elif _goes_by_rows(source):
            driver.copy_rows(_on_device(target), _on_host(source), *_extent(source), stream.handle)
        else:
            for band in _buffer_bands(target):
                part = target.row_window(band)
                buffer, rows = self._take_buffer(part)
                self._copy(rows, source.row_window(band))
                driver.upload(part.address, _address(rows), _span(part), stream.handle)
                self._buffers.append((buffer, Event(stream)))

    def fetch(self, stream: Stream, target: HostBlock, source: DeviceBlock) -> None:
        if target.limbs.size == 0:
            return
        if self._goes_in_one_run(target, source):
            driver.download(_address(target), source.address, _span(source), stream.handle)
        elif _goes_by_rows(target):
            driver.copy_rows(_on_host(target), _on_device(source), *_extent(target), stream.handle)
        else:
            self._fetch_through_buffers(stream, target, source)

    def _goes_in_one_run(self, host: HostBlock, block: DeviceBlock) -> bool:
        """The driver copies unpinned memory with one thread, so a copier does that better."""
        is_contiguous = block.contiguous and host.limbs.flags.c_contiguous
        return is_contiguous and (self._copier is None or _is_pinned(host))

    def _copy(self, target: HostBlock, source: HostBlock) -> None:
        if self._copier is None:
            raise ValueError("without a copier, only contiguous blocks cross the bus")
        self._copier.copy(target, source)

    def _fetch_through_buffers(
        self, stream: Stream, target: HostBlock, source: DeviceBlock
    ) -> None:
        arriving: deque[tuple[range, HostBlock, HostBlock, Event]] = deque()

        def unload() -> None:
            band, buffer, rows, arrived = arriving.popleft()
            arrived.wait()
            self._copy(target.row_window(band), rows)
            self._buffers.append((buffer, arrived))

        for band in _buffer_bands(source):
            part = source.row_window(band)
            buffer, rows = self._take_buffer(part, len(arriving))
            driver.download(_address(rows), part.address, _span(part), stream.handle)
            arriving.append((band, buffer, rows, Event(stream)))
            if len(arriving) == BUFFERS:
                unload()
        while arriving:
            unload()

    def _take_buffer(self, like: DeviceBlock, taken: int = 0) -> tuple[HostBlock, HostBlock]:
        """An idle buffer, and its front laid out as `like` is, so that bytes cross in one run."""
        size, buffer = like.rows * like.pitch, None
        if len(self._buffers) + taken >= BUFFERS:
            buffer, idle = self._buffers.popleft()
            idle.wait()
        if buffer is None or buffer.limbs.size < size:
            # Pinning takes time, so a buffer is small at first and grows few times.
            buffer = HostBlock.allocate(1, 64 * max(size, min(4 * size, BUFFER_BYTES // 8)))
            self.hold(buffer)
        padded = buffer.limbs[0, :size].reshape(like.rows, like.pitch)
        return buffer, HostBlock(padded[:, : limbs_per_row(like.cols)], like.cols)


@contextlib.contextmanager
def open_bus(device: Device, copier: HostCopier | None = None) -> Iterator[Bus]:
    """The caller waits for its transfers before it leaves. After a failure, this waits for them."""
    with device as streams, contextlib.ExitStack() as held:
        if not driver.stream_done(streams.compute.handle):  # asking is quicker than an event
            streams.compute.wait()  # Ctrl-C can interrupt this, but not the wait in the clean-up
        try:
            yield Bus(device, streams, copier, held)
        except BaseException as error:
            streams.abandon(error)
            raise


def upload(device: Device, source: HostBlock) -> DeviceBlock:
    """Bytes cross in the host's layout, and any change of pitch happens on the GPU."""
    with open_bus(device) as bus:
        stream = bus.streams.compute
        bus.hold(source)
        result = device.allocate(stream, source.rows, source.cols)
        for band in _transfer_bands(source):
            target = result.row_window(band)
            if target.contiguous:
                bus.send(stream, target, source.row_window(band))
            else:
                arrived = device.allocate(stream, len(band), source.cols, padded=False)
                bus.send(stream, arrived, source.row_window(band))
                device.write(stream, "copy_limbs", target, arrived)
            stream.wait()
        return result


def download(device: Device, source: DeviceBlock) -> HostBlock:
    result = HostBlock.allocate(source.rows, source.cols)
    with device as streams:
        source.allocation.before_reading(streams.compute)
    with open_bus(device) as bus:
        stream = bus.streams.compute
        bus.hold(result)
        for band in _transfer_bands(result):
            leaving = source.row_window(band)
            if not leaving.contiguous:
                leaving = device.allocate(stream, len(band), source.cols, padded=False)
                device.write(stream, "copy_limbs", leaving, source.row_window(band))
            bus.fetch(stream, result.row_window(band), leaving)
            stream.wait()
    return result


def upload_array(device: Device, stream: Stream, array: NDArray[Any], spare: int = 0) -> Allocation:
    """A contiguous array in ordinary memory, which the driver has copied when this returns.

    Room for `spare` more items follows it.
    """
    allocation = device.allocate_bytes(stream, array.nbytes + spare * array.itemsize)
    if array.size:
        driver.upload(allocation.address, array.ctypes.data, array.nbytes, stream.handle)
    return allocation


def download_array(stream: Stream, array: NDArray[Any], address: int) -> None:
    """Into a contiguous array in ordinary memory, after the stream's work."""
    stream.wait()  # Ctrl-C cannot interrupt the copy's own wait
    if array.size:
        driver.download(array.ctypes.data, address, array.nbytes, stream.handle)
        driver.drain_stream(stream.handle)


def download_result(device: Device, stream: Stream, array: NDArray[Any], address: int) -> None:
    """Likewise, but an array from the pool is pinned, and then fills at the speed of the bus."""
    block = HostBlock(np.empty((0, 0), np.uint64), 0, host_memory.region_of(array))
    with pinning.transferring(device, block):
        download_array(stream, array, address)


def gather_rows(device: Device, stream: Stream, block: DeviceBlock, rows: Indices) -> DeviceBlock:
    """A new block of the rows that the host names."""
    indices = upload_array(device, stream, rows)
    result = device.allocate(stream, len(rows), block.cols)
    device.write(stream, "gather_rows", result, block, indices.address)
    return result


def _transfer_bands(block: HostBlock) -> list[range]:
    row_bytes = _extent(block)[0]
    return bands(block.rows, planner.LARGEST_BAND_BYTES // row_bytes) if row_bytes else []


def _is_pinned(block: HostBlock) -> bool:
    return block.region is not None and block.region.unpin is not None


def _goes_by_rows(block: HostBlock) -> bool:
    row_bytes, pitch = _extent(block)[0], block.limbs.strides[0]
    suits = SHORTEST_DIRECT_ROW_BYTES <= row_bytes <= pitch <= LONGEST_DIRECT_PITCH_BYTES
    return suits and _is_pinned(block)


def _buffer_bands(block: DeviceBlock) -> list[range]:
    return bands(block.rows, BUFFER_BYTES // (8 * block.pitch))


def _span(block: DeviceBlock) -> int:
    """The bytes from its first limb to its last."""
    return 8 * (block.pitch * (block.rows - 1) + limbs_per_row(block.cols))


def _extent(block: HostBlock) -> tuple[int, int]:
    return 8 * limbs_per_row(block.cols), block.rows


def _address(block: HostBlock) -> int:
    return block.limbs.ctypes.data


def _on_host(block: HostBlock) -> tuple[int, int, bool]:
    return _address(block), block.limbs.strides[0], True


def _on_device(block: DeviceBlock) -> tuple[int, int, bool]:
    return block.address, 8 * block.pitch, False
