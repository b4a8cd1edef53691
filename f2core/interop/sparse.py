"""SciPy's sparse arrays, in both directions, with no dense intermediate."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends import cpu
from f2core.backends.cpu import sparse_lists
from f2core.base.blocks import HostBlock
from f2core.base.sparse_rows import SparseMatrix
from f2core.interop import conversion, coordinates, sparse_entries


def is_sparse(data: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")  # whoever holds such an array has imported this
    return scipy is not None and bool(scipy.issparse(data))


def pack(data: Any) -> HostBlock:
    """Of a 2-D array of SciPy's, or a `SparseMatrix`."""
    block = HostBlock.allocate(
        *(conversion.dimension("a side", n) for n in data.shape), zeroed=True
    )
    if isinstance(data, SparseMatrix):
        _add_occupied(block, data)
        return block
    if data.format in sparse_entries.COMPRESSED_FORMATS:
        given = sparse_entries.compressed(data)
        odd, are_integers = sparse_entries.low_bits(values := given.values)
        is_inside = sparse_lists.add_rows(block, given.starts, given.items, odd, given.as_columns)
        if not (is_inside and are_integers):
            sparse_entries.raise_compressed_fault(data.shape, given)
    else:
        rows, cols, values = sparse_entries.positions(data)
        coordinates.add_values(block, rows, cols, values)
    sparse_entries.refuse_repeated_truths(values, lambda: cpu.BACKEND.count_ones(block))
    return block


def as_mask(data: Any) -> Any:
    """A checked copy of an array of bools, in which a position that is repeated counts once."""
    rows, cols, values = sparse_entries.positions(data)
    return sys.modules["scipy.sparse"].csr_array((values, (rows, cols)), shape=data.shape)


def _add_occupied(block: HostBlock, a: SparseMatrix) -> None:
    starts, items = a.occupied.starts, a.occupied.columns
    if a.occupied.rows < block.rows:
        starts = np.zeros(block.rows + 1, np.int64)
        starts[a.row_numbers + 1] = a.occupied.starts[1:]
        np.maximum.accumulate(starts, out=starts)
    columns = a.column_numbers[items] if a.occupied.cols < block.cols else items
    if not sparse_lists.add_rows(block, starts, columns, sparse_lists.ALL_ODD):
        raise sparse_entries.damage(f"a column lies outside shape {a.shape}")


def vector_entries(data: Any) -> NDArray[np.uint8]:
    if len(data.shape) != 1:
        raise ValueError(f"a matrix needs 2-D data, not data of shape {data.shape}")
    rows, cols, values = sparse_entries.positions(data)
    row = pack(sys.modules["scipy.sparse"].coo_array((values, (rows, cols)), (1, *data.shape)))
    return np.unpackbits(row.limbs.view(np.uint8), count=row.cols, bitorder="little")


def import_scipy(user: str) -> Any:
    try:
        import scipy.sparse
    except ImportError as error:
        raise ImportError(f"{user} needs SciPy: pip install scipy") from error
    return scipy.sparse


def to_csr(block: HostBlock) -> Any:
    scipy = import_scipy("to_scipy()")
    starts, cols = coordinates.compressed_rows(block)
    ones = np.ones(len(cols), np.uint8)
    return scipy.csr_array((ones, cols, starts), shape=(block.rows, block.cols))
