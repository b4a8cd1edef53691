"""Gaussian elimination of a block that stays on the GPU.

A panel costs one single-block kernel and a few products. Rows never move until the end: each pivot
row replaces the row that it was chosen from. The host sees only those rows' numbers.
"""

import numpy as np

from f2core import progress
from f2core.blocks import Indices, bands, limb_count
from f2core.gpu import driver, planner, product, transfer
from f2core.gpu.card import Card
from f2core.gpu.memory import Allocation, DeviceBlock
from f2core.gpu.streams import Event, Lane


class PanelSearch:
    """Finds pivot rows for a panel, and keeps the kernel's outputs on the device."""

    def __init__(self, card: Card, lane: Lane, cols: int) -> None:
        self.card, self.lane, self.stream = card, lane, lane.compute
        record = card.records["eliminate_panel"]
        self.width, self._candidates = min(record.tile_cols, cols), record.tile_rows
        self._nominees = self.zeros(8 * (2 * self._candidates + 1))  # Nominees in elimination.cu
        self.sources, self.gathered = self.zeros(8 * (self.width + 1)), self.zeros(8 * self.width)
        self._basis = card.allocate(self.stream, self.width, self.width)
        self._transform = card.allocate(self.stream, self.width, self.width)

    def zeros(self, size: int) -> DeviceBlock:
        block = self.card.allocate(self.stream, 1, 64 * limb_count(8 * size))
        self.card.write(self.stream, "fill_constant", block, 0)
        return block

    def transform(self, width: int) -> DeviceBlock:
        return _corner(self._transform, width, width)

    def start_round(self, panel: DeviceBlock, has_pivot: DeviceBlock) -> Event:
        stride = planner.scattering_stride(panel.rows)
        arguments = panel.view(), has_pivot.address, stride, self._nominees.address
        self.card.stream_over(self.stream, "nominate_rows", panel.rows, *arguments)
        return self._eliminate(panel)

    def finish_round(self, done: Event, width: int) -> tuple[Indices, bool]:
        """The row chosen for each column, or -1, and whether they surely span the panel."""
        done.wait()
        result = self.read(self.sources, width + 1)
        return result[:width], bool(result[width]) or bool(result[:width].min() >= 0)

    def find_all(self, panel: DeviceBlock, has_pivot: DeviceBlock) -> Indices:
        """Rounds on a copy of the panel alone, until its residue is zero."""
        sources, complete = self.finish_round(self.start_round(panel, has_pivot), panel.cols)
        if complete:
            return sources
        residue, chosen = panel, sources[sources >= 0]
        while not complete and len(chosen) < panel.cols:
            before, residue = residue, self.copy(residue)
            basis = _corner(self._basis, panel.cols, panel.cols)
            columns = product.right_operand(self.card, self.stream, basis, False)
            product.multiply(self.card, self.stream, residue, before, columns, True)
            del before
            sources, complete = self.finish_round(self.start_round(residue, has_pivot), panel.cols)
            chosen = np.concatenate([chosen, sources[sources >= 0]])
        # Once more on the rows as they stand, for a transform that covers them all.
        leaders = np.zeros(self._candidates, np.int64)
        leaders[: len(chosen)] = chosen + 1
        driver.upload(
            self._nominees.address, leaders.ctypes.data, leaders.nbytes, self.stream.handle
        )
        return self.finish_round(self._eliminate(panel), panel.cols)[0]

    def copy(self, block: DeviceBlock) -> DeviceBlock:
        result = self.card.allocate(self.stream, block.rows, block.cols)
        self.card.write(self.stream, "copy_limbs", result, block)
        return result

    def read(self, block: DeviceBlock, count: int) -> Indices:
        """Numbers that are already final, without waiting for the work queued after them."""
        result = np.empty(count, np.int64)
        driver.download(result.ctypes.data, block.address, result.nbytes, self.lane.download.handle)
        driver.drain_stream(self.lane.download.handle)
        return result

    def _eliminate(self, panel: DeviceBlock) -> Event:
        matrices = self._basis.view(), self._transform.view()
        rows = self.sources.address, self.gathered.address
        arguments = panel.view(), self._nominees.address, *matrices, *rows
        self.card.launch(self.stream, "eliminate_panel", 1, *arguments)
        return Event(self.stream)


