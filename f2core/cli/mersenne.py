"""The Mersenne Twister MT19937 as a linear map over GF(2).

Matsumoto and Nishimura's recurrence on 32-bit words is

    x[k + 624] = x[k + 397] ^ twist(top bit of x[k] | low 31 bits of x[k + 1])

where twist(y) = (y >> 1) ^ (0x9908B0DF if y is odd). Only the top bit of the oldest word is ever
read, so a state is that bit followed by the 623 later words, low bit first: 19,937 bits.
"""

import random

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.matrix import Matrix
from f2core.base.blocks import limbs_per_row

WORDS, MIDDLE, WORD_BITS, TWIST = 624, 397, 32, 0x9908B0DF
UNUSED_BITS = WORD_BITS - 1
STATE_BITS = WORDS * WORD_BITS - UNUSED_BITS


def _position(word: int, bit: int) -> int:
    return word * WORD_BITS + bit - UNUSED_BITS


def transition_matrix() -> Matrix:
    """T, such that `T @ state` is the state one output later."""
    ones = [(row, row + WORD_BITS) for row in range(STATE_BITS - WORD_BITS)]
    joined = [_position(1, bit) for bit in range(UNUSED_BITS)] + [_position(0, UNUSED_BITS)]
    for bit in range(WORD_BITS):
        row = _position(WORDS - 1, bit)
        ones.append((row, _position(MIDDLE, bit)))
        if bit + 1 < WORD_BITS:
            ones.append((row, joined[bit + 1]))
        if TWIST >> bit & 1:
            ones.append((row, joined[0]))
    rows, cols = np.array(ones).T
    limbs = np.zeros((STATE_BITS, limbs_per_row(STATE_BITS)), np.uint64)
    np.bitwise_xor.at(limbs, (rows, cols // 64), np.uint64(1) << (cols % 64).astype(np.uint64))
    return Matrix.from_limbs(limbs, STATE_BITS)


def state_of(generator: random.Random) -> NDArray[np.uint8]:
    """The state of a generator that has just been seeded."""
    *words, next_word = generator.getstate()[1]
    if next_word != WORDS:
        raise ValueError("the generator is part-way through a batch of outputs")
    return np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")[UNUSED_BITS:]


def generator_from(state: NDArray[np.uint8]) -> random.Random:
    bits = np.concatenate([np.zeros(UNUSED_BITS, np.uint8), state])
    words = np.packbits(bits, bitorder="little").view("<u4").tolist()
    generator = random.Random()
    generator.setstate((generator.VERSION, (*words, WORDS), None))
    return generator
