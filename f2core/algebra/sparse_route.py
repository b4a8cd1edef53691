"""Decides whether sparse input is eliminated as it is, or made dense at once.

`rank` and `null_space` give None where the dense route is faster. Both routes give the same bits,
so the choice may depend on the machine.
"""

from typing import Any

import numpy as np

from f2core.algebra import sparse_reduction
from f2core.algebra.echelon import pivot_columns
from f2core.algebra.internals import from_block
from f2core.algebra.matrix import Matrix
from f2core.algebra.sparse_reduction import Reduction
from f2core.backends.cpu import ordered_reduction, sparse_lists
from f2core.base import host_memory
from f2core.base.blocks import HostBlock
from f2core.base.sparse_rows import SparseMatrix, SparseRows
from f2core.engine import chooser
from f2core.engine.elimination import EliminationWork
from f2core.interop import sparse, sparse_matrices

# With fewer entries the dense route is over before the sparse one has started.
FEWEST_ENTRIES = 1 << 20
# To look for sparse pivots.
START_SECONDS, SECONDS_FOR_A_ONE, SECONDS_FOR_A_LINE = 100e-6, 30e-9, 40e-9
PACKING_SECONDS = 0.005e-9  # for each entry, to make the dense matrix
# The search may take this share of the dense route's time even if it is likely to find little.
# Lines of up to LIGHT_WEIGHT ones leave a small core, and get the larger share.
WASTED_SHARE, LIGHT_SHARE, LIGHT_WEIGHT = 0.08, 0.6, 8
TYPICAL_SIDE = 1 << 15  # of a core whose time matters
LONG, SPARE_ROWS = 4, 64
# An ordered reduction is given up once it has added so many ones for each one of the matrix.
# By then it has taken about as long as a search for sparse pivots does.
LONG_PATIENCE, FILTRATION_PATIENCE = 48, 64


def is_large_and_sparse(a: Any) -> bool:
    if type(a) is not SparseMatrix and not sparse.is_sparse(a):
        return False
    shape = a.shape
    return len(shape) == 2 and (shape[0] or 1) * (shape[1] or 1) > FEWEST_ENTRIES


def rank(a: Any) -> int | None:
    if not is_large_and_sparse(a):
        return None
    if not _is_worth_a_search(a, *a.shape):
        return None
    # The rank is the same either way round, so it takes the lines as they are stored.
    is_by_columns = getattr(a, "format", None) == "csc"
    lines = sparse_matrices.from_scipy(a, as_transpose=True) if is_by_columns else _as_lists(a)
    found, side = None, min(a.shape)
    if a.shape[0] == a.shape[1]:
        found = _rank_of_filtration(lines)
    elif (is_quick := not _is_worth_a_search(a, side, side)) or max(a.shape) >= LONG * side:
        if lines.shape[0] == side:
            lines = sparse_matrices.transposed(lines)
        if is_quick and _first_square_has_full_rank(lines.occupied):
            return lines.occupied.cols
        if max(a.shape) >= LONG * side:
            found = _rank_in_order(lines, LONG_PATIENCE, LONG_PATIENCE)
    return _reduce(lines, for_rank_only=True).rank() if found is None else found


def _first_square_has_full_rank(tall: SparseRows) -> bool:
    starts = tall.starts[: tall.cols + SPARE_ROWS + 1]
    columns = tall.columns[: starts[-1]]
    if not np.bincount(columns, minlength=tall.cols).all():
        return False
    square = HostBlock.allocate(len(starts) - 1, tall.cols, zeroed=True)
    sparse_lists.add_rows(square, starts, columns, sparse_lists.ALL_ODD)
    return len(pivot_columns(from_block(square))) == tall.cols


def _rank_of_filtration(a: SparseMatrix) -> int | None:
    """None unless it is a filtration's boundary matrix, or the transpose of one."""
    rows, cols = a.row_numbers, a.column_numbers
    # Its first cell has no faces, and its last cell is the face of none.
    if len(rows) == 0 or np.sign(rows[0] - cols[0]) * np.sign(rows[-1] - cols[-1]) != 1:
        return None
    columns = a if rows[0] > cols[0] else sparse_matrices.transposed(a)
    return _rank_in_order(columns, FILTRATION_PATIENCE, 0)


def _rank_in_order(columns: SparseMatrix, *patience: int) -> int | None:
    try:
        lows = ordered_reduction.lows(columns, *patience)
    except MemoryError:  # pivots in a better order may fill in less
        return None
    return None if lows is None else int(np.count_nonzero(lows >= 0))


def null_space(a: Any, *, left: bool = False) -> Matrix | None:
    if not is_large_and_sparse(a):
        return None
    rows, cols = a.shape[::-1] if left else a.shape
    if not (_is_worth_a_search(a, rows, cols) and _is_basis_cheap(rows, cols, cols - rows)):
        return None
    matrix = _as_lists(a)
    reduction = _reduce(sparse_matrices.transposed(matrix) if left else matrix, for_rank_only=False)
    # The first bound is free, and the second takes the elimination of the core.
    if not _is_basis_cheap(rows, cols, reduction.fewest_free_columns):
        return None
    kernel = reduction.kernel()
    return kernel.reduced_basis() if _is_basis_cheap(rows, cols, kernel.free_columns) else None


def _as_lists(a: Any) -> SparseMatrix:
    return a if isinstance(a, SparseMatrix) else sparse_matrices.from_scipy(a)


def _reduce(a: SparseMatrix, *, for_rank_only: bool) -> Reduction:
    typical = EliminationWork(TYPICAL_SIDE, TYPICAL_SIDE)
    dense_rate = 1e-9 * typical.volume / chooser.least_seconds(typical)
    return sparse_reduction.reduce_at_rate(a, dense_rate, for_rank_only=for_rank_only)


def _crowds_memory(rows: int, cols: int) -> bool:
    """The dense route holds up to three copies."""
    return rows * (cols + 64) // 8 > host_memory.USABLE_BYTES // 4


def _is_worth_a_search(a: Any, eliminated_rows: int, eliminated_cols: int) -> bool:
    rows, cols = map(int, a.shape)
    if _crowds_memory(rows, cols):
        return True
    ones = len(a.occupied.columns) if type(a) is SparseMatrix else int(a.nnz)
    if 32 * ones > rows * cols:
        return False
    search = START_SECONDS + SECONDS_FOR_A_ONE * ones + SECONDS_FOR_A_LINE * min(rows + cols, ones)
    weight = max(ones / max(min(rows, cols), 1), LIGHT_WEIGHT)
    share = max(LIGHT_SHARE * (LIGHT_WEIGHT / weight) ** 0.5, WASTED_SHARE)
    dense = PACKING_SECONDS * rows * cols + _elimination_seconds(eliminated_rows, eliminated_cols)
    return search <= share * dense


def _is_basis_cheap(rows: int, cols: int, vectors: int) -> bool:
    """The sparse route's basis must still be reduced, which for a large one outweighs the rest."""
    if vectors <= 0 or _crowds_memory(rows, cols):
        return True
    return 2 * _elimination_seconds(vectors, cols) <= _elimination_seconds(rows, cols)


def _elimination_seconds(rows: int, cols: int) -> float:
    return chooser.least_seconds(EliminationWork(int(rows), int(cols)))
