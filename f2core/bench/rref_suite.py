"""Row reduction: on the CPU beside M4RI, and resident on the GPU."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from f2core import io
from f2core.algebra import linalg, solving
from f2core.algebra.echelon import pivot_columns
from f2core.algebra.factorization import factor
from f2core.algebra.matrix import Matrix
from f2core.backends import cpu
from f2core.base import settings
from f2core.base.blocks import Indices
from f2core.bench import memory, peers
from f2core.bench.measurement import Measurement, Timing, on_threads, ratio, time_calls
from f2core.engine import system

CPU_SIZES, GPU_SIZES = (1024, 4096, 8192), (8192, 32768)
LARGEST_SERIAL_SIZE, LARGEST_STRUCTURED_SIZE = 8192, 32768
# The shapes of a surface code's detector error model, and of a step in an Adams resolution.
DECODING_SHAPE, TOPOLOGY_SHAPE = (336, 5473), (3055, 1_770_153)
THIN_SHAPE = 2048, 524_288
ONES_PER_COLUMN = 3
SAMPLED_ROWS = 64


def run_on_cpu(sizes: Sequence[int] | None, files: Sequence[str]) -> Iterator[Measurement]:
    with settings.config(backend="cpu"):
        for size in sizes or CPU_SIZES:
            yield from _beside_m4ri("full rank", Matrix.random(size, size))
            yield from _beside_m4ri("half rank", _half_rank(size, "cpu"))
            yield _beside_product(Matrix.random(size, size))
            yield _first_solve(Matrix.random(size, size))
        yield from _ordered_statistics()
        yield from _other_matrices("cpu", files, with_long_ones=not sizes)


def run_on_gpu(sizes: Sequence[int] | None, files: Sequence[str]) -> Iterator[Measurement]:
    for size in sizes or GPU_SIZES:
        yield from _reduce_and_rank("full rank", Matrix.random(size, size, device="cuda"))
        yield from _reduce_and_rank("half rank", _half_rank(size, "cuda"))
        if size <= LARGEST_STRUCTURED_SIZE:
            yield _invert(size)
            yield _first_solve(Matrix.random(size, size, device="cuda"))
            order = np.random.default_rng().permutation(size)
            yield _beside_dense("permutation", Matrix.identity(size, device="cuda")[order])
            yield _beside_dense("sparse code", _sparse_code(size // 2 + 1, size).to("cuda"))
    yield from _other_matrices("cuda", files, with_long_ones=not sizes)


def _half_rank(size: int, device: str) -> Matrix:
    left = Matrix.random(size, size // 2, device=device)
    return left @ Matrix.random(size // 2, size, device=device)


def _sparse_code(rows: int, cols: int) -> Matrix:
    """A few ones at random in each column."""
    generator, transposed = np.random.default_rng(), Matrix.zeros(cols, rows)
    for _ in range(ONES_PER_COLUMN):
        transposed += Matrix.identity(rows)[generator.integers(0, rows, cols)]
    return transposed.T + Matrix.zeros(rows, cols)


def is_reduced_form(a: Matrix, reduced: Matrix, pivots: Indices) -> bool:
    """A certificate that rests on products alone, apart from a sample of the leading zeros."""
    rank = len(pivots)
    top, basis = reduced[:rank], a[:, pivots]
    identity = Matrix.identity(rank, device=a.device)
    sample = np.random.default_rng().permutation(rank)[:SAMPLED_ROWS]
    in_echelon_form = (
        bool(np.all(np.diff(pivots) > 0))
        and reduced[rank:].count_nonzero() == 0
        and top[:, pivots] == identity
        and all(top[row].argmax() == pivots[row] for row in sample)
    )
    if not in_echelon_form or basis @ top != a:
        return False
    # The rows of `top` span those of `a`. An invertible minor shows that they span no more.
    minor = basis[pivot_columns(basis.T)]
    return len(minor) == rank and bool(solving.inv(minor) @ minor == identity)


def _result(
    case: str, a: Matrix, timing: Timing, correct: bool, **notes: float | str
) -> Measurement:
    rows, cols = a.shape
    label, size = (case, rows) if rows == cols else (f"{case}, {rows}x{cols}", 0)
    return Measurement(label, size, timing.seconds, timing.first_seconds, correct, notes=notes)


def _time_rref(*matrices: Matrix) -> list[Timing]:
    return time_calls(
        *(functools.partial(linalg.rref, m) for m in matrices), finish=system.synchronize
    )


def _reduce(case: str, a: Matrix) -> Measurement:
    extra = memory.peak_matrices(lambda: linalg.rref(a), a)
    (timing,) = _time_rref(a)
    correct = is_reduced_form(a, *timing.result)
    return _result(case, a, timing, correct, rank=len(timing.result[1]), **extra)


def _reduce_and_rank(kind: str, a: Matrix) -> Iterator[Measurement]:
    yield (reduction := _reduce(f"rref, {kind}", a))
    (timing,) = time_calls(functools.partial(linalg.rank, a))
    yield _result(f"rank, {kind}", a, timing, timing.result == reduction.notes["rank"])


def _invert(size: int) -> Measurement:
    while not linalg.det(a := Matrix.random(size, size, device="cuda")):
        pass
    (timing,) = time_calls(functools.partial(solving.inv, a), finish=system.synchronize)
    return _result("inv", a, timing, timing.result @ a == Matrix.identity(size, device="cuda"))


def _first_solve(a: Matrix) -> Measurement:
    b = a @ Matrix.random(len(a), 1, device=a.device)
    ours, plain = time_calls(
        lambda: factor(a).solve(b), lambda: solving.solve(a, b), finish=system.synchronize
    )
    correct = a @ ours.result == b
    return _result("first factor(a).solve(b)", a, ours, correct, times_solve=ratio(ours, plain))


def _beside_product(a: Matrix) -> Measurement:
    ours, product = time_calls(lambda: linalg.rref(a), lambda: a @ a)
    correct = is_reduced_form(a, *ours.result)
    return _result("rref beside a product", a, ours, correct, products=ratio(ours, product))


def _thin_pivots(device: str) -> Matrix:
    """A random square, with zero columns between its own."""
    (rows, cols), step = THIN_SHAPE, THIN_SHAPE[1] // THIN_SHAPE[0]
    columns = Matrix.zeros(cols, rows, device=device)
    columns[::step] = Matrix.random(rows, rows, device=device)
    return columns.T + Matrix.zeros(rows, cols, device=device)


def _repeated_columns(device: str) -> Matrix:
    rows, cols = THIN_SHAPE
    square = Matrix.random(rows, rows, device=device)
    return Matrix(square[:, np.arange(cols) // (cols // rows)])


def _beside_dense(case: str, a: Matrix) -> Measurement:
    ours, dense = _time_rref(a, Matrix.random(*a.shape, device=a.device))
    correct = is_reduced_form(a, *ours.result)
    return _result(case, a, ours, correct, rank=len(ours.result[1]), times_dense=ratio(ours, dense))


def _other_matrices(
    device: str, files: Sequence[str], with_long_ones: bool
) -> Iterator[Measurement]:
    for path in files:
        yield _beside_dense("file", io.load(path, device=device))
    if with_long_ones:
        yield _beside_dense("thin pivots", _thin_pivots(device))
    if with_long_ones and device != "cpu":
        yield _beside_dense("repeated columns", _repeated_columns(device))
    for shape in (TOPOLOGY_SHAPE, TOPOLOGY_SHAPE[::-1]) if with_long_ones else ():
        yield _reduce("rref", Matrix.random(*shape, device=device))


def _beside_m4ri(kind: str, a: Matrix) -> Iterator[Measurement]:
    serial = len(a) <= LARGEST_SERIAL_SIZE
    counts = sorted({cpu.thread_count(), *([1] if serial else [])})
    ours = [on_threads(count, lambda: linalg.rref(a)) for count in counts]
    extras = [memory.peak_matrices(work, a) for work in ours]
    with contextlib.ExitStack() as stack:
        routines = stack.enter_context(peers.m4ri_reductions(a)) if serial else []
        timings = time_calls(*ours, *routines)
    m4ri = min(timings[len(ours) :], key=lambda timing: timing.seconds, default=None)
    for count, timing, notes in zip(counts, timings, extras, strict=False):
        if m4ri:
            notes["times_m4ri"] = ratio(m4ri, timing)
        correct = is_reduced_form(a, *timing.result)
        case = f"rref, {kind}, {count} thread{'s' * (count > 1)}"
        yield _result(case, a, timing, correct, **notes)
    if m4ri:
        yield _result(f"peer: M4RI, {kind}", a, m4ri, m4ri.result == len(timings[0].result[1]))


def _ordered_statistics() -> Iterator[Measurement]:
    """A new column order each call, with the reduced form put back in the original order."""
    generator = np.random.default_rng()
    for kind, a in (
        ("sparse", _sparse_code(*DECODING_SHAPE)),
        ("dense", Matrix.random(*DECODING_SHAPE)),
    ):

        def decode(a: Matrix = a) -> tuple[Indices, Matrix, Indices]:
            order = generator.permutation(a.shape[1])
            factors = factor(a, column_order=order)
            return order, factors.rref, factors.pivots

        (timing,) = time_calls(decode)
        order, reduced, pivots = timing.result
        correct = is_reduced_form(a[:, order], reduced[:, order], np.argsort(order)[pivots])
        yield _result(f"new order, {kind}", a, timing, correct)
