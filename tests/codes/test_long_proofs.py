"""Proofs that are stopped, killed, resumed and shared."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import f2core
from f2core import FormatError, Matrix, codes
from f2core.codes import exact_distance, min_weight
from f2core.codes.distance import proof, runners
from known_codes import bicycle_code
from support import bits, start_python

STORED = Path(__file__).with_name("stored")


def sparse_side(name="288-12-18"):
    hx, hz = bicycle_code(name)
    return hz, codes.logical_operators(hx, hz)[1]


def dense_code():
    return np.array(
        [[pow(3, 90 * i + j, 1_000_003) % 2 for j in range(90)] for i in range(45)]
    ), None


class Slices:
    """Makes each slice one round, and presses Ctrl-C in the middle of a slice."""

    def __init__(self, monkeypatch):
        self.left, self.work, run = 0, 0, runners.run_here
        monkeypatch.setattr(proof, "LONGEST_SLICE", 0)

        def counted(op, device="cpu"):
            outcome = run(op, device)
            self.left -= 1
            if self.left == -1:
                raise KeyboardInterrupt
            self.work += outcome.work
            return outcome

        monkeypatch.setattr(runners, "run_here", counted)

    def interrupted(self, count, *given, **options):
        self.left = count
        try:
            return min_weight(*given, **options)
        except KeyboardInterrupt as interrupt:
            return interrupt.args[0]


@pytest.mark.parametrize(
    ("make", "distance"), [(lambda: sparse_side("144-12-12"), 12), (dense_code, 11)]
)
def test_it_goes_on_after_ctrl_c_on_either_backend(device, make, distance, tmp_path, monkeypatch):
    (h, logicals), slices, found = make(), Slices(monkeypatch), []
    while not (found and found[-1].is_exact):
        with f2core.config(backend="cpu" if len(found) % 2 else None):
            found.append(slices.interrupted(2, h, logicals, checkpoint=tmp_path / "p"))
        assert found[-1].lower <= distance <= found[-1].upper == found[-1].word.sum()
    assert len(found) > 2
    assert [each.lower for each in found] == sorted(each.lower for each in found)
    assert slices.interrupted(0, h, logicals, checkpoint=os.fsencode(tmp_path / "p")).is_exact
    assert os.listdir(tmp_path) == ["p"]


def test_a_step_that_is_cut_many_times_visits_each_node_once(tmp_path, monkeypatch):
    given, slices, path = sparse_side(), Slices(monkeypatch), tmp_path / "p"
    with f2core.config(threads=1):
        while slices.interrupted(1, *given, checkpoint=path).lower < 16:
            pass
        slices.interrupted(1, *given, checkpoint=path)
        saved, totals = path.read_bytes(), []
        for count in 1, 10**6:
            path.write_bytes(saved)
            slices.work = 0
            while not slices.interrupted(count, *given, checkpoint=path).is_exact:
                pass
            totals.append(slices.work)
    assert totals[0] == totals[1] > 10_000


def test_it_goes_on_after_a_kill(tmp_path):
    program = f"""
        import sys, f2core
        from f2core.bench.known_codes import bicycle_code
        from f2core.io import checkpoints
        checkpoints.WRITING_SHARE, checkpoints.LOST_SHARE = float("inf"), 0
        with f2core.config(progress=lambda label, *_: print(label, flush=True), backend="cpu"):
            path = {str(tmp_path / "p")!r}
            f2core.codes.exact_distance(*bicycle_code("756-16-34"), checkpoint=path)
    """
    with start_python(program) as process:
        label = next(line for line in process.stdout if "next step in" in line)
        process.send_signal(signal.SIGKILL)
    from f2core.bench.known_codes import bicycle_code

    found = exact_distance(*bicycle_code("756-16-34"), checkpoint=tmp_path / "p", seconds=0)
    assert 20 <= int(label.split()[2]) <= found.lower < 34 <= found.upper


def test_seconds_end_it_with_true_bounds():
    start, found = time.perf_counter(), min_weight(bits(150, 300), seconds=0.1)
    assert time.perf_counter() - start < 20
    assert 1 < found.lower < 20 < found.upper
    assert repr(found).startswith(f"<distance from {found.lower} to {found.upper}, after")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:30], "damaged"),
        (lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:], "damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "format version 2"),
        (lambda data: b"my thesis", "not a checkpoint"),
    ],
)
def test_a_file_that_is_not_right_is_refused_and_kept(change, cause, tmp_path):
    min_weight(h := bits(9, 20), checkpoint=(path := tmp_path / "p"))
    path.write_bytes(data := change(path.read_bytes()))
    with pytest.raises(FormatError, match=cause):
        min_weight(h, checkpoint=path)
    assert path.read_bytes() == data


def test_a_checkpoint_is_for_one_code(tmp_path):
    (h, logicals), path = sparse_side("144-12-12"), tmp_path / "p"
    min_weight(h, logicals, checkpoint=path)
    data, other = path.read_bytes(), h.copy()
    other[3, 5] ^= 1
    for given in (h,), (h, logicals[1:]), (other, logicals):
        with pytest.raises(FormatError, match="checkpoint of another code"):
            min_weight(*given, checkpoint=path)
    assert path.read_bytes() == data
    with pytest.raises(FileNotFoundError):
        min_weight(Matrix.random(300, 600, 1), checkpoint=tmp_path / "no" / "p")


@pytest.mark.parametrize(
    ("name", "make", "distance", "work"),
    [("clusters", sparse_side, 18, 44402), ("sums", dense_code, 11, 3)],
)
def test_stored_checkpoints_of_version_1_go_on(name, make, distance, work, tmp_path, monkeypatch):
    """Each was written in the middle of its last step."""
    (path := tmp_path / "p").write_bytes((STORED / f"{name}.proof").read_bytes())
    slices = Slices(monkeypatch)
    assert slices.interrupted(10**6, *make(), checkpoint=path).lower == distance
    assert slices.work == work


def test_workers_share_it_and_a_lost_one_loses_no_subtree(tmp_path, monkeypatch):
    from clusters import local_client

    monkeypatch.setattr(proof, "SHORTEST_SHARED_SECONDS", 0)
    run_on, work, lost = runners.run_on, [], []

    def counted(*given):
        work.append((outcome := run_on(*given)).work)
        return outcome

    def lose_a_worker(*given, **options):
        future = submit(*given, **options)
        if not lost:
            lost.append(client.restart_workers(list(client.nthreads())[:1]))
        return future

    monkeypatch.setattr(runners, "run_on", counted)
    with local_client() as client:
        assert min_weight(*dense_code(), client=client).lower == 11
        (path := tmp_path / "p").write_bytes((STORED / "clusters.proof").read_bytes())
        submit, client.submit, work[:] = client.submit, lose_a_worker, []
        monkeypatch.setattr(proof, "SHORTEST_SHARED_SECONDS", -1)
        assert min_weight(*sparse_side(), checkpoint=path, client=client).lower == 18
    assert (sum(work), len(lost)) == (44402, 1)


def test_seconds_end_it_while_no_worker_answers(tmp_path, monkeypatch):
    from clusters import local_client

    monkeypatch.setattr(proof, "SHORTEST_SHARED_SECONDS", -1)
    (path := tmp_path / "p").write_bytes((STORED / "clusters.proof").read_bytes())
    with local_client(workers=0) as client:
        assert min_weight(*sparse_side(), checkpoint=path, client=client, seconds=0.1).lower == 16
    slices = Slices(monkeypatch)
    assert (slices.interrupted(10**6, *sparse_side(), checkpoint=path).lower, slices.work) == (
        18,
        44402,
    )
