"""Queues the kernels for batches, and brings their small outcomes to the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.gpu.ops import workspaces
from f2core.backends.gpu.plan import batch_planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.arguments import NO_VIEW, BitView
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import Allocation, DeviceBlock
from f2core.backends.gpu.runtime.streams import Stream
from f2core.backends.operations.batch import Invert, Rank, Rref, Solve
from f2core.backends.operations.columns import ColumnLists, ColumnRanks, SolveInColumns

GOALS = Rank, Rref, Solve, Invert  # Goal in batch_goal.cuh


def eliminate(
    device: Device,
    op: Rank[DeviceBlock] | Rref[DeviceBlock] | Solve[DeviceBlock] | Invert[DeviceBlock],
) -> None:
    (rows, cols), count = op.shape, op.members
    plan = batch_planner.plan_members(rows, cols, inverts=isinstance(op, Invert))
    assert plan
    record = device.records[plan.kernel]
    blocks = batch_planner.elimination_blocks(plan, count, rows, record, device.facts)
    with device as streams:
        stream = streams.compute
        outcomes: NDArray[Any]
        match op:
            case Rank():
                views, outcomes = [NO_VIEW, NO_VIEW], op.ranks
            case Rref():
                views, outcomes = [zeroed(device, op.reduced), NO_VIEW], op.pivots
            case Solve():
                views, outcomes = [zeroed(device, op.x), op.b.read_on(stream)], op.solved
            case Invert():
                views, outcomes = [zeroed(device, op.inverses), NO_VIEW], op.invertible
        found = device.allocate_bytes(stream, outcomes.nbytes)
        arguments = [op.a.read_on(stream), rows, GOALS.index(type(op)), *views, found.address]
        if not (each := 8 * plan.workspace_limbs):
            device.launch(stream, plan.kernel, blocks, *arguments)
        elif grid := batch_planner.shared_grid(plan, blocks, record, device.facts):
            device.launch_shaped(stream, grid, *arguments, NO_VIEW)
        else:
            blocks = max(workspaces.affordable_bytes(device, blocks * each) // each, 1)
            own = device.allocate(stream, blocks, 8 * each)
            device.launch(stream, plan.kernel, blocks, *arguments, own.view())
        transfer.download_result(device, stream, outcomes, found.address)


def take_choices(
    device: Device, op: ColumnRanks[DeviceBlock] | SolveInColumns[DeviceBlock]
) -> None:
    rows, count = op.columns.cols, op.members
    kernel = batch_planner.basis_kernel("batch_columns", rows, device.facts)
    with device as streams:
        stream = streams.compute
        if isinstance(op.choices, ColumnLists):
            lists = transfer.upload_array(device, stream, padded := op.choices.padded())
            masks, address = (0, 0, count, padded.shape[1]), lists.address
        else:
            masks, address = op.choices.read_on(stream), 0
        found = device.allocate_bytes(stream, 2 * count)
        limbs, most = batch_planner.basis_limbs(rows, masks[3]), batch_planner.MOST_WORKSPACE_BYTES
        bases = workspaces.allocate(device, stream, kernel, count, limbs, most)
        views = NO_VIEW, NO_VIEW
        if isinstance(op, SolveInColumns):
            views = op.b.read_on(stream), zeroed(device, op.x)
        arguments = op.columns.read_on(stream), masks, address, *views, bases.view(), found.address
        workspaces.launch(device, stream, kernel, bases.rows, *arguments)
        fetch_outcomes(stream, op.ranks if isinstance(op, ColumnRanks) else op.solved, found)


def zeroed(device: Device, block: DeviceBlock) -> BitView:
    device.write(device.streams().compute, "fill_constant", block, 0)
    return block.view()


def fetch_outcomes(stream: Stream, target: NDArray[Any], source: Allocation) -> None:
    """They cross the bus as 16-bit numbers."""
    narrow = np.empty(target.shape, np.int16)
    transfer.download_array(stream, narrow, source.address)
    target[...] = narrow
