"""For SciPy's sparse arrays over GF(2): products, ordered reduction, kernels and solving."""

from f2core.sparse.ordered import lows, null_space, reduce
from f2core.sparse.product import matmul
from f2core.sparse.systems import kernel_vectors, solve

__all__ = ["kernel_vectors", "lows", "matmul", "null_space", "reduce", "solve"]

# Pickles and help() then name the public place, wherever the code itself lives.
for _name in __all__:
    globals()[_name].__module__ = __name__
