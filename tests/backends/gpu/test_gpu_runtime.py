"""Streams, pools, transfers, threads and processes on a real GPU."""

import gc
import logging
import queue
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.backends import gpu
from f2core.backends.gpu.plan import planner
from f2core.base import host_memory
from f2core.errors import CudaError
from kernel_names import PAIRED, SINGLE
from support import (
    assert_holds,
    bits,
    finish,
    product,
    run_python,
    start_python,
)

pytestmark = pytest.mark.gpu


@pytest.fixture
def gpu_device():
    return gpu.get(0).device


@pytest.fixture
def driver():
    from f2core.backends.gpu.runtime import driver

    return driver


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("left_edge", [64, 128])
def test_windows_multiply_in_place_and_spare_their_surroundings(left_edge, accumulate):
    entries = bits(4000, 5000)
    whole = Matrix(entries, device="cuda")
    block = whole._storage.block

    def window(top, rows, left, cols):
        part = block.row_window(range(top, top + rows)).column_window(left, left + cols)
        return part, entries[top : top + rows, left : left + cols]

    a, x = window(3, 2301, left_edge, 1088)
    b, y = window(2400, 1088, 64, 2624)
    c, z = window(5, 2301, 1984, 2624)  # an odd number of limbs, from an odd limb
    gpu.get(0).multiply(c, a, b, b_transposed=False, accumulate=accumulate)
    z[:] = product(x, y) ^ z * accumulate
    assert_holds(whole, entries)


def test_long_sides_are_cut_into_windows(gpu_device, monkeypatch):
    monkeypatch.setattr("f2core.backends.gpu.plan.product_planner.LONGEST_SIDE", 512)
    monkeypatch.setattr("f2core.backends.gpu.ops.product.LONGEST_SIDE", 512)
    plans = type(gpu_device.products)(gpu_device.facts, gpu_device.records)
    monkeypatch.setattr(gpu_device, "products", plans)
    a, b = bits(700, 1300), bits(1300, 1100)
    assert_holds(Matrix(a, device="cuda") @ Matrix(b, device="cuda"), product(a, b))


def test_a_refused_cluster_launch_uses_the_other_kernel(gpu_device, monkeypatch):
    if PAIRED not in gpu_device.records or f2core.base.settings.current().gpu_kernel not in (
        None,
        "wgmma",
    ):
        pytest.skip("only the wgmma kernel has clusters")
    launch, launched = gpu_device.launch, []

    def refuse_clusters(stream, kernel, *arguments):
        launched.append(kernel)
        if kernel == PAIRED:
            raise CudaError("refused")
        launch(stream, kernel, *arguments)

    monkeypatch.setattr(gpu_device, "launch", refuse_clusters)
    monkeypatch.setattr(gpu_device, "clusters_work", True)
    a, b = bits(3000, 2112), bits(2112, 4097)
    assert_holds(Matrix(a, device="cuda") @ Matrix(b.T.copy(), device="cuda").T, product(a, b))
    assert [name for name in launched if "product" in name] == [PAIRED, SINGLE]


@pytest.mark.parametrize("accumulate", [False, True])
def test_a_host_product_in_many_bands(monkeypatch, accumulate):
    monkeypatch.setattr(planner, "SMALLEST_BAND_BYTES", 1)
    a, b, c = bits(9001, 1050), bits(1050, 1200), bits(9001, 1200)
    out = f2core.matmul(a, b, out=Matrix(c), accumulate=accumulate)
    assert_holds(out, product(a, b) ^ c * accumulate)


def test_transfers_in_many_bands(monkeypatch):
    monkeypatch.setattr(planner, "LARGEST_BAND_BYTES", 4096)
    for entries in (bits(1001, 130), bits(1001, 1024)):
        assert_holds(Matrix(entries, device="cuda"), entries)


