"""Powers of a square storage, by squaring and multiplying from the exponent's top bit down."""

import functools
from collections.abc import Callable
from typing import Any

from f2core.backends import cpu
from f2core.backends.protocol import Backend, Gpu
from f2core.base import progress
from f2core.engine import elimination
from f2core.engine.executor import Executor
from f2core.engine.products import Product
from f2core.engine.route import Plan, Route, Work
from f2core.engine.storage import Storage

# Queued GPU work is waited for this often, so that progress is true and Ctrl-C leaves little.
VOLUME_BETWEEN_WAITS = 2**48


def power(base: Storage, exponent: int) -> Storage:
    """`base` is upright."""
    size, cols = base.shape
    if size != cols:
        raise ValueError(
            f"only a square matrix has powers and an inverse, not one of shape {base.shape}"
        )
    executor = Executor()
    if exponent < 0:
        base, exponent = elimination.inverse(base, executor), -exponent
    if exponent == 0:
        return Storage(base.backend, base.backend.identity(size))
    squarings = [step for bit in bin(exponent)[3:] for step in (True, False)[: 1 + int(bit)]]
    result, done = base.share(), 0
    with progress.track("matrix power", len(squarings)) as report:
        while done < len(squarings):
            result, done = executor.run(_RestOfPower(base, result, squarings, done, report))
    return result


class _RestOfPower:
    """The job of going on from `result`, the power after `done` steps.

    A GPU that holds the matrices takes all the steps that are left. Any other route takes one, and
    the choice is made again, since a sparse matrix fills in as it is squared. Gives the new result
    and the steps done.
    """

    can_start_again = True

    def __init__(
        self,
        base: Storage,
        result: Storage,
        squarings: list[bool],
        done: int,
        report: Callable[[int], object] | None,
    ) -> None:
        self.base, self.result, self.report = base, result, report
        self.squarings, self.done = squarings, done
        size = base.block.rows
        work = Work("power", (size, size, size), True) if base.is_resident else self.step.work
        self.work = work._replace(operation="power", products=len(squarings) - done)

    @functools.cached_property
    def step(self) -> Product:
        """The next product. The base goes on the left, where the CPU profits if it is sparse."""
        left = self.result if self.squarings[self.done] else self.base
        out = Storage(cpu.BACKEND, cpu.BACKEND.empty(*left.shape))
        return Product(out, left, self.result)

    def cpu_seconds(self) -> float:
        return self.step.cpu_seconds()

    def run_in_place(self, plan: Plan, executor: Executor) -> tuple[Storage, int]:
        if plan.route is Route.RESIDENT:
            return self._finish_on(self.base.backend)
        self.step.run_in_place(plan, executor)
        return self._after_one_step()

    def run_on_gpu(self, plan: Plan, executor: Executor, gpu: Gpu[Any]) -> tuple[Storage, int]:
        if plan.route is Route.THROUGH_GPU:
            result, done = self._finish_on(gpu)
            return result.to(cpu.BACKEND), done
        self.step.run_on_gpu(plan, executor, gpu)
        return self._after_one_step()

    def _after_one_step(self) -> tuple[Storage, int]:
        if self.report:
            self.report(self.done + 1)
        return self.step.out, self.done + 1

    def _finish_on(self, backend: Backend[Any]) -> tuple[Storage, int]:
        result = self.result.to(backend).block
        base = result if self.done == 0 else self.base.to(backend).block
        steps_between_waits = 1 + VOLUME_BETWEEN_WAITS // max(base.rows, 1) ** 3
        for step in range(self.done, len(self.squarings)):
            if step > self.done and (step - self.done) % steps_between_waits == 0:
                backend.synchronize()
            left, right = result if self.squarings[step] else base, result
            result = backend.empty(base.rows, base.rows)
            backend.multiply(result, left, right, b_transposed=False, accumulate=False)
            del left, right
            if self.report:
                self.report(step + 1)
        return Storage(backend, result), len(self.squarings)
