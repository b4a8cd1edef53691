"""On a CPU with nothing past SSE3, the extension loads, offers only `portable`, and multiplies."""

import random
import sys

sys.path.insert(0, sys.argv[1])
import _native

SIZE = 256


def limbs(rows):
    data = bytearray(b"".join(row.to_bytes(SIZE // 8, "little") for row in rows))
    return memoryview(data).cast("Q", (SIZE, SIZE // 64))


a, b = ([random.Random(seed + i).getrandbits(SIZE) for i in range(SIZE)] for seed in (0, 999))
expected = [0] * SIZE
for i in range(SIZE):
    for k in range(SIZE):
        expected[i] ^= b[k] * (a[i] >> k & 1)

assert _native.instruction_sets() == ["portable"]
engine, c = _native.Engine("portable", 2), limbs([0] * SIZE)
engine.multiply(c, limbs(a), limbs(b), SIZE, SIZE, False, False)
assert c == limbs(expected)
assert engine.count_ones(c, SIZE) == sum(row.bit_count() for row in expected)
print("portable: ok")
