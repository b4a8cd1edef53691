"""Symplectic Gram-Schmidt, with many pairs taken out of the other rows by one product."""

from typing import Any

import numpy as np

from f2core.algebra import front_rows
from f2core.algebra.echelon import other_indices, pivot_columns
from f2core.algebra.internals import from_block, multiply_into, storage_of
from f2core.algebra.linalg import row_space
from f2core.algebra.matrix import Matrix
from f2core.algebra.stacking import hstack, vstack
from f2core.backends.cpu import in_order
from f2core.base import progress
from f2core.base.blocks import Indices

SEEKERS = 128  # the rows that seek a partner in one round

Parts = tuple[Matrix, Matrix, Matrix]


def symplectic_basis(a: Any) -> Parts:
    """(p, q, radical): together a basis of the span of the rows [x | z] of `a`.

    Two rows pair if x @ z' + z @ x' is 1, so that their Pauli operators anticommute. p[i] pairs
    with q[i], and nothing else pairs. The rows are taken in order, each with the first that it
    pairs with. `radical` is in reduced row echelon form.

    Raises:
        ValueError: If the number of columns is odd.

    Example:
        >>> import f2core
        >>> from f2core import codes
        >>> rows = codes.from_paulis(["XI", "ZI", "ZZ"])
        >>> [codes.to_paulis(part) for part in f2core.symplectic_basis(rows)]
        [['XI'], ['ZI'], ['IZ']]
    """
    rest = Matrix(a)
    width = rest.shape[1]
    if width % 2:
        raise ValueError(f"rows [x | z] have an even number of columns, not {width}")
    if len(rest) > width:  # dependent rows change nothing, and would each cost a search
        rest = rest[pivot_columns(rest.T)]
    rounds: list[Parts] = []
    if len(rest) > 2 * SEEKERS:
        with progress.in_stages("symplectic basis", len(rest) ** 2) as stage:
            rows = len(rest)

            def report(before: int, after: int) -> None:
                with stage((rows - before) ** 2 - (rows - after) ** 2):
                    pass

            if front_rows.suits(rest):
                p, q, rest = front_rows.pair(rest, report)
                rounds.append((p, q, rest[:0]))
            if len(rest) > 2 * SEEKERS and len(kept := pivot_columns(rest.T)) < len(rest):
                with stage(len(rest) ** 2 - len(kept) ** 2):
                    rest = rest[kept]
            while len(rest) > 2 * SEEKERS:
                parts, others = _pair_first_rows(rest)
                with stage(len(rest) ** 2 - len(others) ** 2):
                    rounds.append(parts)
                    rest = rest[others]
                    p, q, alone = parts
                    multiply_into(rest, _form(rest, vstack([q, p])), vstack([p, q]), True)
    p, q, alone = _pair(rest, len(rest))[0]
    if rounds:
        p, q, alone = map(vstack, zip(*rounds, (p, q, alone), strict=True))
    return p, q, row_space(alone)


def _pair_first_rows(rows: Matrix) -> tuple[Parts, Indices]:
    """The parts that the first rows give, and the numbers of the rows that are left."""
    # A sum of seekers pairs first with a row at one of these pivots, so no other is needed.
    candidates = pivot_columns(_form(rows, rows[:SEEKERS]).T)
    chosen = np.union1d(np.arange(SEEKERS), candidates)
    parts, sources = _pair(rows[chosen], SEEKERS)
    return parts, other_indices(len(rows), chosen[sources])


def _pair(rows: Matrix, seekers: int) -> tuple[Parts, Indices]:
    """p, q, the seekers that pair with nothing, and the numbers of the rows that these replace."""
    half = rows.shape[1] // 2
    crossed = rows[:, :half] @ rows[:, half:].T
    gram = storage_of(crossed + crossed.T).host_block()
    transform, sources, pairs = in_order.pair_rows(gram, seekers, seekers)
    used = seekers + int(np.count_nonzero(sources[pairs : 2 * pairs] >= seekers))
    new = from_block(transform, rows.device) @ rows
    return (new[:pairs], new[pairs : 2 * pairs], new[2 * pairs : used]), sources[:used]


def _form(many: Matrix, few: Matrix) -> Matrix:
    """Entry (i, j) says whether many[i] pairs with few[j]."""
    half = few.shape[1] // 2
    return many @ hstack([few[:, half:], few[:, :half]]).T
