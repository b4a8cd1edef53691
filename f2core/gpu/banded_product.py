"""A product of host matrices: b goes up whole, then bands of a go up as bands of c come down."""

import contextlib
from collections import deque

from f2core import progress
from f2core.backend import HostProduct
from f2core.blocks import HostBlock, bands
from f2core.gpu import planner, product, transfer
from f2core.gpu.card import Card
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.streams import Event, Lane, Stream

# Enough to keep upload, compute and download all busy, and no more for Ctrl-C to wait on.
BANDS_IN_FLIGHT = 4
SMALLEST_TRACKED_VOLUME = 1 << 45


def multiply(card: Card, job: HostProduct) -> None:
    with transfer.on_the_bus(card, job.a, job.b, job.c) as lane:
        _run(card, lane, job)  # in a frame of its own, which a failure can empty


def _run(card: Card, lane: Lane, job: HostProduct) -> None:
    c, a, b, b_transposed, accumulate, written = job
    in_flight: deque[tuple[Event, DeviceBlock, DeviceBlock]] = deque()
    is_long = c.rows * a.cols * c.cols >= SMALLEST_TRACKED_VOLUME
    with progress.track("product", c.rows) if is_long else contextlib.nullcontext() as report:
        bt = _upload_right_operand(card, lane, b, b_transposed)
        for band in bands(a.rows, planner.band_height(a.rows, a.cols, c.cols, card.facts)):
            if len(in_flight) == BANDS_IN_FLIGHT:
                in_flight[0][0].wait()
                _, left, out = in_flight.popleft()
                left, out = left.row_window(range(len(band))), out.row_window(range(len(band)))
            else:
                left = card.allocate(lane.upload, len(band), a.cols, padded=False)
                out = card.allocate(lane.upload, len(band), c.cols, padded=False)
            transfer.send(lane.upload, left, a.row_window(band))
            if accumulate:
                transfer.send(lane.upload, out, c.row_window(band))
            _hand_over(lane.upload, lane.compute, left, out)
            product.multiply(card, lane.compute, out, left, bt, accumulate)
            lane.download.follow(lane.compute)
            written.set()
            transfer.fetch(lane.download, c.row_window(band), out)
            in_flight.append((Event(lane.download), left, out))
            if report:
                report(band.start)
        in_flight[-1][0].wait()
        if report:
            report(c.rows)


def _upload_right_operand(card: Card, lane: Lane, b: HostBlock, transposed: bool) -> DeviceBlock:
    # On the upload stream, so that the first band of a queues behind it instead of sharing the bus.
    arrived = card.allocate(lane.upload, b.rows, b.cols, padded=False)
    transfer.send(lane.upload, arrived, b)
    _hand_over(lane.upload, lane.compute, arrived)
    return product.right_operand(card, lane.compute, arrived, transposed)


def _hand_over(source: Stream, target: Stream, *blocks: DeviceBlock) -> None:
    """One event orders `target` after the writes of all of `blocks` on `source`."""
    target.follow(source)
    for block in blocks:
        block.allocation.belongs_to(target)
