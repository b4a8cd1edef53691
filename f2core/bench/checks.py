"""Checks large products with NumPy alone."""

import numpy as np
from numpy.typing import NDArray

from f2core.blocks import Limbs

ROUNDS = 4


def is_product(c: Limbs, a: Limbs, b: Limbs) -> bool:
    """Freivalds' test of R @ c == (R @ a) @ b. A wrong c passes once in 2**32 times."""
    generator = np.random.default_rng()
    for _ in range(ROUNDS):
        weights = generator.integers(0, 256, len(a), np.uint8)
        through_a = np.unpackbits(_combine(weights, a).view(np.uint8), axis=1, bitorder="little")
        weights_of_b = np.packbits(through_a[:, : len(b)], axis=0, bitorder="little")[0]
        if not np.array_equal(_combine(weights, c), _combine(weights_of_b, b)):
            return False
    return True


def _combine(weights: NDArray[np.uint8], rows: Limbs) -> Limbs:
    """Eight sums of rows in one pass: sum i takes the rows whose weight has bit i set."""
    sums = np.zeros((8, rows.shape[1]), np.uint64)
    for weight in np.unique(weights).tolist():
        total = np.bitwise_xor.reduce(rows[weights == weight], axis=0)
        sums[[bit for bit in range(8) if weight >> bit & 1]] ^= total
    return sums
