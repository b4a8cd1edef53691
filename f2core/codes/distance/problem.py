"""The words that are wanted: w with checks @ w == 0, and logicals @ w != 0 if there are any."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from f2core.algebra import linalg
from f2core.algebra.internals import snapshot_of
from f2core.algebra.matrix import Matrix, Vector
from f2core.backends.cpu import graphs
from f2core.base.blocks import HostBlock, Indices, Mask
from f2core.base.sparse_rows import SparseRows
from f2core.interop import coordinates

MOST_SPARSE_DEGREE = 32  # on average. Denser checks are not searched for sectors.
MOST_SECTORS = 8  # more stay together, since each would cost its own preparation


class NoSuchWordError(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"there is no such word: {reason}")


class Problem:
    """Its matrices are on the host, and `device` says where they were given.

    `embed` turns a list of its columns into a word as the user knows it. In such a word, one unit
    of weight stands for `ones_a_unit` columns.
    """

    def __init__(
        self,
        checks: Matrix,
        logicals: Matrix | None,
        embed: Callable[[Indices], Vector],
        ones_a_unit: int = 1,
    ) -> None:
        self.device, self.cols = checks.device, checks.shape[1]
        self.embed, self.ones_a_unit = embed, ones_a_unit
        self.checks, self.logicals = (
            checks.to("cpu"),
            None if logicals is None else logicals.to("cpu"),
        )
        # A reduced basis of the checks, and logicals that are zero at its pivots and independent.
        reduced, self.pivots, independent = _prepare(checks, logicals)
        self.reduced, self.independent = reduced.to("cpu"), independent.to("cpu")

    @functools.cached_property
    def lists(self) -> SparseRows:
        """The checks of each column. Empty and repeated checks are left out."""
        return column_lists(self.distinct_checks)

    @functools.cached_property
    def distinct_checks(self) -> Matrix:
        used = self.checks[np.flatnonzero(self.checks.count_nonzero(1))]
        distinct: Matrix = used[np.sort(np.unique(row_keys(used), return_index=True)[1])]
        return distinct

    @functools.cached_property
    def degrees(self) -> Indices:
        return self.distinct_checks.count_nonzero(0)

    @functools.cached_property
    def marks(self) -> Matrix:
        """Rows that tell which words are wanted, on as few columns as are at hand."""
        if self.logicals is None:
            return self.independent
        options = self.independent, self.logicals
        return min(options, key=lambda rows: np.count_nonzero(rows.count_nonzero(0)))

    @functools.cached_property
    def is_marked(self) -> Mask:
        """Each wanted word has such a column: one that meets a logical, or else a free one."""
        if self.logicals is None:
            return ~np.isin(np.arange(self.cols), self.pivots)
        return self.marks.count_nonzero(0) > 0

    @functools.cached_property
    def is_even(self) -> bool:
        """Every word is, if the row of ones is a sum of checks, and so of all of `reduced`."""
        return bool((self.reduced.count_nonzero(0) % 2).all())


def sector_problems(
    checks: Matrix, logicals: Matrix | None, embed: Callable[[Indices], Vector], most: int
) -> list[Problem]:
    """Problems whose least distance is that of the whole. Past `most`, sectors stay together."""
    problems = []
    if most and logicals is not None:
        for columns in _sector_columns(checks, logicals, most):
            with contextlib.suppress(NoSuchWordError):
                problems.append(restricted(checks, logicals, embed, columns))
    return problems or [Problem(checks, logicals, embed)]


def _sector_columns(checks: Matrix, logicals: Matrix, most: int) -> list[Indices]:
    """The pure columns of each sector that meets a logical, or nothing if that is no gain."""
    cols = checks.shape[1]
    if logicals.shape[1] != cols or 0 in logicals.shape:
        return []
    if checks.count_nonzero() > MOST_SPARSE_DEGREE * cols:
        return []
    labels = graphs.sectors(column_lists(checks), host_block(logicals.T))
    useful = np.unique(labels[(labels >= 0) & (logicals.count_nonzero(0) > 0)])
    groups = useful[:, None] if len(useful) <= most else useful[None]
    sectors = [np.flatnonzero(np.isin(labels, group)) for group in groups]
    return [] if len(sectors) == 1 and len(sectors[0]) == cols else sectors


def restricted(
    checks: Matrix, logicals: Matrix, embed: Callable[[Indices], Vector], columns: Indices
) -> Problem:
    part = checks[:, columns]
    part = part[np.flatnonzero(part.count_nonzero(1))]
    return Problem(part, logicals[:, columns], lambda word: embed(columns[word]))


def host_block(matrix: Matrix) -> HostBlock:
    return snapshot_of(matrix.to("cpu")).untransposed().on_host


def column_lists(matrix: Matrix) -> SparseRows:
    starts, rows = coordinates.compressed_rows(host_block(matrix.T))
    return SparseRows(starts.astype(np.int64), rows.astype(np.int32), max(len(matrix), 1))


def row_keys(matrix: Matrix) -> np.ndarray[tuple[int], np.dtype[np.void]]:
    """One item for each row, which NumPy can sort and compare."""
    limbs = np.ascontiguousarray(matrix.to_limbs())
    return limbs.view(np.dtype((np.void, 8 * limbs.shape[1]))).ravel()


def _prepare(checks: Matrix, logicals: Matrix | None) -> tuple[Matrix, Indices, Matrix]:
    cols = checks.shape[1]
    if logicals is not None and logicals.shape[1] != cols:
        raise ValueError(f"h has {cols} columns, and logicals {logicals.shape[1]}")
    if cols == 0:
        raise NoSuchWordError("h has no columns, as from a model with no errors")
    if logicals is not None and len(logicals) == 0:
        raise NoSuchWordError("logicals has no rows, as from a model with no observables")
    echelon, pivots = linalg.rref(checks)
    reduced = echelon[: len(pivots)]
    if len(reduced) == cols:
        raise NoSuchWordError(f"h has rank {cols}, and as many columns")
    if logicals is None:
        return reduced, pivots, Matrix.zeros(0, cols)
    independent = linalg.row_space(logicals + logicals[:, pivots] @ reduced)
    if len(independent) == 0:
        raise NoSuchWordError("every logical is a sum of rows of h")
    return reduced, pivots, independent
