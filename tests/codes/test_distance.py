"""The search for light words, against brute force and published distances."""

import dataclasses
import json
import os
import pickle
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.backends.gpu.plan import search_planner
from f2core.cli import main
from f2core.codes import dem_matrices, distance_bound, logical_operators, low_weight
from f2core.engine import operations
from known_codes import bicycle_code, cyclic_checks, toric_code
from support import bits, product, textbook_rref

methods = pytest.mark.parametrize("method", ["auto", "uniform"])
large = pytest.mark.real_gpu
HAMMING = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]


def least_weight(h, logicals):
    words = (np.arange(1, 2 ** h.shape[1])[:, None] >> np.arange(h.shape[1]) & 1).astype(np.uint8)
    is_wanted = ~product(words, h.T).any(1)
    if logicals is not None:
        is_wanted &= product(words, logicals.T).any(1)
    return words[is_wanted].sum(1).min()


def assert_valid(found, h, logicals=None):
    assert (found.word.dtype, found.word.sum()) == (np.uint8, found.weight)
    assert not product(np.asarray(h), found.word).any()
    assert logicals is None or product(np.asarray(logicals), found.word).any()


@methods
@pytest.mark.parametrize(
    ("rows", "cols", "logicals"), [(0, 3, 0), (5, 11, 0), (9, 14, 1), (13, 15, 0), (6, 16, 30)]
)
def test_brute_force(route, method, rows, cols, logicals):
    h, wanted = bits(rows, cols), bits(logicals, cols, 1) if logicals else None
    found = low_weight(Matrix(h, device=route), wanted, trials=300, seed=1, method=method)
    assert_valid(found, h, wanted)
    assert (found.weight, found.trials <= 300) == (least_weight(h, wanted), True)


@methods
@pytest.mark.parametrize(
    ("length", "generator", "distance"),
    [
        pytest.param(23, 0o5343, 7, id="Golay"),
        pytest.param(63, 0o1701317, 7, id="BCH 63,45"),
        pytest.param(127, 0o3447023271, 9, id="BCH 127,99", marks=large),
        pytest.param(255, 0o156720665, 7, id="BCH 255,231", marks=large),
    ],
)
def test_classical_distances(route, method, length, generator, distance):
    h = cyclic_checks(length, generator)
    found = low_weight(Matrix(h, device=route), trials=20_000, seed=2, method=method)
    assert_valid(found, h)
    assert found.weight == distance


@methods
@pytest.mark.parametrize(
    "sides",
    [
        (3, 5),
        *(
            pytest.param(s, marks=large)
            for s in [(9, 11), (11, 20), (9, 41), (10, 51), (11, 50), (7, 300)]
        ),
    ],
    ids=str,
)
def test_toric_codes(route, method, sides):
    hx, hz = toric_code(*sides)
    options = {"trials": 10**5, "stop_at": sides[0], "seed": 3, "method": method}
    bound = distance_bound(Matrix(hx, device=route), hz, **options)
    assert bound.weight == bound.x.weight == bound.z.weight == sides[0]
    for found, commuting, own in ((bound.x, hz, hx), (bound.z, hx, hz)):
        assert_valid(found, commuting)
        assert len(textbook_rref(np.vstack([own, found.word]))[1]) == len(own)  # one above its rank


def test_one_trial_finds_the_distance_of_a_large_toric_code_in_any_order():
    order = np.random.default_rng(1).permutation(2 * 30 * 31)
    hx, hz = (checks[:, order] for checks in toric_code(30, 31))
    with f2core.config(backend="cpu"):
        bound = distance_bound(hx, hz, trials=1, seed=1)
        assert (bound.x.weight, bound.z.weight, low_weight(hx, trials=1).weight) == (30, 30, 4)


def test_one_trial_finds_the_error_that_stim_finds_in_a_surface_code():
    stim = pytest.importorskip("stim")
    model = stim.Circuit.generated(
        "surface_code:rotated_memory_x", distance=9, rounds=4, after_clifford_depolarization=0.01
    ).detector_error_model()
    h, observables, _ = dem_matrices(model)
    order = np.random.default_rng(1).permutation(h.shape[1])
    with f2core.config(backend="cpu"):
        found = low_weight(h[:, order], observables[:, order], trials=1, seed=1)
    assert found.weight == len(model.shortest_graphlike_error())


@large
@methods
@pytest.mark.parametrize(("name", "distance"), [("144-12-12", 12), ("288-12-18", 18)])
def test_bicycle_codes(route, method, name, distance):
    hx, hz = (checks.to(route) for checks in bicycle_code(name))
    assert distance_bound(hx, hz, trials=8000, seed=4, method=method).weight == distance


def test_a_long_code_without_checks(route):
    assert low_weight(Matrix.zeros(2, 1030, device=route), trials=2).weight == 1


