"""Build the bivariate bicycle code [[144,12,12]], find k and its logical operators, and prove d.

The polynomials and the parameters are from Bravyi et al., "High-threshold and low-overhead
fault-tolerant quantum memory" (arXiv:2308.07915).
"""

import f2core
from f2core import Matrix, codes


def shift(size: int) -> Matrix:
    return Matrix.from_ints([1 << (row + 1) % size for row in range(size)], size)


x, y = f2core.kron(shift(12), Matrix.identity(6)), f2core.kron(Matrix.identity(12), shift(6))
a, b = x**3 + y + y**2, y**3 + x + x**2
hx, hz = f2core.hstack([a, b]), f2core.hstack([b.T, a.T])
assert (hx @ hz.T).count_nonzero() == 0

n = hx.shape[1]
k = n - f2core.rank(hx) - f2core.rank(hz)
assert (n, k) == (144, 12)

lx, lz = codes.logical_operators(hx, hz)
assert lx @ lz.T == Matrix.identity(k)  # X_i anticommutes with Z_i alone

# The proof rules out every lighter logical operator, and gives one of this weight as [x | z].
found = codes.exact_distance(hx, hz)
assert found.lower == found.upper == 12
print(f"[[{n},{k},{found.upper}]], proven in {found.seconds:.2g} s")
print("a lightest logical operator:", codes.to_paulis(found.word)[0])
print("bicycle_code: done")
