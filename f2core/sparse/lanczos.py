"""One run of block Lanczos on a sparse matrix B, on either backend.

It solves A x = Bᵀ D (B y + b) for a random y, where A = Bᵀ D B, with E as a preconditioner. D and E
are random and symmetric. So most sums of the columns of x + y are uniformly random solutions of
B z = b, or with no b, of B z = 0.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np

from f2core.algebra.internals import from_block
from f2core.algebra.matrix import Matrix
from f2core.backends import cpu
from f2core.backends.operations.lanczos import OVERLAP_ROWS, WIDTH, Recur
from f2core.backends.protocol import Backend, transposed
from f2core.base import progress, settings
from f2core.base.blocks import B, HostBlock, bands
from f2core.base.sparse_rows import SparseRows
from f2core.engine import plans
from f2core.engine.executor import Executor, Job
from f2core.engine.plans import GpuState, Plan
from f2core.interop.conversion import generator_key
from f2core.sparse import mixing

if TYPE_CHECKING:
    from f2core.backends.gpu.backend import GpuBackend

CPU_GATHER_SECONDS = 1.5e-9  # of one row of a block, on one thread
DENSE_PRODUCTS_IN_A_STEP = 6
# A GPU is given steps without a wait between them, as long as they gather no more rows than this.
MOST_QUEUED_STEPS, MOST_QUEUED_GATHERS = 16, 1 << 30


class Problem(NamedTuple):
    matrix: SparseRows
    transpose: SparseRows
    key: int
    power: int  # D and E are this odd power of sparse matrices
    right: HostBlock | None = None  # b, padded to WIDTH columns


class State(NamedTuple):
    """Between two steps. The names are those of `operations/lanczos.py`."""

    dimensions: int  # that are done
    overlaps: HostBlock
    v: HostBlock
    p: HostBlock
    x: HostBlock  # with y added


class Span(NamedTuple):
    """What a run ends with. The first WIDTH vectors are x + y, and the others correct them."""

    vectors: Matrix  # in columns
    images: Matrix  # under B


# Is called between steps, with a function that fetches the state.
Observer = Callable[[Callable[[], State]], None]


def run(problem: Problem, start: State | None = None, observer: Observer | None = None) -> Span:
    return Executor().run(_Job(problem, start, observer))


class _Job(Job[Span]):
    uses_rates = False

    def __init__(self, problem: Problem, start: State | None, observer: Observer | None) -> None:
        self.problem, self.start, self.observer = problem, start, observer
        self.steps = math.ceil(min(problem.matrix.rows, problem.matrix.cols) / WIDTH)
        self.gathers = 2 * len(problem.matrix.columns)  # in a step

    def cpu_seconds(self) -> float:
        volume = DENSE_PRODUCTS_IN_A_STEP * self.problem.matrix.cols * WIDTH**2
        sparse = self.gathers * CPU_GATHER_SECONDS / cpu.thread_count()
        return self.steps * (cpu.estimate_dense_seconds(volume) + sparse)

    def plan_gpu(self, gpu: GpuState) -> Plan:
        return plans.sparse_steps(self.steps, self.gathers * WIDTH, gpu)

    def run_in_place(self, executor: Executor) -> Span:
        return self._run_on(cpu.BACKEND, 1)

    def run_on_gpu(self, plan: Plan, executor: Executor, gpu: "GpuBackend") -> Span:
        # Steps that are queued past the end are wasted, so a short run queues few.
        queued = min(MOST_QUEUED_STEPS, MOST_QUEUED_GATHERS // (self.gathers + 1), self.steps // 8)
        return self._run_on(gpu, max(queued, 1))

    def _run_on(self, backend: Backend[Any], queued: int) -> Span:
        most = min(self.problem.matrix.rows, self.problem.matrix.cols)
        with progress.track("block Lanczos", most) as report, settings.override(progress=False):
            iteration = _Iteration(backend, self.problem, self.start)
            while iteration.advance(queued):
                if iteration.dimensions > most:
                    raise RuntimeError(
                        "block Lanczos has gone past the matrix's rank, so some product was "
                        "wrong: the machine or f2core has a fault"
                    )
                if self.observer:
                    self.observer(iteration.state)
                if report:
                    report(iteration.dimensions)
            return iteration.span()


class _Iteration(Generic[B]):
    def __init__(self, backend: Backend[B], problem: Problem, start: State | None) -> None:
        rows, cols = problem.matrix.rows, problem.matrix.cols
        d, e = (
            mixing.symmetric(size, generator_key(tag << 64 | problem.key))
            for tag, size in ((1, rows), (2, cols))
        )
        self.backend = backend
        self.times_b, self.times_b_transposed = map(backend.sparse_product, problem[:2])
        self.times_d, self.times_e = (mixing.power(backend, m, problem.power) for m in (d, e))
        self.image, self.mixed = backend.empty(rows, WIDTH), backend.empty(rows, WIDTH)
        self.av, self.eav = backend.empty(cols, WIDTH), backend.empty(cols, WIDTH)
        if start is None:
            self._begin(problem)
        else:
            self.overlaps, self.v, self.p, self.x = map(backend.from_host, map(_copied, start[1:]))
        self.dimensions = start.dimensions if start else 0
        self.ranks = backend.from_host(HostBlock(np.array([[self.dimensions, 0]], np.uint64), 128))
        # The transposes of v and E A v, and their products with A v.
        self.both, self.grams = backend.empty(2 * WIDTH, cols), backend.empty(2 * WIDTH, WIDTH)

    def _begin(self, problem: Problem) -> None:
        backend, cols = self.backend, problem.matrix.cols
        self.x, self.v = backend.random(cols, WIDTH, problem.key), backend.empty(cols, WIDTH)
        self.p = backend.constant(cols, WIDTH, 0)
        self._apply(self.v, self.x, backend.from_host(problem.right) if problem.right else None)
        self.overlaps = backend.constant(OVERLAP_ROWS, WIDTH, 0)
        of_v, _, unused = map(self.overlaps.row_window, bands(OVERLAP_ROWS, WIDTH))
        rows = transposed(backend, self.v)
        backend.multiply(of_v, rows, self.av, b_transposed=False, accumulate=False)
        backend.copy(unused, backend.constant(1, WIDTH, 1))

    def advance(self, steps: int) -> bool:
        """False once the run has reached its end."""
        backend, blocks = self.backend, (self.eav, self.v, self.p, self.x)
        upper, lower = map(self.both.row_window, bands(2 * WIDTH, WIDTH))
        for _ in range(steps):
            self._apply(self.eav, self.v)
            backend.transpose(lower, self.eav)
            backend.transpose(upper, self.v)
            backend.multiply(self.grams, self.both, self.av, b_transposed=False, accumulate=False)
            backend.run(Recur(self.grams, self.overlaps, self.ranks, *blocks))
        self.dimensions, last_rank = backend.to_host(self.ranks).limbs[0].tolist()
        return bool(last_rank)

    def state(self) -> State:
        """On the CPU its blocks are the live ones, and change with the next step."""
        blocks = map(self.backend.to_host, (self.overlaps, self.v, self.p, self.x))
        return State(self.dimensions, *blocks)

    def span(self) -> Span:
        backend = self.backend
        del self.both, self.p, self.av, self.mixed
        vectors = backend.empty(self.v.rows, 3 * WIDTH)
        for part, block in zip(bands(3 * WIDTH, WIDTH), (self.x, self.v, self.eav), strict=True):
            backend.copy(vectors.column_window(part.start, part.stop), block)
        images = backend.empty(self.image.rows, 3 * WIDTH)
        self.times_b(images, vectors)
        return Span(from_block(backend.to_host(vectors)), from_block(backend.to_host(images)))

    def _apply(self, target: B, source: B, right: B | None = None) -> None:
        """Sets `av` to A source + Bᵀ D right, and the target to E times that."""
        self.times_b(self.image, source)
        if right:
            self.backend.add(self.image, self.image, right)
        self.times_d(self.mixed, self.image)
        self.times_b_transposed(self.av, self.mixed)
        self.times_e(target, self.av)


def _copied(block: HostBlock) -> HostBlock:
    """If a GPU fails, the CPU starts again from the same state."""
    return HostBlock(np.array(block.limbs), block.cols)
