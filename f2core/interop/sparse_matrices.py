"""From SciPy's arrays and from lists of positions to a `SparseMatrix`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.cpu import sparse_lists
from f2core.base.blocks import Indices
from f2core.base.sparse_rows import SparseMatrix
from f2core.interop import conversion, sparse_entries

# A side gets a table with a place for every line, unless that would far outweigh the entries.
LINES_FOR_AN_ENTRY, SHORT_SIDE, LONGEST_SIDE = 8, 1 << 12, 2**31 - 2


def from_positions(shape: tuple[int, int], rows: NDArray[Any], cols: NDArray[Any]) -> SparseMatrix:
    """Ones at these positions, which the caller has checked. Repeated positions add."""
    rows, cols = sparse_entries.as_indices(rows), sparse_entries.as_indices(cols)
    result = _from_positions(shape, rows, cols, sparse_lists.ALL_ODD)
    if result is None:
        sparse_entries.raise_first_fault(shape, rows, cols, np.ones(len(rows), np.uint8))
    return result


def from_scipy(data: Any, *, as_transpose: bool = False) -> SparseMatrix:
    """Of a 2-D array or matrix in any of SciPy's formats."""
    if len(data.shape) != 2:
        raise conversion.not_two_dimensional(data.shape)
    shape = int(data.shape[0]), int(data.shape[1])
    if data.format in sparse_entries.COMPRESSED_FORMATS:
        given = sparse_entries.compressed(data)
        result, values = _from_compressed(shape, given), given.values
        as_transpose ^= given.as_columns
    else:
        rows, cols, values = sparse_entries.positions(data)
        odd, are_integers = sparse_entries.low_bits(values)
        listed = _from_positions(shape, rows, cols, odd) if are_integers else None
        result = listed or sparse_entries.raise_first_fault(shape, rows, cols, values)
    sparse_entries.refuse_repeated_truths(values, lambda: len(result.occupied.columns))
    return transposed(result) if as_transpose else result


def transposed(a: SparseMatrix) -> SparseMatrix:
    occupied = sparse_lists.transposed(a.occupied)
    return SparseMatrix(a.shape[::-1], occupied, a.column_numbers, a.row_numbers)


class _Side:
    """The indices along one side. A very long side is cut down to the lines that are named."""

    def __init__(self, indices: NDArray[Any], size: int) -> None:
        self.indices, self.size, self.is_inside = indices, size, True
        self._named: Indices | None = None
        if size > min(max(LINES_FOR_AN_ENTRY * len(indices), SHORT_SIDE), LONGEST_SIDE):
            self.indices, named = sparse_lists.renumber(indices)
            self.is_inside = not len(named) or (named.item(0) >= 0 and named.item(-1) < size)
            self._named, self.size = named, len(named)

    def in_the_whole(self, numbers: Indices) -> Indices:
        return numbers if self._named is None else self._named[numbers]


def _from_positions(
    shape: tuple[int, int], rows: NDArray[Any], cols: NDArray[Any], odd: NDArray[np.uint8]
) -> SparseMatrix | None:
    down, across = _Side(rows, shape[0]), _Side(cols, shape[1])
    part = sparse_lists.from_positions((down.size, across.size), down.indices, across.indices, odd)
    if part is None or not (down.is_inside and across.is_inside):
        return None
    numbers = down.in_the_whole(part.row_numbers), across.in_the_whole(part.column_numbers)
    return SparseMatrix(shape, part.occupied, *numbers)


def _from_compressed(shape: tuple[int, int], given: sparse_entries.Compressed) -> SparseMatrix:
    """Its rows are the given lines, even if those are columns."""
    lines, width = shape[::-1] if given.as_columns else shape
    across = _Side(given.items, width)
    odd, are_integers = sparse_entries.low_bits(given.values)
    part = sparse_lists.from_rows(given.starts, across.indices, odd, across.size)
    if part is None or not (are_integers and across.is_inside):
        sparse_entries.raise_compressed_fault(shape, given)
    column_numbers = across.in_the_whole(part.column_numbers)
    return SparseMatrix((lines, width), part.occupied, part.row_numbers, column_numbers)
