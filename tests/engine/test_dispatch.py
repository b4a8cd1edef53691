"""Settings, the choice of backend, and what happens when a GPU is missing or fails."""

import asyncio
import contextlib
import importlib
import logging
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import f2core
from f2core import Matrix
from f2core.algebra.internals import storage_of
from f2core.backends import cpu, gpu, operations
from f2core.backends.gpu.plan import rates
from f2core.base import settings
from f2core.base.blocks import HostBlock
from f2core.engine import chooser, elimination, executor, products
from f2core.engine.storage import Storage
from f2core.errors import CudaError
from f2core.floats import routing
from support import assert_holds, bits, product, run_python


class FailingGpu(cpu.CpuBackend):
    """Stands where a GPU would, to exercise the host's side of a failure."""

    facts = rates.ASSUMED_FACTS

    def __init__(self, after_writing=False):
        self.after_writing, self.failures = after_writing, 0

    def measure_rates(self):
        pass

    def reserve(self):
        return contextlib.nullcontext(self.facts.memory)

    def multiply_in_bands(self, job, *_):
        if self.after_writing:
            job.written.set()
            job.c.limbs[0] = 1
        self.from_host(job.a)

    multiply_in_tiles = multiply_in_bands

    def from_host(self, block):
        self.failures += 1
        raise CudaError("the card fell off the bus")


@pytest.fixture
def install(monkeypatch):
    """Under `auto`, makes this the GPU, which starts when it is first wanted."""

    def install(backend):
        monkeypatch.setattr(gpu, "get", lambda ordinal: started.append(backend) or backend)
        return backend

    started = []
    monkeypatch.setattr(gpu, "started", lambda: started)
    monkeypatch.setattr(gpu, "known_unavailable", lambda ordinal: False)
    monkeypatch.setattr(chooser, "_seconds_forgone", 0.0)
    with f2core.config(backend="auto", threads=1):
        yield install


@pytest.fixture
def slow_cpu(monkeypatch):
    monkeypatch.setattr(products, "SMALL_VOLUME", 0)
    monkeypatch.setattr(products.ProductWork, "cpu_seconds", lambda *_: 1e9)
    monkeypatch.setattr(elimination, "SMALL_VOLUME", 0)
    monkeypatch.setattr(elimination.EliminationWork, "cpu_seconds", lambda _: 1e9)


def choose(a, cols):
    """Where a product of `a` and `cols` columns would run."""
    b = Storage(cpu.BACKEND, HostBlock.allocate(1, cols).first_row_repeated(a.shape[1]))
    stand_in = products.Product(b, storage_of(a), b)
    stand_in.run_in_place, stand_in.run_on_gpu = (lambda *_: "cpu"), (lambda *_: "gpu")
    stand_in.needs_free_memory = lambda _: False
    return executor.Executor().run(stand_in)


def test_only_work_that_repays_the_start_up_starts_cuda(install):
    install(FailingGpu())
    mid = Matrix.random(4096, 4096, 1)
    assert [choose(mid, cols) for cols in (4096, 2**22, 4096)] == ["cpu", "gpu", "gpu"]


def test_a_loop_of_mid_sized_products_starts_cuda_in_the_end(install):
    install(FailingGpu())
    mid = Matrix.random(4096, 4096, 1)
    choices = [choose(mid, 4096) for _ in range(1000)]
    assert (choices[0], choices[-1]) == ("cpu", "gpu")


def test_small_and_sparse_products_stay_on_the_cpu(install):
    install(FailingGpu())
    assert choose(Matrix.random(4096, 4096, 1), 2**22) == "gpu"
    assert choose(Matrix.random(200, 200, 1), 200) == "cpu"
    assert choose(Matrix.zeros(4096, 4096), 2**16) == "cpu"


@pytest.mark.usefixtures("slow_cpu")
@pytest.mark.parametrize("after_writing", [False, True])
@pytest.mark.parametrize("work", [lambda a: a @ a, lambda a: a**7, lambda a: f2core.rref(a)[0]])
def test_a_gpu_failure_warns_and_finishes_on_the_cpu(install, after_writing, work):
    failing, a = install(FailingGpu(after_writing)), Matrix.random(70, 70, 1)
    with pytest.warns(RuntimeWarning, match="fell off the bus") as seen:
        result = work(a)
    assert (len(seen), failing.failures, seen[0].filename) == (1, 1, __file__)
    with f2core.config(backend="cpu"):
        assert result == work(a)
    with f2core.config(backend="cuda"), pytest.raises(CudaError):
        work(a)


