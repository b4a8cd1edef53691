"""Dense linear algebra over GF(2), on Hopper's binary tensor cores and on any CPU.

The names in `__all__` are the public interface. Every submodule is private.
"""

from f2core.errors import BackendUnavailableError
from f2core.matrix import Matrix, matmul
from f2core.settings import config
from f2core.system import info, release_memory, synchronize

__all__ = [
    "BackendUnavailableError",
    "Matrix",
    "config",
    "info",
    "matmul",
    "release_memory",
    "synchronize",
]
