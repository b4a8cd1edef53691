"""Moves blocks over the bus, and overlaps the transfers of a host product with its arithmetic.

Bytes cross in the host's layout, in one piece. Any change of pitch happens on the GPU.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

from f2core.blocks import HostBlock, Indices, bands, limb_count
from f2core.gpu import driver, pinning, planner, product
from f2core.gpu.card import Card
from f2core.gpu.memory import Allocation, DeviceBlock
from f2core.gpu.streams import Event, Lane, Stream

# Enough to keep upload, compute and download all busy, and no more for Ctrl-C to wait on.
BANDS_IN_FLIGHT = 4


@contextlib.contextmanager
def _on_the_bus(card: Card, *blocks: HostBlock) -> Iterator[Lane]:
    """However it ends, no transfer of `blocks` is running afterwards."""
    with card as lane, pinning.transferring(card, *blocks):
        lane.compute.wait()  # now, while Ctrl-C need not wait for it
        try:
            yield lane
        except BaseException:
            lane.drain()
            raise


def _send(stream: Stream, target: DeviceBlock, source: HostBlock) -> None:
    if not (target.contiguous and source.limbs.flags.c_contiguous):
        raise ValueError("only contiguous blocks cross the bus")
    if source.limbs.size:
        driver.upload(target.address, source.limbs.ctypes.data, source.limbs.nbytes, stream.handle)


def _fetch(stream: Stream, target: HostBlock, source: DeviceBlock) -> None:
    if not (source.contiguous and target.limbs.flags.c_contiguous):
        raise ValueError("only contiguous blocks cross the bus")
    if target.limbs.size:
        driver.download(
            target.limbs.ctypes.data, source.address, target.limbs.nbytes, stream.handle
        )


def _transfer_bands(block: HostBlock) -> list[range]:
    return bands(block.rows, planner.LARGEST_BAND_BYTES // (8 * limb_count(block.cols)))


def upload(card: Card, source: HostBlock) -> DeviceBlock:
    with _on_the_bus(card, source) as lane:
        stream = lane.compute
        result = card.allocate(stream, source.rows, source.cols)
        for band in _transfer_bands(source) if result.limbs else []:
            target = result.row_window(band)
            if target.contiguous:
                _send(stream, target, source.row_window(band))
            else:
                arrived = card.allocate(stream, len(band), source.cols, padded=False)
                _send(stream, arrived, source.row_window(band))
                card.write(stream, "copy_limbs", target, arrived)
            stream.wait()
        return result


def download(card: Card, source: DeviceBlock) -> HostBlock:
    result = HostBlock.allocate(source.rows, source.cols)
    with card as lane:
        source.allocation.before_reading(lane.compute)
    with _on_the_bus(card, result) as lane:
        stream = lane.compute
        for band in _transfer_bands(result) if source.limbs else []:
            leaving = source.row_window(band)
            if not leaving.contiguous:
                leaving = card.allocate(stream, len(band), source.cols, padded=False)
                card.write(stream, "copy_limbs", leaving, source.row_window(band))
            _fetch(stream, result.row_window(band), leaving)
            stream.wait()
    return result


def upload_array(card: Card, stream: Stream, array: NDArray[Any]) -> Allocation:
    """A contiguous array in ordinary memory, which the driver has copied when this returns."""
    allocation = card.allocate_bytes(stream, array.nbytes)
    if array.size:
        driver.upload(allocation.address, array.ctypes.data, array.nbytes, stream.handle)
    return allocation


def gather_rows(card: Card, stream: Stream, block: DeviceBlock, rows: Indices) -> DeviceBlock:
    """A new block of the rows that the host names."""
    indices, result = upload_array(card, stream, rows), card.allocate(stream, len(rows), block.cols)
    card.write(stream, "gather_rows", result, block, indices.address)
    return result


def multiply_host(
    card: Card,
    c: HostBlock,
    a: HostBlock,
    b: HostBlock,
    b_transposed: bool,
    accumulate: bool,
    before_writing: Callable[[range], None],
) -> None:
    """A product of host blocks: b goes up first, then bands of a go up as bands of c come down.

    `before_writing` hears of each band of c that is about to change.
    """
    in_flight: deque[tuple[Event, DeviceBlock, DeviceBlock]] = deque()
    with _on_the_bus(card, a, b, c) as lane:
        bt = _upload_right_operand(card, lane, b, b_transposed)
        for band in planner.plan_bands(a.rows, a.cols, c.cols, card.facts):
            if len(in_flight) == BANDS_IN_FLIGHT:
                in_flight[0][0].wait()
                _, left, out = in_flight.popleft()
                left, out = left.row_window(range(len(band))), out.row_window(range(len(band)))
            else:
                left = card.allocate(lane.upload, len(band), a.cols, padded=False)
                out = card.allocate(lane.upload, len(band), c.cols, padded=False)
            _send(lane.upload, left, a.row_window(band))
            if accumulate:
                _send(lane.upload, out, c.row_window(band))
            _hand_over(lane.upload, lane.compute, left, out)
            product.multiply(card, lane.compute, out, left, bt, accumulate)
            lane.download.follow(lane.compute)
            before_writing(band)
            _fetch(lane.download, c.row_window(band), out)
            in_flight.append((Event(lane.download), left, out))
        (in_flight[-1][0] if in_flight else Event(lane.compute)).wait()


def _upload_right_operand(card: Card, lane: Lane, b: HostBlock, transposed: bool) -> DeviceBlock:
    # On the upload stream, so that the first band of a queues behind it instead of sharing the bus.
    arrived = card.allocate(lane.upload, b.rows, b.cols, padded=False)
    _send(lane.upload, arrived, b)
    _hand_over(lane.upload, lane.compute, arrived)
    return product.right_operand(card, lane.compute, arrived, transposed)


def _hand_over(source: Stream, target: Stream, *blocks: DeviceBlock) -> None:
    """One event orders `target` after the writes of all of `blocks` on `source`."""
    target.follow(source)
    for block in blocks:
        block.allocation.belongs_to(target)
