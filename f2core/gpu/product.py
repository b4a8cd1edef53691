"""Queues the transpose and the product of blocks that are on the GPU."""

import itertools

from f2core import settings
from f2core.blocks import bands, limb_count
from f2core.gpu import driver, planner
from f2core.gpu.card import Card, reading
from f2core.gpu.memory import DeviceBlock
from f2core.gpu.product_planner import LONGEST_SIDE, MMA_KERNELS
from f2core.gpu.streams import Stream


def transpose(card: Card, stream: Stream, target: DeviceBlock, source: DeviceBlock) -> None:
    if blocks := planner.tile_blocks(source.rows, source.cols, card.records["transpose"]):
        target.allocation.before_writing(stream)
        card.launch(stream, "transpose", blocks, target.view(), reading(stream, source))


def right_operand(card: Card, stream: Stream, b: DeviceBlock, b_transposed: bool) -> DeviceBlock:
    """The transpose of the right operand, which is what the tensor cores read."""
    if b_transposed:
        return _loadable(card, stream, b)
    bt = card.allocate(stream, b.cols, b.rows)
    transpose(card, stream, bt, b)
    return bt


def multiply(
    card: Card, stream: Stream, c: DeviceBlock, a: DeviceBlock, bt: DeviceBlock, accumulate: bool
) -> None:
    """c = a @ bt.T, or c += a @ bt.T. `bt` comes from `right_operand`."""
    if a.cols == 0 or c.limbs == 0:
        if not accumulate:
            card.write(stream, "fill_constant", c, 0)
        return
    a = _loadable(card, stream, a)
    c.allocation.before_writing(stream)
    a.allocation.before_reading(stream)
    bt.allocation.before_reading(stream)
    sides = c.rows, c.cols, a.cols
    if max(sides) <= LONGEST_SIDE:
        _launch(card, stream, c, a, bt, accumulate)
        return
    for rows, cols, depth in itertools.product(*(bands(n, LONGEST_SIDE) for n in sides)):
        windows = c.window(rows, cols), a.window(rows, depth), bt.window(cols, depth)
        _launch(card, stream, *windows, accumulate or depth.start > 0)


def is_aligned(block: DeviceBlock) -> bool:
    """Whether its rows can be read 16 bytes at a time."""
    return (
        block.address % 16 == 0 and block.pitch % 2 == 0 and block.pitch >= limb_count(block.cols)
    )


def _loadable(card: Card, stream: Stream, block: DeviceBlock) -> DeviceBlock:
    """The block itself if the kernels can read it where it lies, or else an aligned copy."""
    if is_aligned(block):
        return block
    aligned = card.allocate(stream, block.rows, block.cols)
    card.write(stream, "copy_limbs", aligned, block)
    return aligned


def _launch(
    card: Card, stream: Stream, c: DeviceBlock, a: DeviceBlock, bt: DeviceBlock, accumulate: bool
) -> None:
    shape, family = (c.rows, a.cols, c.cols), settings.current().gpu_kernel

    def launch(clusters: bool) -> None:
        plan = card.products.plan(shape, family, clusters)
        record, sliced = card.records[plan.kernel], plan.slices > 1
        if sliced and not accumulate:
            card.write(stream, "fill_constant", c, 0)
        common = c.view(), plan.steps, plan.slices, plan.group_height, int(accumulate or sliced)
        if plan.kernel in MMA_KERNELS:
            card.launch(stream, plan.kernel, plan.blocks, a.view(), bt.view(), *common)
            return
        a_map = _tensor_map(a, record.tile_depth, record.tile_rows)
        bt_map = _tensor_map(bt, record.tile_depth, record.tile_cols // record.cluster)
        card.launch(stream, plan.kernel, plan.blocks, a_map, bt_map, *common)

    card.trying_clusters(launch)


def _tensor_map(block: DeviceBlock, box_cols: int, box_rows: int) -> driver.Handle:
    row_bytes = 8 * limb_count(block.cols)
    return driver.swizzled_byte_map(
        block.address, row_bytes, block.rows, 8 * block.pitch, box_cols // 8, box_rows
    )
