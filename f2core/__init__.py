"""Linear algebra over GF(2), on NVIDIA's binary tensor cores and on any CPU.

Start with `Matrix`. A function that takes one also takes anything that `Matrix()` takes, leaves its
inputs unchanged, and returns matrices on their device. These subpackages are public too:

    batch          many small matrices in one call
    codes          distances and decoders of classical and quantum codes
    distributed    matrices that are spread over a Dask cluster
    floats         a float32 product and a 2:4 sparse one
    sparse         persistence pairs, kernels and solving for SciPy's arrays

Every other submodule is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from f2core.algebra.factorization import Factorization, factor
from f2core.algebra.linalg import (
    column_space,
    det,
    left_null_space,
    null_space,
    quotient_basis,
    rank,
    row_space,
    rref,
    systematic_form,
)
from f2core.algebra.matrix import Matrix
from f2core.algebra.polynomials import charpoly, minpoly, polyval
from f2core.algebra.solving import inv, solve
from f2core.algebra.stacking import block, hstack, kron, vstack
from f2core.algebra.subspace import Subspace
from f2core.algebra.symplectic import symplectic_basis
from f2core.algebra.triangular import plu
from f2core.base.settings import config
from f2core.engine.system import info, release_memory, synchronize
from f2core.errors import (
    BackendUnavailableError,
    CudaError,
    FormatError,
    InconsistentSystemError,
    SingularMatrixError,
)
from f2core.io import load, save
from f2core.multiplication import matmul

__all__ = [
    "BackendUnavailableError",
    "CudaError",
    "Factorization",
    "FormatError",
    "InconsistentSystemError",
    "Matrix",
    "SingularMatrixError",
    "Subspace",
    "block",
    "charpoly",
    "column_space",
    "config",
    "det",
    "factor",
    "hstack",
    "info",
    "inv",
    "kron",
    "left_null_space",
    "load",
    "matmul",
    "minpoly",
    "null_space",
    "plu",
    "polyval",
    "quotient_basis",
    "rank",
    "release_memory",
    "row_space",
    "rref",
    "save",
    "solve",
    "symplectic_basis",
    "synchronize",
    "systematic_form",
    "vstack",
]

# Pickles and help() then name the public place, wherever the code itself lives.
for _name in __all__:
    globals()[_name].__module__ = __name__

_SUBPACKAGES = "batch", "codes", "distributed", "floats", "sparse"


def __dir__() -> list[str]:
    """help() imports all that this lists, so `distributed` is there only if Dask is."""
    has_dask = _import_module("importlib.util").find_spec("distributed")
    usable = (name for name in _SUBPACKAGES if has_dask or name != "distributed")
    return [*__all__, *usable, "__version__"]


if _TYPE_CHECKING:
    __version__: str
else:  # a type checker would take every misspelt name for right

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:  # Dask is optional, and imports take time
            return _import_module(f"f2core.{name}")
        if name == "__version__":
            return _import_module("importlib.metadata").version("f2core")
        raise AttributeError(f"module 'f2core' has no attribute {name!r}")
