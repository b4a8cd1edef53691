"""Reduce matrices on the GPU, and check each answer with a product."""

import f2core
from f2core import Matrix

# 1,100 equations in 1,300 unknowns, of which only 1,000 are independent.
a = Matrix.random(1100, 1000, seed=1, device="cuda") @ Matrix.random(
    1000, 1300, seed=2, device="cuda"
)
kernel = f2core.null_space(a)
assert kernel.shape == (300, 1300)
assert (a @ kernel.T).count_nonzero() == 0

# Repeated rows hide pivots from the first rows tried, so this one takes several rounds.
repeated = a[[row // 8 for row in range(2400)], :400]
reduced, pivots = f2core.rref(repeated)
assert len(pivots) == 300
assert repeated[:, pivots] @ reduced[:300] == repeated

print(f"the null space has dimension {len(kernel)}, and the repeated rows have rank {len(pivots)}")
print("row_reduction: done")
