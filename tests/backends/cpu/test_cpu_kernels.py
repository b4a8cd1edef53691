"""Each instruction set that this CPU has, through the Python interface.

The folder `native` checks the same kernels on windows with canaries, and at every Strassen depth.
"""

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.backends import cpu
from f2core.base import settings
from support import assert_holds, bits, product, run_python

KNOWN = ["portable", "neon", "avx2", "avx2-gfni", "avx512", "avx512-gfni"]


@pytest.fixture(params=KNOWN)
def isa(request):
    if request.param not in cpu.instruction_sets():
        pytest.skip(f"this CPU has no {request.param}")
    with settings.override(isa=request.param):
        yield request.param


def test_every_instruction_set_is_tested():
    assert set(cpu.instruction_sets()) <= set(KNOWN)


def test_the_variable_chooses_the_instruction_set(isa):
    program = "import f2core; print(f2core.info()['cpu']['isa'])"
    assert run_python(program, F2CORE_ISA=isa, CUDA_VISIBLE_DEVICES="") == isa


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize(
    ("rows", "depth", "cols", "density"),
    [
        pytest.param(64, 64, 64, 0.5, id="tiny"),
        pytest.param(333, 2500, 1029, 0.5, id="dense"),
        pytest.param(3001, 4099, 1, 0.5, id="times-vector"),
        pytest.param(1, 4099, 3001, 0.5, id="vector-times"),
        pytest.param(2001, 5, 3001, 0.5, id="short-depth"),
        pytest.param(50001, 200, 37, 0.5, id="tall-and-thin"),
        pytest.param(50, 100003, 70, 0.5, id="deep"),
        pytest.param(1500, 3001, 2100, 0.002, id="sparse"),
    ],
)
def test_every_path(isa, threads, rows, depth, cols, density):
    a, b = bits(rows, depth, 1, density), bits(depth, cols, 2)
    expected = product(a, b)
    with f2core.config(threads=threads):
        assert_holds(Matrix(a) @ Matrix(b), expected)
        assert_holds(Matrix(a) @ Matrix(b.T.copy()).T, expected)


def test_strassen_on_ragged_sides(isa):
    a, b = Matrix.random(8301, 8257, 1), Matrix.random(8257, 8463, 2)
    x, y = bits(8463, 40), bits(40, 8301)
    with f2core.config(threads=1):
        c = a @ b
        entries = c.to_numpy()
        f2core.matmul(a, b, out=c, accumulate=True)
    assert c.count_nonzero() == 0
    a, b = a.to_numpy(), b.to_numpy()
    np.testing.assert_array_equal(product(entries, x), product(a, product(b, x)))
    np.testing.assert_array_equal(product(y, entries), product(product(y, a), b))


@pytest.mark.parametrize("shape", [(1, 1), (129, 65), (700, 1301), (2, 70001)])
def test_packing_transposes_and_weights(isa, shape):
    values = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    matrix = Matrix(values)
    assert_holds(matrix, values % 2)
    assert_holds(matrix.T, values.T % 2)
    np.testing.assert_array_equal(matrix.to_numpy(), values % 2)
    np.testing.assert_array_equal(matrix.count_nonzero(1), (values % 2).sum(1))
    assert Matrix(np.ones(shape, np.uint8)).count_nonzero() == values.size


@pytest.mark.parametrize("cols", [1, 5, 63, 64, 72, 130, 256, 300])
def test_short_rows(isa, cols):
    """Their last limb is moved whole where later rows make room, in bands on several threads."""
    values = np.random.default_rng(cols).integers(0, 256, (30_001, cols), np.uint8)
    vector = bits(1, cols)[0] | (np.arange(cols) == cols - 1)
    for given in values, values[::-3], values[:13], values[:1]:
        with f2core.config(threads=3):
            assert_holds(matrix := Matrix(given), given % 2)
            np.testing.assert_array_equal(matrix.to_numpy(), given % 2)
            np.testing.assert_array_equal(matrix @ vector, product(given % 2, vector))


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_matrix_times_a_vector(transposed, monkeypatch):
    monkeypatch.setattr("f2core.engine.products.SMALL_VOLUME", 0)
    entries, vector = bits(5003, 77), bits(1, 77)[0]
    matrix = Matrix(entries.T.copy()).T if transposed else Matrix(entries)
    np.testing.assert_array_equal(matrix @ vector, product(entries, vector))
    with pytest.raises(ValueError, match=r"\(5003, 77\) and \(76"):
        matrix @ vector[1:]


def test_dot_products_of_every_length(isa):
    for limbs in range(1, 98):
        entries, vector = bits(131, 64 * limbs - 3), bits(1, 64 * limbs - 3)[0]
        np.testing.assert_array_equal(Matrix(entries) @ vector, product(entries, vector))
