"""Sage's matrices, vectors and field elements."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.interop import conversion


def is_element(data: Any) -> bool:
    """In Sage's sense, which takes in matrices and vectors."""
    sage = sys.modules.get("sage.structure.element")  # whoever holds one has imported this
    return sage is not None and isinstance(data, sage.Element)


def is_array(data: Any) -> bool:
    sage = sys.modules.get("sage.structure.element")
    return sage is not None and isinstance(data, sage.Matrix | sage.Vector)


def entries(data: Any) -> NDArray[Any]:
    ring = data.base_ring() if is_array(data) else data.parent()
    modulus = ring.characteristic()
    if modulus and (modulus % 2 or modulus != ring.cardinality()):
        raise TypeError(f"the entries are in Sage's {ring}, where they have no parity")
    return conversion.as_array(data) if is_array(data) else np.array(data, object)
