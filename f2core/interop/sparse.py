"""SciPy's sparse arrays, in both directions, with no dense intermediate."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.base.blocks import HostBlock
from f2core.interop import conversion, coordinates


def is_sparse(data: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")  # whoever holds such an array has imported this
    return scipy is not None and bool(scipy.issparse(data))


def pack(data: Any) -> HostBlock:
    block = HostBlock.allocate(
        *(conversion.dimension("a side", n) for n in data.shape), zeroed=True
    )
    stored = data.tocoo()
    coordinates.add_values(block, stored.row, stored.col, stored.data)
    return block


def vector_entries(data: Any) -> NDArray[np.uint8]:
    if len(data.shape) != 1:
        raise ValueError(f"a matrix needs 2-D data, not data of shape {data.shape}")
    row = pack(data.tocoo().reshape((1, data.shape[0])))
    return np.unpackbits(row.limbs.view(np.uint8), count=row.cols, bitorder="little")


def to_csr(block: HostBlock) -> Any:
    try:
        import scipy.sparse
    except ImportError as error:
        raise ImportError("to_scipy() needs SciPy: pip install scipy") from error
    starts, cols = coordinates.compressed_rows(block)
    ones = np.ones(len(cols), np.uint8)
    return scipy.sparse.csr_array((ones, cols, starts), shape=(block.rows, block.cols))
