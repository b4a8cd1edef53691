"""Runs the search through connected clusters, a round at a time."""

import numpy as np

from f2core.backends.gpu.ops import workspaces
from f2core.backends.gpu.plan import proof_planner
from f2core.backends.gpu.plan.planner import WARP_THREADS
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.operations.clusters import SPLITS, WORDS, GrowClusters, Round, Walk
from f2core.backends.operations.exhaustive import Items


def grow(device: Device, op: GrowClusters) -> None:
    with device as streams:
        stream, width = streams.compute, op.tasks.shape[1]
        grid = proof_planner.cluster_grid(op.workspace_bytes(2), device.facts)
        each = proof_planner.step_seconds(op.node_visits, grid)
        own_bytes = 0 if grid.shared_bytes else op.workspace_bytes(4)
        in_block = grid.threads // WARP_THREADS
        # Each walker also has its places in the ring, and one among the words.
        block_bytes = in_block * (own_bytes + 4 * width * (4 + 2 * SPLITS))
        affordable = workspaces.affordable_bytes(device, grid.blocks * block_bytes)
        grid = grid._replace(blocks=max(min(grid.blocks, affordable // block_bytes), 1))
        walk = Walk(op, walkers := grid.blocks * in_block)
        tables, course = (
            transfer.upload_array(device, stream, a) for a in (op.tables, walk.course)
        )
        ring = transfer.upload_array(
            device, stream, op.tasks, walk.ring_size * width - op.tasks.size
        )
        words = device.allocate_bytes(stream, 4 * walk.word_rows * (1 + op.weight))
        own = device.allocate(stream, walkers, 8 * own_bytes) if own_bytes else None
        workspace = own.view() if own else grid.shared_bytes // in_block
        addresses = tables.address, course.address, ring.address, words.address

        def play(plan: Round) -> None:
            device.launch_shaped(stream, grid, *addresses, *plan, workspace)
            transfer.download_array(stream, walk.course, course.address)

        def read(address: int, rows: range, items: int) -> Items:
            array = np.empty((len(rows), items), np.int32)
            transfer.download_array(stream, array, address + 4 * items * rows.start)
            return array

        walk.run(int(proof_planner.CLUSTER_ROUND_SECONDS / each) + 4 * op.weight, play)
        found = read(words.address, range(walk.course[WORDS]), 1 + op.weight)
        walk.finish(lambda rows: read(ring.address, rows, width), found)
