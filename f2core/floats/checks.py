"""What every floating-point call requires of its arrays, wherever they lie."""

import functools
import types
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.base.float_blocks import ENTRY_BYTES, FloatBlock

# The kernels count a side's bytes in 32 bits.
LONGEST_SIDE = 2**29 - 1024
OVERLAP_EFFORT = 100_000


def require_matrix(name: str, block: FloatBlock, dtypes: Collection[str]) -> None:
    if block.dtype not in dtypes:
        wanted = " or ".join(dict.fromkeys(dtypes))
        raise TypeError(f"{name} must be {wanted}, not {block.dtype}: convert it first")
    if len(block.shape) != 2:
        hint = f": {name}[:, None] makes it a column" if len(block.shape) == 1 else ""
        raise ValueError(f"{name} must be 2-D, not of shape {block.shape}{hint}")
    if max(block.shape) > LONGEST_SIDE:
        raise ValueError(
            f"{name} has shape {block.shape}, but a side may be {LONGEST_SIDE} at most"
        )
    misaligned = (block.address | block.strides[0] | block.strides[1]) % block.entry_bytes
    if misaligned and not isinstance(block.owner, np.ndarray):
        raise ValueError(
            f"the entries of {name} are not aligned to their {block.entry_bytes} bytes"
        )


def product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, int]:
    if a[1] != b[0]:
        raise ValueError(f"cannot multiply shapes {a} and {b}: {a[1]} columns meet {b[0]} rows")
    return a[0], b[1]


def require_output(out: FloatBlock, shape: tuple[int, ...]) -> None:
    if out.shape != shape:
        raise ValueError(f"the product has shape {shape}, but out has shape {out.shape}")
    if _overlaps_itself(out):
        raise ValueError(f"out overlaps itself, with strides {out.strides} in bytes")


def require_apart(out: FloatBlock, inputs: dict[str, FloatBlock]) -> None:
    """The one check that depends on more than the blocks' layouts."""
    for name, block in inputs.items():
        if _overlap(out, block):
            raise ValueError(f"out overlaps {name}: give it memory of its own")


def _overlaps_itself(block: FloatBlock) -> bool:
    """If two rows meet, then the first meets one as far from it."""
    if 0 in block.shape:
        return False
    axes = sorted(
        (abs(stride), n) for stride, n in zip(block.strides, block.shape, strict=True) if n > 1
    )
    if axes and axes[0][0] < block.entry_bytes:
        return True
    if len(axes) < 2 or axes[1][0] >= axes[0][0] * axes[0][1]:
        return False
    return _overlap(block.row_window(range(1)), block.row_window(range(1, block.shape[0])))


def _overlap(first: FloatBlock, second: FloatBlock) -> bool:
    (low, high), (other_low, other_high) = _reach(*first[1:4]), _reach(*second[1:4])
    distance = second.address - first.address
    if high <= distance + other_low or distance + other_high <= low:
        return False
    if 0 in first.shape or 0 in second.shape:
        return False
    try:  # views of one array may interleave without touching
        return bool(np.shares_memory(_outline(first), _outline(second), OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


@functools.lru_cache(1024)
def _reach(shape: tuple[int, ...], strides: tuple[int, ...], dtype: str) -> tuple[int, int]:
    """From a block's first entry to its lowest byte, and to just past its highest."""
    down, across = (strides[axis] * (shape[axis] - 1) for axis in (0, 1))
    low = min(down, 0) + min(across, 0)
    return low, low + abs(down) + abs(across) + ENTRY_BYTES[dtype]


def _outline(block: FloatBlock) -> NDArray[Any]:
    """An array at the same addresses, which must never be read."""
    interface = {
        "version": 3,
        "data": (block.address, True),
        "shape": block.shape,
        "strides": block.strides,
        "typestr": f"<u{block.entry_bytes}",
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))
