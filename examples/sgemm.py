"""A float32 product on the GPU, at ragged sizes, against float64."""

import sys

import numpy as np

import f2core
from f2core.floats import sgemm

if reason := f2core.info()["cuda_unavailable"]:  # a card below sm_80 is one such reason
    print(f"skipping: {reason}")
    sys.exit()

generator = np.random.default_rng(1)
a, bt, c = (
    generator.standard_normal(shape, np.float32)
    for shape in ((1001, 4099), (517, 4099), (1001, 517))
)
exact = 0.5 * a.astype(np.float64) @ bt.T - 2 * c

with f2core.config(backend="cuda"):
    sgemm(a, bt.T, alpha=0.5, beta=-2, out=c)

error = np.linalg.norm(c - exact) / np.linalg.norm(exact)
assert error < 3e-6
print(f"relative error {error:.1e}")
print("sgemm: done")
