"""Indexing and assignment, against NumPy's."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from f2core import Matrix
from support import assert_holds, bits

ROWS, COLS = 71, 333


def selections(size):
    position = st.integers(-size, size - 1)
    return st.one_of(
        st.slices(size),
        st.builds(slice, position, position),
        st.lists(position, max_size=90),
        st.integers(0, 99).map(lambda seed: bits(1, size, seed)[0].astype(bool)),
    )


def positions(rows, cols):
    return np.ix_(np.arange(ROWS)[rows], np.arange(COLS)[cols])


def make(entries, device, is_transposed):
    return (
        Matrix(entries.T.copy(), device=device).T
        if is_transposed
        else Matrix(entries, device=device)
    )


@settings(max_examples=200)
@given(selections(ROWS), selections(COLS), st.booleans())
def test_reading_a_selection(device, rows, cols, is_transposed):
    entries = bits(ROWS, COLS)
    assert_holds(make(entries, device, is_transposed)[rows, cols], entries[positions(rows, cols)])


@settings(max_examples=200)
@given(selections(ROWS), selections(COLS), st.booleans(), st.sampled_from([0, 1, "matrix"]))
def test_writing_a_selection(device, rows, cols, is_transposed, value):
    entries = bits(ROWS, COLS)
    matrix = make(entries, device, is_transposed)
    if value == "matrix":
        value = bits(*entries[positions(rows, cols)].shape, seed=5)
    is_block = np.ndim(value) or slice in (type(rows), type(cols))
    matrix[(rows, cols) if is_block else positions(rows, cols)] = value
    entries[positions(rows, cols)] = value
    assert_holds(matrix, entries)


def test_entries_rows_and_columns(device):
    entries = bits(ROWS, COLS)
    matrix = Matrix(entries, device=device)
    assert [matrix[-1, j] for j in range(COLS)] == entries[-1].tolist()
    assert [matrix.T[np.int8(70), i] for i in range(ROWS)] == entries[:, 70].tolist()
    assert type(matrix[0, 0]) is int
    assert [row.tolist() for row in matrix] == entries.tolist()
    assert matrix[..., 65].tolist() == entries[:, 65].tolist()
    assert matrix[5, [9, 2, 300]].tolist() == entries[5, [9, 2, 300]].tolist()
    assert_holds(matrix[np.ix_([3, 1], [5, 4, 70])], entries[np.ix_([3, 1], [5, 4, 70])])
    with pytest.raises(ValueError, match="read-only"):
        matrix[0][0] = 1


def test_assigning_entries_rows_and_columns(device):
    entries = bits(ROWS, COLS)
    matrix = Matrix(entries, device=device)
    for key, value in [
        ((3, 63), 3),
        ((4, 64), 2.0),
        ((5, 127), np.True_),
        (-1, bits(1, COLS, 1)[0]),
        ((slice(None), 200), bits(1, ROWS, 2)[0].tolist()),
        (slice(10, 20), bits(1, COLS, 3)[0]),
    ]:
        matrix[key] = value
        entries[key] = np.asarray(value) % 2
    assert_holds(matrix, entries)


def test_assigning_a_matrix_into_itself(device):
    entries = bits(200, 200)
    matrix = Matrix(entries, device=device)
    matrix[::-1] = matrix
    assert_holds(matrix, entries[::-1])


def test_rows_of_a_matrix_with_no_columns(device):
    assert Matrix.zeros(2, 0, device=device)[[1, 0]].shape == (2, 0)


@pytest.mark.parametrize("shape", [(65537, 65537), (2**18 + 1, 2**17 + 1)], ids=["2**32", "4GiB"])
@pytest.mark.real_gpu
def test_indices_do_not_overflow(device, shape):
    matrix = Matrix.zeros(*shape, device=device)
    matrix[-1, 1] = matrix[-1, -1] = 1
    assert matrix.count_nonzero() == 2
    assert np.flatnonzero(matrix[-1]).tolist() == [1, shape[1] - 1]
    assert matrix[-1:].to_limbs()[0, [0, -1]].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (2, "row 2 is out of range"),
        ((0, -4), "column -4 is out of range"),
        ([0, 2], "row 2"),
        (np.array([2**64 - 1], np.uint64), "out of range"),
        ([True], "mask needs 2"),
        ((0, 0, 0), "at most 2"),
        (0.5, "must be an int"),
        (True, "must be an int"),
        (None, "must be an int"),
    ],
)
def test_bad_indices_are_named(key, cause):
    with pytest.raises(IndexError, match=cause):
        Matrix.zeros(2, 3)[key]


@pytest.mark.parametrize("value", [0.5, [1, 1], [[1, 1, 1], [1, 1, 0.5]], Matrix.identity(3)])
def test_a_refused_assignment_changes_nothing(value):
    matrix = Matrix.zeros(2, 3)
    with pytest.raises(ValueError, match=r"integer|shape"):
        matrix[:] = value
    assert matrix.count_nonzero() == 0


def test_rows_and_columns_can_be_combined_in_place(device):
    entries = bits(5, 70)
    matrix = Matrix(entries, device=device)
    for target in (matrix, entries):
        target[1] ^= target[0]
        target[2] &= target[1]
        target[:, 69] ^= target[:, 3]
        target[3] += target[4]
        target[0, 5:9] -= 1
    assert_holds(matrix, entries % 2)
    with pytest.raises(ValueError, match="read-only"):
        matrix[1][0] = 1
    with pytest.raises(ValueError, match="read-only"):
        matrix[1][:3] ^= 1


def test_a_row_otherwise_behaves_as_a_plain_array():
    row, plain = Matrix([[1, 0, 1]])[0], np.array([1, 0, 1], np.uint8)
    assert repr(row) == repr(plain)
    assert b"f2core" not in pickle.dumps(row)
    assert [type(x) for x in (row + row, row.sum(), row @ row)] == [np.ndarray, np.uint64, np.uint8]
    copy = alias = row.copy()
    copy ^= 1
    assert alias.tolist() == [0, 1, 0]


def test_the_last_of_a_repeated_row_counts_across_launches(device, monkeypatch):
    if device == "cuda":
        monkeypatch.setattr("f2core.backends.gpu.backend.ROWS_SCATTERED_AT_A_TIME", 7)
    rows, values = np.random.default_rng(1).integers(0, 9, 40), bits(40, 70)
    matrix, expected = Matrix.zeros(9, 70, device=device), np.zeros((9, 70))
    matrix[rows] = values
    for row, value in zip(rows, values, strict=True):
        expected[row] = value
    assert_holds(matrix, expected)


def test_single_entries_and_rows_that_native_code_serves():
    """Only a matrix that has been written to before takes that way, and a shared one must not."""
    rng, entries = np.random.default_rng(3), bits(9, 131)
    a, kept = Matrix(entries), []
    for step in range(400):
        i, k, j, value = (int(rng.integers(-size, size)) for size in (9, 9, 131, 3))
        a[i, j], entries[i, j] = (
            [value, value > 0, value * 2**70 + 1][step % 3],
            [value % 2, value > 0, 1][step % 3],
        )
        a.swap_rows(i, k), a.add_row(k, source=i), a.add_row(i, k)
        entries[[i, k]] = entries[[k, i]]
        entries[k] ^= entries[i]
        entries[i] ^= entries[k]
        assert (a[k, j], a.T[j, k], type(a[k, j])) == (entries[k, j], entries[k, j], int)
        if step % 7 == 0:
            kept.append((a.to_limbs() if step % 2 else a.copy(), entries.copy()))
    for copy, wanted in kept:
        assert_holds(copy if isinstance(copy, Matrix) else Matrix.from_limbs(copy, 131), wanted)
    for row, col in (9, 0), (-10, 0), (0, 131), (0, -132), (2**64, 0):
        for call in (lambda: a[row, col]), (lambda: a.__setitem__((row, col), 1)):  # noqa: B023
            with pytest.raises(IndexError):
                call()
    for arguments, error in (
        ((0, 9), IndexError),
        ((True, 0), TypeError),
        ((0,), TypeError),
        ((0, 1, 2), TypeError),
    ):
        with pytest.raises(error):
            a.swap_rows(*arguments)
    assert_holds(a, entries)
