"""Keep matrices on the GPU through a chain of operations, and bring back only the answer."""

import numpy as np

from f2core import Matrix

N = 8192

a, b, c = (Matrix.random(N, N, seed=seed, device="cuda") for seed in (1, 2, 3))
product = a @ b

# Each side is computed and compared on the GPU: one bool crosses the bus.
assert product @ c == a @ (b @ c)
assert product.T == b.T @ a.T

# A few rows, checked with NumPy.
rows = [0, 4097, N - 1]
expected = a[rows].to_numpy().astype(np.float32) @ b.to_numpy().astype(np.float32) % 2
assert np.array_equal(product[rows].to_numpy(), expected)

print(f"{product.count_nonzero()} of the {N * N} entries of a @ b are 1, on {product.device}")
print("resident_product: done")
