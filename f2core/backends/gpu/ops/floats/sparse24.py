"""Pruning, compression and the 2:4 sparse product. See cuda/common/sparse_layout.cuh.

A compressed matrix is a block with the dense matrix's shape and type, whose strides mean nothing.
"""

import numpy as np

from f2core.backends.gpu.ops.floats.call import Call
from f2core.backends.gpu.ops.floats.recipe import Recipe, has_aligned_rows, view
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.float_planner import LINE_BYTES, SparsePlan
from f2core.backends.gpu.plan.product_planner import GROUP_HEIGHT
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.base.float_blocks import FloatBlock

GROUP_BYTES = 8  # of a row, of which half are kept
STORED_ROWS = 16  # by a warp at a time: see cuda/pipeline/float_epilogue.cuh
SWIZZLED_LINES = 8  # after which the pattern of a box repeats


def prune(recipe: Recipe, target: FloatBlock, source: FloatBlock) -> None:
    (rows, cols), size = source.shape, source.entry_bytes
    groups = rows * planner.divide_up(cols * size, GROUP_BYTES)
    recipe.launch_over(f"sparse_prune_{size}", groups, view(target), view(source))


def compressed_bytes(device: Device, dense: FloatBlock) -> int:
    """With spare units, for the tallest tile to run on into."""
    (rows, cols), record = dense.shape, device.records[f"sparse_compress_{dense.entry_bytes}"]
    units = planner.tile_blocks(rows, cols, record)
    tallest = max(r.tile_rows for r in device.records.values() if r.name.startswith("sparse_"))
    return units and (units + tallest // record.tile_rows - 1) * record.tile_depth


def compress(call: Call, target: int, dense: FloatBlock) -> tuple[int, int] | None:
    """Returns where the first group with too many non-zeros starts, if there is one. This waits."""
    call.refuse_capture("compressing a matrix")
    device, stream, position = call.device, call.stream, np.full(1, -1, np.int64)
    record = device.records[f"sparse_compress_{dense.entry_bytes}"]
    with device:
        first_dense = transfer.upload_array(device, stream, position)
        if units := compressed_bytes(device, dense) // record.tile_depth:
            device.launch(stream, record.name, units, target, view(dense), first_dense.address)
        transfer.download_array(stream, position, first_dense.address)
    return None if position[0] < 0 else divmod(int(position[0]), dense.shape[1])


def expand(recipe: Recipe, dense: FloatBlock, a: FloatBlock) -> None:
    (rows, cols), record = a.shape, recipe.device.records[f"sparse_expand_{a.entry_bytes}"]
    recipe.launch(record.name, planner.tile_blocks(rows, cols, record), view(dense), a.address)


def multiply(
    recipe: Recipe, c: FloatBlock, a: FloatBlock, b: FloatBlock, bias: FloatBlock | None = None
) -> None:
    """c = a @ b + bias. The bias is a column, and needs a `c` of the inputs' type."""
    (rows, cols), depth = c.shape, b.shape[0]
    nothing = c.row_window(range(0))
    addend = bias._replace(shape=c.shape, strides=(bias.strides[0], 0)) if bias else nothing
    if 0 in (rows, depth, cols):
        recipe.copy(c, addend)
        return
    # Tensor cores transpose 16-bit entries only.
    by_rows = b.entry_bytes == 2 and has_aligned_rows(b)
    right = b if by_rows else recipe.with_aligned_rows(b.T).T
    form = f"{b.dtype}_by_{'rows' if by_rows else 'cols'}"
    shape = rows, depth, cols
    plan = recipe.planner.sparse(shape, form, recipe.family, recipe.clusters)
    adds_slices = recipe.clusters and recipe.planner.adds_slices(shape, plan, recipe.host_seconds)
    is_transposed = cols == 1 or abs(c.strides[0]) < abs(c.strides[1])
    if plan.slices > 1 and not adds_slices:
        # The slices lie the same way as c.
        target, addend = (c.T, addend.T) if is_transposed else (c, addend)
        height, width = target.shape
        slices = recipe.allocate((plan.slices * height, width), "float32")
        first, slice_bytes = slices.row_window(range(height)), height * slices.strides[0]
        _in_bands(recipe, plan, first.T if is_transposed else first, a, right, nothing, slice_bytes)
        recipe.add_slices(target, slices, addend, 1.0, float(bias is not None))
    else:
        _in_bands(recipe, plan, c, a, right, addend, 0)


def _in_bands(
    recipe: Recipe,
    plan: SparsePlan,
    c: FloatBlock,
    a: FloatBlock,
    b: FloatBlock,
    bias: FloatBlock,
    slice_bytes: int,
) -> None:
    """Each band keeps the whole product's kernel and slices, and so its bits."""
    record, rows, (depth, width) = recipe.device.records[plan.kernel], c.shape[0], b.shape
    for cols in recipe.planner.sparse_bands((rows, depth, width), record):
        if len(cols) < width:
            plan = recipe.planner.sparse_plan((rows, depth, len(cols)), record, plan.slices)
        target, right, addend = (block.column_window(cols) for block in (c, b, bias))
        _launch(recipe, plan, target, a, right, addend, slice_bytes)


def _launch(
    recipe: Recipe,
    plan: SparsePlan,
    c: FloatBlock,
    a: FloatBlock,
    b: FloatBlock,
    bias: FloatBlock,
    slice_bytes: int,
) -> None:
    record = recipe.device.records[plan.kernel]
    steps = planner.divide_up(b.shape[0], record.tile_depth)
    walk = steps, planner.divide_up(steps, plan.slices), GROUP_HEIGHT
    task = a.address, view(c), view(bias), slice_bytes, c.entry_bytes, *walk
    if not record.takes_tensor_maps:
        recipe.launch(plan.kernel, plan.blocks, *task, view(b))
        return
    is_row_major, loaded_cols = plan.kernel.endswith("_by_rows"), min(b.shape[1], record.tile_cols)
    if is_row_major or record.cluster > 1:  # it comes in squares, or in a share for each block
        granule = record.tile_depth if is_row_major else SWIZZLED_LINES * record.cluster
        loaded_cols = planner.divide_up(loaded_cols, granule) * granule
    if is_row_major:
        b_map = _tensor_map(b, record.tile_depth // record.cluster)
    else:
        b_map = _tensor_map(b.T, loaded_cols // record.cluster)
    # The copy engine stores whole chunks, even past the last column. Thin tiles do without it.
    is_mapped = has_aligned_rows(c) and plan.slices == 1 and record.most_resident == 1
    c_map = _tensor_map(c, STORED_ROWS) if is_mapped else b_map
    arguments = *task, b_map, c_map, int(is_mapped), loaded_cols
    recipe.launch(plan.kernel, plan.blocks, *arguments, cluster=1 if slice_bytes else plan.slices)


def _tensor_map(block: FloatBlock, box_rows: int) -> tuple[int, ...]:
    (rows, cols), pitch = block.shape, block.strides[0]
    return block.address, cols * block.entry_bytes, rows, pitch, LINE_BYTES, box_rows
