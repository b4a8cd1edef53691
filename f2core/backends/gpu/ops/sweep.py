"""Clears the pivot columns of a device block, a panel at a time.

A panel costs one single-block kernel and a few products. Rows never move: each pivot row replaces
the row that it was chosen from. The host sees only those rows' numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from f2core.backends.gpu.ops import product
from f2core.backends.gpu.ops.panel_search import PanelSearch
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import StreamSet
from f2core.base.blocks import Indices, limbs_per_row

# Columns without a pivot are taken out of an update once the others are fewer than this share.
DENSEST_COMPACTED = 7 / 8


class Update(NamedTuple):
    """What the sweep of some columns does to any others: x += multipliers @ x[rows]."""

    multipliers: DeviceBlock
    rows: Indices


class Sweep:
    """The pivots found so far. Columns come from left to right, each up to date with the last."""

    def __init__(self, device: Device, streams: StreamSet, rows: int, cols: int) -> None:
        self.device, self.stream = device, streams.compute
        self.search = PanelSearch(device, streams, cols)
        self.band_cols = planner.elimination_band(rows, cols, self.search.width)
        self.speculative = True
        self.pivots: list[Indices] = []
        self.start_with_rows(rows)

    def start_with_rows(self, rows: int) -> None:
        """From now on blocks have this many rows, and none has a pivot."""
        self.has_pivot, self.rows_left = self.search.zeros(rows), rows
        self.pivot_rows: list[Indices] = []

    def outcome(self) -> tuple[Indices, Indices]:
        """The pivot columns in order, and the row of each, unless rows have been dropped."""
        pivots = np.concatenate(self.pivots)
        return np.sort(pivots), np.concatenate(self.pivot_rows)[np.argsort(pivots)]

    def advance(
        self, work: DeviceBlock, offset: int, start: int, record: DeviceBlock | None = None
    ) -> int:
        """Work on the panel at `start`, and return where to go on. `work` begins at `offset`.

        While one round has been enough, the update is queued before the round's outcome is known,
        so the GPU never waits for the host. That is always valid: if pivots were missed, the same
        panel comes again.
        """
        search, stop = self.search, min(start + self.search.width, work.cols)
        panel = work.column_window(start, stop)
        if self.speculative:
            done = search.start_round(panel, self.has_pivot)
            self._clear(work, start, stop, record)
            sources, complete = search.finish_round(done, panel.cols)
        else:
            sources, complete = search.find_all(panel, self.has_pivot), True
            if sources.max() >= 0:
                self._clear(work, start, stop, record)
        found = np.flatnonzero(sources >= 0)
        self.pivots.append(offset + start + found)
        self.pivot_rows.append(sources[found])
        self.rows_left -= len(found)
        self.speculative = self.speculative and len(found) == panel.cols
        if not complete:
            return start
        return stop if len(found) else self.next_live_column(work, stop)

    def finish_block(
        self, block: DeviceBlock, offset: int, report: Callable[[int], object] | None
    ) -> Update | None:
        """Sweep all of `block`. Returns what the columns after it still need, if anything.

        The row operations are also done to a record, whose column c starts as the unit vector of
        the row that is chosen for c.
        """
        device, stream, first, start = self.device, self.stream, len(self.pivots), 0
        record = device.allocate(stream, block.rows, block.cols)
        device.write(stream, "fill_constant", record, 0)
        while start < block.cols and self.rows_left:
            start = self.advance(block, offset, start, record)
            if report:
                report(offset + start)
        columns = np.concatenate(self.pivots[first:]) - offset
        if len(columns) == 0:
            return None
        sources = np.full(block.cols, -1, np.int64)
        sources[columns] = np.concatenate(self.pivot_rows[first - len(self.pivots) :])
        indices = transfer.upload_array(device, stream, sources)
        self._flip_own_bits(record, indices.address)
        if len(columns) >= DENSEST_COMPACTED * block.cols:
            return Update(record, sources.clip(0))
        transposed = product.right_operand(device, stream, record, False)
        del record
        transposed = transfer.gather_rows(device, stream, transposed, columns)
        return Update(product.right_operand(device, stream, transposed, False), sources[columns])

    def next_live_column(self, work: DeviceBlock, start: int) -> int:
        """The first limb from `start` on where a row without a pivot has a one."""
        if start == work.cols:
            return start
        rest, from_end = work.column_window(start, work.cols), self.search.zeros(8)
        arguments = rest.view(), self.has_pivot.address, from_end.address
        self.device.launch_over(self.stream, "find_live_limb", rest.total_limbs, *arguments)
        self.stream.wait()
        limb = limbs_per_row(work.cols) - int(self.search.read(from_end, 1)[0])
        return min(64 * limb, work.cols)

    def _clear(self, work: DeviceBlock, start: int, stop: int, record: DeviceBlock | None) -> None:
        """Clear the panel's pivot columns from every row but their own."""
        multipliers = self.search.copy(work.column_window(start, stop))
        self._flip_own_bits(multipliers, self.search.sources.address)
        # The source rows are zero before the panel, so the update may start on a cache line.
        self._add_pivot_rows(
            work.column_window(start - start % planner.LINE_BITS, work.cols), multipliers
        )
        if record is not None:
            self._flip_own_bits(record.column_window(start, stop), self.search.sources.address)
            self._add_pivot_rows(record.column_window(0, stop), multipliers)

    def _flip_own_bits(self, block: DeviceBlock, sources: int) -> None:
        arguments = block.view(), sources, self.has_pivot.address
        self.device.launch_over(self.stream, "adopt_pivots", block.cols, *arguments)

    def _add_pivot_rows(self, target: DeviceBlock, multipliers: DeviceBlock) -> None:
        device, stream, search, width = self.device, self.stream, self.search, multipliers.cols
        for first in range(0, target.cols, self.band_cols):
            band = target.column_window(first, min(first + self.band_cols, target.cols))
            rows = device.allocate(stream, width, band.cols)
            device.write(stream, "gather_rows", rows, band, search.gathered.address)
            # (transform @ rows).T, which is how the second product wants it.
            columns = product.right_operand(device, stream, rows, False)
            del rows
            pivot_columns = device.allocate(stream, band.cols, width)
            product.multiply(device, stream, pivot_columns, columns, search.transform(width), False)
            product.multiply(device, stream, band, multipliers, pivot_columns, True)
            del columns, pivot_columns
