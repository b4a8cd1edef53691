"""Matrices whose pivots lie in awkward places, and the check of their elimination."""

import numpy as np

import f2core
from f2core import Matrix
from f2core.algebra.internals import storage_of
from f2core.engine.elimination import eliminate
from support import assert_holds, bits, of_rank, product, textbook_rref


def shuffled(entries, axis=0):
    return np.random.default_rng(1).permutation(entries, axis)


def with_zero_columns(rows, cols):
    entries = bits(rows, cols)
    entries[:, cols // 8 : cols * 3 // 4] = 0
    entries[:, ::3] = 0
    return entries


def with_pivots_in_the_last_rows(rows, cols):
    entries = of_rank(rows, cols, 3)
    entries[-(rows // 5 + 1) :] = bits(rows // 5 + 1, cols)[:rows]
    return entries


def with_scattered_pivots(rows, cols):
    steps = np.arange(cols) >= np.arange(40)[:, None] * (cols // 40 + 1)
    return product(bits(rows, 40), bits(40, cols) & steps)


def with_few_live_columns(rows, cols):
    entries = np.zeros((rows, cols), np.uint8)
    entries[:, 3::7] = bits(rows, cols)[:, 3::7]
    return entries


PROFILES = {
    "dense": bits,
    "half rank": lambda rows, cols: of_rank(rows, cols, min(rows, cols) // 2),
    "zero": lambda rows, cols: np.zeros((rows, cols), np.uint8),
    "ones": lambda rows, cols: np.ones((rows, cols), np.uint8),
    "zero columns": with_zero_columns,
    "repeated rows": lambda rows, cols: np.repeat(bits(rows // 9 + 1, cols), 9, axis=0)[:rows],
    "repeated columns": lambda rows, cols: np.repeat(bits(rows, cols // 2 + 1), 2, axis=1)[
        :, :cols
    ],
    "runs of few columns": lambda rows, cols: product(
        bits(rows, cols // 20 + 9),
        np.triu(np.tril(bits(cols // 20 + 9, cols // 20 + 9, 1), 2)).repeat(20, 1)[:, :cols],
    ),
    "last rows": with_pivots_in_the_last_rows,
    "scattered pivots": with_scattered_pivots,
    "few live columns": with_few_live_columns,
    "permutation": lambda rows, cols: shuffled(np.eye(rows, cols, dtype=np.uint8)),
    "banded": lambda rows, cols: np.triu(np.tril(bits(rows, cols), 5), -5),
    "triangular": lambda rows, cols: np.triu(bits(rows, cols))[::-1],
    "sparse": lambda rows, cols: bits(rows, cols, density=4 / (min(rows, cols) + 4)),
}


def assert_reduces(entries, device):
    expected, expected_pivots = textbook_rref(entries)
    matrix = Matrix(entries, device=device)
    reduced, pivots = f2core.rref(matrix)
    assert pivots.tolist() == expected_pivots
    assert reduced.device == matrix.device
    assert_holds(reduced, expected)
    assert f2core.rank(matrix) == f2core.rank(matrix.T) == len(expected_pivots)
    assert_holds(matrix, entries)
    for reduce in (False, True):
        columns, rows = eliminate(storage_of(matrix.copy()), reduce=reduce)[1]
        with f2core.config(backend="cpu"):
            assert f2core.rank(entries[rows][:, columns]) == len(rows) == len(pivots)
