"""A write to a matrix takes effect, or raises."""

import operator
import sys
import types

import numpy as np
import pytest

import f2core
from f2core import Matrix
from support import assert_holds, bits

A = bits(4, 7)


@pytest.mark.parametrize(
    "statement",
    [
        "a.T[0, 1] = 1",
        "a[:2][0, 0] = 1",
        "a[:2][1:] = 1",
        "a[[0, 2]][0] ^= a[1]",
        "a[:2].add_row(0, 1)",
        "[a.T.swap_rows(i, i + 1) for i in range(2)]",
        "a[:, 2:].swap_columns(i=0, j=1)",
        "f2core.Subspace(a).basis[0] = 1",
        "f2core.batch.MatrixBatch([a, a])[0][0, 0] = 1",
        "f2core.matmul(a[:2, :4], a, out=a[:2], accumulate=True)",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "def often(a):\n for _ in range(99): {}\noften(a)"])
@pytest.mark.parametrize("profiler", [None, lambda *_: None])
def test_a_write_to_a_copy_with_no_name_raises(device, statement, frame, profiler):
    a, earlier = Matrix(A, device=device), sys.getprofile()
    sys.setprofile(profiler)
    try:
        with pytest.raises(ValueError, match="this write would be lost"):
            exec(frame.format(statement), {"a": a, "f2core": f2core})
    finally:
        sys.setprofile(earlier)
    assert_holds(a, A)


def test_a_write_to_a_matrix_that_can_be_reached_takes_effect():
    def change(argument):
        argument[0, 0] = 1
        argument.add_row(1, 0)
        return argument

    a = Matrix(A)
    named, listed, held = a[:2], [a[:2]], types.SimpleNamespace(part=a[:2])
    for _ in range(99):  # until Python has specialized the instructions
        named[:] = listed[0][:] = held.part[:] = 1
        named.swap_rows(0, 1)
        listed[0].add_row(0, 1)
        named.__setitem__(0, 0)
        operator.setitem(held.part, 0, 0)
        assert change(Matrix.zeros(2, 1)) == [[1], [1]]
    assert named == listed[0] == held.part == [[0] * 7, [1] * 7]
    assert f2core.matmul([[1]], [[1]], out=Matrix.zeros(1, 1)) == [[1]]
    a[:2] += named
    assert_holds(a, A ^ np.array([[0], [1], [0], [0]], np.uint8))


def test_two_index_arrays_take_no_number_and_no_row(device):
    a, (rows, cols) = Matrix(A, device=device), np.nonzero(A)
    for key, value in ((rows, cols), 1), ((rows, cols), cols), ((A[:, 0] < 2, [1, 2]), 0):
        with pytest.raises(IndexError, match=r"np\.ix_"):
            a[key] = value
    assert_holds(a, A)
    expected = A.copy()
    for target in a, expected:
        target[np.ix_([0, 2], [1, 5])] = 1
        target[[3], [0, 6]] = [1, 0]
    assert_holds(a, expected)


def test_a_row_of_bits_is_no_index():
    a = Matrix(A)
    with pytest.raises(IndexError, match="may be a mask or column numbers"):
        a[:, a[0]]
    assert_holds(a[:, a[0].astype(bool)], A[:, A[0] == 1])
    assert_holds(a[:, a[0].astype(int)], A[:, A[0]])
    with pytest.raises(IndexError, match="out of range"):
        a[range(10**15)]
