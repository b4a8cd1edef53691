"""Clears the pivot columns of a device block, a panel at a time.

A panel costs one search and two products. Rows never move: each pivot row replaces its source, the
row that it was chosen from. The host sees only the sources' numbers.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from f2core.backends.gpu.ops import live_columns, product
from f2core.backends.gpu.ops.panel_search import COMPLETE, PanelSearch
from f2core.backends.gpu.ops.panel_update import PanelUpdates
from f2core.backends.gpu.ops.update import Update
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event, StreamSet
from f2core.base.blocks import Indices

# Columns without a pivot are taken out of an update once the others are fewer than this share.
DENSEST_COMPACTED = 7 / 8
# After a panel with pivots in at most this share of its columns, only live columns are searched.
DENSEST_THIN = 1 / 4
NO_INDICES = np.empty(0, np.int64)


class Sweep:
    """The pivots found so far. Columns come from left to right, each up to date with the last.

    With `only_dense`, it gives up at the first panel that one round does not fill with pivots.
    """

    def __init__(
        self, device: Device, streams: StreamSet, rows: int, cols: int, *, only_dense: bool = False
    ) -> None:
        self.device, self.stream, self._only_dense = device, streams.compute, only_dense
        self.search = PanelSearch(device, streams, rows, cols)
        self.band_cols = planner.elimination_band(rows, cols, self.search.width)
        self.rows_left, self.pivots, self.pivot_rows = rows, [NO_INDICES], [NO_INDICES]
        self._offset = 0  # the first column of the block in hand
        self._is_dense = True  # one round has given every column so far a pivot
        self._is_sorted = True  # no panel's pivots have come in several rounds
        self._is_thin = False  # the last panel had few pivots
        self._found = 0  # the pivots so far of the panel in hand
        self._is_stubborn = False  # two rounds have not finished the panel in hand
        # Looking for live columns reads the whole block, so each look that skips nothing doubles
        # the number of panels before the next.
        self._pause, self._panels_to_pause = 1, 0

    def start_with_rows(self, rows: int) -> None:
        """Forgets the pivots so far. From now on blocks have this many rows."""
        self.search.start_with_rows(rows)
        self.rows_left, self.pivots, self.pivot_rows = rows, [NO_INDICES], [NO_INDICES]

    def outcome(self) -> tuple[Indices, Indices]:
        """The pivot columns in order, and the row of each."""
        if len(self.pivots) == 2:  # one round, as for a small matrix
            return self.pivots[1], self.pivot_rows[1]
        pivots, rows = np.concatenate(self.pivots), np.concatenate(self.pivot_rows)
        if self._is_sorted:
            return pivots, rows
        order = np.argsort(pivots, kind="stable")  # quick, since they are nearly sorted
        return pivots[order], rows[order]

    def goes_on(self) -> bool:
        return self.rows_left > 0 and (self._is_dense or not self._only_dense)

    def advance(
        self, work: DeviceBlock, offset: int, start: int, record: DeviceBlock | None = None
    ) -> int:
        """Finish one or more panels from `start` on, and return where to go on.

        `work` begins at column `offset` of the matrix.
        """
        self._offset, updates = offset, PanelUpdates(self.search, work, record, self.band_cols)
        panels = planner.panels_a_call(work.rows, work.cols - start)
        stop = min(start + panels * self.search.width, work.cols)
        while start < stop and self.goes_on():
            if self._is_dense:
                start = self._queue_panels(updates, start, stop, 1)
            elif self._is_thin and self._panels_to_pause <= 0:
                start = self._clear_live_columns(updates, start)
            else:
                start = self._clear_sparse_panels(updates, start, stop)
        return start

    def finish_block(
        self, block: DeviceBlock, offset: int, report: Callable[[int], object] | None
    ) -> Update | None:
        """Sweep all of `block`. Returns what the columns after it still need, if anything.

        The update's rows are in the order of their pivots.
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
        if not any(map(len, self.pivots[first:])):
            return None
        columns = np.concatenate(self.pivots[first:]) - offset
        sources = np.full(block.cols, -1, np.int64)
        sources[columns] = np.concatenate(self.pivot_rows[first - len(self.pivots) :])
        indices = transfer.upload_array(device, stream, sources)
        self.search.adopt(record, indices.address)
        if len(columns) >= DENSEST_COMPACTED * block.cols:
            return Update(record, sources)
        columns.sort()
        transposed = product.transposed(device, stream, record)
        del record
        transposed = transfer.gather_rows(device, stream, transposed, columns)
        return Update(product.transposed(device, stream, transposed), sources[columns])

    def _queue_panels(self, updates: PanelUpdates, start: int, stop: int, rounds: int) -> int:
        """Queue rounds for each panel, with their updates, ahead of seeing what they find.

        That is always valid, since the panels after an unfinished one change nothing. Returns the
        first column that is not finished.
        """
        work, width, was = updates.work, self.search.width, (self._is_dense, self._is_thin)
        firsts = range(start, min(start + self.rows_left, stop), width)
        panels = [range(at, min(at + width, work.cols)) for at in firsts for _ in range(rounds)]
        count = max(planner.queued_panels(work.rows, work.cols - start, self.device.facts), rounds)
        queues, queued, total = deque[tuple[Event, range]](), 0, len(panels)
        is_complete = True
        while is_complete and (queued < total or queues):
            while queued < total and len(queues) < 2:
                # The last round goes alone, so that little is left to read once the GPU is done.
                slots = range(queued, min(queued + count, max(total - rounds, queued + rounds)))
                queues.append((updates.queue_rounds(panels, slots), slots))
                queued = slots.stop
            searched, slots = queues.popleft()
            outcomes = self.search.finish_rounds(searched, slots.start, len(slots))
            if len(slots) > 1 and self._note_full_panels(start, outcomes[:, 1:], work.cols):
                start = panels[slots[-1]].stop
            else:
                start, is_complete = self._note_rounds(
                    panels[slots.start : slots.stop], outcomes, rounds
                )
            if was != (self._is_dense, self._is_thin):  # another method suits the rest better
                total = queued
        updates.finish()
        return start

    def _note_full_panels(self, start: int, sources: Indices, cols: int) -> bool:
        """In few steps, if each of these rounds has filled a panel, as in a dense matrix."""
        stop = start + sources.size
        if not self._is_dense or stop > cols or (rows := sources.ravel()).min() < 0:
            return False
        self.pivots.append(np.arange(self._offset + start, self._offset + stop))
        self.pivot_rows.append(rows)
        self.rows_left -= len(rows)
        return True

    def _note_rounds(self, panels: list[range], outcomes: Indices, rounds: int) -> tuple[int, bool]:
        """Returns the first column that is not finished, and whether all these panels are."""
        for number, (cols, outcome) in enumerate(zip(panels, outcomes, strict=True), 1):
            self._note_pivots(np.arange(cols.start, cols.stop), outcome[1:])
            if number % rounds:
                continue
            self._is_dense &= self._found == len(cols)
            if outcome[0] != COMPLETE:
                self._is_stubborn = rounds > 1
                return cols.start, False
            self._end_panel()
        return cols.stop, True

    def _clear_sparse_panels(self, updates: PanelUpdates, start: int, stop: int) -> int:
        """Two rounds are usually enough. Any more are done on the panel alone, with one update."""
        work, width = updates.work, self.search.width
        is_cheap = planner.is_update_cheap(work.rows, work.cols - start, self.device.facts)
        if is_cheap and not self._is_stubborn:
            stop = min(start + self._panels_to_pause * width, stop) if self._is_thin else stop
            rounds = 1 if self.rows_left <= self.search.candidates else 2
            return self._queue_panels(updates, start, stop, rounds)
        stop = min(start + width, work.cols)
        self._clear(updates, np.arange(start, stop), stop)
        self._end_panel()
        return stop

    def _clear_live_columns(self, updates: PanelUpdates, start: int) -> int:
        """Makes one panel of the live columns, however far apart they lie."""
        rest = updates.work.column_window(start, updates.work.cols)
        columns, stop = live_columns.find(self.device, self.stream, rest, self.search.has_pivot)
        if len(columns):
            self._clear(updates, start + columns, start + stop)
        self._end_panel()
        if stop > self.search.width:
            self._is_thin, self._pause = True, 1
        else:
            self._panels_to_pause, self._pause = self._pause, 2 * self._pause
        return start + stop

    def _clear(self, updates: PanelUpdates, columns: Indices, stop: int) -> None:
        """Finds all the pivots of a panel of these columns, and then updates once."""
        updates.release()  # the search needs the room
        span = range(int(columns[0]) // planner.LINE_BITS * planner.LINE_BITS, stop)
        is_gathered = len(columns) < len(span)
        if is_gathered:
            panel = live_columns.gather(self.device, self.stream, updates.work, columns)
        else:
            panel = updates.work.column_window(span.start, stop)
        sources = self.search.find_all(panel)
        if not self._note_pivots(columns, sources):
            return
        if not is_gathered:
            window, panel = panel, self.device.allocate(self.stream, panel.rows, panel.cols)
            self.device.write(self.stream, "copy_limbs", panel, window)
        by_column = NO_INDICES
        if updates.record:
            by_column = np.full(len(span), -1, np.int64)
            by_column[columns - span.start] = sources
        indices = transfer.upload_array(self.device, self.stream, by_column)
        updates.apply_found(panel, span, indices.address)

    def _note_pivots(self, columns: Indices, sources: Indices) -> int:
        found = np.flatnonzero(sources[: len(columns)] >= 0)
        self.pivots.append(self._offset + columns[found])
        self.pivot_rows.append(sources[found])
        self.rows_left -= len(found)
        self._is_sorted &= not (self._found and len(found))
        self._found += len(found)
        return len(found)

    def _end_panel(self) -> None:
        self._is_thin = self._found <= DENSEST_THIN * self.search.width
        self._found, self._is_stubborn = 0, False
        self._panels_to_pause -= 1
