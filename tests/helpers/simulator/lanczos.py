"""The kernels of cuda/kernels/lanczos.cu in NumPy."""

import numpy as np

from simulator.kernels import entries, limbs, multiply, pack, reduce, unpack
from simulator.machine import memory

WIDTH = 256


def stored(factors):
    return memory.vector(factors, (4 * WIDTH + 1) * 4, np.uint64).reshape(-1, 4)


def times(a, b):
    return unpack(multiply(pack(a), pack(b)), WIDTH)


def lanczos_factors(grams, overlaps, ranks, factors):
    t, u = np.split(entries(grams), 2)
    of_v, of_p, unused = np.split(entries(overlaps), [WIDTH, 2 * WIDTH])
    pivots = reduce(pack(t), WIDTH)
    rank, square = len(pivots), np.ix_(pivots, pivots)
    d, w = np.isin(np.arange(WIDTH), pivots).astype(np.uint8), np.zeros_like(t)
    if rank:
        both = pack(np.hstack([t[square], np.eye(rank, dtype=np.uint8)]))
        reduce(both, 2 * rank)
        w[square] = unpack(both, 2 * rank)[:, rank:]
    c, gain = times(w, u * d ^ t * (1 - d)) ^ np.diag(1 - d), times(w, of_v)
    stored(factors)[:] = pack(np.vstack([c.T, (t * d).T, w.T, gain.T, d]))
    next_of_v = (t * d).T & unused ^ times(c.T, of_v) ^ times((t * d).T, of_p)
    limbs(overlaps)[:] = pack(np.vstack([next_of_v, of_p * (1 - d[:, None]) ^ gain, unused & ~d]))
    counts = memory.vector(ranks, 2, np.int64)
    counts[:] = counts[0] + rank, rank


def lanczos_update(factors, eav, v, p, x):
    squares, d = np.split(stored(factors), [4 * WIDTH])
    c, t_d, w, gain = (pack(unpack(square, WIDTH).T) for square in np.split(squares, 4))
    old_v, old_p = limbs(v).copy(), limbs(p).copy()
    limbs(v)[:] = limbs(eav) & d ^ multiply(old_v, c) ^ multiply(old_p, t_d)
    limbs(p)[:] = old_p & ~d ^ multiply(old_v, w)
    limbs(x)[:] ^= multiply(old_v, gain)
