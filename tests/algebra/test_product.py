"""Products and powers, on every route, against real arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core import Matrix
from support import assert_holds, bits, product

SHAPES = [
    (0, 0, 0),
    (0, 5, 3),
    (2, 0, 3),
    (2, 5, 0),
    (1, 1, 1),
    (65, 65, 65),
    (70, 1025, 129),
    (333, 1025, 333),
    (1, 3001, 777),
    (3001, 777, 1),
    (900, 3, 1100),
    (40, 70001, 33),
    (20001, 130, 70),
    (5, 130, 40003),
    (2049, 2051, 2053),
    (3000, 2112, 4097),
]


@pytest.mark.parametrize(("rows", "depth", "cols"), SHAPES)
def test_product_is_exact(route, rows, depth, cols):
    a, b = bits(rows, depth, 1), bits(depth, cols, 2)
    result = Matrix(a, device=route) @ Matrix(b, device=route)
    assert result.device.startswith(route)
    assert_holds(result, product(a, b))


sides = st.integers(0, 600) | st.sampled_from([63, 64, 127, 128, 129, 255, 256, 257, 1023, 1025])


@given(sides, sides, sides, st.booleans(), st.booleans(), st.sampled_from([0.002, 0.05, 0.5, 1]))
def test_any_shape_layout_and_density(route, rows, depth, cols, turn_a, turn_b, density):
    a, b, c = bits(rows, depth, 1, density), bits(depth, cols, 2), bits(rows, cols, 3)
    left = Matrix(a.T.copy(), device=route).T if turn_a else Matrix(a, device=route)
    right = Matrix(b.T.copy(), device=route).T if turn_b else Matrix(b, device=route)
    out = Matrix(c, device=route)
    assert f2core.matmul(left, right, out=out, accumulate=True) is out
    assert_holds(out, c ^ product(a, b))
    f2core.matmul(left, right, out=out)
    assert_holds(out, product(a, b))
    assert_holds(left, a)
    assert_holds(right, b)


@pytest.mark.parametrize("depth", [256, 257, 2050, 2**24 + 1])
@pytest.mark.real_gpu
def test_sums_do_not_saturate(route, depth):
    ones = Matrix(np.ones((1, depth), np.uint8), device=route)
    assert (ones @ ones.T)[0, 0] == depth % 2
    assert (ones @ Matrix(np.ones((depth, 1), np.uint8), device=route))[0, 0] == depth % 2


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("alias", ["a", "b", "both", "transpose", "copy"])
def test_out_may_be_an_operand(route, alias, accumulate):
    x, y = bits(300, 300, 1), bits(300, 300, 2)
    a, b = Matrix(x, device=route), Matrix(y, device=route)
    if alias == "both":
        b, y = a, x
    elif alias == "transpose":
        b, y = a.T, x.T
    out, before = (b, y) if alias == "b" else (a.copy() if alias == "copy" else a, x)
    f2core.matmul(a, b, out=out, accumulate=accumulate)
    assert_holds(out, product(x, y) ^ before * accumulate)
    for operand, entries in ((a, x), (b, y)):
        if operand is not out:
            assert_holds(operand, entries)


def test_out_keeps_its_memory(route):
    a, out = Matrix.random(99, 99, 1, device=route), Matrix.zeros(99, 99, device=route)
    block = out._storage.block
    f2core.matmul(a, a, out=out)
    f2core.matmul(a, a, out=out, accumulate=True)
    assert out._storage.block is block
    assert out.count_nonzero() == 0


def test_vectors_and_arrays_are_operands(route):
    a, x, y = bits(70, 131, 1), bits(1, 131, 2)[0], bits(1, 70, 3)[0]
    matrix = Matrix(a, device=route)
    for result, expected in ((matrix @ x, product(a, x)), (y.tolist() @ matrix, product(y, a))):
        assert result.dtype == np.uint8
        assert result.tolist() == expected.tolist()
    assert_holds(a.T @ matrix, product(a.T, a))
    assert f2core.matmul([1, 1, 1], [1, 0, 3]) == 0
    assert f2core.matmul([1, 1, 1], [1, 0, 2]) == 1


@pytest.mark.real_gpu
def test_a_product_past_four_billion_entries(route):
    a, b = bits(66001, 70, 1), bits(70, 65603, 2)
    result = Matrix(a, device=route) @ Matrix(b, device=route)
    rows, cols = [0, 32768, 65470, 65536, 66000], [0, 65535, 65536, 65602]
    assert_holds(result[rows], product(a[rows], b))
    assert_holds(result[:, cols], product(a, b[:, cols]))


@pytest.mark.real_gpu
def test_an_operand_past_four_billion_entries(route):
    a, b = Matrix.random(66001, 65603, 1, device=route), bits(65603, 67, 2)
    rows = [0, 65469, 65471, 66000]
    assert_holds((a @ Matrix(b, device=route))[rows], product(a[rows].to_numpy(), b))


def test_bad_arguments_are_named_and_change_nothing(route):
    a, out = Matrix(bits(3, 4), device=route), Matrix(bits(3, 3), device=route)
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(3, 4\)"):
        f2core.matmul(a, a, out=out)
    with pytest.raises(ValueError, match=r"out has shape \(3, 3\)"):
        f2core.matmul(a.T, a, out=out)
    with pytest.raises(ValueError, match="needs out="):
        f2core.matmul(a, a.T, accumulate=True)
    with pytest.raises(ValueError, match="2-D operands"):
        f2core.matmul(a, [1, 0, 1, 1], out=out)
    with pytest.raises(TypeError, match="out must be a Matrix"):
        f2core.matmul(a, a.T, out=np.zeros((3, 3)))
    with pytest.raises(TypeError):
        a @ 1
    assert_holds(out, bits(3, 3))


def test_small_powers(route):
    a = bits(67, 67)
    expected = np.eye(67, dtype=np.uint8)
    for exponent in range(12):
        assert_holds(Matrix(a, device=route) ** exponent, expected)
        expected = product(expected, a)
    assert (Matrix.zeros(0, 0, device=route) ** 5).shape == (0, 0)


def test_xorshift128_has_full_period(route):
    def step(state):
        x, w = state & 0xFFFFFFFF, state >> 96
        t = (x ^ x << 11) & 0xFFFFFFFF
        return state >> 32 | (w ^ w >> 19 ^ t ^ t >> 8) << 96

    rows = [[step(1 << i) >> j & 1 for j in range(128)] for i in range(128)]
    transition, identity = Matrix(rows, device=route), Matrix.identity(128, device=route)
    assert transition ** (2**128 - 1) == identity
    assert transition ** ((2**128 - 1) // 3) != identity


def test_power_refuses_bad_arguments():
    with pytest.raises(ValueError, match="square"):
        Matrix.zeros(2, 3) ** 2
    with pytest.raises(TypeError, match="integer"):
        Matrix.identity(2) ** 0.5


def test_power_reports_progress(route):
    reports = []
    with f2core.config(progress=lambda label, done, total: reports.append((done, total))):
        Matrix.random(9, 9, 1, device=route) ** 0b1010
    assert reports == [(1, 4), (2, 4), (3, 4), (4, 4)]
