"""The CPU thread pool: its size, forks, concurrent callers, Ctrl-C and shutdown."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.backends import cpu
from support import assert_holds, bits, product, run_python


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("size", "threads", "setup", "workers"),
    [
        (3000, "4", "pass", 3),
        (3000, "1", "pass", 0),
        (3000, "4", "limit = f2core.config(threads=2); limit.__enter__()", 1),
        (3000, "", "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})", 0),
        (200, "4", "pass", 0),
    ],
    ids=["variable", "one", "config", "affinity", "small"],
)
def test_how_many_workers_start(size, threads, setup, workers):
    program = f"""
        import os, f2core
        {setup}
        before = len(os.listdir("/proc/self/task"))
        f2core.Matrix.random({size}, {size}) ** 2
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(program, F2CORE_NUM_THREADS=threads, F2CORE_BACKEND="cpu") == str(workers)


def test_many_python_threads_share_the_pool():
    b = bits(1100, 1300)
    shared = Matrix(b.T.copy()).T

    def work(seed):
        a = bits(900 + seed, 1100, seed)
        with f2core.config(backend="cpu", threads=3):
            return a, [Matrix(a) @ shared for _ in range(5)], shared.to_limbs()

    with ThreadPoolExecutor(16) as pool:
        for a, results, _ in pool.map(work, range(16)):
            expected = product(a, b)
            for result in results:
                assert_holds(result, expected)


def test_forking_while_the_pool_is_busy():
    program = """
        import os, threading, f2core
        a = f2core.Matrix.random(2000, 2000, 1)
        square = a @ a
        def keep_busy():
            while True:
                a @ a
        threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(10):
            if os.fork() == 0:
                os._exit(a @ a != square)
            print(os.wait()[1], end="", flush=True)
    """
    assert run_python(program, F2CORE_NUM_THREADS="3", F2CORE_BACKEND="cpu") == "0" * 10


def test_exiting_while_a_daemon_thread_multiplies():
    program = """
        import threading, time, f2core
        a = f2core.Matrix.random(300, 300)
        def keep_busy():
            while True:
                a @ a
        threading.Thread(target=keep_busy, daemon=True).start()
        time.sleep(0.1)
        print("leaving")
    """
    assert run_python(program) == "leaving"


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "left",
    ["Matrix.random(32000, 32000, 1)", "Matrix.random(32000, 32000, 1); a[:, 1850:] = 0"],
    ids=["dense", "sparse"],
)
def test_ctrl_c_stops_a_long_product(threads, left):
    """The signal comes from a Python thread, so this also shows that the GIL is released."""
    setup = f"a = {left}; b = Matrix.random(32000, 32000, 2); ones = a.count_nonzero()"
    setup += f"; limit = f2core.config(threads={threads}); limit.__enter__()"
    intact = "assert a.count_nonzero() == ones and b[:999] @ b == (b[:1000] @ b)[:999]"
    assert_interruptible(setup, "a @ b", intact)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_failure_within_an_elimination_reaches_the_caller(threads):
    """Ctrl-C takes this way too, out of products that are themselves tasks of a job."""

    def report(share):
        raise KeyboardInterrupt

    limbs = cpu.BACKEND.random(16384, 16384, 1).limbs
    engine = cpu._native.Engine("portable", threads).reporting_to(report)
    with pytest.raises(KeyboardInterrupt):
        engine.eliminate(limbs, 16384, True, np.empty(2 * 16384, np.int64))


@pytest.mark.parametrize(("rounds", "step"), [(400_000, None), (60_000, "run_in_place")])
def test_a_step_that_is_deaf_to_ctrl_c_fails_those_tests(rounds, step):
    deaf = f"lambda *_, **__: hashlib.pbkdf2_hmac('sha256', b'', b'', {rounds})"
    setup = "import hashlib; from f2core.backends import cpu; a = Matrix.random(2000, 2000); "
    with pytest.raises(AssertionError, match="stopped"):
        assert_interruptible(f"{setup}cpu.BACKEND.multiply = {deaf}", "a @ a", short_step=step)
