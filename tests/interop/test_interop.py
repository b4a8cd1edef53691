"""SciPy, galois, Stim, packed bytes and Python ints."""

import numpy as np
import pytest
import scipy.sparse

import f2core
from f2core import Matrix
from f2core.interop import coordinates
from support import assert_holds, bits, peak_bytes, product, run_python

SHAPES = [(0, 0), (0, 5), (3, 0), (1, 1), (5, 63), (7, 64), (70, 131)]
LAYOUTS = ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_packed_bytes(device, shape, bitorder):
    entries = bits(*shape)
    packed = np.packbits(entries, axis=1, bitorder=bitorder)
    with_strays = ~np.packbits(1 - entries, axis=1, bitorder=bitorder)
    matrix = Matrix.from_packed(
        np.asfortranarray(with_strays), shape[1], bitorder=bitorder, device=device
    )
    assert_holds(matrix, entries)
    np.testing.assert_array_equal(matrix.to_packed(bitorder=bitorder), packed, strict=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_ints(device, shape):
    entries = bits(*shape)
    rows = [sum(int(bit) << j for j, bit in enumerate(row)) for row in entries]
    assert_holds(Matrix.from_ints(iter(rows), shape[1], device=device), entries)
    assert Matrix(entries.T, device=device).T.to_ints() == rows


@pytest.mark.parametrize(
    ("misuse", "error", "cause"),
    [
        (lambda: Matrix.from_ints([1, 8], 3), ValueError, "row 1 has bit 3 set"),
        (lambda: Matrix.from_ints([-1], 3), ValueError, "row 0 is negative"),
        (lambda: Matrix.from_ints([1.0], 3), TypeError, "row 0 must be an int"),
        (lambda: Matrix.from_ints(5, 3), TypeError, "sequence of ints"),
        (lambda: Matrix.from_packed(bits(2, 2), 17, bitorder="big"), ValueError, r"\(rows, 3\)"),
        (lambda: Matrix.from_packed([[1]], 8, bitorder="big"), TypeError, "uint8, not list"),
        (lambda: Matrix.from_packed(bits(2, 2), 16), TypeError, "bitorder"),
        (lambda: Matrix([[1]]).to_packed(bitorder="<"), ValueError, "Stim"),
        (
            lambda: Matrix(scipy.sparse.csr_array([[0, 0], [1, 0.5]])),
            ValueError,
            r"\(1, 1\) is 0.5",
        ),
        (lambda: Matrix(scipy.sparse.csr_array([[1j]])), TypeError, "complex"),
        (lambda: Matrix(scipy.sparse.coo_array((2**40, 2**40))), MemoryError, "bytes"),
    ],
)
def test_misuse_is_explained(misuse, error, cause):
    with pytest.raises(error, match=cause):
        misuse()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32])
def test_from_scipy(layout, kind, dtype):
    values = (np.random.default_rng(1).integers(-3, 4, (9, 70)) * bits(9, 70)).astype(dtype)
    sparse = getattr(scipy.sparse, f"{layout}_{kind}")(values)
    assert_holds(Matrix(sparse), values % 2)
    np.testing.assert_array_equal(sparse.toarray(), values)


@pytest.mark.parametrize("shape", SHAPES)
def test_to_scipy_and_back_in_many_pieces(device, shape, monkeypatch):
    monkeypatch.setattr(coordinates, "LIMBS_AT_A_TIME", 7)
    monkeypatch.setattr(coordinates, "ENTRIES_AT_A_TIME", 50)
    entries = bits(*shape, density=0.1)
    sparse = Matrix(entries.T, device=device).T.to_scipy()
    assert type(sparse) is scipy.sparse.csr_array
    assert sparse.has_canonical_format
    np.testing.assert_array_equal(sparse.toarray(), entries, strict=True)
    assert_holds(Matrix(sparse, device=device), entries)


def test_scipy_needs_no_dense_intermediate():
    size = 20_000
    sparse = scipy.sparse.eye_array(size, k=3, format="csr")
    found = []
    assert peak_bytes(lambda: found.append(Matrix(sparse).to_scipy())) < size * size // 4
    assert (found[0] != sparse).nnz == 0


def test_sparse_arrays_are_operands_everywhere(device):
    a, b, v = bits(6, 9), bits(9, 4), bits(1, 9)[0]
    sa, sb, matrix = scipy.sparse.csr_array(a), scipy.sparse.csc_array(b), Matrix(a, device=device)
    assert_holds(matrix @ sb, product(a, b))
    assert_holds(f2core.matmul(sa, sb), product(a, b))
    assert_holds(matrix + sa, 0 * a)
    assert_holds(f2core.vstack([matrix, sa]), np.vstack([a, a]))
    assert_holds(f2core.kron(sa, sb), np.kron(a, b))
    assert matrix == sa
    assert matrix != sb
    np.testing.assert_array_equal(matrix @ scipy.sparse.coo_array(v), product(a, v))
    assert_holds(matrix @ f2core.solve(matrix, sa), a)
    matrix[:4] = sb.T
    assert_holds(matrix, np.vstack([b.T, a[4:]]))


def test_galois():
    galois = pytest.importorskip("galois")
    a, b = bits(5, 70), bits(70, 3)
    assert_holds(Matrix(galois.GF2(a)), a)
    assert_holds(Matrix(a) @ galois.GF2(b), product(a, b))
    assert_holds(galois.GF2(a) @ Matrix(b), product(a, b))
    with pytest.raises(TypeError, match=r"GF\(3\)"):
        f2core.rank(galois.GF(3, compile="python-calculate")([[2]]))


def test_stim(tmp_path):
    stim = pytest.importorskip("stim")
    circuit = stim.Circuit("X_ERROR(0.3) {0}\nM {0}".format(" ".join(map(str, range(77)))))
    shots = circuit.compile_sampler(seed=1).sample(20)
    packed = circuit.compile_sampler(seed=1).sample(20, bit_packed=True)
    assert_holds(Matrix.from_packed(packed, 77, bitorder="little"), shots)
    for format in ("01", "b8"):
        path = str(tmp_path / f"shots.{format}")
        stim.write_shot_data_file(data=shots, path=path, format=format, num_measurements=77)
        assert_holds(f2core.load(path, cols=77), shots)
        f2core.save(path, ~shots)
        found = stim.read_shot_data_file(path=path, format=format, num_measurements=77)
        np.testing.assert_array_equal(found, ~shots)


def test_scipy_is_optional(tmp_path):
    program = f"""
        import sys
        sys.modules["scipy"] = sys.modules["scipy.sparse"] = None
        import f2core
        f2core.save("{tmp_path}/a.npz", [[1, 0, 1]])
        try:
            f2core.load("{tmp_path}/a.npz").to_scipy()
        except ImportError as error:
            print(error)
    """
    assert "pip install scipy" in run_python(program)
