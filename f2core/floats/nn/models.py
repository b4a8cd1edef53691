"""Converts the linear layers of a whole model."""

import logging
from typing import TypeVar

import torch

from f2core.floats.nn.layer import SparseLinear, dense_kinds, require_convertible

Model = TypeVar("Model", bound=torch.nn.Module)
logger = logging.getLogger("f2core")


def sparsify(module: Model) -> Model:
    """Replace each linear layer within `module` by a `SparseLinear`, and return `module`.

    It takes `torch.nn.Linear`, and the `Conv1D` of transformers' GPT-2. A subclass may compute
    something else, so it stays. So does a layer whose weight is tied to another module, such as an
    embedding. A shared layer stays shared. The logger `f2core` names the converted layers at INFO,
    and those that stay at WARNING.

    Raises:
        ValueError: If a layer has hooks or a replaced `forward`, or none can be converted. Nothing
            has then changed.

    Example:
        >>> import torch
        >>> from f2core.floats.nn import sparsify
        >>> model = sparsify(torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU()))
        >>> type(model[0]).__name__
        'SparseLinear'
    """
    if not isinstance(module, torch.nn.Module) or isinstance(module, dense_kinds()):
        raise TypeError(
            f"sparsify changes a model in place, and cannot take a {type(module).__name__}: "
            "for a single layer, use SparseLinear.from_linear"
        )
    chosen, left = _survey(module)
    if not chosen:
        cause = f"it has only {', '.join(left)}" if left else "it has no dense linear layer"
        raise ValueError(f"sparsify can convert nothing in this {type(module).__name__}: {cause}")
    # By name, so that each dense layer can be freed as soon as it is replaced.
    for names in chosen:
        layer = SparseLinear.from_linear(module.get_submodule(names[0]))
        for name in names:
            parent, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(parent), attribute, layer)
    for part in module.modules():
        _turn_off_fused_path(part)
    logger.info("sparsify converted %s", ", ".join(name for names in chosen for name in names))
    if left:
        logger.warning("sparsify converted %d layers, and left %s", len(chosen), ", ".join(left))
    return module


def _survey(module: torch.nn.Module) -> tuple[list[list[str]], list[str]]:
    """The names of each layer to convert, and the layers to leave, each with its reason.

    It checks every layer first, so that a model that is refused stays as it was.
    """
    names: dict[torch.nn.Module, list[str]] = {}
    kinds, left = dense_kinds(), []
    owners: dict[int, list[torch.nn.Module]] = {}
    for part in module.modules():
        for tensor in part.parameters(recurse=False):
            owners.setdefault(id(tensor), []).append(part)
    for name, part in module.named_modules(remove_duplicate=False):
        if isinstance(part, torch.nn.MultiheadAttention):
            left.append(f"{name or 'attention'} (MultiheadAttention reads its dense weights)")
        elif isinstance(part, torch.nn.modules.linear.NonDynamicallyQuantizableLinear):
            continue  # a part of that attention
        elif type(part) in kinds and len(sharing := owners.get(id(part.weight), [])) > 1:
            other = next(owner for owner in sharing if owner is not part)
            left.append(f"{name} (tied to {type(other).__name__})")
        elif type(part) in kinds:
            require_convertible(name, part)
            names.setdefault(part, []).append(name)
        elif isinstance(part, kinds):
            left.append(f"{name} (of the subclass {type(part).__name__})")
    return list(names.values()), left


def _turn_off_fused_path(part: torch.nn.Module) -> None:
    """PyTorch's encoder can read its layers' dense weights, and never call the layers."""
    if isinstance(part, torch.nn.TransformerEncoderLayer):
        part.activation_relu_or_gelu = 0
    elif isinstance(part, torch.nn.TransformerEncoder):
        part.use_nested_tensor = False
