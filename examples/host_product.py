"""Multiply NumPy data. The same program uses a GPU when that is faster, and the CPU otherwise."""

import numpy as np

import f2core
from f2core import Matrix

generator = np.random.default_rng(1)
messages = generator.integers(0, 2, (3000, 2112), np.uint8)
encoder = generator.integers(0, 2, (2112, 4097), np.uint8)

# The GPU would not repay its start-up on one product of this size, so insist on it if it is there.
with f2core.config(backend="cpu" if f2core.info()["cuda_unavailable"] else "cuda"):
    codewords = Matrix(messages) @ Matrix(encoder)

expected = messages.astype(np.float32) @ encoder.astype(np.float32) % 2
assert np.array_equal(codewords.to_numpy(), expected)

print(codewords)
print("host_product: done")
