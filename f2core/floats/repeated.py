"""A quick way for the commonest call: a product of PyTorch matrices, laid out as in an earlier one.

Reading and checking the arrays takes longer than a small product does, so it is done once for each
layout.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from f2core.backends import gpu
from f2core.base import dlpack
from f2core.base.float_blocks import CHUNK_BYTES, ENTRY_BYTES, FloatBlock, Layout, stand_ins
from f2core.floats import device_array, routing

if TYPE_CHECKING:
    from f2core.backends.gpu.ops.floats import FloatBackend


class _Known(NamedTuple):
    result: routing.Result
    layouts: tuple[Layout, ...]  # the result's first


def multiply(
    operation: str,
    check: routing.Check,
    left: Any,
    right: Any,
    *options: object,
) -> device_array.DeviceArray | None:
    """None if the call must take the general way. `left` may be a block that never changes."""
    torch = sys.modules.get("torch")
    if not torch or (second := _describe(torch, right)) is None:
        return None
    ordinal, is_block = right.get_device(), type(left) is FloatBlock
    if (first := left.layout if is_block else _describe(torch, left)) is None:
        return None
    if (
        not (is_block or left.get_device() == ordinal)
        or (known := _know(check, first, second)) is None
    ):
        return None
    floats: FloatBackend = gpu.get(ordinal).floats
    with floats.call_on(dlpack.pytorch_stream(ordinal)) as call:
        if call.graph:  # which must hold on to a block of ours
            return None
        target = call.allocate(*known.result)
        addresses = [
            target.address,
            left.address if is_block else left.data_ptr(),
            right.data_ptr(),
        ]
        call.run_at(getattr(floats, operation), known.layouts, addresses, *options)
    return device_array.wrap(target, ordinal)


def _describe(torch: Any, array: Any) -> tuple[Any, ...] | None:
    """As a layout, but in PyTorch's own terms."""
    is_plain = type(array) is torch.Tensor and array.is_cuda and array.layout is torch.strided
    if not is_plain or array.is_neg():
        return None
    return array.data_ptr() % CHUNK_BYTES, array.shape, array.stride(), array.dtype


@functools.lru_cache(1024)
def _know(check: routing.Check, *described: tuple[Any, ...]) -> _Known | None:
    layouts: list[Layout] = []
    for offset, shape, strides, dtype in described:
        name = routing.dtype_name(dtype)
        if name not in ENTRY_BYTES or len(shape) != 2:
            return None
        size = 1 if isinstance(dtype, str) else ENTRY_BYTES[name]
        layouts.append((offset, tuple(shape), (strides[0] * size, strides[1] * size), name))
    shape, name = result = check(*stand_ins(layouts))
    return _Known(
        result, ((0, shape, (shape[1] * ENTRY_BYTES[name], ENTRY_BYTES[name]), name), *layouts)
    )
