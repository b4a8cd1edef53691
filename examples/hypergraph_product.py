"""Find k and paired logical operators of a hypergraph product of 54,450 qubits, on the GPU.

Tillich and Zemor's formula is k = k1 k2 + k1' k2', where primes mark the transposed codes. A
circulant of size n whose polynomial divides x^n - 1 has that polynomial's degree as both k and k'.
"""

import time

import f2core
from f2core import Matrix

SIZE, DEGREE = 165, 4  # 1 + x + x^4 divides x^15 - 1, and so x^165 - 1

start = time.perf_counter()
one = Matrix.identity(SIZE, device="cuda")
x = one[[*range(1, SIZE), 0]]
h = one + x + x**DEGREE
hx = f2core.hstack([f2core.kron(h, one), f2core.kron(one, h.T)])
hz = f2core.hstack([f2core.kron(one, h), f2core.kron(h.T, one)])
assert (hx @ hz.T).count_nonzero() == 0

n = hx.shape[1]
k = n - f2core.rank(hx) - f2core.rank(hz)
assert (n, k) == (2 * SIZE**2, 2 * DEGREE**2)

lx = f2core.quotient_basis(f2core.null_space(hz), hx)
lz = f2core.quotient_basis(f2core.null_space(hx), hz)
lz = f2core.inv(lz @ lx.T) @ lz
assert lx @ lz.T == Matrix.identity(k, device="cuda")
assert (hz @ lx.T).count_nonzero() == (hx @ lz.T).count_nonzero() == 0

print(f"n = {n}, k = {k}, with logical operators, in {time.perf_counter() - start:.1f} s")
print("hypergraph_product: done")
