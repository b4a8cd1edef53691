"""Pauli operators as rows [x | z], and as strings."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from f2core.algebra import stacking
from f2core.algebra.matrix import Matrix, as_operand, as_spanning_rows
from f2core.io.text import paulis

LETTERS = np.frombuffer(b"IXZY", np.uint8)  # by x + 2 z
COMMUTING_BAND = 1024


def from_paulis(strings: Iterable[Any]) -> Matrix:
    """A row [x | z] for each Pauli string. Signs are dropped.

    Args:
        strings: Strings of I, X, Y and Z, where _ or . may stand for I, or `stim.PauliString`s.

    Raises:
        ValueError: If a string has another letter, or their lengths differ.

    Example:
        >>> from f2core.codes import from_paulis
        >>> from_paulis(["XZ", "-IY"]).to_numpy().tolist()
        [[1, 0, 0, 1], [0, 1, 0, 1]]
    """
    stim = sys.modules.get("stim")  # whoever has one of its strings has imported it
    kinds = (str, stim.PauliString) if stim else (str,)
    rows: list[bytes] = []
    for index, string in enumerate([strings] if isinstance(strings, kinds) else strings):
        if not isinstance(string, kinds):
            raise TypeError(f"string {index} must be a str or a stim.PauliString, not {string!r}")
        try:
            rows.append(paulis.letters(str(string).encode(), rows[0] if rows else None))
        except ValueError as error:
            raise ValueError(f"string {index}: {error}") from None
    return Matrix(paulis.entries(rows))


def to_paulis(m: Any) -> list[str]:
    """A string of I, X, Y and Z for each row [x | z] of `m`. A 1-D word counts as one row.

    Raises:
        ValueError: If the number of columns is odd.

    Example:
        >>> from f2core.codes import to_paulis
        >>> to_paulis([[1, 0, 0, 1], [0, 1, 0, 1]])
        ['XZ', 'IY']
    """
    given = as_operand(as_spanning_rows(m))
    table = Matrix(given[None, :] if len(given.shape) == 1 else given)
    qubits, entries = count_qubits(table), table.to_numpy()
    return [
        row.tobytes().decode() for row in LETTERS[entries[:, :qubits] + 2 * entries[:, qubits:]]
    ]


def count_qubits(table: Matrix) -> int:
    if table.shape[1] % 2:
        raise ValueError(f"rows [x | z] need an even number of columns, not {table.shape[1]}")
    return table.shape[1] // 2


def swapped(table: Matrix) -> Matrix:
    """[z | x], whose product with an operator says which of the rows anticommute with it."""
    qubits = count_qubits(table)
    return stacking.hstack([table[:, qubits:], table[:, :qubits]])


def all_commute(table: Matrix) -> bool:
    """With memory for a band of the pairs, since a classical code may have very many checks."""
    tests, band = swapped(table).T, COMMUTING_BAND
    return all(table[top : top + band] @ tests == 0 for top in range(0, len(table), band))
