"""The structures that kernels take as arguments. Plain tuples are the quickest to make."""

from typing import NamedTuple

# cuda/common/bit_view.h: an address, a pitch in limbs, rows and columns.
BitView = tuple[int, int, int, int]
# cuda/common/float_view.cuh: an address, rows, columns, and the two strides in bytes.
FloatView = tuple[int, ...]
TensorMap = bytes
# Of a tensor map: the bytes of a row, the rows, the pitch in bytes, and a box's bytes and rows.
MapLayout = tuple[int, ...]

NO_VIEW: BitView = 0, 0, 0, 0


class Blank(NamedTuple):
    """An argument of a prepared launch that starts with an address, or is a map of that address."""

    position: int
    block: int  # which of the launch's addresses
    offset: int
    map_layout: MapLayout | None
