"""The file from which `kernel_vectors` goes on."""

import hashlib
import os
import signal

import pytest
import scipy.sparse

import f2core
from f2core import FormatError, sparse
from f2core.algebra import sparse_reduction
from f2core.io import checkpoints
from sparse_cases import scattered
from support import start_python

MATRIX = scattered(1500, 1900, 20)


@pytest.fixture(autouse=True)
def _lanczos_that_writes_after_each_step(monkeypatch):
    monkeypatch.setattr(sparse_reduction, "reduce", lambda *_: None)
    monkeypatch.setattr(checkpoints, "WRITING_SHARE", float("inf"))
    monkeypatch.setattr(checkpoints, "LOST_SHARE", 0)


def run(path, stop_after=None, s=MATRIX, **options):
    """The vectors, or None if it was stopped, and the dimensions done after each step."""
    steps = []

    def hear(label, done, total):
        if label == "block Lanczos":
            steps.append(done)
            if len(steps) == stop_after:
                raise KeyboardInterrupt

    try:
        with f2core.config(progress=hear):
            return sparse.kernel_vectors(s, checkpoint=path, **options), steps
    except KeyboardInterrupt:
        return None, steps


@pytest.fixture
def stopped(tmp_path):
    path = tmp_path / "run"
    run(path, 3, seed=1)
    return path


@pytest.mark.parametrize("where", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("count", "stop_after"), [(1, 2), (64, 1), (64, 4), (300, 9)])
def test_it_goes_on_where_it_stopped(tmp_path, where, count, stop_after):
    path = tmp_path / "run"
    with f2core.config(backend="cpu"):
        expected, all_steps = run(None, count=count, seed=1)
        assert run(path, stop_after, count=count, seed=1)[0] is None
    assert run(path, count=count) == (expected, all_steps[stop_after:])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.gpu
def test_a_gpu_queues_steps_and_the_cpu_goes_on_from_them(tmp_path):
    """The rank is short, so the last queue goes past the end."""
    path, s = tmp_path / "run", scattered(5300, 6300, 12)
    s = scipy.sparse.vstack([s, s[:900]])
    vectors, looks = run(None, s=s, seed=1)
    assert run(path, 2, s=s, seed=1)[0] is None
    with f2core.config(backend="cpu"):
        expected, steps = run(None, s=s, seed=1)
        assert run(path, s=s) == (expected, steps[6:])
    assert vectors == expected
    assert looks == steps[2::3]


def test_it_goes_on_after_a_kill(tmp_path, monkeypatch):
    s = scattered(16_000, 16_300, 40).tocsr()
    scipy.sparse.save_npz(tmp_path / "s.npz", s, compressed=False)
    process = start_python(
        f"""
        import os, scipy.sparse, f2core
        def hear(label, done, total):
            if label == "block Lanczos" and done > total // 2:
                os.kill(os.getpid(), {signal.SIGKILL})
        s = scipy.sparse.load_npz({str(tmp_path / "s.npz")!r})
        with f2core.config(progress=hear, backend="cpu"):
            f2core.sparse.kernel_vectors(s, seed=7, checkpoint={str(tmp_path / "run")!r})
        """
    )
    assert (process.communicate()[1], process.returncode) == ("", -signal.SIGKILL)
    monkeypatch.setattr(checkpoints, "WRITING_SHARE", 1e-9)
    vectors, steps = run(tmp_path / "run", s=s, seed=7)
    assert steps[0] > 256
    assert vectors == sparse.kernel_vectors(s, seed=7)


def test_version_1_is_what_it_was(tmp_path):
    """A change here means that stored runs may no longer go on: give the format a new version."""
    places = [i // 5 for i in range(2500)], [i**3 // 701 % 601 for i in range(2500)]
    run(tmp_path / "run", 1, s=scipy.sparse.coo_array(([1] * 2500, places)), seed=1)
    assert hashlib.sha256((tmp_path / "run").read_bytes()).hexdigest()[:16] == "4a20c93ff7b3c365"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"s": scattered(1500, 1900, 20, seed=1)}, "another matrix"),
        ({"left": True}, "the other side"),
        ({"seed": 2}, "another seed"),
    ],
)
def test_another_run_is_refused(stopped, options, cause):
    before = stopped.read_bytes()
    with pytest.raises(ValueError, match=cause):
        run(stopped, **options)
    assert stopped.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:20], "damaged"),
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "version 2.*upgrade"),
        (lambda data: b"my thesis", "not a checkpoint"),
    ],
)
def test_a_bad_file_is_refused_and_kept(stopped, change, cause):
    stopped.write_bytes(data := change(stopped.read_bytes()))
    with pytest.raises(FormatError, match=cause):
        run(stopped)
    assert stopped.read_bytes() == data


def test_an_empty_file_is_a_new_run_and_a_missing_folder_fails_at_once(tmp_path):
    (tmp_path / "run").touch()
    assert len(run(tmp_path / "run")[0]) == 64
    with pytest.raises(FileNotFoundError, match="nowhere"):
        run(tmp_path / "nowhere" / "run", stop_after=1)


def test_only_an_ordinary_file_will_do(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path, ""):
        with pytest.raises(ValueError, match="must be an ordinary file"):
            run(path)
    assert (tmp_path / "pipe").is_fifo()


def test_a_link_stays_and_its_file_goes(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    run(tmp_path / "link", stop_after=3)
    assert (tmp_path / "file").exists()
    run(tmp_path / "link")
    assert [(path.name, path.is_symlink()) for path in tmp_path.iterdir()] == [("link", True)]
