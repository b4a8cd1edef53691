"""Products and eliminations of host matrices that do not fit in the GPU's memory."""

import contextlib
import contextvars
import gc
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.backends import gpu
from f2core.backends.gpu.plan import offload_planner, rates, strassen_planner
from f2core.bench.checks import is_product
from f2core.engine.products import Product
from f2core.errors import CudaError
from profiles import PROFILES
from support import assert_holds, bits, product, textbook_rref

pytestmark = pytest.mark.gpu


@contextlib.contextmanager
def room_for(size):
    gc.collect()
    pool = gpu.get(0).device.pool
    used = pool.used_bytes()
    with f2core.config(device_memory=used + size):
        yield
    assert pool.used_bytes() == used


@pytest.fixture(params=["direct", "buffered"])
def crossing(request, monkeypatch):
    """Whether windows go straight to the copy engine, or through buffers in many bands."""
    direct = request.param == "direct"
    monkeypatch.setattr(offload_planner, "worth_pinning", lambda *_: direct)
    monkeypatch.setattr(
        "f2core.backends.gpu.runtime.transfer.SHORTEST_DIRECT_ROW_BYTES", 8 if direct else 2**40
    )
    monkeypatch.setattr("f2core.backends.gpu.runtime.transfer.BUFFER_BYTES", 20_000)


@pytest.fixture
def log(caplog):
    with caplog.at_level(logging.DEBUG, "f2core"):
        yield caplog


def assert_multiplies(shape, size, transposed, accumulate):
    rows, depth, cols = shape
    a, b, c = bits(rows, depth), bits(depth, cols), bits(rows, cols, 1)
    right, out = Matrix(np.ascontiguousarray(b.T)).T if transposed else Matrix(b), Matrix(c)
    with room_for(size):
        f2core.matmul(Matrix(a), right, out=out, accumulate=accumulate)
    assert_holds(out, product(a, b) ^ c * accumulate)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "shape", [(2101, 3003, 1907), (20_001, 70, 333), (130, 40_001, 67), (5, 500, 30_001)]
)
def test_products(crossing, log, shape, transposed, accumulate):
    assert_multiplies(shape, 400_000, transposed, accumulate)
    assert "streamed" in log.text


sides = st.integers(0, 700)


@given(st.tuples(sides, sides, sides), st.integers(20_000, 200_000), st.booleans(), st.booleans())
def test_any_shape_in_any_memory(shape, size, transposed, accumulate):
    assert_multiplies(shape, size, transposed, accumulate)


def test_tiles_use_strassen(monkeypatch, log):
    monkeypatch.setattr(strassen_planner, "SMALLEST_LEAF", 256)
    monkeypatch.setattr(offload_planner, "STRASSEN_GAIN", 1000)
    monkeypatch.setattr(rates, "product_rate", lambda facts: 1e12)
    assert_multiplies((4500, 8300, 4305), 9_000_000, False, False)
    assert "streamed" in log.text
    assert "Strassen" in log.text


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("shape", [(3301, 5703), (7001, 2100)])
def test_eliminations(crossing, log, profile, shape):
    entries = PROFILES[profile](*shape)
    (expected, expected_pivots), matrix = textbook_rref(entries), Matrix(entries)
    with room_for(2_000_000):
        (reduced, pivots), rank = f2core.rref(matrix), f2core.rank(matrix)
    assert (pivots.tolist(), rank) == (expected_pivots, len(expected_pivots))
    assert_holds(reduced, expected)
    assert_holds(matrix, entries)
    assert "streamed" in log.text


def test_a_mapped_wide_matrix_and_its_transpose(log, tmp_path):
    entries = PROFILES["scattered pivots"](900, 100_003)
    f2core.save(tmp_path / "a.f2", entries)
    matrix = f2core.load(tmp_path / "a.f2", mmap=True)
    with room_for(8_000_000):
        reduced, transposed = f2core.rref(matrix)[0], f2core.rref(matrix.T)[0]
    assert_holds(reduced, textbook_rref(entries)[0])
    assert_holds(transposed, textbook_rref(entries.T)[0])
    assert log.text.count("streamed by") == 1


@pytest.mark.parametrize("profile", ["dense", "last rows", "scattered pivots"])
@pytest.mark.parametrize("cols", [1, 130])
def test_a_matrix_so_tall_that_no_block_of_columns_fits(profile, cols):
    entries = PROFILES[profile](60_001, cols)
    with room_for(600_000):
        reduced, pivots = f2core.rref(entries)
        assert f2core.rank(entries) == len(pivots)
    assert_holds(reduced, textbook_rref(entries)[0])


def test_updates_that_outgrow_the_host_are_refused(monkeypatch):
    a = Matrix.random(4000, 4000, 1)
    monkeypatch.setattr("f2core.base.host_memory.USABLE_BYTES", 1_900_000)
    with (
        f2core.config(device_memory=1_500_000 + gpu.get(0).device.pool.used_bytes()),
        pytest.raises(MemoryError, match="bytes on the host"),
    ):
        f2core.rank(a)