def test_a_resident_chain_moves_nothing_over_the_bus(driver, monkeypatch):
    def chain(device):
        a = Matrix.random(700, 700, 1, device=device)
        b = (a @ a.T + Matrix.identity(700, device=device)) ** 5 & a.copy()
        b[3:90, ::2] = a[::-1, 350:][:87]
        b[0, 0] = 1
        return f2core.matmul(b, a, out=b, accumulate=True)

    with monkeypatch.context() as patch:
        patch.setattr(driver, "upload", pytest.fail)
        patch.setattr(driver, "download", pytest.fail)
        result = chain("cuda")
    with f2core.config(backend="cpu"):
        assert result.to("cpu") == chain("cpu")


def test_the_kernel_is_logged(caplog):
    a = Matrix.identity(5, device="cuda")
    with caplog.at_level(logging.DEBUG, "f2core"):
        a @ a.T
    major = f2core.info()["gpus"][0]["capability"].split(".")[0]
    family = f2core.base.settings.current().gpu_kernel or {"8": "mma", "9": "wgmma"}.get(
        major, "int8"
    )
    assert re.search(rf"product_{family}\w* on cuda:0", caplog.text)


def test_mixed_devices_are_refused():
    here, there = Matrix.identity(3), Matrix.identity(3, device="cuda")
    for mix in (
        lambda: here @ there,
        lambda: there + here,
        lambda: here == there,
        lambda: f2core.matmul(there, there, out=here),
        lambda: there.__setitem__(slice(None), here),
    ):
        with pytest.raises(ValueError, match=r"different devices"):
            mix()
    with pytest.raises(f2core.BackendUnavailableError, match="no cuda:99"):
        here.to("cuda:99")
    assert (there @ there).to("cpu") == here


def test_a_product_needs_only_its_result_and_one_transpose(gpu_device):
    a, size = Matrix.random(4096, 4096, 1, device="cuda"), 4096 * 4096 // 8
    gc.collect()
    used = gpu_device.pool.used_bytes()
    with f2core.config(device_memory=used + size):
        a @ a.T
        with pytest.raises(MemoryError, match=f"needs {size} more bytes"):
            a @ a
    with f2core.config(device_memory=used + 2 * size):
        a @ a
    gc.collect()
    assert gpu_device.pool.used_bytes() == used


def test_a_loop_of_small_calls_asks_the_driver_for_no_memory(driver, monkeypatch, pooled):
    a, b = bits(300, 300), bits(300, 300, 1)
    left, right = Matrix(a, device="cuda"), Matrix(b, device="cuda")
    for turn in range(6):
        with monkeypatch.context() as patch:
            if turn > 2:
                patch.setattr(driver, "allocate", pytest.fail)
            result = left @ right + left
    assert_holds(result, product(a, b) ^ a)


def test_spare_memory_is_bounded_and_released(gpu_device, driver, pooled):
    def held():
        with gpu_device:
            return driver.pool_bytes(gpu_device.pool.handle, "USED_MEM_CURRENT")

    gc.collect()
    f2core.release_memory()
    before = held()
    matrices = [Matrix.zeros(1000 + i, 1024, device="cuda") for i in range(40)]
    del matrices
    assert 0 < held() - before < 9 * 1040 * 128
    f2core.release_memory()
    assert held() == before


def test_memory_that_one_stream_still_reads_is_not_reused_by_another():
    a = bits(200, 1024)
    source = Matrix(a, device="cuda")
    with ThreadPoolExecutor(1) as other:
        doomed = [source + Matrix.zeros(200, 1024, device="cuda")]
        reader = other.submit(lambda: doomed.pop() & source).result()
        noise = [Matrix.random(200, 1024, seed, device="cuda") for seed in range(3)]
        assert noise[0] != noise[1] != noise[2]
    assert_holds(reader, a)


@pytest.mark.real_gpu
def test_the_launcher_refuses_arguments_that_do_not_fit(gpu_device):
    view = gpu.get(0).empty(1, 64).view()
    with gpu_device as streams:
        for arguments in ((view,), (view, -1), (view, 2**64), (view[:3], 0), (0, 0), (view, "1")):
            with pytest.raises(TypeError, match="argument"):
                gpu_device.launch(streams.compute, "fill_constant", 1, *arguments)
        with pytest.raises(CudaError, match="cuLaunchKernelEx"):
            gpu_device.launch(streams.compute, "fill_constant", 0, view, 0)


