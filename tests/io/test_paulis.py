"""Pauli strings and QDistRnd's complex files, as rows [x | z]."""

import numpy as np
import pytest

import f2core
from f2core import FormatError
from f2core.codes import exact_distance, from_paulis, to_paulis
from support import assert_holds, bits, corpus_folder

ROWS = np.array([[1, 0, 1, 0, 0, 1, 1, 0], [0, 1, 0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 0, 0, 1, 0]])
COMPLEX = "%%MatrixMarket matrix coordinate complex general\n% Field: GF(2)\n3 4 7\n"
COMPLEX += "1 1 1 0\n1 2 0 1\n1 3 -1 1\n2 2 1 0\n2 4 2 -1\n3 3 0 1\n3 1 0 0\n"


@pytest.mark.parametrize(
    "text",
    [
        "XZYI\nIXIZ\nIIZI\n",
        "\ufeff+XZY_\r\n-_X_Z\r\n\r\n+i__Z_",
        "# three checks\nX Z Y I  # the first\n- I X I Z\n\u2212I I Z I\n",
        "xzyi\nixiz\niizi\n",
        "X,Z,Y,I\nI,X,I,Z\nI,I,Z,I\n",
        '["XZYI", "IXIZ",\n "IIZI"]',
        "[\n  'XZY.',\n  '.X.Z',\n  '..Z.',\n]\n",
        'stim.PauliString("+XZY_")\nstim.PauliString("-_X_Z")\nstim.PauliString("+__Z_")\n',
        COMPLEX,
    ],
)
def test_as_people_write_them(text, tmp_path):
    for name, encoding in ("a.txt", "utf-8"), ("a", "utf-16"):
        (tmp_path / name).write_text(text.lstrip("\ufeff") if "16" in encoding else text, encoding)
        assert_holds(f2core.load(tmp_path / name), ROWS)
    pytest.importorskip("scipy")
    assert np.array_equal(f2core.load(tmp_path / "a", sparse=True).toarray(), ROWS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("XZYI\nIXIZ\nIIZ\n", "line 3: it has 3 qubits, and the first has 4"),
        ("XZYI\nIXIZ\nIQZI\n", "line 3: 'Q' is none of"),
        ("XXX XXX III\nZZI III III\n", "line 1: spaces may part one Pauli string or several"),
        ("X0 Z1\nZ0*X1\n", "line 1: a Pauli string has a letter for every qubit"),
        ("XZ\nZX\n-\n", "line 3: a sign has no letters"),
        (COMPLEX.replace("GF(2)", "GF(3)"), r"over GF\(3\)"),
        (COMPLEX.replace("2 4 2", "2 5 2"), "column '5' is not between 1 and 4"),
        (COMPLEX.replace("3 3 0 1", "3 3 0 0.5"), "line 9"),
        (COMPLEX.replace("3 3 0 1", "3 3 1"), "an entry has 4 numbers"),
    ],
)
def test_faults_are_named(text, cause, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(FormatError, match=cause):
        f2core.load(tmp_path / "a.txt")


def test_a_table_under_a_header_of_such_letters_is_still_a_table(tmp_path):
    (tmp_path / "a.csv").write_text("X,Y,Z\n1,0,1\n")
    assert_holds(f2core.load(tmp_path / "a.csv"), np.array([[1, 0, 1]]))


def test_strings_there_and_back(tmp_path):
    assert to_paulis(ROWS) == ["XZYI", "IXIZ", "IIZI"]
    assert to_paulis(ROWS[1]) == ["IXIZ"]
    assert_holds(from_paulis("-XZY_"), ROWS[:1])
    assert from_paulis([]).shape == (0, 0)
    long = bits(3, 1_400_002)
    (tmp_path / "long").write_text("\n".join(strings := to_paulis(long)))
    assert from_paulis(iter(strings)) == f2core.load(tmp_path / "long") == f2core.Matrix(long)
    for strings, error, cause in (
        (["XZ", "X"], ValueError, "string 1: it has 1 qubits"),
        (["X0*Z1"], ValueError, "'0' is none of"),
        ([[1, 3]], TypeError, "string 0 must be a str"),
    ):
        with pytest.raises(error, match=cause):
            from_paulis(strings)
    with pytest.raises(ValueError, match="even number of columns"):
        to_paulis([[1, 0, 1]])


def test_stims_strings():
    stim = pytest.importorskip("stim")
    strings = [stim.PauliString.random(9, allow_imaginary=True) for _ in range(20)]
    strings += [stim.PauliString("-i_X_______"), stim.PauliString("+iZ________")]
    assert_holds(from_paulis(strings), np.array([np.concatenate(s.to_numpy()) for s in strings]))
    assert from_paulis(strings[0]) == from_paulis(strings[:1])


def test_qdistrnds_five_qubit_code():
    table = f2core.load(corpus_folder() / "qdistrnd_n5k1.mtx")
    assert to_paulis(table) == ["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]
    assert exact_distance(table).lower == 3