def test_a_power_streams(log):
    a = bits(1500, 1500)
    with room_for(400_000):
        cube = Matrix(a) ** 3
    assert_holds(cube, product(product(a, a), a))
    assert log.text.count("streamed") == 2


@pytest.mark.parametrize("work", [lambda a: a @ a, lambda a: a**3, lambda a: f2core.rref(a)[0]])
def test_work_that_finds_the_gpu_fuller_than_planned_streams(monkeypatch, log, work):
    a, pool = Matrix.random(3000, 3000, 1), gpu.get(0).device.pool
    with f2core.config(backend="cpu"):
        expected = work(a)
    limit, allocate = pool.used_bytes() + 1_100_000, pool._try_to_allocate
    monkeypatch.setattr(pool, "available_bytes", lambda: limit - pool.used_bytes())
    monkeypatch.setattr(
        pool,
        "_try_to_allocate",
        lambda size, stream: allocate(size, stream) if size <= pool.available_bytes() else None,
    )
    assert work(a) == expected
    assert "streamed" in log.text


def test_an_empty_matrix_needs_no_memory():
    resident = Matrix.zeros(1000, 1000, device="cuda")
    with f2core.config(device_memory=1):
        assert f2core.rank(Matrix.zeros(0, 5)) == f2core.rank(Matrix.zeros(5, 0)) == 0
        assert Matrix.zeros(1000, 0) @ Matrix.zeros(0, 1000) == Matrix.zeros(*resident.shape)


@pytest.mark.real_gpu
def test_the_cpu_takes_what_would_crawl_through_too_little_memory(log):
    a = Matrix.random(8192, 8192, 1)
    with room_for(100_000), f2core.config(backend="auto", threads=1):
        square, rank = a @ a, f2core.rank(a)
    assert "streamed" not in log.text
    assert (square, rank) == (a @ a, f2core.rank(a))


def test_threads_take_turns_with_the_memory():
    a, b = bits(2101, 3003), bits(3003, 1907)
    with room_for(400_000), ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(contextvars.copy_context().run, f2core.matmul, a, b) for _ in range(4)]
    for job in jobs:
        assert_holds(job.result(), product(a, b))


@pytest.mark.parametrize("written", [False, True])
def test_a_failure_among_the_tiles_never_adds_twice(monkeypatch, written):
    from f2core.backends.gpu.runtime.transfer import Bus

    a, b, c = bits(2101, 3003), bits(3003, 1907), bits(2101, 1907)
    out, calls, name = Matrix(c), itertools.count(), "fetch" if written else "send"
    move = getattr(Bus, name)

    def fail_soon(*arguments):
        if next(calls) == 2:
            raise CudaError("the card fell off the bus")
        move(*arguments)

    monkeypatch.setattr(Bus, name, fail_soon)
    monkeypatch.setattr(Product, "cpu_seconds", lambda _: 1e9)
    expectation = pytest.raises(CudaError) if written else pytest.warns(RuntimeWarning)
    with room_for(400_000), f2core.config(backend="auto", threads=1), expectation:
        f2core.matmul(a, b, out=out, accumulate=True)
    if not written:
        assert_holds(out, product(a, b) ^ c)


@pytest.mark.parametrize(
    ("label", "work"), [("product", lambda a: a @ a), ("elimination", f2core.rref)]
)
def test_progress_is_reported_and_may_interrupt(label, work):
    a, seen = Matrix.random(4000, 4000, 1), []

    def watch(name, done, total):
        seen.append((name, done / total))
        if len(seen) == stop_at:
            raise KeyboardInterrupt

    with room_for(1_500_000), f2core.config(progress=watch):
        stop_at = 3
        with pytest.raises(KeyboardInterrupt):
            work(a)
        stop_at = seen.clear()
        work(a)
        gc.collect()
    assert seen == sorted(seen)
    assert (seen[-1], len(seen) > 3) == ((label, 1), True)
    assert a == Matrix.random(4000, 4000, 1)


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_blocks_of_a_real_size():
    a, b = Matrix.random(70_001, 60_003, 1), Matrix.random(60_003, 66_005, 2)
    with room_for(700 << 20):
        c = a @ b
        reduced, pivots = f2core.rref(c)
    assert is_product(c.to_limbs(), a.to_limbs(), b.to_limbs())
    assert len(pivots) == 60_003
    assert reduced == f2core.rref(c.to("cuda"))[0].to("cpu")


@pytest.mark.unsanitized
@pytest.mark.parametrize("work", ["a @ a", "f2core.rank(a)"])
@pytest.mark.real_gpu
def test_ctrl_c_stops_it(work):
    setup = "a = Matrix.random(160_000, 160_000, 1); Matrix.identity(2, device='cuda')"
    setup += "; from f2core.backends.gpu.plan import offload_planner"
    setup += "; offload_planner.worth_pinning = lambda *_: False"  # pinning cannot be stopped
    limited = f"with f2core.config(backend='cuda', device_memory=2**31): {work}"
    assert_interruptible(setup, limited)
