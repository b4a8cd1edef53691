"""The search through connected clusters, with a warp for each task."""

from typing import TYPE_CHECKING

from f2core.backends.gpu.plan import proof_planner
from f2core.backends.gpu.plan.planner import WARP_THREADS
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.clusters import GrowClusters
from f2core.backends.protocol import DeviceFacts

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device

CALL_SECONDS = 3e-3  # most of which are the rounds that make tasks for every warp


def _estimate(op: GrowClusters, facts: DeviceFacts) -> Estimate:
    grid = proof_planner.cluster_grid(op.workspace_bytes(2), facts)
    each = proof_planner.step_seconds(op.node_visits, grid)
    return Estimate(CALL_SECONDS + op.work * each / (grid.blocks * grid.threads / WARP_THREADS))


def _run(device: "Device", op: GrowClusters) -> None:
    from f2core.backends.gpu.ops import clusters

    clusters.grow(device, op)


METHODS = [Method(GrowClusters, _estimate, _run)]
