"""A linear layer whose weight is 2:4 sparse."""

import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual
from torch.overrides import has_torch_function_unary

from f2core.floats.nn import linear, pruning, weights
from f2core.floats.nn.weights import CompressedWeight, HostCopy

PICKLE_VERSION = 1
DTYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64


class SparseLinear(torch.nn.Module):
    """Like `torch.nn.Linear`, for inference. On a GPU it keeps only the compressed weight.

    `from_linear` converts a layer. The constructor makes one of zeros, for `load_state_dict`. Its
    `in_features`, `out_features`, `bias`, `device` and `dtype` are those of `Linear`. A weight that
    the tensor cores cannot take, as most of float32, is kept and multiplied densely.

    Raises:
        ValueError: If a size is negative.
        TypeError: If `dtype` is not a floating-point type.

    Example:
        >>> import torch
        >>> from f2core.floats.nn import SparseLinear
        >>> SparseLinear(8, 3)(torch.ones(5, 8)).shape
        torch.Size([5, 3])
    """

    _is_transposed = False  # whether `weight` has a row for each input, as that of a Conv1D has

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        if min(in_features, out_features) < 0:
            raise ValueError(f"a layer cannot have {min(in_features, out_features)} features")
        self.in_features, self.out_features = in_features, out_features
        zero = torch.zeros((), device=device, dtype=dtype)
        _require_storable("the weight", zero)
        self._store(zero.new_zeros((out_features, in_features)))
        self._store_bias(zero.expand(out_features) if bias else None)

    @classmethod
    def from_linear(cls, linear: torch.nn.Module) -> Self:
        """A new layer on the device of `linear`, with the 2 largest of each 4 weights of an output.

        Raises:
            TypeError: If `linear` is another kind of module.
            ValueError: If it has hooks.

        Example:
            >>> import torch
            >>> from f2core.floats.nn import SparseLinear
            >>> layer = SparseLinear.from_linear(torch.nn.Linear(8, 3))
            >>> int(layer.weight.count_nonzero())
            12
        """
        if not isinstance(linear, dense_kinds()):
            raise TypeError(f"from_linear takes a torch.nn.Linear, not {type(linear).__name__}")
        require_convertible("linear", linear)
        is_transposed = not isinstance(linear, torch.nn.Linear)
        pruned = pruning.prune(linear.weight.T if is_transposed else linear.weight)
        layer = cls(pruned.shape[1], pruned.shape[0], device="meta", dtype=pruned.dtype)
        layer._is_transposed = is_transposed
        layer._store(layer._turned(pruned))
        layer._store_bias(linear.bias)
        return layer.train(linear.training)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """The layer's output. `input` has any leading dimensions. Call the layer, and not this.

        Raises:
            ValueError: If its last dimension is not `in_features`.
            TypeError: If it has another type than the layer, outside autocast.

        Example:
            >>> import torch
            >>> from f2core.floats.nn import SparseLinear
            >>> SparseLinear(8, 3)(torch.ones(2, 5, 8)).shape
            torch.Size([2, 5, 3])
        """
        # Module's own way to these two takes a tenth of a thin product's time. DataParallel and
        # parametrizations keep them elsewhere.
        try:
            weight, bias = self._parameters["weight"], self._parameters["bias"]
        except KeyError:
            weight, bias = self.weight, self.bias
        if not isinstance(input, torch.Tensor) or input.is_nested:
            found = "nested one" if isinstance(input, torch.Tensor) else type(input).__name__
            raise TypeError(f"the input must be a plain tensor, not a {found}")
        if torch.is_autocast_enabled(kind := "cuda" if input.is_cuda else "cpu"):
            return self._autocast(input, weight.dtype, kind)
        if input.dtype is not weight.dtype:
            raise TypeError(f"the input must be {weight.dtype}, like the layer, not {input.dtype}")
        if not input.ndim or input.shape[-1] != self.in_features:
            raise ValueError(
                f"the input must have {self.in_features} features in its last dimension, "
                f"but has shape {tuple(input.shape)}"
            )
        if type(weight) is CompressedWeight and weight.transposed is self._is_transposed:
            packed = weight.packed
        else:
            packed = self._turned(_plain(weight))
        multiply = linear.operator if _is_observed(input, packed, bias) else linear.multiply
        return multiply(input, packed, bias, self.out_features)

    def extra_repr(self) -> str:
        sides = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sides}, bias={self.bias is not None}"

    def _autocast(self, x: torch.Tensor, dtype: torch.dtype, device_type: str) -> torch.Tensor:
        """The weight is compressed for one type, so the product runs in that."""
        wanted = torch.get_autocast_dtype(device_type)
        if (dtype, wanted) == (torch.float16, torch.bfloat16):
            raise TypeError(
                "values under bfloat16 autocast may overflow a float16 layer: "
                "convert the layer with bfloat16(), or autocast to float16"
            )
        with torch.autocast(device_type, enabled=False):
            return self.forward(x.to(dtype) if x.is_floating_point() else x).to(wanted)

    def _turned(self, weight: torch.Tensor) -> torch.Tensor:
        """Between the shape of `weight` and a row for each output."""
        return weight.T if self._is_transposed else weight

    def _stored_form(self, weight: torch.Tensor) -> torch.Tensor:
        """Float32 zeros stay dense, since what is loaded over them seldom fits the tensor cores."""
        awaits_entries = weight.is_cuda and weight.dtype is torch.float32 and not weight.any()
        stored = None if awaits_entries else weights.compressed(weight, self._is_transposed)
        return weight.contiguous() if stored is None else stored

    def _store(self, weight: torch.Tensor) -> None:
        """It may keep this plain tensor."""
        old = self._parameters.get("weight")
        self.weight = torch.nn.Parameter(self._stored_form(weight.detach()), False)
        if isinstance(old, CompressedWeight):
            old.retire()

    def _store_bias(self, bias: torch.Tensor | None) -> None:
        copy = bias if bias is None else torch.nn.Parameter(bias.detach().clone(), False)
        self.register_parameter("bias", copy)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """`to`, `half`, `cuda` and their like end here. An empty tensor shows what they ask for."""
        if (weight := self._parameters.get("weight")) is None:
            return super()._apply(fn, recurse)
        wanted = fn(torch.empty((0, 0), device=weight.device, dtype=weight.dtype))
        is_same = (wanted.device, wanted.dtype) == (weight.device, weight.dtype)
        if not isinstance(weight, CompressedWeight) and (is_same or not wanted.is_cuda):
            return super()._apply(fn, recurse)
        if not is_same:
            entries = _plain(weight.detach())
            self._store(wanted.new_zeros(weight.shape) if weight.is_meta else entries.to(wanted))
            self.weight.requires_grad_(weight.requires_grad)
        weight, self._parameters["weight"] = self.weight, None
        try:
            return super()._apply(fn, recurse)
        finally:
            self._parameters["weight"] = weight

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """A compressed weight comes on the host, so that saving a model does not fill its GPU."""
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if (
            isinstance(weight := destination.get(prefix + "weight"), CompressedWeight)
            and not keep_vars
        ):
            destination[prefix + "weight"] = HostCopy.of(weight)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        others, key = dict(state_dict), prefix + "weight"
        if (own := self._parameters.get("weight")) is not None and key in others:
            try:
                assigns = local_metadata.get("assign_to_params_buffers", False)
                self._load(others.pop(key), assigns, others.get(prefix + "bias"))
            except (TypeError, ValueError) as error:
                error_msgs.append(f"cannot load {key}: {error}")
                return
        reports = missing_keys, unexpected_keys, error_msgs
        super()._load_from_state_dict(others, prefix, local_metadata, strict, *reports)
        if own is not None and key in state_dict and key in missing_keys:
            missing_keys.remove(key)

    def _load(self, weight: torch.Tensor, assigns: bool, bias: torch.Tensor | None) -> None:
        own = self.weight
        if getattr(weight, "shape", None) != own.shape or not isinstance(weight, torch.Tensor):
            raise ValueError(f"it must be a tensor of shape {tuple(own.shape)}")
        weight = _plain(weight.detach())
        if not assigns:
            weight = weight.to(own.device, own.dtype)
        elif bias is not None:  # a saved state dict has the weight on the host, but not the bias
            weight = weight.to(bias.device)
        elif own.is_cuda and weight.is_cpu:
            weight = weight.to(own.device)
        _require_storable("the weight", weight)
        pruning.require_pruned(self._turned(weight))
        # In place where the form allows, since a CUDA graph or a traced module may hold the memory.
        stored = weights.compressed(weight, self._is_transposed)
        if assigns or (isinstance(own, CompressedWeight) and stored is None):
            self._store(weight.clone())
        elif isinstance(own, CompressedWeight) and stored is not None:
            own.overwrite(stored.packed)
        else:
            own.detach().copy_(weight)

    def __getstate__(self) -> dict[str, Any]:
        """An empty tensor names the device, so that `map_location` works.

        The weight is bytes, since PyTorch's older format fills its tensors only after unpickling.
        """
        if "weight" not in self._parameters:
            raise TypeError(
                "a SparseLinear with a reparametrized weight cannot be pickled or copied"
            )
        state, weight = super().__getstate__(), self.weight.detach()
        state["_parameters"] = {k: v for k, v in self._parameters.items() if k != "weight"}
        state["_buffers"] = {**self._buffers, "packed": torch.empty(0, device=weight.device)}
        entries = None
        if not weight.is_meta:
            rows = self._turned(_plain(weight)).cpu().contiguous()
            entries = rows.view(-1).view(torch.uint8).numpy().tobytes()
        return {**state, "version": PICKLE_VERSION, "_dtype": weight.dtype, "weight": entries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("version")) > PICKLE_VERSION:
            raise ValueError(f"this SparseLinear has format {version}, so it needs a newer f2core")
        entries, dtype, buffers = state.pop("weight"), state.pop("_dtype"), dict(state["_buffers"])
        device, parameters = buffers.pop("packed").device, {"weight": None, **state["_parameters"]}
        super().__setstate__({**state, "_buffers": buffers, "_parameters": parameters})
        shape = self.out_features, self.in_features
        if entries is None:
            rows = torch.empty(shape, dtype=dtype, device="meta")
        else:
            bits = np.frombuffer(entries, f"<i{dtype.itemsize}").reshape(shape)
            rows = torch.from_numpy(bits.copy()).view(dtype)
        self._store(self._turned(rows.to(device)))


