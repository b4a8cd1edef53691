"""Gaussian elimination of a block that stays on the GPU.

A panel's own update has a short depth, which tensor cores are slow at. So a large matrix is swept a
block of many panels at a time, and the columns after it get one deep product, with Strassen.
"""

from collections.abc import Callable

import numpy as np

from f2core.backends.gpu.ops import strassen
from f2core.backends.gpu.ops.sweep import Sweep
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import StreamSet
from f2core.base import progress
from f2core.base.blocks import Indices, bands


class Elimination:
    def __init__(
        self, device: Device, streams: StreamSet, block: DeviceBlock, reduce: bool
    ) -> None:
        self.device, self.stream, self.reduce = device, streams.compute, reduce
        block.allocation.before_writing(self.stream)
        self.sweep = Sweep(device, streams, block.rows, block.cols)
        self.work, self.dropped_cols = block, 0

    def run(self) -> Indices:
        start = 0
        with progress.track("elimination", self.work.cols) as report:
            while start < self.work.cols and self.sweep.rows_left:
                if width := self._block_width(start):
                    start = self._advance_by_block(start, start + width, report)
                else:
                    start = self.sweep.advance(self.work, self.dropped_cols, start)
                if report:
                    report(self.dropped_cols + start)
                if not self.reduce and start < self.work.cols:
                    start = self._drop_finished_rows(start)
        if not self.reduce:
            return np.sort(np.concatenate(self.sweep.pivots))
        pivots, rows = self.sweep.outcome()
        self._sort_rows(rows)
        return pivots

    def _block_width(self, start: int) -> int:
        rows, cols = self.work.rows, self.work.cols - start
        if not planner.block_width(rows, cols):  # asking for the free memory takes time
            return 0
        return planner.block_width(rows, cols, self.device.pool.available_bytes())

    def _advance_by_block(
        self, start: int, stop: int, report: Callable[[int], object] | None
    ) -> int:
        device, stream, work = self.device, self.stream, self.work
        block = work.column_window(start, stop)
        update = self.sweep.finish_block(block, self.dropped_cols + start, report)
        if update is None:
            live = self.sweep.next_live_column(work, stop)
            return live if live == work.cols else max(live - live % planner.LINE_BITS, stop)
        if self.reduce or self.sweep.rows_left:
            rest = work.column_window(stop, work.cols)
            for cols in planner.update_bands(work.rows, len(update.rows), rest.cols, device.facts):
                band = rest.column_window(cols.start, cols.stop)
                stream.wait()  # so that Ctrl-C leaves one band queued, at most
                rows = transfer.gather_rows(device, stream, band, update.rows)
                strassen.multiply(device, stream, band, update.multipliers, rows, False, True)
                del rows
        return stop

    def _drop_finished_rows(self, start: int) -> int:
        """A rank does not need pivot rows reduced, so they leave once they are worth a copy."""
        work, sweep = self.work, self.sweep
        if not planner.worth_compacting(work.rows, sweep.rows_left, work.cols):
            return start
        if sweep.rows_left * (work.cols - start) // 4 > self.device.pool.available_bytes():
            return start  # the copy would take more than half of what is free
        live = np.delete(np.arange(work.rows), np.concatenate(sweep.pivot_rows))
        rest = work.column_window(start, work.cols)
        self.work = transfer.gather_rows(self.device, self.stream, rest, live)
        sweep.start_with_rows(len(live))
        self.dropped_cols += start
        return 0

    def _sort_rows(self, order: Indices) -> None:
        """In place, a band of columns at a time. The rows without a pivot are zero."""
        device, stream, work, rank = self.device, self.stream, self.work, len(order)
        indices = transfer.upload_array(device, stream, order)
        for cols in bands(work.cols, planner.sorting_band(work.rows, work.cols)) if rank else ():
            band = work.column_window(cols.start, cols.stop)
            ordered = device.allocate(stream, rank, band.cols)
            device.write(stream, "gather_rows", ordered, band, indices.address)
            device.write(stream, "copy_limbs", band.row_window(range(rank)), ordered)
            del ordered
        device.write(stream, "fill_constant", work.row_window(range(rank, work.rows)), 0)


def eliminate(device: Device, block: DeviceBlock, reduce: bool) -> Indices:
    if block.total_limbs == 0:
        return np.empty(0, np.int64)
    with device as streams:
        return Elimination(device, streams, block, reduce).run()
