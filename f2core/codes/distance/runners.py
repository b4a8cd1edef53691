"""Runs a slice of an exhaustive search: here, or shared among the workers of a Dask client."""

import dataclasses
import time
from typing import Any

import numpy as np

from f2core.backends.operations.exhaustive import Exhaust, Outcome
from f2core.engine import operations
from f2core.engine.storage import backend_for

PARTS_OF_A_SLICE = 4  # so that a worker that ends early soon gets a share of what others have left


def run_here(op: Exhaust, device: str = "cpu") -> Outcome:
    operations.run(op, backend_for(device))
    return op.outcome


def run_on(client: Any, op: Exhaust) -> Outcome:
    """A task is done only once its worker has answered. Dask repeats what a lost one held."""
    from distributed import wait

    from f2core.distributed import worker

    changes, end = worker.changed_settings(), time.perf_counter() + op.seconds
    threads = max(sum(client.nthreads().values()), 1)
    left = op.tasks
    outcomes: list[Outcome] = []
    pending: set[Any] = set()
    try:
        while True:
            is_first = not outcomes
            has_news = any(len(outcome.found) for outcome in outcomes)
            if len(left) and (is_first or not (has_news or time.perf_counter() >= end)):
                for tasks in op.divided(left, threads - len(pending)):
                    share = {"seconds": op.seconds / PARTS_OF_A_SLICE, "work": op.work / threads}
                    part = dataclasses.replace(op, tasks=tasks, outcome=Outcome(), **share)
                    pending.add(client.submit(worker.perform, run_here, changes, part, pure=False))
                left = left[:0]
            if not pending:
                break
            done, pending = wait(pending, return_when="FIRST_COMPLETED")
            outcomes += (new := client.gather(list(done)))
            left = np.concatenate([left, *(outcome.tasks for outcome in new)])
    finally:
        client.cancel(list(pending))
    found = np.concatenate([outcome.found for outcome in outcomes])
    op.outcome.settle(left, found, sum(outcome.work for outcome in outcomes))
    return op.outcome
