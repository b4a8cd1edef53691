"""A layer's weight as one tensor: compressed bytes on a GPU, and elsewhere the dense matrix.

PyTorch owns all the memory, so its accounting, streams and graphs treat it like any other.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from f2core.backends import gpu
from f2core.base import dlpack
from f2core.base.float_blocks import ENTRY_BYTES, FloatBlock
from f2core.floats import checks, host_sparse, routing, sparse

if TYPE_CHECKING:
    from f2core.backends.gpu.ops.floats import FloatBackend
    from f2core.backends.gpu.ops.floats.call import Call

DEVICE_TYPES = "cuda", "cpu", "meta"
_BITS = {2: torch.int16, 4: torch.int32}


def require_storable(name: str, weight: torch.Tensor) -> None:
    if weight.layout is not torch.strided or weight.device.type not in DEVICE_TYPES:
        raise ValueError(
            f"{name} must be a dense tensor on {' or '.join(DEVICE_TYPES)}, "
            f"not a {weight.layout} one on {weight.device}"
        )
    dtype = routing.dtype_name(weight.dtype)
    checks.require_matrix(
        name, FloatBlock(0, tuple(weight.shape), (0, 0), dtype, None), ENTRY_BYTES
    )


def prune(weight: torch.Tensor) -> torch.Tensor:
    """A copy, as `prune24` makes it."""
    if weight.is_meta:
        return weight.detach()
    if not weight.is_cuda:
        return torch.from_numpy(host_sparse.prune(_host_bits(weight))).view(weight.dtype)
    pruned, (floats, call) = weight.new_empty(weight.shape), _call_on(weight)
    with call:
        call.run(floats.prune, (_block(pruned), _block(weight)))
    return pruned


def pack(weight: torch.Tensor) -> torch.Tensor:
    """It shares no memory with the weight, which must be 2:4 sparse."""
    dtype = routing.dtype_name(weight.dtype)
    if not weight.is_cuda:
        if not weight.is_meta:
            sparse.refuse(host_sparse.first_offender(_host_bits(weight)), dtype, "weight")
        return weight.detach().clone(memory_format=torch.contiguous_format)
    dense, (floats, call) = _block(weight), _call_on(weight)
    packed = weight.new_empty(floats.compressed_bytes(floats.device, dense), dtype=torch.uint8)
    with call:
        sparse.refuse(floats.compress(call, packed.data_ptr(), dense), dtype, "weight")
    return packed


def unpack(packed: torch.Tensor, shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    """A new dense tensor, on the same device."""
    require_packed(packed.get_device(), (packed.shape, packed.dtype), shape, dtype)
    if not packed.is_cuda:
        return packed.clone()
    dense, (floats, call) = packed.new_empty(shape, dtype=dtype), _call_on(packed)
    block = _block(dense)
    with call:
        call.run(floats.expand, (block, block._replace(address=packed.data_ptr(), strides=(0, 0))))
    return dense


def to_bytes(weight: torch.Tensor) -> bytes | None:
    """Row by row. A weight on the meta device has none."""
    return None if weight.is_meta else _host_bits(weight.cpu()).tobytes()


def from_bytes(entries: bytes | None, shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    if entries is None:
        return torch.empty(shape, dtype=dtype, device="meta")
    bits = np.frombuffer(entries, f"<i{dtype.itemsize}").reshape(shape)
    return torch.from_numpy(bits.copy()).view(dtype)


def require_packed(
    ordinal: int, found: tuple[Any, ...], shape: tuple[int, int], dtype: torch.dtype
) -> None:
    """Of a packed tensor's shape and type, on that GPU, or with -1 on no GPU.

    Tools that offload a model move its buffers without telling their modules.
    """
    wanted: tuple[Any, ...] = shape, dtype
    if ordinal >= 0:
        floats = gpu.get(ordinal).floats
        dense = FloatBlock(0, shape, (0, 0), routing.dtype_name(dtype), None)
        checks.require_matrix("the weight", dense, ENTRY_BYTES)
        wanted = (floats.compressed_bytes(floats.device, dense),), torch.uint8
    if found != wanted:
        raise ValueError(
            f"the buffer `packed` does not hold a {dtype} weight of shape {shape} for its "
            "device: move or convert a SparseLinear with its own to()"
        )


def _call_on(tensor: torch.Tensor) -> "tuple[FloatBackend, Call]":
    floats = gpu.get(tensor.get_device()).floats
    return floats, floats.call_on(dlpack.pytorch_stream(tensor.get_device()))


def _block(matrix: torch.Tensor) -> FloatBlock:
    block = routing.read_pytorch_matrix(matrix.detach().resolve_neg())
    if block is None:
        raise TypeError(f"the weight must be a plain tensor, not a {type(matrix).__name__}")
    return block


def _host_bits(weight: torch.Tensor) -> Any:
    """Pruning reads only the bits, and PyTorch gives NumPy no bfloat16."""
    return weight.detach().resolve_neg().view(_BITS[weight.element_size()]).numpy()
