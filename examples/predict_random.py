"""Recover the state of Python's `random` from 20,000 single output bits, and predict the rest.

Every step of the Mersenne Twister is linear over GF(2). Here a 32-bit word is a matrix of 32 rows,
low bit first, each of which says which bits of the unknown state add up to that bit.
"""

import random
import time
from collections import deque

import numpy as np

import f2core
from f2core import Matrix

WORDS, MIDDLE, OBSERVED = 624, 397, 20_000


def as_matrix(images: list[int]) -> Matrix:
    """The linear map on words that sends bit i to images[i]."""
    return Matrix.from_ints(images, 32).T


def twist(y: int) -> int:
    return y >> 1 ^ (0x9908B0DF if y & 1 else 0)


def temper(y: int) -> int:
    y ^= y >> 11
    y ^= y << 7 & 0x9D2C5680
    y ^= y << 15 & 0xEFC60000
    return y ^ y >> 18


victim = random.Random(2026)
victim.getrandbits(32 * 1000)  # it may have been in use for any time
observed = [victim.getrandbits(1) for _ in range(OBSERVED)]

start = time.perf_counter()
from_oldest = as_matrix([twist(1 << i & 0x80000000) for i in range(32)])
from_second = as_matrix([twist(1 << i & 0x7FFFFFFF) for i in range(32)])
top_output_bit = as_matrix([temper(1 << i) for i in range(32)])[31:]

unknowns = Matrix.identity(32 * WORDS)
words = deque((unknowns[32 * i : 32 * i + 32] for i in range(WORDS)), maxlen=WORDS)
rows = []
for _ in range(OBSERVED):
    words.append(words[MIDDLE] + from_oldest @ words[0] + from_second @ words[1])
    rows.append(top_output_bit @ words[-1])
equations = f2core.vstack(rows)
built = time.perf_counter()
state = f2core.solve(equations, observed)
solved = time.perf_counter()

clone = random.Random()
clone.setstate((3, (*np.packbits(state, bitorder="little").view("<u4").tolist(), WORDS), None))
assert [clone.getrandbits(1) for _ in range(OBSERVED)] == observed
assert [clone.random() for _ in range(1000)] == [victim.random() for _ in range(1000)]

print(f"{OBSERVED} equations: built in {built - start:.2f} s, solved in {solved - built:.2f} s")
print("predict_random: done")
