"""A float32 product and a 2:4 sparse one, on NumPy, PyTorch, CuPy and JAX arrays.

`f2core.floats.nn` has sparse layers for PyTorch. Every other submodule is private.
"""

import importlib
from pathlib import Path
from types import ModuleType

from f2core.floats.dense import sgemm
from f2core.floats.device_array import DeviceArray
from f2core.floats.sparse24 import Sparse24, prune24

__all__ = ["DeviceArray", "Sparse24", "get_include", "prune24", "sgemm"]

# Pickles and reprs name the public place, so that the private modules are free to move.
DeviceArray.__module__ = Sparse24.__module__ = __name__


def get_include() -> str:
    """The folder to give nvcc as `-I`, for `#include <f2core/sparse_mma.cuh>`.

    Example:
        >>> from pathlib import Path
        >>> from f2core.floats import get_include
        >>> Path(get_include(), "f2core", "sparse_mma.cuh").exists()
        True
    """
    # An editable install keeps installed files in a second folder of the package.
    folders = [Path(folder, "include") for folder in __path__]
    return str(next(filter(Path.is_dir, folders), folders[0]))


def __getattr__(name: str) -> ModuleType:
    """`floats.nn` imports PyTorch, so it loads at its first use."""
    if name != "nn":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("f2core.floats.nn")
