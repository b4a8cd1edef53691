"""Moves whole blocks and small arrays over the bus.

Bytes cross in the host's layout, in one piece. Any change of pitch happens on the GPU.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from f2core.blocks import HostBlock, Indices, bands, limb_count
from f2core.gpu import driver, pinning, planner
from f2core.gpu.card import Card
from f2core.gpu.memory import Allocation, DeviceBlock
from f2core.gpu.streams import Lane, Stream


@contextlib.contextmanager
def on_the_bus(card: Card, *blocks: HostBlock) -> Iterator[Lane]:
    """However it ends, no transfer of `blocks` is running afterwards."""
    with card as lane, pinning.transferring(card, *blocks):
        lane.compute.wait()  # now, while Ctrl-C need not wait for it
        try:
            yield lane
        except BaseException as error:
            lane.abandon(error)
            raise


def send(stream: Stream, target: DeviceBlock, source: HostBlock) -> None:
    if not (target.contiguous and source.limbs.flags.c_contiguous):
        raise ValueError("only contiguous blocks cross the bus")
    if source.limbs.size:
        driver.upload(target.address, source.limbs.ctypes.data, source.limbs.nbytes, stream.handle)


def fetch(stream: Stream, target: HostBlock, source: DeviceBlock) -> None:
    if not (source.contiguous and target.limbs.flags.c_contiguous):
        raise ValueError("only contiguous blocks cross the bus")
    if target.limbs.size:
        driver.download(
            target.limbs.ctypes.data, source.address, target.limbs.nbytes, stream.handle
        )


def _transfer_bands(block: HostBlock) -> list[range]:
    return bands(block.rows, planner.LARGEST_BAND_BYTES // (8 * limb_count(block.cols)))


def upload(card: Card, source: HostBlock) -> DeviceBlock:
    with on_the_bus(card, source) as lane:
        stream = lane.compute
        result = card.allocate(stream, source.rows, source.cols)
        for band in _transfer_bands(source) if result.limbs else []:
            target = result.row_window(band)
            if target.contiguous:
                send(stream, target, source.row_window(band))
            else:
                arrived = card.allocate(stream, len(band), source.cols, padded=False)
                send(stream, arrived, source.row_window(band))
                card.write(stream, "copy_limbs", target, arrived)
            stream.wait()
        return result


def download(card: Card, source: DeviceBlock) -> HostBlock:
    result = HostBlock.allocate(source.rows, source.cols)
    with card as lane:
        source.allocation.before_reading(lane.compute)
    with on_the_bus(card, result) as lane:
        stream = lane.compute
        for band in _transfer_bands(result) if source.limbs else []:
            leaving = source.row_window(band)
            if not leaving.contiguous:
                leaving = card.allocate(stream, len(band), source.cols, padded=False)
                card.write(stream, "copy_limbs", leaving, source.row_window(band))
            fetch(stream, result.row_window(band), leaving)
            stream.wait()
    return result


def upload_array(card: Card, stream: Stream, array: NDArray[Any]) -> Allocation:
    """A contiguous array in ordinary memory, which the driver has copied when this returns."""
    allocation = card.allocate_bytes(stream, array.nbytes)
    if array.size:
        driver.upload(allocation.address, array.ctypes.data, array.nbytes, stream.handle)
    return allocation


def download_array(stream: Stream, array: NDArray[Any], address: int) -> None:
    """Into a contiguous array in ordinary memory, after the stream's work."""
    stream.wait()  # Ctrl-C cannot interrupt the copy's own wait
    if array.size:
        driver.download(array.ctypes.data, address, array.nbytes, stream.handle)
        driver.drain_stream(stream.handle)


def gather_rows(card: Card, stream: Stream, block: DeviceBlock, rows: Indices) -> DeviceBlock:
    """A new block of the rows that the host names."""
    indices, result = upload_array(card, stream, rows), card.allocate(stream, len(rows), block.cols)
    card.write(stream, "gather_rows", result, block, indices.address)
    return result
