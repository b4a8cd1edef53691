"""The calls in `native/in_order`, which take rows one at a time, in their own order."""

import numpy as np
from numpy.typing import NDArray

from f2core.backends.cpu import _engine
from f2core.base.blocks import HostBlock, Indices

Vector = NDArray[np.uint8]
NO_SPARE_ROW = -1


def triangularize(tall: HostBlock) -> tuple[HostBlock, Indices] | None:
    """(transform, sources), as `squares.hpp` describes them, or None if a column has no pivot."""
    transform, sources = _record_for(tall)
    return (
        (transform, sources)
        if _engine().triangularize(transform.limbs, sources, tall.limbs)
        else None
    )


def pair_rows(gram: HostBlock, seekers: int, most_pairs: int) -> tuple[HostBlock, Indices, int]:
    """(transform, sources, pairs) of symplectic Gram-Schmidt, as `squares.hpp` describes it."""
    transform, sources = _record_for(gram)
    pairs = _engine().pair_rows(transform.limbs, sources, gram.limbs, seekers, most_pairs)
    return transform, sources, pairs


def _record_for(block: HostBlock) -> tuple[HostBlock, Indices]:
    return HostBlock.allocate(block.cols, block.rows), np.empty(block.rows, np.int64)


# `rows` is a basis as `growing_basis.hpp` describes it, and then spare rows, whose `pivots` are -1.
def add_vector(rows: HostBlock, pivots: Indices, vector: Vector) -> int:
    """1 if it raised the dimension, 0 if it does not, or else NO_SPARE_ROW."""
    return _engine().add_vector(rows.limbs, pivots, vector)


def reduce_vector(rows: HostBlock, pivots: Indices, vector: Vector) -> tuple[Vector, bool]:
    """The residue, and whether it is zero."""
    residue = np.empty(rows.cols, np.uint8)
    return residue, _engine().reduce_vector(residue, rows.limbs, pivots, vector)