class Elimination:
    def __init__(self, card: Card, lane: Lane, block: DeviceBlock, reduce: bool) -> None:
        self.card, self.stream, self.reduce = card, lane.compute, reduce
        block.allocation.before_writing(self.stream)
        self.search = PanelSearch(card, lane, block.cols)
        self.work, self.has_pivot = block, self.search.zeros(block.rows)
        self.band_cols = planner.elimination_band(block.rows, block.cols, self.search.width)
        self.dropped_cols = 0
        self.pivots: list[Indices] = []
        self.pivot_rows: list[Indices] = []  # of `work`
        self.rows_left = block.rows

    def run(self) -> Indices:
        total, col, hopeful = self.work.cols, 0, True
        with progress.track("elimination", total) as report:
            while col < total and self.rows_left:
                col, hopeful = self._advance(col, hopeful)
                if report:
                    report(min(col, total))
        pivots = np.concatenate(self.pivots)
        order = np.argsort(pivots)
        if self.reduce:
            self._sort_rows(np.concatenate(self.pivot_rows)[order])
        return pivots[order]

    def _advance(self, col: int, hopeful: bool) -> tuple[int, bool]:
        """Work on the panel at `col`. Returns where to go on, and whether to stay hopeful.

        While one round has been enough, the update is queued before the round's outcome is known,
        so the GPU never waits for the host. That is always valid: if pivots were missed, the same
        panel comes again.
        """
        start = col - self.dropped_cols
        stop = min(start + self.search.width, self.work.cols)
        panel, needed = self.work.column_window(start, stop), self.reduce or stop < self.work.cols
        if hopeful:
            done = self.search.start_round(panel, self.has_pivot)
            self._update(panel, start)
            sources, complete = self.search.finish_round(done, panel.cols)
        else:
            sources, complete = self.search.find_all(panel, self.has_pivot), True
            if needed and sources.max() >= 0:
                self._update(panel, start)
        found = np.flatnonzero(sources >= 0)
        self.pivots.append(col + found)
        self.pivot_rows.append(sources[found])
        self.rows_left -= len(found)
        if not complete:
            return col, False
        if len(found) == 0:
            return self.dropped_cols + self._next_live_column(stop), False
        if not self.reduce and needed:
            self._drop_finished_rows(stop)
        return col + panel.cols, hopeful and len(found) == panel.cols

    def _update(self, panel: DeviceBlock, start: int) -> None:
        """Clear the panel's pivot columns from every row but their own."""
        card, stream, search, width = self.card, self.stream, self.search, panel.cols
        shares = search.copy(panel)
        arguments = shares.view(), search.sources.address, self.has_pivot.address
        card.stream_over(stream, "adopt_pivots", width, *arguments)
        # The source rows are zero before the panel, so the update may start on a cache line.
        for first in range(start - start % planner.LINE_BITS, self.work.cols, self.band_cols):
            band = self.work.column_window(first, min(first + self.band_cols, self.work.cols))
            rows = card.allocate(stream, width, band.cols)
            card.write(stream, "gather_rows", rows, band, search.gathered.address)
            # (transform @ rows).T, which is how the second product wants it.
            columns = product.right_operand(card, stream, rows, False)
            del rows
            pivot_columns = card.allocate(stream, band.cols, width)
            product.multiply(card, stream, pivot_columns, columns, search.transform(width), False)
            product.multiply(card, stream, band, shares, pivot_columns, True)
            del columns, pivot_columns

    def _next_live_column(self, start: int) -> int:
        """The first limb from `start` on where a row without a pivot has a one."""
        if start == self.work.cols:
            return start
        rest, from_end = self.work.column_window(start, self.work.cols), self.search.zeros(8)
        arguments = rest.view(), self.has_pivot.address, from_end.address
        self.card.stream_over(self.stream, "find_live_limb", rest.limbs, *arguments)
        self.stream.wait()
        return 64 * (limb_count(self.work.cols) - int(self.search.read(from_end, 1)[0]))

    def _drop_finished_rows(self, start: int) -> None:
        """A rank does not need pivot rows reduced, so they leave once they are worth a copy."""
        work = self.work
        if not self.rows_left or not planner.worth_compacting(work.rows, self.rows_left, work.cols):
            return
        live = np.delete(np.arange(work.rows), np.concatenate(self.pivot_rows))
        indices = transfer.upload_array(self.card, self.stream, live)
        self.work = self._gather(work.column_window(start, work.cols), indices, len(live))
        self.has_pivot, self.pivot_rows = self.search.zeros(len(live)), []
        self.dropped_cols += start

    def _sort_rows(self, order: Indices) -> None:
        """In place, a band of columns at a time. The rows without a pivot are zero."""
        work, rank = self.work, len(order)
        indices = transfer.upload_array(self.card, self.stream, order)
        for cols in bands(work.cols, planner.sorting_band(work.rows, work.cols)) if rank else ():
            band = work.column_window(cols.start, cols.stop)
            top = band.row_window(range(rank))
            self.card.write(self.stream, "copy_limbs", top, self._gather(band, indices, rank))
        self.card.write(self.stream, "fill_constant", work.row_window(range(rank, work.rows)), 0)

    def _gather(self, block: DeviceBlock, indices: Allocation, count: int) -> DeviceBlock:
        result = self.card.allocate(self.stream, count, block.cols)
        self.card.write(self.stream, "gather_rows", result, block, indices.address)
        return result


def _corner(block: DeviceBlock, rows: int, cols: int) -> DeviceBlock:
    return block.row_window(range(rows)).column_window(0, cols)


def eliminate(card: Card, block: DeviceBlock, reduce: bool) -> Indices:
    if block.limbs == 0:
        return np.empty(0, np.int64)
    with card as lane:
        return Elimination(card, lane, block, reduce).run()