@pytest.fixture
def calibrate(gpu_device, monkeypatch):
    """Measures afresh, with any pause of the host allowed for."""
    from f2core.backends.gpu.offload import calibration

    def calibrate(longest_queueing=9):
        monkeypatch.setattr(calibration, "LONGEST_QUEUEING_SECONDS", longest_queueing)
        monkeypatch.setattr(gpu.get(0), "calibration", calibration.Calibration())
        with f2core.config(backend="auto", threads=1):
            Matrix.random(1500, 1500, 1) @ Matrix.random(1500, 1500, 2)
        return {"product": gpu_device.facts.product_rate, "bus": gpu_device.facts.bus_rate}

    monkeypatch.setattr(gpu_device, "facts", gpu_device.facts._replace(product_rate=0, bus_rate=0))
    return calibrate


def test_the_route_follows_the_best_measurement(calibrate, driver, monkeypatch, caplog):
    def takes_gpu(seconds):
        monkeypatch.setattr(driver, "seconds_between", lambda *events: seconds)
        calibrate()
        caplog.clear()
        with f2core.config(backend="auto", threads=1), caplog.at_level(logging.DEBUG, "f2core"):
            Matrix.random(2048, 4096, 1) @ Matrix.random(4096, 2048, 2)
        return re.search(r"(product|upright)_\w+ on cuda:0", caplog.text) is not None

    assert [takes_gpu(seconds) for seconds in (1.0, 6e-5, 1.0)] == [False, True, True]


def test_measured_rates_are_near_the_truth(calibrate, driver):
    measured = calibrate()
    assert min(measured.values()) > 0
    assert measured == pytest.approx(getattr(driver, "RATES", measured))  # the simulator knows them


def test_a_measurement_that_may_have_waited_for_the_host_is_dropped(calibrate, driver, monkeypatch):
    monkeypatch.setattr(driver, "seconds_between", lambda *events: 1e-9)
    assert calibrate(longest_queueing=0) == {"product": 0, "bus": 0}


def test_exhausted_memory_leaves_the_library_usable(gpu_device, pooled):
    kept = Matrix.random(100, 100, 1, device="cuda")
    rows = gpu_device.facts.memory // 2**17
    with pytest.raises(MemoryError, match=f"needs {rows * 2**17} more bytes"):
        Matrix.zeros(rows, 2**20, device="cuda")
    assert_holds(kept @ kept, product(kept.to_numpy(), kept.to_numpy()))


def test_a_card_without_memory_pools_gets_plain_allocations(gpu_device, driver, monkeypatch):
    monkeypatch.setattr(driver, "create_pool", pytest.fail)
    virtual = type(gpu_device)(0, gpu_device.facts._replace(memory_pools=False))
    monkeypatch.setitem(gpu._backends, 0, type(gpu.get(0))(virtual))
    a, b = bits(300, 1100), bits(1100, 700)
    for device in ("cpu", "cuda"):
        assert_holds(Matrix(a, device=device) @ Matrix(b, device=device), product(a, b))
        assert f2core.rank(Matrix(a, device=device)) == 300
    f2core.release_memory()
    assert virtual.pool.used_bytes() == 0


@pytest.mark.real_gpu
def test_pools_are_reused_and_released(gpu_device, driver, pooled):
    from f2core.backends.gpu.runtime import pinning

    f2core.release_memory()
    pinned, reserved = (
        pinning.pinned_bytes(),
        driver.pool_bytes(gpu_device.pool.handle, "RESERVED_MEM_CURRENT"),
    )
    a = Matrix.random(16384, 16384, 1)
    assert pinning.pinned_bytes() == pinned
    for _ in range(3):
        a @ a
        assert pinning.pinned_bytes() == pinned + 2 * 2**25
    del a
    f2core.release_memory()
    assert pinning.pinned_bytes() == pinned
    assert host_memory.pool.idle_bytes() == 0
    assert driver.pool_bytes(gpu_device.pool.handle, "RESERVED_MEM_CURRENT") <= reserved