def dense_kinds() -> tuple[type[torch.nn.Module], ...]:
    """Whoever has a model of transformers has imported that module."""
    conv1d = getattr(sys.modules.get("transformers.pytorch_utils"), "Conv1D", None)
    return (torch.nn.Linear, conv1d) if conv1d else (torch.nn.Linear,)


def require_convertible(name: str, layer: torch.nn.Module) -> None:
    _require_storable(f"{name}.weight", layer.weight)
    if layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer):
        raise ValueError(
            f"{name} has hooks or a replaced forward, which a SparseLinear would lose: remove them"
        )


def _require_storable(name: str, weight: torch.Tensor) -> None:
    if weight.layout is not torch.strided:
        raise ValueError(f"{name} must be a dense tensor, not a {weight.layout} one")
    if weight.dtype not in DTYPES:
        raise TypeError(f"{name} must be one of {', '.join(map(str, DTYPES))}, not {weight.dtype}")


def _plain(weight: torch.Tensor) -> torch.Tensor:
    """With entries of its own, on the device of the layer that it came from."""
    if isinstance(weight, HostCopy) and weights.is_host_copy(weight):
        return weight.to(weight.source.device, copy=True)
    return weight.to_dense() if isinstance(weight, CompressedWeight) else weight


def _is_observed(x: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None) -> bool:
    """Whether PyTorch must see the call. Its dispatcher takes as long as a thin product."""
    if torch.compiler.is_compiling():
        return True
    if unpack_dual(x).tangent is not None:  # an operator would drop it without a word
        raise RuntimeError(linear.NO_GRADIENT)
    return bool(
        has_torch_function_unary(x)
        or type(x) is not torch.Tensor
        or torch.jit.is_tracing()
        or (
            (x.requires_grad or packed.requires_grad or (bias is not None and bias.requires_grad))
            and torch.is_grad_enabled()
        )
    )