@pytest.mark.usefixtures("slow_cpu")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("into_file", [False, True])
def test_after_a_failure_no_piece_tries_again(
    install, monkeypatch, tmp_path, transposed, into_file
):
    monkeypatch.setattr("f2core.engine.pieces.PIECE_BYTES", 1000)
    for limit in ("FEWEST_ROWS", "SMALLEST_VOLUME"):
        monkeypatch.setattr(f"f2core.io.file_product.{limit}", 1)
    failing, entries = install(FailingGpu()), bits(300, 300)
    f2core.save(tmp_path / "a.f2", entries)
    a = f2core.load(tmp_path / "a.f2", mmap=True)
    with pytest.warns(RuntimeWarning, match="fell off the bus") as seen:
        c = f2core.matmul(a.T if transposed else a, a, out=tmp_path / "c.f2" if into_file else None)
    assert (len(seen), failing.failures) == (1, 1)
    assert_holds(c, product(entries.T if transposed else entries, entries))


def test_a_card_that_does_not_start_is_warned_of(install, monkeypatch):
    def refuse(ordinal):
        raise f2core.BackendUnavailableError("the card is busy") from CudaError("busy")

    monkeypatch.setattr(gpu, "get", refuse)
    with pytest.warns(RuntimeWarning, match="the card is busy"):
        assert choose(Matrix.random(4096, 4096, 1), 2**22) == "cpu"


@pytest.mark.usefixtures("slow_cpu")
def test_a_gpu_failure_raises_once_out_has_changed(install):
    install(FailingGpu(after_writing=True))
    out = Matrix.zeros(9, 9)
    with pytest.raises(CudaError):
        f2core.matmul(bits(9, 9), bits(9, 9), out=out)


@pytest.mark.usefixtures("slow_cpu")
def test_a_product_in_pieces_writes_all_of_out_again(install, monkeypatch, tmp_path):
    monkeypatch.setattr("f2core.engine.pieces.PIECE_BYTES", 1000)
    install(FailingGpu(after_writing=True))
    a, b, out = bits(300, 290), bits(290, 70), Matrix.zeros(300, 70)
    f2core.save(tmp_path / "a.f2", a)
    with pytest.warns(RuntimeWarning, match="fell off the bus"):
        f2core.matmul(f2core.load(tmp_path / "a.f2", mmap=True), b, out=out)
    assert_holds(out, product(a, b))


def test_a_floating_point_call_is_tried_once_and_reserves_nothing(install):
    def run_out_of_memory(floats):
        tries.append(floats)
        raise MemoryError("no room")

    tries = []
    install(SimpleNamespace(name="cuda:0", facts=rates.ASSUMED_FACTS, floats=None))
    with f2core.config(device_memory=1 << 20), pytest.warns(RuntimeWarning, match="no room"):
        assert routing.serve("cpu", run_out_of_memory, lambda: "numpy") == "numpy"
    assert len(tries) == 1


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


def test_estimates_for_a_gpu_touch_no_cuda():
    program = """
        import sys, f2core
        f2core.batch.MatrixBatch.random(99, 8, 8).rank(), f2core.batch.column_ranks([[1]], [[0]])
        f2core.codes.osd([[1]], [[1]], [0.5]), f2core.codes.low_weight([[1, 1]], trials=1)
        print([m for m in sys.modules if m.split(".")[0] == "cuda"])
    """
    assert run_python(program, F2CORE_BACKEND="auto") == "[]"


def test_one_module_reads_the_backend_setting():
    sources = Path(f2core.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "current().backend" in path.read_text()] == [
        "chooser.py"
    ]


def test_both_backends_have_a_method_for_every_operation():
    for module in pkgutil.iter_modules(operations.__path__):
        defined = vars(importlib.import_module(f"{operations.__name__}.{module.name}")).values()
        kinds = {k for k in defined if isinstance(k, type) and issubclass(k, operations.Operation)}
        kinds = {k for k in kinds if not k.__subclasses__()}
        for backend in (cpu, gpu) if kinds else ():  # a module may hold only a base class
            methods = importlib.import_module(f"{backend.__name__}.methods.{module.name}").METHODS
            assert {m.operation for m in methods} == kinds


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
