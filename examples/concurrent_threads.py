"""Multiply from 16 threads at once. They share one operand, and need no locks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from f2core import Matrix

THREADS, DEPTH = 16, 2051

shared = Matrix.random(DEPTH, 3001, seed=0, device="cuda")


def multiply(seed: int) -> tuple[Matrix, Matrix]:
    left = Matrix.random(200 + seed, DEPTH, seed=seed, device="cuda")
    return left, left @ shared


with ThreadPoolExecutor(THREADS) as pool:
    results = list(pool.map(multiply, range(1, THREADS + 1)))

right = shared.to_numpy().astype(np.float32)
for left, product in results:
    assert np.array_equal(product.to_numpy(), left.to_numpy().astype(np.float32) @ right % 2)

print(f"{len(results)} products from {THREADS} threads are exact")
print("concurrent_threads: done")