def test_a_code_too_long_for_registers(route, monkeypatch):
    monkeypatch.setattr(search_planner, "MOST_HELD_COLUMNS", 0)
    h, logicals = np.vstack([bits(7, 15)] * 2), bits(2, 15, 1)
    for wanted in (None, logicals):
        found = low_weight(Matrix(h, device=route), wanted, trials=301, seed=1)
        assert_valid(found, h, wanted)
        assert found.weight == least_weight(h, wanted)


@large
@pytest.mark.gpu
@pytest.mark.parametrize(("rows", "cols"), [(100, 200), (275, 501), (300, 700), (500, 1001)])
def test_the_gpu_weighs_triples_and_so_beats_as_many_uniform_sets(rows, cols):
    h = bits(rows, cols)
    found, plain = (low_weight(h, trials=3000, seed=5, method=m) for m in ("auto", "uniform"))
    assert_valid(found, h)
    assert found.weight < plain.weight


@large
@pytest.mark.gpu
@pytest.mark.parametrize("most_held", [0, 1024])
def test_the_gpus_sets_are_uniform(monkeypatch, most_held):
    """A trial finds a code's only lightest word if exactly one of its columns is free."""
    monkeypatch.setattr(search_planner, "MOST_HELD_COLUMNS", most_held)
    h = bits(30, 45, 7)
    h[:, 2] = h[:, 0] ^ h[:, 1]
    orders = (np.random.default_rng(seed).permutation(45) for seed in range(600))
    expected = np.mean([(order[textbook_rref(h[:, order])[1]] < 3).sum() == 2 for order in orders])
    hits = [low_weight(h, trials=1, seed=seed, method="uniform").weight == 3 for seed in range(600)]
    assert np.mean(hits) == pytest.approx(expected, abs=0.1)


@methods
def test_a_seed_repeats_at_any_thread_count(route, method):
    h, words = Matrix(bits(40, 170), device=route), []
    for threads, seed in ((1, 7), (3, 7), (1, 8)):
        with f2core.config(threads=threads):
            words.append(low_weight(h, trials=25, seed=seed, method=method).word.tolist())
    assert words[0] == words[1] != words[2]


@methods
@pytest.mark.parametrize("stop_at", [30, 40])
def test_a_seed_repeats_where_a_weight_ends_the_search(method, stop_at):
    hx, hz = bicycle_code("682-20-22")
    logicals = logical_operators(hx, hz)[1]
    for seed in range(6):
        results = set()
        for threads in (1, 2, 5):
            with f2core.config(threads=threads, backend="cpu"):
                options = {"trials": 9000, "stop_at": stop_at, "seed": seed, "method": method}
                found = low_weight(hz, logicals, **options)
            results.add((found.word.tobytes(), found.trials))
        assert (len(results), found.weight <= stop_at) == (1, True)


@pytest.mark.parametrize(("stop_at", "last"), [(0, [0, 3, 4]), (4, [0, 1, 3, 6])])
def test_the_result_does_not_depend_on_what_was_reported_on_the_way(monkeypatch, stop_at, last):
    def run(search, backend):
        for columns in ([0, 1, 2], last):
            search.report(1, np.array(columns))

    monkeypatch.setattr(operations, "run", run)
    assert low_weight(HAMMING, stop_at=stop_at).word.nonzero()[0].tolist() == last


def test_limits_and_progress(route):
    h, labels = Matrix(bits(30, 60), device=route), []
    with f2core.config(progress=lambda label, done, total: labels.append(label)):
        found = low_weight(h, seconds=0.05)
    assert labels[-1] == f"distance at most {found.weight}"
    assert found.seconds >= 0.04
    assert low_weight(h, seconds=0).weight > 0
    assert low_weight(h, seconds=999, stop_at=31).weight <= 31
    twin = pickle.loads(pickle.dumps(found))
    assert np.array_equal(twin.word, found.word)
    assert "at most" in repr(twin)
    assert [field.name for field in dataclasses.fields(twin)] == [
        "weight",
        "word",
        "trials",
        "seconds",
    ]


@pytest.mark.parametrize("columns", [[], [0], [0, 1, 2]])
def test_a_wrong_word_is_never_returned(monkeypatch, columns):
    monkeypatch.setattr(
        operations, "run", lambda search, _: search.report(1, np.array(columns, int))
    )
    with pytest.raises(RuntimeError, match="fails its check"):
        low_weight(HAMMING, [1, 1, 0, 0, 0, 0, 0])


