"""The product of two storages, on each route."""

import logging
import threading
from typing import Any

from f2core.backends import cpu
from f2core.backends.protocol import Gpu, HostProduct
from f2core.base import progress
from f2core.engine import pieces
from f2core.engine.executor import Executor, logger
from f2core.engine.route import Plan, Route, Work
from f2core.engine.storage import Storage, require_same_device

# No CPU takes as long over fewer bit products than this as a GPU takes to answer at all.
SMALL_VOLUME = 400**3
# The driver copies unpinned memory with one thread, which is slow from about this size.
LARGEST_UNPINNED_BYTES = 16 << 20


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
    result = Storage(a.backend, a.backend.empty(*check_operands(a, b)))
    Executor().run(Product(result, a, b))
    return result


class Product:
    """The job out = a @ b, or out += a @ b. Any of the three may be a window.

    Args:
        is_visible: The user can already see `out`, so a failure must not leave it half written.
        is_frugal: Keep temporaries to the size of a piece, even if no operand is a mapped file.
    """

    __slots__ = ("_keeps_out", "_written", "a", "accumulate", "b", "out", "work")

    def __init__(
        self,
        out: Storage,
        a: Storage,
        b: Storage,
        *,
        accumulate: bool = False,
        is_visible: bool = False,
        is_frugal: bool = False,
    ) -> None:
        self.out, self.a, self.b, self.accumulate = out, a, b, accumulate
        self._keeps_out = is_visible or accumulate
        self._written: threading.Event | None = None
        shape = out.block.rows, a.shape[1], out.block.cols
        if a.is_resident:
            self.work = Work("product", shape, True)
        else:
            is_oversized = is_frugal or pieces.is_oversized(a) or pieces.is_oversized(b)
            is_pinnable = _is_pinnable(a) and _is_pinnable(b) and _is_pinnable(out)
            self.work = Work(
                "product", shape, False, 1, a.transposed, b.transposed, is_oversized, is_pinnable
            )

    @property
    def can_start_again(self) -> bool:
        return not (self._keeps_out and self._written and self._written.is_set())

    def cpu_seconds(self) -> float:
        rows, depth, cols = self.work.shape
        if rows * depth * cols < SMALL_VOLUME:
            return 0
        if self.a.transposed:
            return cpu.estimate_dense_seconds(rows * depth * cols)
        return cpu.estimate_product_seconds(self.a.on_host, cols)

    def run_in_place(self, plan: Plan, executor: Executor) -> None:
        if plan.route is Route.IN_PIECES:
            return self._run_in_pieces(executor)
        a, b = self.a.upright(), self.b
        if plan.route is Route.CPU and logger.isEnabledFor(logging.DEBUG):
            logger.debug("product %s @ %s on cpu: %s", a.shape, b.shape, cpu.instruction_set())
        return a.backend.multiply(
            self.out.block, a.block, b.block, b_transposed=b.transposed, accumulate=self.accumulate
        )

    def run_on_gpu(self, plan: Plan, executor: Executor, gpu: Gpu[Any]) -> None:
        self._written = threading.Event()
        blocks = self.out.on_host, self.a.upright().on_host, self.b.on_host
        job = HostProduct(*blocks, self.b.transposed, self.accumulate, self._written)
        if plan.tiles:
            gpu.multiply_in_tiles(job, plan.tiles, cpu.copier())
        else:
            gpu.multiply_in_bands(job)

    def _run_in_pieces(self, executor: Executor) -> None:
        rows, depth, cols = self.work.shape
        with progress.in_stages("product", rows * depth * cols) as stage:
            for down, across, k_ranges in pieces.cut(self.work.shape):
                target = pieces.window(self.out, down, across)
                total = pieces.in_memory(target)
                for k_range in k_ranges or [range(0)]:
                    with stage(len(down) * len(k_range) * len(across)):
                        left = pieces.in_memory(pieces.window(self.a, down, k_range).upright())
                        right = pieces.in_memory(pieces.window(self.b, k_range, across))
                        adds = self.accumulate or k_range.start > 0
                        executor.run(Product(total, left, right, accumulate=adds))
                        del left, right  # so that the next pieces take their memory
                if total is not target:
                    cpu.BACKEND.copy(target.on_host, total.on_host)


def _is_pinnable(storage: Storage) -> bool:
    block = storage.on_host
    limbs = block.limbs
    return limbs.flags.c_contiguous and (
        block.region is not None or limbs.nbytes <= LARGEST_UNPINNED_BYTES
    )
