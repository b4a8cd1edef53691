"""Finds a wide block's pivots in its front: the first rows, a few more than the block is wide.

In a dense matrix those give every column a pivot. The other rows then need no work within the
block, since their entries there are the multipliers of their update.
"""

from f2core.backends.gpu.ops.sweep import Sweep
from f2core.backends.gpu.ops.update import Update
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import StreamSet

SPARE_ROWS = 64  # so that a random front all but surely spans the block


def search(device: Device, streams: StreamSet, block: DeviceBlock) -> Update | None:
    """The update that turns the source rows, in order, into pivot rows. `block` is only read.

    None unless one round fills each panel with pivots. There must be rows enough for a front.
    """
    stream, width, start = streams.compute, block.cols, 0
    both = device.allocate(stream, width + SPARE_ROWS, 2 * width)
    front, record = both.column_window(0, width), both.column_window(width, 2 * width)
    device.write(stream, "copy_limbs", front, block.row_window(range(front.rows)))
    device.write(stream, "fill_constant", record, 0)
    sweep = Sweep(device, streams, front.rows, width, only_dense=True)
    while start < width and sweep.goes_on():
        start = sweep.advance(front, 0, start, record)
    if sweep.rows_left > SPARE_ROWS:
        return None
    _, sources = sweep.outcome()
    indices = transfer.upload_array(device, stream, sources)
    sweep.search.adopt(record, indices.address)
    transform = device.allocate(stream, width, width)
    device.write(stream, "gather_rows", transform, record, indices.address)
    return Update(transform, sources)
