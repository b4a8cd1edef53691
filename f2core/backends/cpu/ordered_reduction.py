"""Reduction of columns in their order: a thin layer over `native/sparse/ordered.hpp`.

Each function takes the transpose, whose rows list the columns. It counts only occupied lines.
"""

import math

import numpy as np
from numpy.typing import NDArray

from f2core.backends.cpu.sparse_pivots import tracked
from f2core.base import host_memory
from f2core.base.blocks import Indices
from f2core.base.sparse_rows import SparseMatrix, SparseRows

LABEL = "ordered reduction"


def _arguments(columns: SparseMatrix) -> tuple[Indices, NDArray[np.int32], Indices, Indices, int]:
    numbers = columns.row_numbers, columns.column_numbers
    return (
        columns.occupied.starts,
        columns.occupied.columns,
        *numbers,
        host_memory.USABLE_BYTES // 2,
    )


def lows(
    columns: SparseMatrix, with_a_complex: float = math.inf, otherwise: float = math.inf
) -> NDArray[np.int32] | None:
    """None if that takes adding more than so many ones for each one of the matrix."""
    with tracked(LABEL, columns.occupied) as engine:
        return engine.lows(*_arguments(columns), with_a_complex, otherwise)


def reduce(columns: SparseMatrix, *, r: bool, v: bool) -> tuple[SparseRows, SparseRows]:
    """The columns of r and v, as far as they are wanted. Without r, v has only the kernel's."""
    with tracked(LABEL, columns.occupied) as engine:
        of_r, of_v = engine.reduce_in_order(*_arguments(columns), r, v)
    return SparseRows(*of_r, columns.occupied.cols), SparseRows(*of_v, columns.occupied.rows)
