"""The pool behind large host matrices."""

import sys

import pytest

import f2core
from f2core import Matrix
from f2core.base import host_memory
from support import run_python

MIB = 1 << 20


@pytest.fixture
def pool(monkeypatch, pooled):
    monkeypatch.setattr(host_memory, "pool", host_memory.Pool(idle_limit=5 * MIB))
    return host_memory.pool


def address(matrix):
    return matrix.to_limbs().ctypes.data


def test_freed_memory_is_reused_but_not_while_a_view_lives(pool):
    first = address(Matrix.random(4096, 4096))
    view = Matrix.random(4096, 4096, 1).to_limbs()[:5]
    assert view.ctypes.data == first
    before = view.copy()
    assert address(Matrix.random(4096, 4096, 2)) != first
    assert (view == before).all()


def test_the_pool_is_bounded_and_can_be_emptied(pool):
    matrices = [Matrix.zeros(4096, 4096) for _ in range(5)] + [Matrix.zeros(8192, 8192)]
    matrices.clear()
    assert pool.idle_bytes() == 4 * MIB
    f2core.release_memory()
    assert pool.idle_bytes() == 0


def test_ctrl_c_inside_a_finalizer_is_not_lost(pool, monkeypatch):
    def interrupted(region):
        raise KeyboardInterrupt

    monkeypatch.setattr(pool, "give_back", interrupted)
    with pytest.raises(KeyboardInterrupt):
        [Matrix.zeros(4096, 4096).shape for _ in range(2)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_refused_mapping_is_a_memory_error():
    program = """
        import resource, f2core
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28, -1))
        try:
            f2core.Matrix.zeros(2**16, 2**16)
        except MemoryError as error:
            print(str(2**29) in str(error), f2core.Matrix.identity(4096).count_nonzero())
    """
    assert run_python(program, F2CORE_POOL="on") == "True 4096"
