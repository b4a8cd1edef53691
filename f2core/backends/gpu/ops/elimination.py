"""Gaussian elimination of a block that stays on the GPU.

It goes forward in stages. At the end of each, the stage's pivot rows move to the top, and later
updates skip them. Back substitution then clears the rows above each stage. A small matrix has one
stage, and so needs none.

A panel's own update has a short depth, which tensor cores are slow at. So a large matrix is swept a
block of many panels at a time, and the columns after it get one deep product. While the matrix is
dense, only a block's first rows are swept: see dense_front.py.
"""

import bisect
from collections.abc import Callable

import numpy as np

from f2core.backends.gpu.ops import dense_front, substitution, update
from f2core.backends.gpu.ops.sweep import Sweep
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import StreamSet
from f2core.backends.protocol import Pivots
from f2core.base import progress
from f2core.base.blocks import Indices, bands


class ForwardElimination:
    def __init__(
        self, device: Device, streams: StreamSet, block: DeviceBlock, reduce: bool
    ) -> None:
        self.device, self.streams, self.reduce = device, streams, reduce
        self.stream = streams.compute
        block.allocation.before_writing(self.stream)
        self.sweep = Sweep(device, streams, block.rows, block.cols)
        self.work = block  # the rows that no earlier stage has taken
        self._shorter_side = min(block.rows, block.cols)
        self.stages: list[Pivots] = []
        self._original_rows: Indices | None = None  # of `work`, once rows have moved

    def run(self) -> list[Pivots]:
        """The pivots of each stage. Without `reduce`, the pivot rows are not kept."""
        start, cols, sweep = 0, self.work.cols, self.sweep
        with progress.track("elimination", cols) as report:
            while (width := self._front_width(start)) and self._advance_by_front(start, width):
                start += width
                if report:
                    report(start)
            while start < cols and sweep.rows_left:
                pivot_rows = self.work.rows - sweep.rows_left
                if planner.worth_setting_aside(pivot_rows, sweep.rows_left, cols - start):
                    self._set_aside(start)
                if width := self._block_width(start):
                    start = self._advance_by_block(start, start + width, report)
                else:
                    start = sweep.advance(self.work, 0, start)
                if report:
                    report(start)
        self._end_last_stage()
        return self.stages

    def _block_width(self, start: int) -> int:
        rows, cols = self.work.rows, self.work.cols - start
        if not planner.block_width(rows, cols):  # asking for the free memory takes time
            return 0
        return planner.block_width(rows, cols, self.device.pool.available_bytes())

    def _front_width(self, start: int) -> int:
        sides = self._shorter_side, self.work.rows, self.work.cols - start
        if not planner.front_width(*sides):
            return 0
        return planner.front_width(*sides, self.device.pool.available_bytes())

    def _advance_by_front(self, start: int, width: int) -> bool:
        """Makes a whole stage of one block, or else changes nothing."""
        device, stream, work = self.device, self.stream, self.work
        block = work.column_window(start, start + width)
        if (found := dense_front.search(device, self.streams, block)) is None:
            return False
        (transform, sources), in_order = found, np.arange(width)
        self._add_stage(start + in_order, sources)
        self._move_to_top(sources, start)
        rest = work.column_window(start + width, work.cols)
        update.apply(device, stream, update.Update(transform, in_order), rest)
        del found, transform
        multipliers = block.row_window(range(width, block.rows))
        update.apply(device, stream, update.Update(multipliers, in_order), rest, width)
        if self.reduce:
            device.write(stream, "fill_identity", block)
        return True

    def _advance_by_block(
        self, start: int, stop: int, report: Callable[[int], object] | None
    ) -> int:
        work, sweep = self.work, self.sweep
        starts_stage = sweep.rows_left == work.rows
        pending = sweep.finish_block(work.column_window(start, stop), start, report)
        if pending is None or not (self.reduce or sweep.rows_left):
            return stop
        rest, top = work.column_window(stop, work.cols), 0
        if starts_stage and not self.reduce:  # a rank has no use for the updated pivot rows
            top, (multipliers, rows) = work.rows - sweep.rows_left, pending
            old, new = self._set_aside(stop)
            self._move_rows(multipliers, old[top:], new[top:])
            sources = np.where(rows < 0, -1, np.cumsum(rows >= 0) - 1)  # now the top rows, in order
            pending = update.Update(multipliers.row_window(range(top, work.rows)), sources)
        update.apply(self.device, self.stream, pending, rest, top)
        return stop

    def _add_stage(self, pivots: Indices, sources: Indices) -> None:
        original = sources if self._original_rows is None else self._original_rows[sources]
        self.stages.append(Pivots(pivots, original))

    def _set_aside(self, start: int) -> tuple[Indices, Indices]:
        """Ends a stage at column `start`. Returns the old and new numbers of the rows that move."""
        pivots, sources = self.sweep.outcome()
        self._add_stage(pivots, sources)
        first = int(pivots[0]) if self.reduce and len(pivots) else start
        return self._move_to_top(sources, first - first % planner.LINE_BITS)

    def _move_to_top(self, sources: Indices, start: int) -> tuple[Indices, Indices]:
        """From column `start` on. The rows below them are the new `work`."""
        (old, new), work = _moves(sources), self.work
        self._move_rows(work.column_window(start, work.cols), old, new)
        original = np.arange(work.rows) if self._original_rows is None else self._original_rows
        original[new] = original[old]
        self._original_rows = original[len(sources) :]
        self.work = work.row_window(range(len(sources), work.rows))
        self.sweep.start_with_rows(self.work.rows)
        return old, new

    def _end_last_stage(self) -> None:
        """The rows without a pivot are now zero, so they need not be moved."""
        (pivots, sources), work = self.sweep.outcome(), self.work
        self._add_stage(pivots, sources)
        if not (self.reduce and len(sources)):
            return
        first = int(pivots[0]) // planner.LINE_BITS * planner.LINE_BITS
        # Up to the first column without a pivot, the result is known, and writing it costs less.
        if known := _unbroken_columns(pivots, first, work.cols):
            identity = work.column_window(first, first + known)
            self.device.write(self.stream, "fill_identity", identity)
        if first + known < work.cols:
            rest = work.column_window(first + known, work.cols)
            self._move_rows(rest, sources, None)
            zeros = rest.row_window(range(len(sources), work.rows))
            self.device.write(self.stream, "fill_constant", zeros, 0)

    def _move_rows(self, block: DeviceBlock, old: Indices, new: Indices | None) -> None:
        """In place, a band of columns at a time. Without `new`, they go to the top in order."""
        device, stream = self.device, self.stream
        numbers = old if new is None else np.concatenate([old, new])
        if len(old) == 0 or block.cols == 0:
            return
        width = min(planner.sorting_band(block.rows, block.cols, len(old)), block.cols)
        # The row numbers go after the rows themselves, to save a small matrix an allocation.
        extra_rows = planner.divide_up(len(numbers), planner.row_pitch(width))
        room = device.allocate(stream, len(old) + extra_rows, width)
        indices = room.address + 8 * room.pitch * len(old)
        driver.upload(indices, numbers.ctypes.data, numbers.nbytes, stream.handle)
        for cols in bands(block.cols, width):
            band = block.column_window(cols.start, cols.stop)
            moving = room.window(range(len(old)), range(band.cols))
            device.write(stream, "gather_rows", moving, band, indices)
            if new is None:
                device.write(stream, "copy_limbs", band.row_window(range(len(old))), moving)
            else:
                arguments = band.view(), moving.view(), indices + old.nbytes
                device.launch_over(stream, "scatter_rows", moving.total_limbs, *arguments)


