"""Products and powers of storages, each run where it belongs."""

import logging
import threading
from typing import Any

from f2core import cpu, dispatch, elimination, pieces, progress
from f2core.backend import Backend, HostProduct
from f2core.blocks import HostBlock
from f2core.dispatch import logger
from f2core.storage import Storage, require_same_device


def check_operands(a: Storage, b: Storage) -> tuple[int, int]:
    """The shape of a @ b."""
    (rows, depth), (b_rows, cols) = a.shape, b.shape
    if depth != b_rows:
        raise ValueError(
            f"cannot multiply shapes {a.shape} and {b.shape}: {depth} columns meet {b_rows} rows"
        )
    if a.backend is not b.backend:
        require_same_device(a, b)
    return rows, cols


def multiply(a: Storage, b: Storage) -> Storage:
    """`a` is upright, or oversized."""
    result = Storage(a.backend, a.backend.empty(*check_operands(a, b)))
    multiply_into(result, a, b, accumulate=False, visible=False)
    return result


def multiply_into(out: Storage, a: Storage, b: Storage, *, accumulate: bool, visible: bool) -> None:
    """As `multiply`, with `out` writable. `visible` says that the user can already see `out`."""
    backend = a.backend
    if backend is cpu.BACKEND:
        if pieces.is_oversized(a) or pieces.is_oversized(b):
            multiply_in_pieces(out, a, b, accumulate=accumulate)
            return
        if _multiply_through_gpu(out.block, a.block, b, accumulate, visible):
            return
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("product %s @ %s on cpu: %s", a.shape, b.shape, cpu.instruction_set())
    backend.multiply(out.block, a.block, b.block, b_transposed=b.transposed, accumulate=accumulate)


def multiply_in_pieces(out: Storage, a: Storage, b: Storage, *, accumulate: bool) -> None:
    """For host operands of any size, which may be windows, and either way up."""
    if not a.transposed and _multiply_through_gpu(out.block, a.block, b, accumulate, accumulate):
        return  # it cuts tiles of its own, and moves them while it works
    shape = rows, depth, cols = *a.shape, b.shape[1]
    with progress.in_stages("product", rows * depth * cols) as stage:
        for down, across, stretches in pieces.cut(shape):
            target = pieces.window(out, down, across)
            total = pieces.in_memory(target)
            for stretch in stretches or [range(0)]:
                with stage(len(down) * len(stretch) * len(across)):
                    left = pieces.in_memory(pieces.window(a, down, stretch).upright())
                    right = pieces.in_memory(pieces.window(b, stretch, across))
                    adds = accumulate or stretch.start > 0
                    multiply_into(total, left, right, accumulate=adds, visible=adds)
                    del left, right  # so that the next pieces take their memory
            if total is not target:
                cpu.BACKEND.copy(target.block, total.block)


def _multiply_through_gpu(
    out: HostBlock, a: HostBlock, b: Storage, accumulate: bool, visible: bool
) -> bool:
    """Whether a GPU has done the product."""
    card = dispatch.choose_gpu(a, out.cols)
    if card is None:
        return False
    job = HostProduct(out, a, b.block, b.transposed, accumulate, threading.Event())
    try:
        return card.multiply_host(job, cpu.copier(), lambda: dispatch.product_deadline(a, out.cols))
    except dispatch.GPU_FAILURES as error:
        if job.written.is_set() and visible:
            raise
        dispatch.fall_back(error)
        return False


def power(base: Storage, exponent: int) -> Storage:
    """Square and multiply, from the top bit down. `base` is upright."""
    size, cols = base.shape
    if size != cols:
        raise ValueError(
            f"only a square matrix has powers and an inverse, not one of shape {base.shape}"
        )
    if exponent < 0:
        base, exponent = elimination.inverse(base), -exponent
    if exponent == 0:
        return Storage(base.backend, base.backend.identity(size))
    # The base goes on the left, where the CPU profits if it is sparse.
    squarings = [step for bit in bin(exponent)[3:] for step in (True, False)[: 1 + int(bit)]]
    with progress.track("matrix power", len(squarings)) as report:
        return _PowerChain(base, squarings, report).run()


class _PowerChain:
    """A chain of products that moves from the host to a GPU, once, when that becomes faster."""

    # Queued GPU work is waited for this often, so that progress is true and Ctrl-C leaves little.
    VOLUME_BETWEEN_WAITS = 2**48

    def __init__(self, base: Storage, squarings: list[bool], report: Any) -> None:
        self.base, self.squarings, self.report = base, squarings, report

    def run(self) -> Storage:
        base, result = self.base, self.base.share()
        if base.backend is not cpu.BACKEND:
            return self._finish_on(base.backend, result, 0)
        may_move = True
        for done in range(len(self.squarings)):
            left = result if self.squarings[done] else base
            remaining = len(self.squarings) - done
            if may_move and (card := dispatch.choose_gpu(left.block, base.shape[0], remaining)):
                try:
                    return self._finish_on(card, result, done).to(cpu.BACKEND)
                except dispatch.GPU_FAILURES as error:
                    dispatch.fall_back(error)
                    may_move = False
            logger.debug("power step %d on cpu: %s", done, cpu.instruction_set())
            result = self._step(base, result, done)
        return result

    def _finish_on(self, backend: Backend[Any], result: Storage, first: int) -> Storage:
        result = result.to(backend)
        base = result if first == 0 else self.base.to(backend)
        steps_between_waits = 1 + self.VOLUME_BETWEEN_WAITS // max(base.shape[0], 1) ** 3
        for done in range(first, len(self.squarings)):
            if done > first and (done - first) % steps_between_waits == 0:
                backend.synchronize()
            result = self._step(base, result, done)
        return result

    def _step(self, base: Storage, result: Storage, done: int) -> Storage:
        backend, left = base.backend, result if self.squarings[done] else base
        block = backend.empty(*base.shape)
        backend.multiply(block, left.block, result.block, b_transposed=False, accumulate=False)
        if self.report:
            self.report(done + 1)
        return Storage(backend, block)
