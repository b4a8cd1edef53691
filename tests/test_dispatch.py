"""Settings, the choice of backend, and what happens when a GPU is missing or fails."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import f2core
from f2core import Matrix, cpu, dispatch, gpu, settings
from f2core.errors import CudaError
from support import assert_holds, bits, product, run_python


class FailingGpu(cpu.CpuBackend):
    """Stands where a GPU would, to exercise the host's side of a failure."""

    def __init__(self, after_writing):
        self.after_writing = after_writing

    def multiply_host(self, job, copier, deadline):
        if self.after_writing:
            job.written.set()
            job.c.limbs[0] = 1
        raise CudaError("the card fell off the bus")

    def from_host(self, block):
        raise CudaError("the card fell off the bus")


@pytest.fixture
def auto():
    with f2core.config(backend="auto"):
        yield


@pytest.fixture
def choose(monkeypatch, auto):
    """Asks for the choice of backend on a machine whose GPU starts when it is first wanted."""
    started = []
    monkeypatch.setattr(gpu, "backend", lambda ordinal: started.append(ordinal) or "gpu")
    monkeypatch.setattr(gpu, "started", lambda: started)
    monkeypatch.setattr(gpu, "known_unavailable", lambda ordinal: False)
    monkeypatch.setattr(dispatch, "_seconds_forgone", 0.0)

    def choose(a, cols):
        with f2core.config(threads=1):
            return dispatch.choose_gpu(a._storage.block, cols) or "cpu"

    return choose


def test_only_work_that_repays_the_start_up_starts_cuda(choose):
    mid = Matrix.random(4096, 4096, 1)
    assert choose(mid, 4096) == "cpu"
    assert choose(mid, 2**22) == "gpu"
    assert choose(mid, 4096) == "gpu"


def test_a_loop_of_mid_sized_products_starts_cuda_in_the_end(choose):
    mid = Matrix.random(4096, 4096, 1)
    choices = [choose(mid, 4096) for _ in range(1000)]
    assert (choices[0], choices[-1]) == ("cpu", "gpu")


def test_small_and_sparse_products_stay_on_the_cpu(choose):
    assert choose(Matrix.random(4096, 4096, 1), 2**22) == "gpu"
    assert choose(Matrix.random(200, 200, 1), 200) == "cpu"
    assert choose(Matrix.zeros(4096, 4096), 2**16) == "cpu"


def test_many_threads_do_not_keep_a_large_elimination_from_a_started_gpu(choose):
    assert choose(Matrix.random(4096, 4096, 1), 2**22) == "gpu"
    with f2core.config(threads=16):
        choices = [dispatch.choose_gpu_for_elimination(n, n) for n in (512, 1024, 4096, 8192)]
    assert choices == [None, None, "gpu", "gpu"]


@pytest.mark.parametrize("after_writing", [False, True])
def test_a_gpu_failure_warns_and_finishes_on_the_cpu(monkeypatch, auto, after_writing):
    monkeypatch.setattr(dispatch, "choose_gpu", lambda *_: FailingGpu(after_writing))
    a = bits(70, 70)
    with pytest.warns(RuntimeWarning, match="fell off the bus"):
        assert_holds(Matrix(a) @ a, product(a, a))
    with pytest.warns(RuntimeWarning, match="fell off the bus"):
        assert_holds(Matrix(a) ** 3, product(product(a, a), a))
    with f2core.config(backend="cuda"), pytest.raises(CudaError):
        Matrix(a) @ a


def test_a_card_that_does_not_start_is_warned_of(choose, monkeypatch):
    def refuse(ordinal):
        raise f2core.BackendUnavailableError("the card is busy") from CudaError("busy")

    monkeypatch.setattr(gpu, "backend", refuse)
    with pytest.warns(RuntimeWarning, match="the card is busy"):
        assert choose(Matrix.random(4096, 4096, 1), 2**22) == "cpu"


def test_a_gpu_failure_raises_once_out_has_changed(monkeypatch, auto):
    monkeypatch.setattr(dispatch, "choose_gpu", lambda *_: FailingGpu(after_writing=True))
    with pytest.raises(CudaError):
        f2core.matmul(bits(9, 9), bits(9, 9), out=Matrix.zeros(9, 9))


def test_without_a_gpu_cuda_raises_the_real_reason():
    program = """
        import f2core
        a = f2core.Matrix.identity(2)
        reason = f2core.info()["cuda_unavailable"]
        for attempt in (lambda: a @ a, lambda: a.to("cuda"), lambda: a ** 2):
            try:
                attempt()
            except f2core.BackendUnavailableError as error:
                assert str(error) == reason
                print(reason)
    """
    lines = run_python(program, F2CORE_BACKEND="cuda", CUDA_VISIBLE_DEVICES="").splitlines()
    assert len(lines) == 3
    assert "driver" in lines[0] or "cuda-bindings" in lines[0]


def test_import_and_small_products_touch_no_cuda():
    program = """
        import sys, f2core
        f2core.Matrix.random(500, 500) ** 3
        f2core.synchronize(), f2core.release_memory()
        print([m for m in sys.modules if m.split(".")[0] in ("cuda", "tqdm")])
    """
    assert run_python(program, F2CORE_BACKEND="auto") == "[]"


def test_config_belongs_to_one_thread_or_task():
    async def in_task(threads):
        with f2core.config(threads=threads):
            await asyncio.sleep(0)
            return cpu.thread_count()

    async def both():
        return await asyncio.gather(in_task(3), in_task(5))

    assert asyncio.run(both()) == [3, 5]
    with ThreadPoolExecutor(1) as pool:
        default = pool.submit(cpu.thread_count).result()
        with f2core.config(threads=default + 1), f2core.config(progress=False):
            assert cpu.thread_count() == default + 1
            assert pool.submit(cpu.thread_count).result() == default
    assert cpu.thread_count() == default


@pytest.mark.parametrize(
    "bad",
    [{"backend": "gpu"}, {"threads": 0}, {"threads": 1.5}, {"device_memory": -1}, {"progress": 3}],
)
def test_bad_config_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        f2core.config(**bad)


@pytest.mark.parametrize(
    ("name", "value"),
    [("BACKEND", "gpu"), ("NUM_THREADS", "two"), ("NUM_THREADS", "0"), ("GPU_KERNEL", "fast")],
)
def test_a_bad_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"F2CORE_{name}", value)
    with pytest.raises(ValueError, match=f"F2CORE_{name}"):
        settings.from_environment.__wrapped__()


def test_an_unknown_instruction_set_is_named():
    with settings.override(isa="mmx"), pytest.raises(f2core.BackendUnavailableError, match="mmx"):
        Matrix.random(2, 2)


def test_the_backend_is_logged(caplog):
    with caplog.at_level(logging.DEBUG, "f2core"):
        Matrix.identity(3) @ Matrix.identity(3)
    assert f"on cpu: {cpu.instruction_set()}" in caplog.text
