"""Runs a slice of an exhaustive search: here, or shared among the workers of a Dask client."""

import dataclasses
import math
import time
from typing import Any

import numpy as np

from f2core.backends.operations.exhaustive import Exhaust, Outcome, Tasks
from f2core.engine import operations
from f2core.engine.storage import backend_for

PARTS_OF_A_SLICE = 4  # so that a worker that ends early soon gets a share of what others have left
LATE_SECONDS = 0.5


def run_here(op: Exhaust, device: str = "cpu") -> Outcome:
    operations.run(op, backend_for(device))
    return op.outcome


def run_on(client: Any, deadline: float, op: Exhaust) -> Outcome:
    """A task is done only once its worker has answered. Dask repeats what a lost one held.

    Soon after the `deadline`, it stops waiting for workers that are busy or absent.
    """
    from distributed import wait

    from f2core.distributed import worker

    changes, end = worker.changed_settings(), time.perf_counter() + op.seconds
    threads = max(sum(client.nthreads().values()), 1)
    left = op.tasks
    outcomes: list[Outcome] = []
    pending: dict[Any, Tasks] = {}
    try:
        while True:
            seconds = min(op.seconds / PARTS_OF_A_SLICE, end - time.perf_counter())
            has_news = any(len(outcome.found) for outcome in outcomes)
            if len(left) and (not outcomes or (seconds > 0 and not has_news)):
                for tasks in op.divided(left, threads - len(pending)):
                    part = dataclasses.replace(
                        op, tasks=tasks, seconds=seconds, work=op.work / threads, outcome=Outcome()
                    )
                    pending[client.submit(worker.perform, run_here, changes, part, pure=False)] = (
                        tasks
                    )
                left = left[:0]
            if not pending:
                break
            patience = max(deadline - time.perf_counter(), 0) + LATE_SECONDS
            try:
                done = wait(
                    [*pending], None if math.isinf(patience) else patience, "FIRST_COMPLETED"
                ).done
            except TimeoutError:
                break
            outcomes += (new := client.gather([*done]))
            left = np.concatenate([left, *(outcome.tasks for outcome in new)])
            pending = {future: tasks for future, tasks in pending.items() if future not in done}
    finally:
        client.cancel([*pending])
    found = np.concatenate([outcome.found for outcome in outcomes] or [np.empty((0, 1), np.int32)])
    left = np.concatenate([left, *pending.values()])
    op.outcome.settle(left, found, sum(outcome.work for outcome in outcomes))
    return op.outcome
