"""The float32 product."""

import ctypes
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from f2core.float_blocks import FloatBlock
from f2core.floats import checks, routing


def sgemm(
    a: Any, b: Any, *, alpha: SupportsFloat = 1.0, beta: SupportsFloat = 0.0, out: Any = None
) -> Any:
    """`alpha * a @ b + beta * out`, in true float32 arithmetic.

    NumPy arrays give a NumPy array, and GPU arrays a `DeviceArray`. If `out` is given, the result
    goes there, and it is returned. With `beta=0`, what it held is not read.
    """
    scale, kept = _as_float32("alpha", alpha), _as_float32("beta", beta)
    if kept and out is None:
        raise ValueError(f"beta={beta} needs out=, the array to add to")

    def on_gpu(floats: Any, call: Any, *blocks: FloatBlock) -> None:
        floats.multiply_dense(call, *blocks, scale, kept)

    def on_host(a: NDArray[Any], b: NDArray[Any], out: Any = None) -> NDArray[Any]:
        result = host_product(a, b)
        result *= np.float32(scale)
        if kept:
            result += np.float32(kept) * out
        return result

    arrays, device = routing.gather(a=a, b=b, out=out)
    result = routing.compute(arrays, device, _check, on_gpu, on_host, reads_out=bool(kept))
    return result if out is None else out


def host_product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """On operands that BLAS cannot take, NumPy's own loop loses digits in a long sum."""
    left, right = (np.require(x if x.flags.forc else x.copy(), np.float32, ["A"]) for x in (a, b))
    product: NDArray[Any] = left @ right
    return product


def _check(a: FloatBlock, b: FloatBlock, out: FloatBlock | None = None) -> routing.Result:
    inputs = {"a": a, "b": b}
    for name, block in inputs.items():
        checks.require_matrix(name, block, ["float32"])
    shape = checks.product_shape(a.shape, b.shape)
    if out is not None:
        checks.require_matrix("out", out, ["float32"])
        checks.require_output(out, shape, inputs)
    return shape, "float32"


def _as_float32(name: str, value: SupportsFloat) -> float:
    is_real = isinstance(value, SupportsFloat) and not isinstance(value, str | np.complexfloating)
    if not is_real or getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return ctypes.c_float(float(value)).value
