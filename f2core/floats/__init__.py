"""Floating-point kernels. The names in `__all__` are public."""

from pathlib import Path

__all__ = ["get_include"]


def get_include() -> str:
    """The folder to give nvcc as `-I`, for `#include <f2core/sparse_mma.cuh>`."""
    # An editable install keeps installed files in a second folder of the package.
    folders = [Path(folder, "include") for folder in __path__]
    return str(next(filter(Path.is_dir, folders), folders[0]))
