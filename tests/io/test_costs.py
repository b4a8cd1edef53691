"""Memory stays in proportion to the result, and Ctrl-C is heard, whatever the input's shape."""

import gzip
import zipfile

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from support import assert_holds, bits, peak_bytes

COUNT, MEGABYTE = 16_000_000, 10**6


@pytest.mark.parametrize(
    ("file", "start", "unit", "end", "shape"),
    [
        ("a.txt", b"", b"1 ", b"", (1, COUNT)),
        ("a.01", b"", b"1", b"", (1, COUNT)),
        ("a.json", b"[[", b"1,", b"1]]", (1, COUNT + 1)),
        ("a.txt", b"1 # ", b"1 ", b"\n1", (2, 1)),
        ("a.hits", b"", b"1,", b"1", (1, 2)),
    ],
    ids=range(5),
)
def test_one_very_long_line(tmp_path, file, start, unit, end, shape):
    (path := tmp_path / f"{file}.gz").write_bytes(gzip.compress(start + unit * COUNT + end, 1))
    loaded = []
    assert peak_bytes(lambda: loaded.append(f2core.load(path, cols=shape[1]))) < 24 * MEGABYTE
    assert loaded[0].shape == shape
    assert loaded[0].count_nonzero() == (1 if file == "a.hits" else shape[0] * shape[1])


def test_an_archive_of_many_repeated_entries(tmp_path):
    many = np.broadcast_to(np.int8(1), COUNT + 1)
    arrays = {"format": "csr", "shape": (1, 2), "indptr": (0, COUNT + 1), "indices": many}
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in (arrays | {"data": many}).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    assert (
        peak_bytes(lambda: assert_holds(f2core.load(tmp_path / "a.npz"), [[0, 1]])) < 15 * MEGABYTE
    )


def test_one_very_long_row_of_floats():
    row = np.broadcast_to(1.0, (1, COUNT))
    assert peak_bytes(lambda: Matrix(row)) < 32 * MEGABYTE


def test_a_long_row_is_packed_in_parts(monkeypatch):
    monkeypatch.setattr("f2core.interop.conversion.BAND_ENTRIES", 130)
    entries = bits(3, 1001).astype(float)
    assert_holds(Matrix(entries), entries)
    entries[2, 777] = 0.5
    with pytest.raises(ValueError, match=r"\(2, 777\)"):
        Matrix(entries)


def test_two_rows_of_a_tall_matrix_cost_two_rows():
    a = Matrix.random(200_000, 2000, 1)

    def swap():
        a[[0, 1], 64:] = a[[1, 0], 64:]

    assert peak_bytes(swap) < len(a)  # a number for each row would take eight times as much
    assert a[:2, 64:] == Matrix.random(2, 2000, 1)[::-1, 64:]


@pytest.mark.parametrize(
    ("setup", "work"),
    [
        ("x = np.ones((6000, 6000), 'f4')", "f2core.floats.sgemm(x, x)"),
        ("a = Matrix.random(500, 60000)", "f2core.save(os.devnull, a, format='npz')"),
        ("a = Matrix.random(30000, 30000)", "f2core.inv(a)"),
    ],
    ids=["sgemm", "npz", "inv"],
)
def test_ctrl_c(setup, work):
    assert_interruptible(f"import numpy as np; {setup}", work)


@pytest.mark.parametrize(
    ("shape", "work", "step"),
    [((10**7, 64), "a[p] = a", "scatter_rows"), ((40000, 40000), "a[:, p]", "transpose")],
    ids=["rows", "columns"],
)
def test_ctrl_c_stops_a_permutation(shape, work, step):
    setup = f"import numpy as np; a = Matrix.random(*{shape})"
    setup += f"; p = np.arange(len(a)) * 7368787 % len(a); {work}"  # fresh memory is slow to touch
    assert_interruptible(setup, f"with f2core.config(threads=1): {work}", short_step=step)
