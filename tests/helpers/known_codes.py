"""Known codes. The first two bicycle codes are from Bravyi et al. (arXiv:2308.07915)."""

import numpy as np

from f2core import Matrix


def bicycle_code(name):
    def power(size, exponent):
        return np.roll(np.eye(size, dtype=int), exponent, 1)

    if name == "682-20-22":
        a, b = (sum(power(341, i) for i in terms) for terms in ((41, 67, 288), (27, 149, 327)))
    else:
        down, of_y = {"144-12-12": (6, (1, 2)), "288-12-18": (12, (2, 7))}[name]
        x = [np.kron(power(12, i), power(down, 0)) for i in range(4)]
        y = [np.kron(power(12, 0), power(down, j)) for j in range(8)]
        a, b = x[3] + y[of_y[0]] + y[of_y[1]], y[3] + x[1] + x[2]
    return Matrix(np.hstack([a, b])), Matrix(np.hstack([b.T, a.T]))


def cyclic_checks(length, generator):
    """Of the code whose generator polynomial has these bits: the remainders of powers of x."""
    degree, columns = generator.bit_length() - 1, [1]
    while len(columns) < length:
        columns.append(min(2 * columns[-1], 2 * columns[-1] ^ generator))
    return np.array([[column >> i & 1 for column in columns] for i in range(degree)], np.uint8)


def toric_code(across, down):
    first, second = (
        np.eye(n, dtype=np.uint8) ^ np.roll(np.eye(n, dtype=np.uint8), 1, 1) for n in (across, down)
    )
    left, right = (
        np.kron(first, np.eye(down, dtype=np.uint8)),
        np.kron(np.eye(across, dtype=np.uint8), second),
    )
    return np.hstack([left, right]), np.hstack([right.T, left.T])
