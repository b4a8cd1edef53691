"""Back substitution: takes a resident block from echelon form to reduced echelon form."""

import numpy as np

from f2core.backends.gpu.ops import update
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.planner import LINE_BITS
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Stream
from f2core.base.blocks import Indices


def substitute_back(
    device: Device, stream: Stream, block: DeviceBlock, stages: list[Indices]
) -> None:
    """Clears each stage's pivot columns from the rows above that stage, the last stage first.

    The pivot rows are in order, and those of one stage are already reduced among themselves.
    """
    pivots = np.concatenate(stages)
    free = np.append(np.delete(np.arange(block.cols), pivots), block.cols)
    depth, stop = planner.substitution_depth(block.rows, block.cols), len(pivots)
    for stage in reversed(stages[1:]):
        row = above = stop - len(stage)
        while row < stop:
            start = int(pivots[row]) // LINE_BITS * LINE_BITS
            rows = range(row, min(int(np.searchsorted(pivots, start + depth)), stop))
            end = min(
                planner.divide_up(int(pivots[rows[-1]]) + 1, LINE_BITS) * LINE_BITS, block.cols
            )
            sources = np.full(end - start, -1, np.int64)
            sources[pivots[rows.start : rows.stop] - start] = np.arange(rows.start, rows.stop)
            first_free = int(free[np.searchsorted(free, start)])
            rest = block.column_window(start, block.cols)
            _clear_above(device, stream, rest, above, sources, first_free - start)
            row = rows.stop
        stop = above


def _clear_above(
    device: Device,
    stream: Stream,
    block: DeviceBlock,
    above: int,
    sources: Indices,
    first_free: int,
) -> None:
    """Clears the pivots among the first columns from the first `above` rows.

    `sources` has the pivot row of each of those columns, or -1. The columns before `first_free`
    all have pivots, so they end as zeros, and no product is spent on them.
    """
    width = len(sources)
    if first_free < block.cols:
        first_free -= first_free % LINE_BITS
        multipliers = block.window(range(above), range(width))
        if first_free < width:  # the product will write over them
            entries, multipliers = multipliers, device.allocate(stream, above, width)
            device.write(stream, "copy_limbs", multipliers, entries)
        rest = block.column_window(first_free, block.cols)
        stream.wait()  # so that Ctrl-C leaves little queued
        update.apply(device, stream, update.Update(multipliers, sources), rest)
    zeros = block.window(range(above), range(min(first_free, width)))
    device.write(stream, "fill_constant", zeros, 0)
