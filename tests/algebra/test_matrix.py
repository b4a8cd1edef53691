"""Entrywise operations, transposes, weights, and value semantics."""

import copy
import operator

import numpy as np
import pytest

import f2core
from f2core import Matrix
from support import assert_holds, bits, product

SHAPES = [(0, 5), (5, 0), (1, 1), (65, 63), (513, 1030), (3, 70001), (70001, 3), (2100, 4300)]


@pytest.mark.parametrize("shape", SHAPES)
def test_entrywise_operations(device, shape):
    x, y = bits(*shape, 1), bits(*shape, 2)
    a, b = Matrix(x, device=device), Matrix(y.T.copy(), device=device).T
    for result in (a + b, a - b, a ^ b, a + y, x ^ b):
        assert_holds(result, x ^ y)
    assert_holds(a & b, x & y)
    assert_holds(-a, x)


@pytest.mark.parametrize("shape", SHAPES)
def test_transpose(device, shape):
    entries = bits(*shape)
    matrix = Matrix(entries, device=device)
    assert_holds(matrix.T, entries.T)
    assert_holds(matrix.T.T, entries)
    assert_holds(Matrix(entries).T.to(device), entries.T)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("density", [0.3, 1])
def test_weights(device, shape, density):
    entries = bits(*shape, density=density)
    matrix = Matrix(entries, device=device)
    assert matrix.count_nonzero() == entries.sum()
    for axis in (0, 1, -1):
        np.testing.assert_array_equal(matrix.count_nonzero(axis), entries.sum(axis))
        np.testing.assert_array_equal(matrix.T.count_nonzero(axis), entries.T.sum(axis))


def test_equality_is_one_bool(device):
    entries = bits(700, 333)
    a, b = Matrix(entries, device=device), Matrix(entries, device=device)
    assert (a == b) is True
    assert (a == entries) is True
    b[699, 332] ^= 1
    assert (a == b) is False
    assert a != a.T
    assert a != [1, 0]
    assert a != "text"
    assert Matrix.zeros(0, 2, device=device) != Matrix.zeros(0, 3, device=device)


def multiply_into(target):
    f2core.matmul(np.ones((70, 3), int), np.ones((3, 70), int), out=target, accumulate=True)


WRITES = {
    "entry": lambda m: m.__setitem__((3, 68), 1 - m[3, 68]),
    "slice": lambda m: m.__setitem__(slice(2, 9), 1),
    "add": lambda m: operator.iadd(m, np.ones((70, 70), int)),
    "and": lambda m: operator.iand(m, np.zeros((70, 70), int)),
    "out": multiply_into,
}
SHARES = [Matrix.copy, copy.copy, copy.deepcopy, Matrix, lambda m: m.T.T, lambda m: m.to(m.device)]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("share", SHARES)
def test_a_write_never_reaches_another_matrix(device, share, write):
    entries = bits(70, 70)
    original = Matrix(entries, device=device)
    for written, bystander in ((share(original), original), (original, share(original))):
        WRITES[write](written)
        assert written != entries
        assert_holds(bystander, entries)


@pytest.mark.parametrize("write", WRITES)
def test_a_write_never_reaches_an_array(write):
    limbs = np.array(Matrix.random(70, 70, 1).to_limbs())
    before, matrix = limbs.copy(), Matrix.from_limbs(limbs, 70)
    view_of_a_view = matrix.to_limbs()[1:][::-1]
    WRITES[write](matrix)
    np.testing.assert_array_equal(limbs, before)
    np.testing.assert_array_equal(view_of_a_view, before[:0:-1])
    with pytest.raises(ValueError, match="WRITEABLE"):
        matrix.to_limbs().flags.writeable = True


def test_in_place_operators_reuse_memory_once_copies_are_gone(device):
    x, y = bits(70, 70, 1), bits(70, 70, 2)
    a = alias = Matrix(x, device=device)
    block = a._storage.block
    a.copy()
    a += y
    a &= x
    a ^= y
    assert a is alias
    assert a._storage.block is block
    assert_holds(a, (x ^ y) & x ^ y)


def test_adding_a_matrix_to_its_own_transpose(device):
    x = bits(700, 700)
    a = Matrix(x, device=device)
    a += a.T
    assert_holds(a, x ^ x.T)


@pytest.mark.parametrize(
    ("misuse", "error", "cause"),
    [
        (lambda m: m * m, TypeError, "@.*&"),
        (lambda m: m + m.T, ValueError, r"\(2, 3\) and \(3, 2\)"),
        (lambda m: m + 1, TypeError, "unsupported"),
        (lambda m: m.count_nonzero(2), ValueError, "axis"),
        (lambda m: m.__array__(copy=False), ValueError, "copy"),
        (hash, TypeError, "unhashable"),
        (bool, TypeError, "truth value"),
    ],
)
def test_misuse_is_explained(misuse, error, cause):
    with pytest.raises(error, match=cause):
        misuse(Matrix.zeros(2, 3))


def test_repr_shows_shape_device_and_a_corner(device):
    small = Matrix([[1, 0, 1], [0, 0, 1]], device=device).T
    assert repr(small) == f"Matrix(3x2 over GF(2), device={small.device!r})\n[1 0]\n[0 0]\n[1 1]"
    assert len(repr(Matrix.identity(5000, device=device))) < 700
    assert "0x4" in repr(Matrix.zeros(0, 4, device=device))


def test_the_public_names():
    assert all(hasattr(f2core, name) for name in f2core.__all__)
    assert {"Matrix", "matmul", "config", "info", "synchronize"} <= set(f2core.__all__)


def test_a_subclass_is_an_operand_like_any_other():
    class Checks(Matrix):
        pass

    a, b = bits(5, 70), bits(70, 3)
    assert_holds(Checks(a) @ Checks(b), product(a, b))
    assert_holds(f2core.matmul(a, Checks(b)), product(a, b))


def test_comparing_with_zero_asks_whether_every_entry_is_zero(device):
    zero, other = Matrix.zeros(3, 70, device=device), Matrix([[0, 0], [0, 1]], device=device)
    for nought in (0, 0.0, np.uint8(0), np.array(0)):
        assert (zero == nought, nought == zero, zero != nought) == (True, True, False)
        assert (nought == other.T, other != nought) == (False, True)
    assert [zero == x for x in (1, 2, None, "0")] == [False] * 4


@pytest.mark.parametrize("shape", SHAPES[:6])
def test_supports_and_nonzero(device, shape):
    entries = bits(*shape, density=0.1)
    lists = [np.flatnonzero(row).tolist() for row in entries]
    matrix = Matrix.from_supports(map(reversed, lists), shape[1], device=device)
    assert_holds(matrix, entries)
    assert matrix.to_supports() == lists
    for ours, expected in zip(matrix.T.nonzero(), entries.T.nonzero(), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_a_column_listed_twice_cancels_and_a_bad_one_is_named():
    assert_holds(Matrix.from_supports([[2, 0, 2], np.array([1]), set()], 3), np.diag([1, 1, 0]))
    for rows in ([[0], [3]], [[0], [-1]], [[0], [2**70]]):
        with pytest.raises(ValueError, match="row 1 lists column"):
            Matrix.from_supports(rows, 3)
    for rows in ([[0], 1], [[0], [1.0]], [[0], np.array([True])], [[0], "1"]):
        with pytest.raises(TypeError, match="row 1 must be a list of column numbers"):
            Matrix.from_supports(rows, 3)
