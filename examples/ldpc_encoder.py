"""Make a generator matrix from a parity-check file with redundant rows, and encode a batch.

The code is the (2048, 1723) LDPC code of 10GBASE-T Ethernet, whose 384 checks are not independent.
Its alist file comes with AFF3CT: name it as the argument, or put it in the folder F2CORE_CORPUS.
"""

import os
import sys
from pathlib import Path

import numpy as np

import f2core
from f2core import Matrix

usual = Path(os.environ.get("F2CORE_CORPUS", ""), "aff3ct_10GBPS-ETHERNET_1723_2048.alist")
if len(sys.argv) == 1 and not usual.exists():
    print(f"skipping: F2CORE_CORPUS does not name a folder with {usual.name}")
    sys.exit()

h = f2core.load(sys.argv[1] if len(sys.argv) > 1 else usual)
generator = f2core.null_space(h)
k, n = generator.shape
assert (n, k) == (2048, 1723)

messages = Matrix.random(10_000, k, seed=1)
codewords = messages @ generator
assert (codewords @ h.T).count_nonzero() == 0

# The generator is in reduced form, so each message stands in its codeword's pivot columns.
assert codewords[:, f2core.rref(generator)[1]] == messages

codewords[1234, 56] ^= 1
failed_checks = (codewords @ h.T).count_nonzero(axis=1)
assert np.flatnonzero(failed_checks).tolist() == [1234]

print(f"({n}, {k}) code with {len(h) - (n - k)} redundant checks: {len(messages)} words encoded")
print("ldpc_encoder: done")
