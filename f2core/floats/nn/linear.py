"""x @ weight.T + bias for a packed or a dense weight, as a function and as a PyTorch operator."""

import functools
from typing import Any

import torch

from f2core.backends import gpu
from f2core.base import dlpack
from f2core.base.float_blocks import CHUNK_BYTES, Layout
from f2core.floats import checks, routing
from f2core.floats.nn import packing

NO_GRADIENT = (
    "SparseLinear is for inference, and has no gradient: train the dense layer, then convert it"
)


def multiply(
    x: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None, out_features: int
) -> torch.Tensor:
    """`packed` is compressed bytes, or else the dense weight. That has the type of `x`."""
    ordinal = packed.get_device()
    if x.get_device() != ordinal or (ordinal < 0 and x.device != packed.device):
        raise ValueError(f"the input is on {x.device}, but the layer is on {packed.device}")
    if ordinal < 0 or packed.dtype is not torch.uint8:
        _require_bias(bias is not None and (bias.shape, bias.dtype), out_features, x.dtype)
        if (packed.shape, packed.dtype) != ((out_features, x.shape[-1]), x.dtype):
            raise packing.not_the_weight(packing.Form(out_features, x.shape[-1], x.dtype))
        return torch.nn.functional.linear(x, packed, bias).contiguous()
    x = x.contiguous().resolve_neg()
    addresses = [0, packed.data_ptr(), x.data_ptr()]
    if bias is not None:
        if bias.get_device() != ordinal:
            raise ValueError(f"the bias is on {bias.device}, but the layer is on {packed.device}")
        addresses.append(bias.data_ptr())
    shape, layouts = _plan(
        ordinal,
        out_features,
        (x.shape, x.dtype, addresses[2] % CHUNK_BYTES),
        (packed.shape, packed.dtype, addresses[1] % CHUNK_BYTES),
        bias is not None and (bias.shape, bias.dtype, addresses[3] % CHUNK_BYTES, bias.stride()),
    )
    y, floats = x.new_empty(shape), gpu.get(ordinal).floats
    addresses[0] = y.data_ptr()
    with floats.call_on(dlpack.pytorch_stream(ordinal), is_layer=True) as call:
        call.run_at(floats.multiply_sparse24, layouts, addresses)
    return y


@functools.lru_cache(1024)
def _plan(
    ordinal: int, rows: int, x: tuple[Any, ...], packed: tuple[Any, ...], bias: Any
) -> tuple[tuple[int, ...], tuple[Layout, ...]]:
    """The result's shape, and the layouts of y.T = weight @ x.T + bias. A thin product takes
    less time than this does, so it is done once for each shape, type and alignment."""
    (shape, dtype, offset), name = x, routing.dtype_name(x[1])
    depth, batch, size = shape[-1], shape[:-1].numel(), dtype.itemsize
    packing.require_packed(ordinal, packed[:2], packing.Form(rows, depth, dtype))
    if batch > checks.LONGEST_SIDE:
        raise ValueError(f"the input has {batch} rows, but may have {checks.LONGEST_SIDE} at most")
    if packed[2] or offset % size:
        raise ValueError("the packed weight or the input is not aligned in memory")
    layouts: list[Layout] = [
        (0, (rows, batch), (size, rows * size), name),
        (0, (rows, depth), (0, 0), name),
        (offset, (depth, batch), (size, depth * size), name),
    ]
    _require_bias(bias, rows, dtype)
    if bias:
        layouts.append((bias[2], (rows, 1), (bias[3][0] * size, 0), name))
    return (*shape[:-1], rows), tuple(layouts)


def _require_bias(bias: Any, rows: int, dtype: torch.dtype) -> None:
    if bias and bias[:2] != ((rows,), dtype):
        raise ValueError(
            f"the bias must be {rows} entries of {dtype}, not {tuple(bias[0])} of {bias[1]}"
        )


operator = torch.library.custom_op("f2core::sparse_linear", multiply, mutates_args=())


def _refuse_gradient(gradient: torch.Tensor, in_features: int) -> torch.Tensor:
    raise RuntimeError(NO_GRADIENT)


# torch.compile traces the backward pass even if nobody runs it, so the error waits in an operator.
_refusal = torch.library.custom_op(
    "f2core::sparse_linear_backward", _refuse_gradient, mutates_args=()
)


def _with_features(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], arguments[-1]))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.features = inputs[0].shape[-1], inputs[3]


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    of_x, of_bias = (_refusal(gradient, features) for features in ctx.features)
    of_weight = of_x.new_zeros(ctx.features[::-1]) + of_x.sum() if ctx.needs_input_grad[1] else None
    return of_x, of_weight, of_bias if ctx.needs_input_grad[2] else None, None


operator.register_fake(_with_features)
_refusal.register_fake(_with_features)
operator.register_autograd(_backward, setup_context=_remember)
