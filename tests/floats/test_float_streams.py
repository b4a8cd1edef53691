"""Floating-point calls on another library's streams and in its CUDA graphs."""

import contextlib
import gc
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.backends import gpu
from f2core.base import dlpack, settings
from f2core.floats import Sparse24, device_array, prune24, sgemm
from other_library import Tensor, capture, new_stream
from support import bits, product

pytestmark = pytest.mark.gpu


@pytest.fixture
def stream(monkeypatch):
    """The other library's current stream in this thread. Other threads have the legacy stream."""
    number, owner = new_stream(), threading.current_thread()

    def current(*_):
        return number if threading.current_thread() is owner else dlpack.LEGACY_STREAM

    monkeypatch.setattr(dlpack, "current_stream", current)
    monkeypatch.setattr(dlpack, "current_streams", lambda _: {current()})
    return number


def integers(rows, cols, seed):
    return np.random.default_rng(seed).integers(-8, 9, (rows, cols)).astype(np.float32)


def on_gpu(array):
    with gpu.get(0).floats.call() as call:
        return device_array.wrap(call.open(array), 0)


def overwrite(tensor, values):
    sgemm(on_gpu(values), on_gpu(np.eye(values.shape[1], dtype=np.float32)), out=tensor.array)


def used_bytes():
    gc.collect()
    f2core.release_memory()
    return gpu.get(0).device.pool.used_bytes()


def test_results_pass_between_the_callers_stream_and_ours(stream):
    a, b = integers(70, 90, 1), integers(90, 70, 2)
    ours = sgemm(on_gpu(a), on_gpu(b))
    theirs = sgemm(ours, Tensor(on_gpu(a)))
    del ours
    pruned = prune24(theirs)
    sgemm(Tensor(on_gpu(a)), Tensor(on_gpu(integers(90, 90, 3))), out=theirs)
    with f2core.config(backend="cpu"):
        np.testing.assert_array_equal(pruned.to_numpy(), prune24(a @ b @ a))
    np.testing.assert_array_equal(theirs.to_numpy(), a @ integers(90, 90, 3))


def test_arrays_on_two_streams(stream, monkeypatch):
    values = integers(70, 90, 1), integers(90, 50, 2)
    (a, b), other = (Tensor(on_gpu(x)) for x in values), new_stream()
    monkeypatch.setattr(dlpack, "current_stream", lambda x: stream if x is a else other)
    np.testing.assert_array_equal(sgemm(a, b).to_numpy(), values[0] @ values[1])
    with capture(stream), pytest.raises(RuntimeError, match="must be on the capturing stream"):
        sgemm(a, b)


@pytest.mark.unsanitized
def test_a_graph_repeats_calls_on_new_entries_and_keeps_its_memory(stream):
    weights, left, start = prune24(integers(150, 2100, 1)), integers(40, 150, 2), used_bytes()
    s, a, x = Sparse24(weights), on_gpu(left), Tensor(on_gpu(np.zeros((2100, 3), np.float32)))
    with capture(stream) as graph:
        y = sgemm(a, s @ x, method="tensor")  # the second call has none of the library's arrays
        del s, a
    for seed in (3, 4):
        used_bytes()
        overwrite(x, values := integers(2100, 3, seed))
        graph.replay()
        np.testing.assert_array_equal(y.to_numpy(), left @ (weights @ values))
    del x, y
    assert used_bytes() > start
    graph.destroy()
    # The driver tells us from a thread of its own, so this asks many times.
    assert any(used_bytes() <= start or time.sleep(0.01) for _ in range(1000))


@pytest.mark.unsanitized
def test_a_graph_adds_slices_in_a_launch_of_its_own(stream, caplog):
    if gpu.get(0).facts.capability != (9, 0) or settings.current().gpu_kernel not in (
        None,
        "wgmma",
    ):
        pytest.skip("only the wgmma kernel has clusters")
    weights, values = prune24(integers(4096, 2100, 1)), integers(2100, 3, 2)
    s, x = Sparse24(weights), Tensor(on_gpu(values))
    with caplog.at_level(logging.DEBUG, "f2core"):
        eager = s @ x
        assert "float_add_slices" not in caplog.text
        with capture(stream) as graph:
            captured = s @ x
        assert "float_add_slices" in caplog.text
    graph.replay()
    for result in eager, captured:
        np.testing.assert_array_equal(result.to_numpy(), weights @ values)