def _unbroken_columns(pivots: Indices, first: int, cols: int) -> int:
    """How many from `first` on all have pivots: whole cache lines, unless they reach the end."""
    if first + len(pivots) == cols:
        return len(pivots)
    lasts = range(planner.LINE_BITS - 1, len(pivots), planner.LINE_BITS)
    return planner.LINE_BITS * bisect.bisect(lasts, first, key=lambda k: pivots[k] - k)


def _moves(sources: Indices) -> tuple[Indices, Indices]:
    """Old and new row numbers. The sources go to the top, and the rows there take their places."""
    count = len(sources)
    is_source = np.zeros(count + 1, bool)
    is_source[np.minimum(sources, count)] = True
    displaced, vacated = np.flatnonzero(~is_source[:count]), sources[sources >= count]
    return np.concatenate([sources, displaced]), np.concatenate([np.arange(count), vacated])


def eliminate(device: Device, block: DeviceBlock, reduce: bool) -> Pivots:
    if block.total_limbs == 0:
        return Pivots(np.empty(0, np.int64), np.empty(0, np.int64))
    with device as streams:
        stages = ForwardElimination(device, streams, block, reduce).run()
        if len(stages) == 1:
            return stages[0]
        columns, rows = map(list, zip(*stages, strict=True))
        if reduce:
            substitution.substitute_back(device, streams.compute, block, columns)
    return Pivots(np.concatenate(columns), np.concatenate(rows))
