"""The command line, the Mersenne Twister demo, and the benchmark's own check."""

import importlib.util
import json
import random

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.bench import (
    batch_suite,
    checks,
    cliff_suite,
    decoder_suite,
    distance_suite,
    layer_suite,
    measurement,
    ordered_suite,
    osd_suite,
    proof_suite,
    sparse_suite,
)
from f2core.bench.measurement import Measurement
from f2core.bench.rref_suite import is_reduced_form
from f2core.cli import main, mersenne
from support import bits, pack, product


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setattr(measurement, "SAMPLING_SECONDS", 0)

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_info(run):
    status, output, _ = run("info", "--json")
    facts = json.loads(output)
    assert status == 0
    assert facts["cpu"]["isa"] in run("info")[1]
    assert facts["gpus"] or facts["cuda_unavailable"]


def test_the_demo_jumps_pythons_generator(run, device):
    status, output, _ = run("demo", "--json", "--no-proof", "--jump", "701", "--seed", "5")
    report = json.loads(output)
    assert (status, report["outputs_match"], report["period_proved"]) == (0, True, None)
    assert report["device"].startswith(device)


def test_the_demo_notices_one_wrong_bit(run, monkeypatch):
    transition = mersenne.transition_matrix()
    transition[-1, 12345] ^= 1
    monkeypatch.setattr(mersenne, "transition_matrix", lambda: transition)
    status, output, _ = run("demo", "--jump", "64")
    assert status == 1
    assert "DIFFER" in output


def test_a_generator_in_mid_batch_is_refused():
    generator = random.Random(1)
    generator.random()
    with pytest.raises(ValueError, match="part-way"):
        mersenne.state_of(generator)


def test_a_verdict_from_numpy_goes_into_a_report():
    assert Measurement("any", 1, 1.0, 1.0, np.ones(2).any()).correct is True


def test_bench_on_the_cpu(run):
    status, output, table = run("bench", "cpu", "cpu-rref", "--sizes", "130", "--json")
    results = json.loads(output)["results"]
    assert status == 0
    assert "median ms" in table
    assert json.loads(output)["versions"]["f2core"] == f2core.__version__
    assert all(result["correct"] and result["seconds"] > 0 for result in results)
    assert results[0]["tops"] == pytest.approx(2e-12 * 130**3 / results[0]["seconds"])


@pytest.mark.slow
def test_bench_of_small_calls_batches_and_codes(run, monkeypatch):
    monkeypatch.setattr(batch_suite, "MEMBERS", 50)
    monkeypatch.setattr(batch_suite, "PATTERNS", 300)
    monkeypatch.setattr(distance_suite, "RATE_SECONDS", 0)
    monkeypatch.setattr(distance_suite, "LONGEST_SECONDS", {"cpu": 0})
    monkeypatch.setattr(distance_suite, "DENSE_SECONDS", 0)
    suites = "cpu-calls", "cpu-batch", "cpu-distance"
    status, output, _ = run("bench", *suites, "--sizes", "33", "--json")
    results = json.loads(output)["results"]
    assert (status, {result["suite"] for result in results}) == (0, set(suites))
    assert all(result["correct"] for result in results)


def test_bench_of_cliffs_runs_every_operation_and_finds_a_planted_step(run, monkeypatch):
    def planted(a):
        return lambda: "slow" if a.shape == (33, 33) else None

    def clock(self, call, samples):
        return 4e-4 if isinstance(call(), str) else 1e-4

    monkeypatch.setitem(cliff_suite.OPERATIONS, "planted", planted)
    monkeypatch.setattr(cliff_suite._Survey, "_time", clock)
    monkeypatch.setattr(cliff_suite, "BATCH_BITS", {"cpu": 9999, "cuda": 9999})
    status, output, _ = run("bench", "cliffs", "--sizes", "40", "--json")
    *cliffs, total = (r for r in json.loads(output)["results"] if r["case"].startswith("cpu"))
    assert (status, total["notes"]["cliffs"]) == (0, len(cliffs))
    assert {(r["case"], r["size"]) for r in cliffs} == {
        (f"cpu: planted, {kind}", 33) for kind in ("square", "low-rank", "sparse", "repeated")
    }


