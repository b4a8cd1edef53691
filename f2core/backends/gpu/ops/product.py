"""Queues the transpose and the product of blocks that are on the GPU."""

import itertools

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.product_planner import LONGEST_SIDE
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.device import Device, reading
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Stream
from f2core.base import settings
from f2core.base.blocks import bands, limbs_per_row


def transpose(device: Device, stream: Stream, target: DeviceBlock, source: DeviceBlock) -> None:
    if blocks := planner.tile_blocks(source.rows, source.cols, device.records["transpose"]):
        target.allocation.before_writing(stream)
        device.launch(stream, "transpose", blocks, target.view(), reading(stream, source))


def gather_transposed(
    device: Device, stream: Stream, target: DeviceBlock, source: DeviceBlock, rows: int
) -> None:
    """target = source[rows].T. `rows` is the address of the row numbers, and -1 gives zeros."""
    if blocks := planner.tile_blocks(target.cols, source.cols, device.records["gather_transposed"]):
        target.allocation.before_writing(stream)
        arguments = target.view(), reading(stream, source), rows
        device.launch(stream, "gather_transposed", blocks, *arguments)


def right_operand(
    device: Device, stream: Stream, b: DeviceBlock, b_transposed: bool
) -> DeviceBlock:
    """The transpose of the right operand, which is what the tensor cores read."""
    if b_transposed:
        return _loadable(device, stream, b)
    bt = device.allocate(stream, b.cols, b.rows)
    transpose(device, stream, bt, b)
    return bt


def multiply(
    device: Device,
    stream: Stream,
    c: DeviceBlock,
    a: DeviceBlock,
    bt: DeviceBlock,
    accumulate: bool,
    spared: int = 0,
) -> None:
    """c = a @ bt.T, or c += a @ bt.T. `bt` comes from `right_operand`.

    `spared` multiprocessors are left free, for a kernel on another stream.
    """
    if a.cols == 0 or c.total_limbs == 0:
        if not accumulate:
            device.write(stream, "fill_constant", c, 0)
        return
    a = _loadable(device, stream, a)
    c.allocation.before_writing(stream)
    a.allocation.before_reading(stream)
    bt.allocation.before_reading(stream)
    sides = c.rows, c.cols, a.cols
    if max(sides) <= LONGEST_SIDE:
        _launch(device, stream, c, a, bt, accumulate, spared)
        return
    for rows, cols, depth in itertools.product(*(bands(n, LONGEST_SIDE) for n in sides)):
        windows = c.window(rows, cols), a.window(rows, depth), bt.window(cols, depth)
        _launch(device, stream, *windows, accumulate or depth.start > 0, spared)


def is_aligned(block: DeviceBlock) -> bool:
    """Whether its rows can be read 16 bytes at a time."""
    return (
        block.address % 16 == 0
        and block.pitch % 2 == 0
        and block.pitch >= limbs_per_row(block.cols)
    )


def _loadable(device: Device, stream: Stream, block: DeviceBlock) -> DeviceBlock:
    """The block itself if the kernels can read it where it lies, or else an aligned copy."""
    if is_aligned(block):
        return block
    aligned = device.allocate(stream, block.rows, block.cols)
    device.write(stream, "copy_limbs", aligned, block)
    return aligned


def _launch(
    device: Device,
    stream: Stream,
    c: DeviceBlock,
    a: DeviceBlock,
    bt: DeviceBlock,
    accumulate: bool,
    spared: int,
) -> None:
    shape, family = (c.rows, a.cols, c.cols), settings.current().gpu_kernel

    def launch(clusters: bool) -> None:
        plan = device.products.plan(shape, family, clusters, spared)
        record, sliced = device.records[plan.kernel], plan.slices > 1
        if sliced and not accumulate:
            device.write(stream, "fill_constant", c, 0)
        common = c.view(), plan.steps, plan.slices, plan.group_height, int(accumulate or sliced)
        if not record.takes_tensor_maps:
            device.launch(stream, plan.kernel, plan.blocks, a.view(), bt.view(), *common)
            return
        a_map = _tensor_map(a, record.tile_depth, record.tile_rows)
        bt_map = _tensor_map(bt, record.tile_depth, record.tile_cols // record.cluster)
        device.launch(stream, plan.kernel, plan.blocks, a_map, bt_map, *common)

    device.trying_clusters(launch)


def _tensor_map(block: DeviceBlock, box_cols: int, box_rows: int) -> driver.Handle:
    row_bytes = 8 * limbs_per_row(block.cols)
    return driver.swizzled_byte_map(
        block.address, row_bytes, block.rows, 8 * block.pitch, box_cols // 8, box_rows
    )
