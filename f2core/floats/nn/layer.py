"""A linear layer whose weight is 2:4 sparse."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.overrides import has_torch_function_unary

from f2core.floats.nn import linear, packing

PICKLE_VERSION = 1


class SparseLinear(torch.nn.Module):
    """Like `torch.nn.Linear`, for inference. On a GPU it keeps only the compressed weight.

    `from_linear` converts a layer. The constructor makes one of zeros, for `load_state_dict`.
    """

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
        self._store(zero.expand(out_features, in_features))
        self._store_bias(zero.expand(out_features) if bias else None)

    @classmethod
    def from_linear(cls, linear: torch.nn.Linear) -> Self:
        """A new layer on the same device, with the weight as `prune24` leaves it."""
        if not isinstance(linear, torch.nn.Linear):
            raise TypeError(f"from_linear takes a torch.nn.Linear, not {type(linear).__name__}")
        require_convertible("linear", linear)
        weight = linear.weight
        layer = cls(weight.shape[1], weight.shape[0], device="meta", dtype=weight.dtype)
        layer._store(packing.prune(weight))
        layer._store_bias(linear.bias)
        return layer.train(linear.training)

    @property
    def weight(self) -> torch.Tensor:
        """A new dense copy. To change the layer's weight, use `load_state_dict`."""
        return packing.unpack(self.packed, (self.out_features, self.in_features), self._dtype)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        # Module's own way to these two takes a tenth of a thin product's time. A replica in
        # DataParallel has no parameters.
        packed, parameters = self._buffers["packed"], self._parameters
        bias = parameters["bias"] if parameters else self.bias
        if not isinstance(input, torch.Tensor) or input.is_nested:
            found = "nested one" if isinstance(input, torch.Tensor) else type(input).__name__
            raise TypeError(f"the input must be a plain tensor, not a {found}")
        if torch.is_autocast_enabled(kind := "cuda" if packed.is_cuda else "cpu"):
            return self._autocast(input, kind)
        if input.dtype is not self._dtype:
            raise TypeError(f"the input must be {self._dtype}, like the layer, not {input.dtype}")
        if not input.ndim or input.shape[-1] != self.in_features:
            raise ValueError(
                f"the input must have {self.in_features} features in its last dimension, "
                f"but has shape {tuple(input.shape)}"
            )
        multiply = linear.operator if _is_observed(input, bias) else linear.multiply
        return multiply(input, packed, bias, self.out_features)

    def extra_repr(self) -> str:
        sides = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sides}, bias={self.bias is not None}"

    def _autocast(self, x: torch.Tensor, device_type: str) -> torch.Tensor:
        """The weight is compressed for one type, so the product runs in that."""
        wanted = torch.get_autocast_dtype(device_type)
        if (self._dtype, wanted) == (torch.float16, torch.bfloat16):
            raise TypeError(
                "values under bfloat16 autocast may overflow a float16 layer: "
                "convert the layer with bfloat16(), or autocast to float16"
            )
        with torch.autocast(device_type, enabled=False):
            return self.forward(x.to(self._dtype) if x.is_floating_point() else x).to(wanted)

    def _store(self, weight: torch.Tensor) -> None:
        packing.require_storable("the weight", weight)
        self.register_buffer("packed", packing.pack(weight), persistent=False)
        self._dtype = weight.dtype

    def _store_bias(self, bias: torch.Tensor | None) -> None:
        copy = bias if bias is None else torch.nn.Parameter(bias.detach().clone(), False)
        self.register_parameter("bias", copy)

    def _portable_weight(self) -> torch.Tensor:
        """On the host, so that saving a model does not fill its GPU with dense weights."""
        return self.weight.cpu() if self.packed.is_cuda else self.weight

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """`to`, `half`, `cuda` and their like end here. An empty tensor shows what they ask for."""
        packed = self.packed
        wanted = fn(packed.new_empty((0, 0), dtype=self._dtype))
        if (wanted.device, wanted.dtype) != (packed.device, self._dtype):
            weight = self.weight
            self._store(
                torch.zeros_like(weight, device=wanted.device, dtype=wanted.dtype)
                if packed.is_meta
                else weight.to(wanted)
            )
        elif not packed.is_cuda and wanted.is_shared():
            packed.share_memory_()
        packed, self._buffers["packed"] = self.packed, None
        try:
            super()._apply(fn, recurse)
        finally:
            self._buffers["packed"] = packed
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self._portable_weight()
        super()._save_to_state_dict(destination, prefix, keep_vars)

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
        others = dict(state_dict)
        if (weight := others.pop(prefix + "weight", None)) is None:
            missing_keys.append(prefix + "weight")
        else:
            try:
                assigns = local_metadata.get("assign_to_params_buffers", False)
                self._load(weight, assigns, others.get(prefix + "bias"))
            except (TypeError, ValueError) as error:
                error_msgs.append(f"cannot load {prefix}weight: {error}")
                return
        reports = missing_keys, unexpected_keys, error_msgs
        super()._load_from_state_dict(others, prefix, local_metadata, strict, *reports)

    def _load(self, weight: torch.Tensor, assigns: bool, bias: torch.Tensor | None) -> None:
        shape = self.out_features, self.in_features
        if getattr(weight, "shape", None) != shape or not isinstance(weight, torch.Tensor):
            raise ValueError(f"it must be a tensor of shape {shape}")
        packed = self.packed
        if not assigns:  # in place, since a CUDA graph or a traced module may hold this memory
            weight = weight.to(packed.device, self._dtype)
            packing.require_storable("the weight", weight)
            packed.copy_(packing.pack(weight))
        elif bias is not None:  # a state_dict moves the weight to the host, but not the bias
            self._store(weight.to(bias.device))
        else:
            self._store(weight.to(packed.device) if packed.is_cuda and weight.is_cpu else weight)

    def __getstate__(self) -> dict[str, Any]:
        """An empty tensor names the device, so that `map_location` works.

        The weight is bytes, since PyTorch's older format fills its tensors only after unpickling.
        """
        state = super().__getstate__()
        state["_buffers"] = {**self._buffers, "packed": self.packed.new_empty(0)}
        return {**state, "version": PICKLE_VERSION, "weight": packing.to_bytes(self.weight)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("version")) > PICKLE_VERSION:
            raise ValueError(f"this SparseLinear has format {version}, so it needs a newer f2core")
        entries = state.pop("weight")
        super().__setstate__({**state, "_buffers": dict(state["_buffers"])})
        weight = packing.from_bytes(entries, (self.out_features, self.in_features), self._dtype)
        self._store(weight.to(self.packed.device))


def require_convertible(name: str, layer: torch.nn.Linear) -> None:
    packing.require_storable(f"{name}.weight", layer.weight)
    if layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer):
        raise ValueError(
            f"{name} has hooks or a replaced forward, which a SparseLinear would lose: remove them"
        )


def _is_observed(x: torch.Tensor, bias: torch.Tensor | None) -> bool:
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
            (x.requires_grad or (bias is not None and bias.requires_grad))
            and torch.is_grad_enabled()
        )
    )