@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_sixteen_threads(where):
    shared = bits(3000, 3100)
    right = Matrix(shared, device=where)

    def work(seed):
        a = bits(100 + 37 * seed, 3000, seed)
        with f2core.config(backend="cuda"):
            results = [Matrix(a, device=where) @ right for _ in range(4)]
        return a, results

    with ThreadPoolExecutor(16) as pool:
        for a, results in pool.map(work, range(16)):
            expected = product(a, shared)
            for result in results:
                assert_holds(result, expected)


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_a_matrix_is_used_and_freed_on_other_threads_while_still_in_the_making():
    size, handed = 8192, queue.Queue()

    def make(seed):
        a = Matrix.random(size, size, seed, device="cuda")
        return a**13

    def produce():
        for seed in range(6):
            handed.put(make(seed))

    def consume():
        return [handed.get(timeout=60) ** 3 for _ in range(6)]

    with ThreadPoolExecutor(2) as pool:
        results = pool.submit(consume)
        pool.submit(produce).result()
    for seed, result in enumerate(results.result()):
        assert result == make(seed) ** 3


@pytest.mark.real_gpu
def test_threads_fill_different_rows_of_one_matrix():
    a, b = (Matrix.random(8192, 8192, seed, device="cuda") for seed in (1, 2))
    out = Matrix.zeros(8192, 8192, device="cuda")

    def fill(first):
        out[first : first + 512] = a[first : first + 512] @ b

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(fill, range(0, 8192, 512)))
    assert out == a @ b


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_ctrl_c_does_not_wait_for_queued_work():
    setup = 'a = Matrix.random(65536, 65536, 1, device="cuda"); small = Matrix.identity(9)'
    assert_interruptible(setup, '[(a @ a).shape for _ in range(30)]; small.to("cuda")')


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_two_processes_share_the_card():
    program = """
        import hashlib, f2core
        a = x = f2core.Matrix.random(6000, 6000, 1, device="cuda")
        for _ in range(2000):
            x = x @ a
        assert x == a ** 2001
        for _ in range(100):
            assert f2core.rref(a)[0] == f2core.rref(a[::-1])[0]
        print(hashlib.sha256(x.to_limbs()).hexdigest())
    """
    first, second = map(finish, [start_python(program), start_python(program)])
    assert first.split()[0] == second.split()[0]


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_a_forked_child_reads_host_matrices_and_works_on_the_cpu():
    program = """
        import os, f2core
        from f2core import Matrix
        a = Matrix.random(4096, 4096, 1)
        resident = a.to("cuda")
        with f2core.config(backend="cuda"):
            square = a @ a
        if os.fork() == 0:
            assert a @ a == square
            try:
                resident @ resident
            except f2core.BackendUnavailableError as error:
                print("forked" in str(error), flush=True)
            del a, square, resident
            f2core.release_memory()
            raise SystemExit
        assert os.wait()[1] == 0
        a[0] = 0
        square = Matrix.random(4096, 4096, 2)
        with f2core.config(backend="cuda"):
            f2core.matmul(a, a, out=square)
        with f2core.config(backend="cpu"):
            print(a @ a == square)
    """
    assert run_python(program).split() == ["True", "True"]


def test_a_failure_under_auto_warns_and_finishes_on_the_cpu():
    a = bits(6000, 6000)
    with f2core.config(device_memory=1):
        with pytest.raises(MemoryError):
            Matrix(a) @ a
        with (
            f2core.config(backend="auto", threads=1),
            pytest.warns(RuntimeWarning, match="allows 1"),
        ):
            result = Matrix(a) @ a
    np.testing.assert_array_equal(result[:50].to_numpy(), product(a[:50], a))


def test_entries_can_be_lent_and_borrowed_back():
    class Tensor:
        """What another library would make of the capsule."""

        shape = 70, 131

        def __init__(self, matrix):
            self.matrix = matrix

        def __dlpack__(self, **options):
            return self.matrix.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.matrix.__dlpack_device__()

    a, b = bits(70, 200), bits(200, 131)
    assert_holds(Matrix(Tensor(Matrix(a, device="cuda") @ b)), product(a, b))
    f2core.release_memory()
