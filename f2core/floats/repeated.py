"""A quick way for the commonest call: a product of PyTorch matrices, laid out as in an earlier one.

Reading and checking the arrays takes longer than a small product does, so it is done once for each
layout.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from f2core.backends import gpu
from f2core.base import dlpack, settings
from f2core.base.float_blocks import CHUNK_BYTES, ENTRY_BYTES, FloatBlock, Layout, stand_ins
from f2core.errors import CudaError
from f2core.floats import device_array, routing

if TYPE_CHECKING:
    from f2core.backends.gpu.backend import GpuBackend
    from f2core.backends.gpu.ops.floats.replay import Replay


class _Known(NamedTuple):
    result: routing.Result
    layouts: tuple[Layout, ...]  # the result's first
    replay: "Replay"


def multiply(
    operation: str,
    check: routing.Check,
    left: Any,
    right: Any,
    *options: object,
) -> device_array.DeviceArray | None:
    """None if the call must take the general way. `left` may be a block that never changes."""
    torch = sys.modules.get("torch")
    if not torch or not _is_plain(torch, right):
        return None
    ordinal, b = right.get_device(), right.data_ptr()
    if type(left) is FloatBlock:
        a, first = left.address, left.layout
    elif _is_plain(torch, left) and left.get_device() == ordinal:
        first = (a := left.data_ptr()) % CHUNK_BYTES, left.shape, left.stride(), left.dtype
    else:
        return None
    second, backend = (b % CHUNK_BYTES, right.shape, right.stride(), right.dtype), gpu.get(ordinal)
    kernels = settings.current().gpu_kernel, backend.device.clusters_work
    if (known := _know(backend, kernels, operation, options, check, first, second)) is None:
        return None
    if (stream := dlpack.pytorch_stream(ordinal)) == dlpack.LEGACY_STREAM:
        try:
            return device_array.wrap(known.replay(a, b), ordinal)
        except CudaError:  # the general way tries again without clusters, or raises
            return None
    with backend.floats.call_on(stream) as call:
        if call.graph:  # which must hold on to a block of ours
            return None
        target, run = call.allocate(*known.result), getattr(backend.floats, operation)
        call.run_at(run, known.layouts, [target.address, a, b], *options)
    return device_array.wrap(target, ordinal)


def _is_plain(torch: Any, array: Any) -> bool:
    is_dense = type(array) is torch.Tensor and array.is_cuda and array.layout is torch.strided
    return is_dense and not array.is_neg()


@functools.lru_cache(1024)
def _know(
    backend: "GpuBackend",
    kernels: tuple[str | None, bool],
    operation: str,
    options: tuple[object, ...],
    check: routing.Check,
    *described: tuple[Any, ...],
) -> _Known | None:
    """Each operand is described as a layout, but perhaps in PyTorch's own terms."""
    layouts: list[Layout] = []
    for offset, shape, strides, dtype in described:
        name = routing.dtype_name(dtype)
        if name not in ENTRY_BYTES or len(shape) != 2:
            return None
        size = 1 if isinstance(dtype, str) else ENTRY_BYTES[name]
        layouts.append((offset, tuple(shape), (strides[0] * size, strides[1] * size), name))
    shape, name = result = check(*stand_ins(layouts))
    every = (0, shape, (shape[1] * ENTRY_BYTES[name], ENTRY_BYTES[name]), name), *layouts
    floats = backend.floats
    replay = floats.replay(getattr(floats, operation), every, options, *kernels)
    return _Known(result, every, replay)
