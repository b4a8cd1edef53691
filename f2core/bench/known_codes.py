"""Known codes. All bicycle codes but [[682,20,22]] are from Bravyi et al. (arXiv:2308.07915)."""

import functools
import json
import operator
from pathlib import Path

from f2core.algebra.matrix import Matrix
from f2core.algebra.stacking import hstack, kron

# The orders of x and y, and for each of two polynomials the exponents of x and y in its terms.
CODES = {
    "144-12-12": ((12, 6), [(3, 0), (0, 1), (0, 2)], [(0, 3), (1, 0), (2, 0)]),
    "288-12-18": ((12, 12), [(3, 0), (0, 2), (0, 7)], [(0, 3), (1, 0), (2, 0)]),
    "360-12-24": ((30, 6), [(9, 0), (0, 1), (0, 2)], [(0, 3), (25, 0), (26, 0)]),
    "756-16-34": ((21, 18), [(3, 0), (0, 10), (0, 17)], [(0, 5), (3, 0), (19, 0)]),
    "682-20-22": ((341, 1), [(41, 0), (67, 0), (288, 0)], [(27, 0), (149, 0), (327, 0)]),
}


def bicycle_code(name: str) -> tuple[Matrix, Matrix]:
    (across, down), *polynomials = CODES[name]
    a, b = (
        functools.reduce(operator.add, (kron(_shift(across, i), _shift(down, j)) for i, j in terms))
        for terms in polynomials
    )
    return hstack([a, b]), hstack([b.T, a.T])


def extended_bch_checks() -> Matrix:
    """Of the [128,64,22] code: the parity, and odd powers of each element of GF(128)."""
    powers = [1]
    while len(powers) < 127:
        powers.append(min(2 * powers[-1], 2 * powers[-1] ^ 0b10000011))
    columns = [
        sum(powers[i * j % 127] << 7 * (j // 2) for j in range(1, 21, 2)) for i in range(127)
    ]
    return Matrix.from_ints([2 * column + 1 for column in (*columns, 0)], 71).T


def from_leaderboard(path: Path) -> tuple[Matrix, Matrix, tuple[int, int]]:
    """A code of the qLDPC leaderboard: hx, hz, and the least weights known for X and for Z."""
    code = json.loads(path.read_text())
    hx, hz = (Matrix.from_supports(code["checks"][side], code["n"]) for side in "XZ")
    known = code.get("lightest_known") or {side: code["distance"][side]["value"] for side in "XZ"}
    return hx, hz, (known["X"], known["Z"])


def _shift(size: int, steps: int) -> Matrix:
    return Matrix.from_supports([[(row + steps) % size] for row in range(size)], size)