@pytest.mark.slow
def test_bench_of_proofs(run, monkeypatch, tmp_path):
    pytest.importorskip("stim")
    monkeypatch.setattr(measurement, "SAMPLING_SECONDS", 0)
    monkeypatch.setattr(proof_suite, "PROVEN", ["144-12-12"])
    monkeypatch.setattr(proof_suite, "ENUMERATED_DIMENSIONS", {"cpu": 9})
    (model := tmp_path / "m.dem").write_text("error(0.1) D0 L0\nerror(0.1) D0")
    checks = {"n": 4, "checks": {"X": [[0, 1, 2, 3]], "Z": [[0, 1, 2, 3]]}}
    for claim, files, wanted in (
        (2, [], [True] * 3),
        (2, [model], [True] * 3),
        (1, [model], [False, True, True]),
    ):
        (code := tmp_path / "c.json").write_text(
            json.dumps({**checks, "lightest_known": {"X": claim, "Z": 2}})
        )
        given = ["--files", str(code), *map(str, files)] if files else []
        output = run("bench", "cpu-proofs", "--json", *given)[1]
        assert [result["correct"] for result in json.loads(output)["results"]] == wanted


@pytest.mark.slow
def test_bench_of_sparse_input(run, monkeypatch, tmp_path):
    pytest.importorskip("scipy")
    small = {"TORUS_SIDE": 30, "GROWING_SIDES": (), "CHESSBOARD": (4, 4, 3), "RANDOM_SIZES": (70,)}
    for name, value in {**small, "DENSITIES": (0.03,), "SIEVE_ROWS": {"cpu": 1500}}.items():
        monkeypatch.setattr(sparse_suite, name, value)
    monkeypatch.setattr(measurement, "FEWEST_SAMPLES", 1)
    f2core.save(tmp_path / "h.alist", Matrix.random(5, 9))
    status, output, _ = run("bench", "cpu-sparse", "--json", "--files", str(tmp_path / "h.alist"))
    assert (status, [result["correct"] for result in json.loads(output)["results"]]) == (
        0,
        [True] * 7,
    )


def test_bench_of_ordered_reduction(run, monkeypatch, tmp_path):
    pytest.importorskip("scipy")
    for name, value in {"RIPS_POINTS": 9, "PICTURE_SIDE": 3, "SIMPLEX_VERTICES": 7}.items():
        monkeypatch.setattr(ordered_suite, name, value)
    f2core.save(path := str(tmp_path / "s.mtx"), Matrix.random(9, 5, 1))
    for files, count in ([], 6), (["--files", path], 1):
        output = run("bench", "cpu-ordered", "--json", *files)[1]
        assert [result["correct"] for result in json.loads(output)["results"]] == [True] * count


@pytest.mark.slow
def test_bench_of_decoding_agrees_with_a_peer(run, monkeypatch):
    # One peer is enough, and ldpc is the slower to import.
    installed = [name for name in ("stabilizer_qec", "ldpc") if importlib.util.find_spec(name)]
    if not installed:
        pytest.skip("neither ldpc nor stabilizer_qec is installed")
    peers = {name: osd_suite.PEERS[name] for name in installed[:1]}
    for name, value in {"DETECTORS": 150, "ERRORS": 400, "SHOTS": 6, "PEERS": peers}.items():
        monkeypatch.setattr(osd_suite, name, value)
    monkeypatch.setattr(osd_suite, "TOO_SLOW", None)
    status, output, _ = run("bench", "cpu-osd", "--json")
    results = json.loads(output)["results"]
    assert (status, [result["correct"] for result in results]) == (0, [True, True])
    ratios = [note for note in results[1]["notes"] if note.startswith("speedup")]
    assert ratios == [f"speedup_over_{name}" for name in peers]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_bench_of_decoders(run, device, monkeypatch):
    pytest.importorskip("stim")
    for name, value in {"CPU_EDGES": 10**6, "CHECKED_EDGES": 10**6, "RATE_SECONDS": 0.01}.items():
        monkeypatch.setattr(decoder_suite, name, value)
    suites = ["cpu-decode", "cpu-codewords"] if device == "cpu" else ["gpu-decode"]
    for sizes in [[], ["--sizes", "9"]] if device == "cuda" else [["--sizes", "9"]]:
        status, output, _ = run("bench", *suites, *sizes, "--json")
        results = json.loads(output)["results"]
        assert (status, {result["correct"] for result in results}) == (0, {True})
    if device == "cpu" and importlib.util.find_spec("ldpc"):
        assert all(result["notes"]["speedup_over_ldpc"] > 0 for result in results)


