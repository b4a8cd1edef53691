"""Prune a layer's weights to 2:4, compress them once, and apply them to a batch."""

import numpy as np

from f2core.floats import Sparse24, prune24

generator = np.random.default_rng(1)
weights = prune24(generator.standard_normal((1000, 3000)).astype(np.float16))
batch = generator.standard_normal((250, 3000)).astype(np.float16)

layer = Sparse24(weights)
activations = layer @ batch.T  # a transposed operand needs no copy

exact = weights.astype(np.float64) @ batch.T.astype(np.float64)
error = np.linalg.norm(activations - exact) / np.linalg.norm(exact)
assert error < 5e-4  # the rounding of the result to float16
print(f"{layer} holds {layer.nbytes / weights.nbytes:.0%} of the dense bytes; error {error:.1e}")
print("sparse_layer: done")
