"""Only a live column can get a pivot.

Among the rows without a pivot, any other is zero, or a sum of a few columns shortly before it.
"""

from typing import NamedTuple

import numpy as np

from f2core.backends.gpu.plan.planner import LINE_BITS, divide_up
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Stream
from f2core.base.blocks import Indices, limbs_per_row

MOST_WALKED_ROWS = 1 << 20  # far within a watchdog's limit


class LiveColumns(NamedTuple):
    columns: Indices  # all the live ones before `stop`, which are at most a panel's width
    stop: int  # on a cache line, or the end


def find(device: Device, stream: Stream, block: DeviceBlock, has_pivot: int) -> LiveColumns:
    """The first live columns of `block`. `has_pivot` is the address of a flag for each row."""
    mask, limbs = device.allocate(stream, 1, block.cols), np.empty(limbs_per_row(block.cols), "<u8")
    device.write(stream, "fill_constant", mask, 0)
    arguments = block.view(), has_pivot, mask.address
    device.launch_over(stream, "find_live_columns", block.total_limbs, *arguments)
    # One block of threads walks down each line, which only many lines side by side repay.
    if block.rows <= min(4 * block.cols, MOST_WALKED_ROWS):
        lines = divide_up(block.cols, LINE_BITS)
        device.launch(stream, "drop_dependent_columns", lines, *arguments)
    transfer.download_array(stream, limbs, mask.address)
    used = np.flatnonzero(limbs)[: LINE_BITS + 1]
    bits = np.flatnonzero(np.unpackbits(limbs[used].view(np.uint8), bitorder="little"))
    bits = bits[: LINE_BITS + 1]
    columns = 64 * used[bits // 64] + bits % 64
    if len(columns) <= LINE_BITS:
        return LiveColumns(columns, block.cols)
    stop = int(columns[-1]) // LINE_BITS * LINE_BITS
    return LiveColumns(columns[columns < stop], stop)


def gather(device: Device, stream: Stream, block: DeviceBlock, columns: Indices) -> DeviceBlock:
    indices = transfer.upload_array(device, stream, columns)
    result = device.allocate(stream, block.rows, len(columns))
    device.write(stream, "gather_columns", result, block, indices.address)
    return result
