"""Oracles and helpers. Nothing here calls f2core's arithmetic."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest


def bits(rows, cols, seed=0, density=0.5):
    generator = np.random.default_rng([rows, cols, seed])
    return (generator.random((rows, cols), np.float32) < density).astype(np.uint8)


def product(a, b):
    """By real arithmetic, in a type that holds every sum exactly, unless that would be slow."""
    if a.ndim == b.ndim == 2 and len(a) >= 256 and a.size * b.shape[1] > 2**29:
        return _product_by_tables(a, b)
    exact = np.float32 if a.shape[-1] < 2**24 else np.float64
    return ((a.astype(exact) @ b.astype(exact)).astype(np.int64) & 1).astype(np.uint8)


def _product_by_tables(a, b):
    """Four Russians: each byte of a row of `a` picks one of the 256 sums of eight rows of `b`."""
    right = pack(b & 1)
    total, table = (np.zeros((rows, right.shape[1]), np.uint64) for rows in (len(a), 256))
    for byte, picks in enumerate(np.packbits(a & 1, axis=1, bitorder="little").T):
        for bit, row in enumerate(right[8 * byte : 8 * byte + 8]):
            np.bitwise_xor(table[: 1 << bit], row, out=table[1 << bit : 2 << bit])
        total ^= table.take(picks, 0)
    return np.unpackbits(total.view(np.uint8), 1, b.shape[1], "little")


def pack(entries):
    padded = np.pad(entries, ((0, 0), (0, -entries.shape[1] % 64)))
    packed = np.packbits(padded, axis=1, bitorder="little")
    return np.frombuffer(packed.tobytes(), "<u8").reshape(len(entries), padded.shape[1] // 64)


def philox(counter, key):
    x = [counter >> 32 * i & 0xFFFFFFFF for i in range(4)]
    for round_ in range(10):
        k0, k1 = (key + round_ * 0x9E3779B9) % 2**32, ((key >> 32) + round_ * 0xBB67AE85) % 2**32
        (high0, low0), (high1, low1) = (
            divmod(0xD2511F53 * x[0], 2**32),
            divmod(0xCD9E8D57 * x[2], 2**32),
        )
        x = [high1 ^ x[1] ^ k0, low1, high0 ^ x[3] ^ k1, low0]
    return sum(word << 32 * i for i, word in enumerate(x))


def assert_holds(matrix, entries):
    """Compares limbs, so that a stray bit past the last column fails too."""
    entries = np.asarray(entries, np.uint8)
    assert matrix.shape == entries.shape
    np.testing.assert_array_equal(matrix.to_limbs(), pack(entries))


def start_python(program, **environment):
    return subprocess.Popen(
        [sys.executable, "-P", "-c", textwrap.dedent(program)],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, timeout=120):
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_python(program, **environment):
    """What a program prints in a fresh interpreter. It must succeed."""
    return finish(start_python(program, **environment))


def textbook_rref(entries):
    """The reduced row echelon form and its pivots, by Gauss-Jordan elimination in NumPy."""
    work, pivots = pack(entries).copy(), []
    for limb in range(work.shape[1]):
        while live := int(np.bitwise_or.reduce(work[len(pivots) :, limb])):
            bit, top = (live & -live).bit_length() - 1, len(pivots)
            holders = np.flatnonzero(work[:, limb] & np.uint64(1 << bit))
            chosen = holders[np.searchsorted(holders, top)]
            work[holders[holders != chosen], limb:] ^= work[chosen, limb:]
            work[[top, chosen]] = work[[chosen, top]]
            pivots.append(64 * limb + bit)
    return np.unpackbits(work.view(np.uint8), 1, entries.shape[1], "little"), pivots


def of_rank(rows, cols, rank, seed=0):
    """Dense, and of at most this rank."""
    return product(bits(rows, rank, seed), bits(rank, cols, seed + 1))


def peak_bytes(work):
    """The most that Python and NumPy hold during `work`. Pooled matrices do not count."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def corpus_folder():
    if not (folder := os.environ.get("F2CORE_CORPUS")):
        pytest.skip("F2CORE_CORPUS is not set")
    return Path(folder)


def need_nvcc(oldest=(12, 0)):
    """Under --require-gpu, the harness fails a skip that names nvcc."""
    from ci import toolkit

    nvcc = toolkit.find_nvcc()
    if not nvcc or toolkit.nvcc_version(nvcc) < oldest:
        remedy = toolkit.how_to_install(toolkit.find_driver())
        pytest.skip(f"needs nvcc {toolkit.dotted(oldest)} or later: run {remedy}")
    return nvcc


def need_kernels(capability):
    """That card's kernels. A test of its planners needs no more."""
    from f2core.backends.gpu.runtime import catalogue

    if not any(
        c.source == "product_mma" and c.capability == capability for c in catalogue.cubins()
    ):
        pytest.skip("this build has no kernels for capability {}.{}".format(*capability))
    records = catalogue.kernels_for(capability)
    return catalogue.Records({name: record for name, (record, _) in records.items()})
