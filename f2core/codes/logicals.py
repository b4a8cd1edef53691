"""The stabilizers and the logical operators of a quantum code."""

from typing import Any, NamedTuple

from f2core.algebra import linalg, solving
from f2core.algebra.matrix import Matrix, as_matrices, as_spanning_rows
from f2core.algebra.symplectic import symplectic_basis
from f2core.codes import paulis

GAUGE_HINT = ": for a subsystem code, pass gauge=True or --gauge"


class Operators(NamedTuple):
    """Of a CSS code they are of one type. Otherwise they are rows [x | z]."""

    stabilizers: Matrix
    logicals: Matrix  # bare ones, which commute with every gauge operator


def logical_operators(hx: Any, hz: Any = None, *, gauge: bool = False) -> tuple[Matrix, Matrix]:
    """(lx, lz), of which lx[i] anticommutes with lz[i] alone. Both commute with every given row.

    For a CSS code, hz @ lx.T and hx @ lz.T are zero, and lx @ lz.T is the identity.

    Args:
        hx: A CSS code's X checks. Without `hz`, any code's checks as rows [x | z], and the results
            are such rows too.
        hz: A CSS code's Z checks.
        gauge: The rows generate a subsystem code's gauge group, and need not commute.

    Raises:
        ValueError: If two rows do not commute, unless `gauge` is set.

    Example:
        >>> from f2core.codes import from_paulis, logical_operators, to_paulis
        >>> [to_paulis(rows) for rows in logical_operators(from_paulis(["ZZI", "IZZ"]))]
        [['XXX'], ['IIZ']]
    """
    if hz is None:
        lx, lz, _ = symplectic_basis(pauli_operators(as_table(hx), gauge).logicals)
        return lx, lz
    lx, lz = (kind.logicals for kind in css_operators(*as_css_checks(hx, hz), gauge))
    return lx, solving.inv(lz @ lx.T) @ lz


def as_table(rows: Any) -> Matrix:
    if isinstance(rows, list | tuple) and any(
        isinstance(row, str) and row.strip("01") for row in rows
    ):
        raise TypeError("Pauli strings are no rows [x | z]: convert them with from_paulis")
    (table,) = as_matrices(as_spanning_rows(rows))
    paulis.count_qubits(table)
    return table


def as_css_checks(hx: Any, hz: Any) -> tuple[Matrix, Matrix]:
    x_checks, z_checks = as_matrices(as_spanning_rows(hx), as_spanning_rows(hz))
    if x_checks.shape[1] != z_checks.shape[1]:
        raise ValueError(f"hx has {x_checks.shape[1]} columns, and hz {z_checks.shape[1]}")
    return x_checks, z_checks


def css_operators(x_rows: Matrix, z_rows: Matrix, gauge: bool) -> tuple[Operators, Operators]:
    """Those of X type, and those of Z type."""
    clashes = x_rows @ z_rows.T
    if clashes != 0 and not gauge:
        first, second = _first_one(clashes)
        raise ValueError(f"row {first} of hx and row {second} of hz do not commute{GAUGE_HINT}")
    return _operators(x_rows, z_rows, clashes), _operators(z_rows, x_rows, clashes.T)


def pauli_operators(table: Matrix, gauge: bool) -> Operators:
    tests = paulis.swapped(table)
    clashes = table @ tests.T
    if clashes != 0 and not gauge:
        first, second = _first_one(clashes)
        raise ValueError(
            f"rows {first} and {second} do not commute as Pauli operators [x | z]{GAUGE_HINT}"
        )
    return _operators(table, tests, clashes)


def _operators(rows: Matrix, tests: Matrix, clashes: Matrix) -> Operators:
    """`clashes` is rows @ tests.T. The stabilizers are the sums of rows that pass every test."""
    stabilizers = rows if clashes == 0 else linalg.left_null_space(clashes) @ rows
    return Operators(stabilizers, linalg.quotient_basis(linalg.null_space(tests), stabilizers))


def _first_one(matrix: Matrix) -> tuple[int, int]:
    row = int(matrix.count_nonzero(1).nonzero()[0][0])
    return row, int(matrix[row].nonzero()[0][0])
