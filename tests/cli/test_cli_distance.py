"""What `f2core distance` takes its files for."""

import gzip
import json

import numpy as np
import pytest

import f2core
from f2core.cli import main

SHOR = ["ZZIIIIIII", "IZZIIIIII", "IIIZZIIII", "IIIIZZIII", "IIIIIIZZI", "IIIIIIIZZ"]
SHOR += ["XXXXXXIII", "IIIXXXXXX"]
FIVE_QUBITS = ["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]
MODEL = "error(0) L0\nerror(0.1) D0 L0\nerror(0.1) D0 D1\nerror(0.1) D1\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the report, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        limits = [] if "--exact" in line else ["--trials", "200", "--seed", "1"]
        status = main(["distance", *line.split(), *limits, "--json"])
        output, errors = capsys.readouterr()
        return errors if status else json.loads(output)

    return run


def table(strings):
    return np.array([[p in part for part in ("XY", "ZY") for p in string] for string in strings])


@pytest.mark.parametrize("strings", [SHOR, FIVE_QUBITS])
def test_a_table_of_pauli_checks(run, strings):
    f2core.save("h.txt", h := table(strings))
    assert "pass --classical or --stabilizer" in run("h.txt")
    report = run("h.txt --stabilizer")
    word = table([report["pauli"]["paulis"]])[0]
    assert (report["upper_bound"], len(report["pauli"]["columns"])) == (3, 3)
    assert not (h.astype(int) @ np.roll(word, len(word) // 2) % 2).any()
    assert f2core.rank([*h, word]) == len(h) + 1
    assert not (h[:, run("h.txt --classical")["word"]["columns"]].sum(1) % 2).any()


def test_tables_that_are_not_what_the_flag_says(run):
    f2core.save("pairs.txt", table(SHOR).reshape(8, 2, 9).transpose(0, 2, 1).reshape(8, 18))
    assert "each qubit's X beside its Z" in run("pairs.txt")
    f2core.save("signs.txt", np.c_[table(SHOR), [0] * 8])
    assert "[X|Z|sign]" in run("signs.txt")
    f2core.save("h.txt", table(["XII", "IZI", "YZI"]))
    assert "rows 0 and 2 do not commute" in run("h.txt --stabilizer")
    assert "for one file" in run("h.txt h.txt --classical")
    f2core.save("odd.txt", [[1, 1, 0]])
    assert "even number of columns" in run("odd.txt --stabilizer")


def test_a_model_in_any_file_has_no_column_for_an_impossible_error(run, tmp_path):
    pytest.importorskip("stim")
    (tmp_path / "m.dem.gz").write_bytes(gzip.compress(MODEL.encode()))
    (tmp_path / "m.txt").write_text(MODEL, "utf-16")
    assert run("m.dem.gz")["upper_bound"] == run("m.txt --format dem")["upper_bound"] == 3
    assert "give it alone" in run("m.dem.gz m.dem.gz")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("", "no errors"),
        ("detector D0\nerror(0) D0 L0", "no errors"),
        ("error(0.1) D0\nerror(0.2) D0", "no observables"),
    ],
)
def test_a_model_that_has_no_distance(run, tmp_path, model, cause):
    stim = pytest.importorskip("stim")
    (tmp_path / "m.dem").write_text(model)
    assert cause in run("m.dem")
    with pytest.raises(ValueError, match=cause):
        f2core.codes.low_weight(*f2core.codes.dem_matrices(stim.DetectorErrorModel(model))[:2])


def test_each_kind_of_code_is_named_and_proven(run, tmp_path, capsys):
    stim = pytest.importorskip("stim")
    bacon_shor = [
        [[3 * r + c, 3 * r + c + 1] for r in range(4) for c in range(2)],
        [[3 * r + c, 3 * r + c + 3] for r in range(3) for c in range(3)],
    ]
    gx, gz = (f2core.Matrix.from_supports(rows, 12) for rows in bacon_shor)
    f2core.save("gx.mtx", gx), f2core.save("gz.mtx", gz)
    f2core.save(
        "g.mtx",
        f2core.block([[gx, gx & f2core.Matrix.zeros(8, 12)], [f2core.Matrix.zeros(9, 12), gz]]),
    )
    f2core.save("hx.txt", table(SHOR)[6:, :9]), f2core.save("hz.txt", table(SHOR)[:6, 9:])
    (tmp_path / "l.txt").write_text("1 0 0 1 0 0 1 0 0")
    (tmp_path / "five.txt").write_text("\n".join(FIVE_QUBITS))
    (tmp_path / "m.dem").write_text(MODEL)
    stim.Circuit.generated(
        "surface_code:rotated_memory_x", distance=5, rounds=3, after_clifford_depolarization=0.01
    ).to_file(tmp_path / "c.stim")
    for line, kind, distance in (
        ("hx.txt --classical", "classical code", 2),
        ("hz.txt --logicals l.txt", "code with logicals", 3),
        ("hx.txt hz.txt", "CSS code", 3),
        ("gx.mtx gz.mtx --gauge", "CSS subsystem code", 3),
        ("g.mtx --gauge", "subsystem code", 3),
        ("five.txt", "stabilizer code", 3),
        ("m.dem", "detector error model", 3),
        ("c.stim", "circuit", 5),
    ):
        bound, proof = run(line), run(f"{line} --exact")
        assert (bound["kind"], bound["upper_bound"], "lower_bound" in bound) == (
            kind,
            distance,
            False,
        )
        assert (proof["kind"], proof["lower_bound"], proof["is_exact"]) == (kind, distance, True)
        assert main(["distance", *line.split(), "--checkpoint", kind]) == 0
        assert capsys.readouterr().out.startswith(f"{kind}: distance exactly {distance}, after ")
    assert "another code" in run("five.txt --exact --checkpoint circuit")
    assert "--seed is for a search" in run("five.txt --exact --seed 1")
    assert "in one file" in run("five.txt five.txt")
    assert "give it alone" in run("c.stim --stabilizer")
    assert "for one file" in run("hx.txt hz.txt --logicals l.txt")
    assert "for a quantum code" in run("hx.txt --classical --gauge")
    assert "do not commute" in run("gx.mtx gz.mtx --exact")
