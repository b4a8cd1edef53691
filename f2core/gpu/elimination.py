"""Gaussian elimination of a block that stays on the GPU.

A panel's own update has a short depth, which tensor cores are slow at. So a large matrix is swept a
block of many panels at a time, and the columns after it get one deep product, with Strassen.
"""

from collections.abc import Callable

import numpy as np

from f2core import progress
from f2core.blocks import Indices, bands
from f2core.gpu import planner, strassen, transfer
from f2core.gpu.card import Card
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.streams import Lane
from f2core.gpu.sweep import Sweep


class Elimination:
    def __init__(self, card: Card, lane: Lane, block: DeviceBlock, reduce: bool) -> None:
        self.card, self.stream, self.reduce = card, lane.compute, reduce
        block.allocation.before_writing(self.stream)
        self.sweep = Sweep(card, lane, block.rows, block.cols)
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
        return planner.block_width(rows, cols, self.card.pool.available_bytes())

    def _advance_by_block(
        self, start: int, stop: int, report: Callable[[int], object] | None
    ) -> int:
        card, stream, work = self.card, self.stream, self.work
        block = work.column_window(start, stop)
        update = self.sweep.finish_block(block, self.dropped_cols + start, report)
        if update is None:
            live = self.sweep.next_live_column(work, stop)
            return live if live == work.cols else max(live - live % planner.LINE_BITS, stop)
        if self.reduce or self.sweep.rows_left:
            rest = work.column_window(stop, work.cols)
            for cols in planner.update_bands(work.rows, len(update.rows), rest.cols, card.facts):
                band = rest.column_window(cols.start, cols.stop)
                stream.wait()  # so that Ctrl-C leaves one band queued, at most
                rows = transfer.gather_rows(card, stream, band, update.rows)
                strassen.multiply(card, stream, band, update.shares, rows, False, True)
                del rows
        return stop

    def _drop_finished_rows(self, start: int) -> int:
        """A rank does not need pivot rows reduced, so they leave once they are worth a copy."""
        work, sweep = self.work, self.sweep
        if not planner.worth_compacting(work.rows, sweep.rows_left, work.cols):
            return start
        if sweep.rows_left * (work.cols - start) // 4 > self.card.pool.available_bytes():
            return start  # the copy would take more than half of what is free
        live = np.delete(np.arange(work.rows), np.concatenate(sweep.pivot_rows))
        rest = work.column_window(start, work.cols)
        self.work = transfer.gather_rows(self.card, self.stream, rest, live)
        sweep.start_with_rows(len(live))
        self.dropped_cols += start
        return 0

    def _sort_rows(self, order: Indices) -> None:
        """In place, a band of columns at a time. The rows without a pivot are zero."""
        card, stream, work, rank = self.card, self.stream, self.work, len(order)
        indices = transfer.upload_array(card, stream, order)
        for cols in bands(work.cols, planner.sorting_band(work.rows, work.cols)) if rank else ():
            band = work.column_window(cols.start, cols.stop)
            ordered = card.allocate(stream, rank, band.cols)
            card.write(stream, "gather_rows", ordered, band, indices.address)
            card.write(stream, "copy_limbs", band.row_window(range(rank)), ordered)
            del ordered
        card.write(stream, "fill_constant", work.row_window(range(rank, work.rows)), 0)


def eliminate(card: Card, block: DeviceBlock, reduce: bool) -> Indices:
    if block.limbs == 0:
        return np.empty(0, np.int64)
    with card as lane:
        return Elimination(card, lane, block, reduce).run()
