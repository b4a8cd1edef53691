"""The search through connected clusters, in `native/proofs`."""

import numpy as np

from f2core.backends.cpu import Engine, thread_count
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.clusters import WORDS, GrowClusters, Round, Walk

VISIT_SECONDS, ROUND_SECONDS = 0.8e-9, 4e-3


def _estimate(op: GrowClusters, engine: Engine) -> Estimate:
    return Estimate(op.work * op.node_visits * VISIT_SECONDS / thread_count())


def _run(engine: Engine, op: GrowClusters) -> None:
    walk = Walk(op, walkers := thread_count())
    ring = np.empty((walk.ring_size, op.tasks.shape[1]), np.int32)
    ring[: len(op.tasks)] = op.tasks
    words = np.empty((walk.word_rows, 1 + op.weight), np.int32)
    tables = op.tables if op.tables.ctypes.data % 16 == 0 else op.tables.copy()  # read in quads

    def play(plan: Round) -> None:
        engine.grow_clusters(tables, walk.course, ring.ravel(), words.ravel(), *plan, walkers)

    # Each round starts by clearing a walker's memory.
    seconds = max(ROUND_SECONDS, 5 * VISIT_SECONDS * op.workspace_bytes(0))
    walk.run(int(seconds / (op.node_visits * VISIT_SECONDS)) + 4 * op.weight, play)
    walk.finish(lambda rows: ring[rows.start : rows.stop], words[: walk.course[WORDS]].copy())


METHODS = [Method(GrowClusters, _estimate, _run)]