@pytest.mark.gpu
@pytest.mark.slow
def test_bench_on_the_gpu_names_the_card_and_keeps_times_apart(run):
    status, output, _ = run(
        "bench", "gpu", "gpu-calls", "gpu-rref", "dispatch", "--sizes", "700", "--json"
    )
    report = json.loads(output)
    assert status == 0
    assert "NVIDIA" in report["machine"]["gpu"]
    cases = {result["case"].split(",")[0] for result in report["results"]}
    assert {"kernel alone", "resident", "host Matrix to host Matrix"} <= cases


@pytest.mark.gpu
@pytest.mark.unsanitized
@pytest.mark.slow
def test_bench_of_floats_gives_the_rate_and_the_error(run):
    status, output, _ = run("bench", "sgemm", "--sizes", "301", "--json")
    ours = json.loads(output)["results"][0]
    assert (status, ours["case"]) == (0, "sgemm")
    assert {"tflops", "share_of_peak", "error"} <= set(ours["notes"])


@pytest.mark.gpu
@pytest.mark.unsanitized
@pytest.mark.slow
def test_bench_of_sparse_layers_has_a_dense_peer_for_each_way(run, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(layer_suite, "SHAPES", [(300, 520)])
    monkeypatch.setattr(layer_suite, "ROTATED_BYTES", 10**6)
    status, output, _ = run("bench", "sparse-layers", "--sizes", "3", "--json")
    results = json.loads(output)["results"]
    assert (status, len(results)) == (0, 6)
    assert sum("times_dense" in result["notes"] for result in results) == 4


def test_bench_fails_on_a_wrong_result(run, monkeypatch):
    monkeypatch.setattr(Matrix, "__matmul__", lambda a, b: a)
    status, output, _ = run("bench", "cpu", "--sizes", "130")
    assert status == 1
    assert "WRONG" in output


@pytest.mark.parametrize(
    ("a", "reduced", "pivots", "right"),
    [
        ([[1, 1], [1, 1]], [[1, 1], [0, 0]], [0], True),
        ([[1, 1], [1, 1]], [[1, 1], [0, 0]], [1], False),
        ([[1, 1], [1, 1]], [[1, 0], [0, 1]], [0, 1], False),
        ([[1, 1], [0, 1]], [[1, 1], [0, 0]], [0], False),
    ],
)
def test_the_certificate_of_a_reduced_form(a, reduced, pivots, right):
    assert is_reduced_form(Matrix(a), Matrix(reduced), np.array(pivots)) == right


def test_freivalds_test_catches_one_wrong_bit():
    a, b = bits(300, 131, 1), bits(131, 70, 2)
    c = np.array(pack(product(a, b)))
    assert checks.is_product(c, pack(a), pack(b))
    c[299, 1] ^= np.uint64(4)
    assert not checks.is_product(c, pack(a), pack(b))


@pytest.mark.parametrize(
    "arguments",
    [(), ("frobnicate",), ("bench", "tpu"), ("bench", "--sizes", "0"), ("demo", "--jump", "-1")],
)
def test_bad_input_gets_one_line(run, arguments):
    status, output, errors = run(*arguments)
    assert status != 0
    assert (output, len(errors.splitlines())) == ("", 1)
