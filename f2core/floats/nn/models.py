"""Converts the linear layers of a whole model."""

from typing import TypeVar

import torch

from f2core.floats.nn.layer import SparseLinear, require_convertible

Model = TypeVar("Model", bound=torch.nn.Module)


def sparsify(module: Model) -> Model:
    """Replace each `torch.nn.Linear` within `module` by a `SparseLinear`, and return `module`.

    A subclass of `Linear` may compute something else, so it stays. So does a layer whose weight is
    tied to another kind of module, such as an embedding. A shared layer stays shared.
    """
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.nn.Linear):
        raise TypeError(
            f"sparsify changes a model in place, and cannot take a {type(module).__name__}: "
            "for a single layer, use SparseLinear.from_linear"
        )
    # By name, so that each dense layer can be freed as soon as it is replaced.
    for names in _names_of_layers(module):
        layer = SparseLinear.from_linear(module.get_submodule(names[0]))
        for name in names:
            parent, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(parent), attribute, layer)
    for part in module.modules():
        _turn_off_fused_path(part)
    return module


def _names_of_layers(module: torch.nn.Module) -> list[list[str]]:
    """It checks every layer first, so that a model that is refused stays as it was."""
    names: dict[torch.nn.Module, list[str]] = {}
    others = [part for part in module.modules() if type(part) is not torch.nn.Linear]
    tied = {id(tensor) for part in others for tensor in part.parameters(recurse=False)}
    for name, part in module.named_modules(remove_duplicate=False):
        if type(part) is torch.nn.Linear and id(part.weight) not in tied:
            require_convertible(name, part)
            names.setdefault(part, []).append(name)
    return list(names.values())


def _turn_off_fused_path(part: torch.nn.Module) -> None:
    """PyTorch's encoder can read its layers' dense weights, and never call the layers."""
    if isinstance(part, torch.nn.TransformerEncoderLayer):
        part.activation_relu_or_gelu = 0
    elif isinstance(part, torch.nn.TransformerEncoder):
        part.use_nested_tensor = False
