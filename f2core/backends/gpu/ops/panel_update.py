"""Applies a panel's row operations to a block: one product forms the pivot rows, and one adds them.

With look-ahead, the second product first does the next panel's columns alone. That panel's search
then runs on another stream, beside the product for all the other columns.
"""

from typing import NamedTuple

from f2core.backends.gpu.ops import product
from f2core.backends.gpu.ops.panel_search import PanelSearch
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event
from f2core.base.blocks import bands


class _Addition(NamedTuple):
    """target += multipliers @ pivot_columns.T"""

    target: DeviceBlock
    multipliers: DeviceBlock
    pivot_columns: DeviceBlock


class _Buffers(NamedTuple):
    source_columns: DeviceBlock  # the source rows, transposed
    pivot_columns: DeviceBlock  # the pivot rows, transposed
    # With look-ahead there are two: a product reads one while the next search writes the other.
    multipliers: list[DeviceBlock]


class PanelUpdates:
    """For a run of panels of `work`, which share their temporaries. Call `finish` after the last.

    If there is a `record`, the row operations are done to that too: see `Sweep.finish_block`.
    One that lies directly after `work` in the same rows needs no products of its own.
    """

    def __init__(
        self, search: PanelSearch, work: DeviceBlock, record: DeviceBlock | None, band_cols: int
    ) -> None:
        self.search, self.device, self.stream = search, search.device, search.stream
        self.work, self.record = work, record
        self._is_joined = record is not None and record.continues(work)
        widest = work.cols + search.width * self._is_joined
        self._band_cols = min(band_cols, widest)
        self._may_look_ahead = (
            self._band_cols == widest
            and self._is_long(work.cols)
            and planner.has_room_to_look_ahead(work.rows, work.cols)
        )
        self._buffers: _Buffers | None = None
        self._deferred: _Addition | None = None
        self._side_stream = search.streams.upload

    def queue_rounds(self, panels: list[range], slots: range) -> Event:
        """One round of the search and its update, for each of these panels out of a run.

        A panel that is listed twice gets a second round, if its first is not complete.
        Returns the point at which the last search has ended. A part of the last update may be left
        to the next call, which must go on with the next panel.
        """
        search = self.search
        buffers = self._buffers = self._buffers or self._allocate(1 + self._may_look_ahead)
        for slot in slots:
            cols = panels[slot]
            panel = self.work.column_window(cols.start, cols.stop)
            multipliers = buffers.multipliers[slot % len(buffers.multipliers)].column_window(
                0, len(cols)
            )
            if self._deferred:
                searched = self._search_beside(self._deferred, panel, multipliers, slot)
            else:
                is_repeat = slot > 0 and panels[slot - 1] == cols
                search.nominate(panel, multipliers)
                search.eliminate(self.stream, panel, multipliers, slot, is_repeat)
                if slot == slots[-1]:
                    searched = Event(self.stream)
            has_next = self._may_look_ahead and slot + 1 < len(panels) and panels[slot + 1] != cols
            defers = has_next and self._is_long(self._end_of_update(cols) - cols.stop)
            self._update(cols, multipliers, search.sources(slot), search.sources(slot), defers)
        return searched

    def release(self) -> None:
        """Gives the temporaries back until they are next needed."""
        self._buffers = None

    def apply_found(self, multipliers: DeviceBlock, span: range, by_column: int) -> None:
        """The update after `find_all`. `multipliers` starts as a copy of its panel.

        That panel holds some of the columns in `span`. With a record, `by_column` is the address
        of the source row for each column of the span.
        """
        self._buffers, sources = self._allocate(0), self.search.sources(0)
        self.search.adopt(multipliers, sources)
        self._update(span, multipliers, sources, by_column, False)
        self.release()

    def finish(self) -> None:
        if deferred := self._deferred:
            self._deferred = None
            self._add(deferred, range(deferred.target.cols))

    def _allocate(self, multiplier_blocks: int) -> _Buffers:
        band, rows = self._band_cols, self.work.rows
        whole = self.device.allocate(
            self.stream, 2 * band + multiplier_blocks * rows, self.search.width
        )
        if multiplier_blocks > 1:  # Ctrl-C may come before the two streams have joined
            for block in (whole, self.work, self.search.memory):
                if self._side_stream not in block.allocation.freed_after:
                    block.allocation.freed_after += (self._side_stream,)
        return _Buffers(
            whole.row_window(range(band)),
            whole.row_window(range(band, 2 * band)),
            [whole.row_window(range(top, top + rows)) for top in range(2 * band, whole.rows, rows)],
        )

    def _search_beside(
        self, addition: _Addition, panel: DeviceBlock, multipliers: DeviceBlock, slot: int
    ) -> Event:
        self._deferred, split = None, self.search.width + panel.cols  # its own panel, and the next
        self._add(addition, range(split))
        self.search.nominate(panel, multipliers)  # it copies the panel, which needs the whole card
        self._side_stream.follow(self.stream)
        self.search.eliminate(self._side_stream, panel, multipliers, slot)
        searched = Event(self._side_stream)
        self._add(addition, range(split, addition.target.cols), self.search.blocks)
        self.stream.wait_for(searched)
        return searched

    def _end_of_update(self, span: range) -> int:
        """A record's columns after the span are still zero."""
        return self.work.cols + span.stop * self._is_joined

    def _is_long(self, cols: int) -> bool:
        return planner.is_worth_looking_ahead(self.work.rows, cols, self.device.facts)

    def _update(
        self, span: range, multipliers: DeviceBlock, sources: int, by_column: int, defers: bool
    ) -> None:
        if self.record is not None:
            self.search.adopt(self.record.column_window(span.start, span.stop), by_column)
            if not self._is_joined:
                self._add_in_bands(self.record.column_window(0, span.stop), multipliers, sources)
        # The sources are zero before the span.
        target = self.work.column_window(span.start, self._end_of_update(span))
        if defers:
            self._deferred = self._form_pivot_rows(target, multipliers, sources)
        else:
            self._add_in_bands(target, multipliers, sources)

    def _add_in_bands(self, target: DeviceBlock, multipliers: DeviceBlock, sources: int) -> None:
        for cols in bands(target.cols, self._band_cols):
            band = target.column_window(cols.start, cols.stop)
            product.multiply(
                self.device, self.stream, *self._form_pivot_rows(band, multipliers, sources), True
            )

    def _form_pivot_rows(
        self, target: DeviceBlock, multipliers: DeviceBlock, sources: int
    ) -> _Addition:
        """They come out transposed, which is how the second product wants them."""
        device, stream, depth = self.device, self.stream, multipliers.cols
        assert self._buffers
        source_columns = self._buffers.source_columns.window(range(target.cols), range(depth))
        pivot_columns = self._buffers.pivot_columns.window(range(target.cols), range(depth))
        product.gather_transposed(device, stream, source_columns, target, sources)
        transform = self.search.transform(depth)
        product.multiply(device, stream, pivot_columns, source_columns, transform, False)
        return _Addition(target, multipliers, pivot_columns)

    def _add(self, addition: _Addition, cols: range, spared: int = 0) -> None:
        target, multipliers, pivot_columns = addition
        windows = (
            target.column_window(cols.start, cols.stop),
            multipliers,
            pivot_columns.row_window(cols),
        )
        product.multiply(self.device, self.stream, *windows, True, spared)