@pytest.mark.unsanitized
def test_calls_that_wait_are_refused_and_the_capture_survives(stream):
    values = prune24(integers(20, 20, 1))
    a = on_gpu(values)
    with capture(stream) as graph:
        for attempt in (lambda: Sparse24(a), a.to_numpy):
            with pytest.raises(RuntimeError, match="cannot be captured in a CUDA graph"):
                attempt()
        y = sgemm(a, a)
    graph.replay()
    np.testing.assert_array_equal(y.to_numpy(), values @ values)


@pytest.mark.unsanitized
def test_no_call_disturbs_another_threads_capture(stream, monkeypatch):
    monkeypatch.setattr("f2core.backends.gpu.runtime.returned_memory.MOST_BLOCKS", 2)
    values, entries = prune24(integers(90, 90, 1)), bits(200, 200)
    a = Tensor(on_gpu(values))
    returned = [sgemm(a, a), Tensor(sgemm(a, a))]

    def work():
        returned.clear()
        for _ in range(5):
            result = Tensor(Sparse24(a) @ a)
        np.testing.assert_array_equal(result.array.to_numpy(), values @ values)
        np.testing.assert_array_equal(sgemm(values, values), values @ values)
        m = Matrix(entries, device="cuda")
        np.testing.assert_array_equal((m @ m).to_numpy(), product(entries, entries))
        f2core.release_memory()

    with capture(stream) as graph, ThreadPoolExecutor(1) as pool:
        first = sgemm(a, a)
        pool.submit(f2core.config(backend="cuda")(work)).result()
        second = sgemm(first, a)
    graph.replay()
    np.testing.assert_array_equal(second.to_numpy(), values @ values @ values)


@pytest.mark.unsanitized
@pytest.mark.parametrize(("threads", "captures"), [(1, False), (2, False), (1, True)])
def test_the_whole_context_is_waited_for_where_no_capture_can_break(
    stream, monkeypatch, threads, captures
):
    from f2core.backends.gpu.runtime import driver

    waits, lent = [], Tensor(on_gpu(integers(5, 5, 1)))
    monkeypatch.setattr(threading, "active_count", lambda: threads)
    monkeypatch.setattr(driver, "wait_for_context", lambda: waits.append("context"))
    with capture(stream) if captures else contextlib.nullcontext():
        del lent
        used_bytes()
    assert bool(waits) == (threads == 1 and not captures)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("writer", ["current", "legacy", "ours"])
def test_a_shared_array_is_read_after_writes_that_we_did_not_see(
    stream, monkeypatch, threads, writer
):
    from f2core.backends.gpu.runtime import driver

    monkeypatch.setattr(threading, "active_count", lambda: threads)
    values, device = integers(64, 64, 1), gpu.get(0).device
    shared = Tensor(on_gpu(0 * values))
    with ThreadPoolExecutor(1) as pool:  # its first call gets streams other than this thread's
        ours = pool.submit(device.streams).result().compute.number
    number = {"current": stream, "legacy": dlpack.LEGACY_STREAM, "ours": ours}[writer]
    with device:
        driver.upload(dlpack.Borrowed(shared).address, values.ctypes.data, values.nbytes, number)
    np.testing.assert_array_equal(shared.array.to_numpy(), values)


def test_returned_memory_is_used_again(stream, monkeypatch, pooled):
    monkeypatch.setattr("f2core.backends.gpu.runtime.returned_memory.MOST_BLOCKS", 4)
    values, addresses = integers(30, 30, 1), set()
    a = Tensor(on_gpu(values))
    used_bytes()
    for scale in range(30):
        result = Tensor(sgemm(a, a, alpha=scale))
        addresses.add(dlpack.Borrowed(result).address)
        np.testing.assert_array_equal(result.array.to_numpy(), scale * values @ values)
    assert len(addresses) < 10


def test_a_copy_through_dlpack_has_memory_of_its_own():
    array = on_gpu(integers(5, 7, 1))

    class Copying(Tensor):
        def __dlpack__(self, **options):
            return array.__dlpack__(**options, copy=True)

    assert dlpack.Borrowed(Copying(array)).address != dlpack.Borrowed(array).address
    np.testing.assert_array_equal(np.asarray(prune24(Copying(array))), prune24(np.asarray(array)))
