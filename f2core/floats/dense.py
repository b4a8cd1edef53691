"""The float32 product."""

import ctypes
import itertools
import math
from typing import Any, Literal, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from f2core.base.blocks import bands, tiles
from f2core.base.float_blocks import FloatBlock
from f2core.floats import checks, repeated, routing

METHODS = "fma", "tensor"
HOST_TILE_VOLUME, HOST_TILE_ENTRIES = 1 << 31, 1 << 20
THINNEST_SIDE = 128  # a thinner product waits for memory, and so takes as long as this one


def sgemm(
    a: Any,
    b: Any,
    *,
    alpha: SupportsFloat = 1.0,
    beta: SupportsFloat = 0.0,
    out: Any = None,
    method: Literal["fma", "tensor"] = "fma",
) -> Any:
    """`alpha * a @ b + beta * out`, in true float32 arithmetic.

    NumPy arrays give a NumPy array, and GPU arrays a `DeviceArray`.

    Args:
        alpha: With 0, `a` and `b` are not read.
        beta: With 0, what `out` held is not read.
        out: Where to store the result. It is then returned.
        method: "tensor" splits each entry into three bfloat16 parts for Hopper's tensor cores. It
            is as accurate, and faster on large matrices. Any other device uses "fma" for it.

    Raises:
        TypeError: If an array is not float32.
        ValueError: If the shapes or the devices do not fit, `out` is read-only or overlaps an
            operand, or `beta` has no `out`.

    Example:
        >>> import numpy as np
        >>> from f2core.floats import sgemm
        >>> a = np.array([[1, 2], [3, 4]], np.float32)
        >>> sgemm(a, a.T, alpha=2).tolist()
        [[10.0, 22.0], [22.0, 50.0]]
    """
    scale, kept = _as_float32("alpha", alpha), _as_float32("beta", beta)
    if kept and out is None:
        raise ValueError(f"beta={beta} needs out=, the array to add to")
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if out is None and (
        quick := repeated.multiply("multiply_dense", _check, a, b, scale, kept, method)
    ):
        return quick

    def on_gpu(floats: Any, call: Any, *blocks: FloatBlock) -> None:
        call.run(floats.multiply_dense, blocks, scale, kept, method)

    def on_host(a: NDArray[Any], b: NDArray[Any], out: Any = None) -> NDArray[Any]:
        depth = len(b) if scale else 0  # so that a NaN in the operands does not spread
        result = host_product(a[:, :depth], b[:depth])
        for rows, cols in tiles(result.shape[0], result.shape[1], HOST_TILE_ENTRIES):
            place = slice(rows.start, rows.stop), slice(cols.start, cols.stop)
            result[place] *= np.float32(scale if depth else 0)
            if kept:
                result[place] += np.float32(kept) * out[place]
        return result

    arrays, device = routing.gather(a=a, b=b, out=out)
    result = routing.compute(arrays, device, _check, on_gpu, on_host, reads_out=bool(kept))
    return result if out is None else out


def host_product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float32]:
    """In float32, a tile at a time, since Ctrl-C must wait for each call of BLAS."""
    rows, depth, cols = sides = [*a.shape, b.shape[1]]
    while math.prod(max(side, THINNEST_SIDE) for side in sides) > HOST_TILE_VOLUME:
        sides[sides.index(max(sides))] -= max(sides) // 2
    product = np.zeros((rows, cols), np.float32)
    down, deep, across = (
        [slice(band.start, band.stop) for band in bands(size, step)]
        for size, step in zip((rows, depth, cols), sides, strict=True)
    )
    for j, k in itertools.product(across, deep):
        right = _for_blas(b[k, j])
        for i in down:
            if k.start == 0:
                np.matmul(_for_blas(a[i, k]), right, out=product[i, j])
            else:
                product[i, j] += _for_blas(a[i, k]) @ right
    return product


def _for_blas(tile: NDArray[Any]) -> NDArray[np.float32]:
    """On operands that BLAS cannot take, NumPy's own loop loses digits in a long sum."""
    step, pitch = sorted(tile.strides)
    has_lines = step == tile.itemsize and pitch >= step * tile.shape[tile.strides.index(step)]
    return np.require(tile if has_lines else tile.copy("K"), np.float32, ["A"])


def _check(a: FloatBlock, b: FloatBlock, out: FloatBlock | None = None) -> routing.Result:
    checks.require_matrix("a", a, ["float32"])
    checks.require_matrix("b", b, ["float32"])
    shape = checks.product_shape(a.shape, b.shape)
    if out is not None:
        checks.require_matrix("out", out, ["float32"])
        checks.require_output(out, shape)
    return shape, "float32"


def _as_float32(name: str, value: SupportsFloat) -> float:
    if type(value) is float and value in (0.0, 1.0):
        return value
    # Asking a protocol takes longer than a launch.
    is_real = hasattr(value, "__float__") and not isinstance(value, (str, np.complexfloating))
    if not is_real or getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return ctypes.c_float(float(value)).value
