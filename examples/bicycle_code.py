"""Build the bivariate bicycle code [[144,12,12]], and find k and paired logical operators.

The polynomials and the parameters are from Bravyi et al., "High-threshold and low-overhead
fault-tolerant quantum memory" (arXiv:2308.07915).
"""

import f2core
from f2core import Matrix


def shift(size: int) -> Matrix:
    return Matrix.from_ints([1 << (row + 1) % size for row in range(size)], size)


x, y = f2core.kron(shift(12), Matrix.identity(6)), f2core.kron(Matrix.identity(12), shift(6))
a, b = x**3 + y + y**2, y**3 + x + x**2
hx, hz = f2core.hstack([a, b]), f2core.hstack([b.T, a.T])
assert (hx @ hz.T).count_nonzero() == 0

n = hx.shape[1]
k = n - f2core.rank(hx) - f2core.rank(hz)
assert (n, k) == (144, 12)

# A logical operator commutes with the checks of the other type, and is no sum of its own type's.
lx = f2core.quotient_basis(f2core.null_space(hz), hx)
lz = f2core.quotient_basis(f2core.null_space(hx), hz)
lz = f2core.inv(lz @ lx.T) @ lz  # now X_i anticommutes with Z_i alone
assert lx @ lz.T == Matrix.identity(k)
assert (hz @ lx.T).count_nonzero() == (hx @ lz.T).count_nonzero() == 0

lightest = f2core.vstack([lx, lz]).count_nonzero(axis=1).min()
assert lightest >= 12  # the published distance
print(f"n = {n}, k = {k}, and the lightest of these logical operators has weight {lightest}")
print("bicycle_code: done")
