"""2:4 sparse layers for inference in PyTorch. The names in `__all__` are public."""

from f2core.floats.nn.layer import SparseLinear
from f2core.floats.nn.models import sparsify

__all__ = ["SparseLinear", "sparsify"]

SparseLinear.__module__ = __name__  # pickles name the public place