def test_logical_operators(device):
    hx, hz = (np.asarray(checks) for checks in bicycle_code("144-12-12"))
    lx, lz = logical_operators(Matrix(hx, device=device), hz)
    assert lx.device == lz.device == Matrix(hx, device=device).device
    lx, lz = np.asarray(lx), np.asarray(lz)
    assert (product(hz, lx.T).any(), product(hx, lz.T).any()) == (False, False)
    np.testing.assert_array_equal(product(lx, lz.T), np.eye(12))
    assert logical_operators([[1, 1]], [[1, 1]])[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: low_weight(np.eye(3)), ValueError, "no such word"),
        (lambda: low_weight(HAMMING, HAMMING[:2]), ValueError, "every logical is a sum"),
        (lambda: low_weight(HAMMING, [[1, 0]]), ValueError, "7 columns, and logicals 2"),
        (lambda: low_weight(HAMMING, trials=0), ValueError, "at least 1"),
        (lambda: low_weight(HAMMING, trials=1.5), TypeError, "trials"),
        (lambda: low_weight(HAMMING, seconds=np.nan), ValueError, "seconds"),
        (lambda: low_weight(HAMMING, seconds="1"), TypeError, "seconds"),
        (lambda: low_weight(HAMMING, stop_at=-1), ValueError, "stop_at"),
        (lambda: low_weight(HAMMING, method="stern"), ValueError, "auto, uniform"),
        (lambda: distance_bound([[1, 1]], [[1, 1]]), ValueError, "no logical qubit"),
        (
            lambda: distance_bound(HAMMING, HAMMING, second=1),
            TypeError,
            r"distance_bound\(.*second",
        ),
        (lambda: logical_operators(HAMMING, [[1, 1]]), ValueError, "7 columns, and hz 2"),
        (
            lambda: logical_operators(HAMMING, [[0] * 7, [0, 1] + [0] * 5]),
            ValueError,
            "row 1 of hx and row 1 of hz",
        ),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.gpu
@large
def test_a_gpu_says_when_a_code_is_too_large_for_it():
    with pytest.raises(ValueError, match="use the CPU"):
        low_weight(f2core.hstack([Matrix.identity(8200), Matrix.random(8200, 5, 1)]), trials=1)


@large
@methods
@pytest.mark.parametrize("stop_at", [0, 12])
def test_seeds_give_different_words(route, method, stop_at):
    hx, hz = bicycle_code("144-12-12")
    h, logicals = Matrix(hz, device=route), logical_operators(hx, hz)[1].to(route)
    options = {"trials": 1000, "stop_at": stop_at, "method": method}
    words = [low_weight(h, logicals, seed=seed, **options).word for seed in range(20)]
    assert {word.sum() for word in words} == {12}
    assert len({word.tobytes() for word in words}) > 15


def test_the_command(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("hx.alist", "hz.npz")]
    for path, checks in zip(paths, toric_code(4, 5), strict=True):
        f2core.save(path, checks)
    assert main(["distance", *paths, "--trials", "200", "--seed", "1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["upper_bound"], len(report["x"]["columns"]), report["z"]["weight"]) == (4, 4, 4)
    f2core.save(paths[0], HAMMING)
    assert main(["distance", paths[0], "--stop-at", "3"]) == 0
    assert capsys.readouterr().out.startswith(
        "classical code: distance at most 3\nword of weight 3"
    )
    assert main(["distance", *paths]) == 1
    assert "7 columns" in capsys.readouterr().err


def test_the_command_on_an_error_model(tmp_path, capsys):
    stim = pytest.importorskip("stim")
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=5, rounds=3, after_clifford_depolarization=0.01
    )
    circuit.detector_error_model().to_file(tmp_path / "memory.dem")
    arguments = ["distance", str(tmp_path / "memory.dem"), "--trials", "300", "--seed", "1"]
    assert main(arguments) == 0
    assert capsys.readouterr().out.startswith("detector error model: distance at most 5\n")


def test_ctrl_c_prints_the_best_word(tmp_path):
    h = bits(60, 130)
    f2core.save(tmp_path / "h.f2", h)
    command = [sys.executable, "-P", "-m", "f2core", "distance", tmp_path / "h.f2", "--json"]
    options = ["--seconds", "60", "--progress", "--backend", "cpu"]
    reset = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    ours, theirs = os.openpty()  # on a pipe, the bar would take five seconds to show
    termios.tcsetwinsize(theirs, (24, 80))
    streams = {"stdout": subprocess.PIPE, "stderr": theirs}
    with (
        open(ours, "rb") as terminal,
        subprocess.Popen([*command, *options], **streams, **reset) as process,
    ):
        os.close(theirs)
        assert b"distance at most" in terminal.read(20)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=30)[0]
    columns = json.loads(output)["word"]["columns"]
    assert (process.returncode, len(columns) > 0) == (130, True)
    assert not (h[:, columns].sum(1) % 2).any()


@pytest.mark.gpu
@pytest.mark.parametrize("with_logical", [False, True])
def test_sums_in_windows_beat_uniform_sets_on_a_long_dense_code(with_logical, request, monkeypatch):
    is_simulated = request.config.getoption("simulate")
    monkeypatch.setattr(
        "f2core.backends.gpu.ops.window_search.LISTED_TRIPLES", 200 if is_simulated else 8192
    )
    h, logical = bits(570, 700, 1), bits(1, 700, 2) if with_logical else None
    first = low_weight(h, logical, trials=1, seed=1).weight
    enough = 234 if is_simulated else 210
    found = low_weight(h, logical, seconds=100, stop_at=enough, seed=1)
    assert found.weight <= enough < first
    assert_valid(found, h, logical)
