import functools

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.algebra import krylov, polynomials
from f2core.cli import mersenne
from support import assert_holds, bits, product


def times(*polynomials):
    """As a product of integers whose digits are too far apart for a carry to reach the next."""
    spread = [int(f"{p:b}".replace("", "000")[:-3], 16) for p in polynomials]
    digits = f"{functools.reduce(lambda a, b: odd_digits(a * b), spread, 1):x}"
    return int(digits[::4], 2)


def odd_digits(number):
    return number & int("0001" * (number.bit_length() // 16 + 1), 16)


def companion(p):
    degree = p.bit_length() - 1
    entries = np.eye(degree, k=-1, dtype=np.uint8)
    entries[:, -1] = [p >> i & 1 for i in range(degree)]
    return entries


def disguised(entries):
    """A dense matrix that is similar, by row operations and their inverses on the columns."""
    work, generator = entries.astype(np.uint8), np.random.default_rng(len(entries))
    for i, j in generator.integers(0, len(work), (8 * len(work), 2)):
        if i != j:
            work[i] ^= work[j]
            work[:, j] ^= work[:, i]
    return work


def horner(p, a, v):
    total = 0 * v
    for bit in f"{p:b}":
        total = product(a, total) ^ v * int(bit)
    return total


def first_dependency(a, v):
    """Among v, a @ v, and so on, on Python's integers."""
    known = {}
    for degree in range(len(a) + 1):
        vector, polynomial = int.from_bytes(np.packbits(v).tobytes()), 1 << degree
        while vector.bit_length() in known:
            other, terms = known[vector.bit_length()]
            vector, polynomial = vector ^ other, polynomial ^ terms
        if not vector:
            return polynomial
        known[vector.bit_length()], v = (vector, polynomial), product(a, v)
    raise AssertionError


IRREDUCIBLE = [0b10, 0b11, 0b111, 0b1011, 0b1101, 0b100101, 1 << 17 | 0b1001]


@given(st.lists(st.tuples(st.sampled_from(IRREDUCIBLE), st.integers(1, 4)), min_size=1, max_size=9))
def test_known_elementary_divisors(route, divisors):
    blocks = [times(*[p] * power) for p, power in divisors]
    a = Matrix(disguised(scipy.linalg.block_diag(*map(companion, blocks))), device=route)
    highest = dict(sorted(divisors))
    assert f2core.charpoly(a) == times(*blocks)
    assert f2core.minpoly(a) == times(*(p for p, power in highest.items() for _ in range(power)))


def cycles(*lengths):
    return scipy.linalg.block_diag(*(companion(1 << n | 1) for n in lengths)).astype(np.uint8)


def jordan(*sizes):
    return scipy.linalg.block_diag(*(companion(1 << n) for n in sizes)).astype(np.uint8)


TRINOMIAL = 1 << 127 | 0b11  # irreducible
STRUCTURED = {
    "empty": (np.zeros((0, 0), np.uint8), 1, 1),
    "zero": (np.zeros((131, 131), np.uint8), 1 << 131, 0b10),
    "identity": (np.eye(256, dtype=np.uint8), 1 << 256 | 1, 0b11),
    "nilpotent": (disguised(jordan(70, 69, 30, 2, *[1] * 40)), 1 << 211, 1 << 70),
    "permutation": (cycles(*[64] * 3, 32, *[2] * 16), 1 << 256 | 1, 1 << 64 | 1),
    "repeated": (np.kron(np.eye(2, dtype=int), companion(TRINOMIAL)), 1 << 254 | 0b101, TRINOMIAL),
    "one long, many short": (
        disguised(scipy.linalg.block_diag(companion(TRINOMIAL), np.eye(128))),
        times(TRINOMIAL, 1 << 128 | 1),
        times(TRINOMIAL, 0b11),
    ),
}


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", STRUCTURED)
def test_structured_matrices(device, name):
    entries, characteristic, minimal = STRUCTURED[name]
    a = Matrix(entries, device=device)
    assert (f2core.charpoly(a), f2core.minpoly(a)) == (characteristic, minimal)
    assert f2core.polyval(minimal, a) == 0
    assert_holds(a, entries)


@pytest.mark.parametrize("sample_rows", [1, 32], ids=["checked by a rank", "from the chains"])
def test_no_seed_changes_the_result(monkeypatch, sample_rows):
    """One random vector misses x or x + 1 three times in four."""
    a = disguised(scipy.linalg.block_diag(jordan(3, 1), cycles(4, 1), companion(0b111)))
    monkeypatch.setattr(krylov, "SPARE_ROWS", 1)
    monkeypatch.setattr(polynomials, "SAMPLE_ROWS", sample_rows)
    for seed in range(1, 41):
        monkeypatch.setattr(krylov, "FIRST_SEED", 1000 * seed)
        assert f2core.minpoly(a) == times(1 << 3, 0b10001, 0b111)
        assert f2core.charpoly(a) == times(1 << 4, 0b10001, 0b11, 0b111)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("size", "density"), [(1, 1), (40, 0.5), (65, 0.03), (90, 0.012)])
def test_against_sage(size, density):
    sage = pytest.importorskip("sage.all__sagemath_modules")
    entries = bits(size, size, 3, density)
    theirs = sage.matrix(sage.GF(2), entries).charpoly().list()
    assert f2core.charpoly(entries) == sum(int(bit) << i for i, bit in enumerate(theirs))


@given(st.integers(0, 70), st.sampled_from([0.02, 0.5]), st.integers(0, 9))
def test_least_polynomials_by_definition(route, size, density, seed):
    entries, columns = bits(size, size, seed, density), bits(size, 3, seed, density)
    a = Matrix(entries, device=route)
    assert f2core.minpoly(a, columns[:, 0]) == first_dependency(entries, columns[:, 0])
    assert f2core.minpoly(a, columns) == first_dependency(entries, columns)
    assert f2core.minpoly(a) == first_dependency(entries, np.eye(size, dtype=np.uint8))


@pytest.mark.parametrize(
    ("size", "degree"), [(0, 40), (1, 3), (67, 0), (67, 5), (67, 33), (131, 130), (37, 700)]
)
def test_values(route, size, degree):
    entries, columns = bits(size, size, 1), bits(size, 70, 2)
    p = 1 << degree | int.from_bytes(np.random.default_rng(degree).bytes(99)) % 2**degree
    a = Matrix(entries, device=route)
    value = horner(p, entries, np.eye(size, dtype=np.uint8))
    assert_holds(f2core.polyval(p, a), value)
    assert_holds(f2core.polyval(p, a, columns), product(value, columns))
    np.testing.assert_array_equal(
        f2core.polyval(p, a, columns[:, 0]), product(value, columns[:, 0])
    )
    assert f2core.polyval(0, a) == 0
    assert f2core.polyval(p, a, columns[:, :0]).shape == (size, 0)


@pytest.mark.real_gpu
def test_cayley_hamilton_at_a_larger_size(device):
    a = Matrix.random(1100, 1100, seed=4, device=device)
    characteristic, minimal = f2core.charpoly(a), f2core.minpoly(a)
    assert characteristic.bit_length() == 1101
    assert f2core.polyval(characteristic, a) == f2core.polyval(minimal, a) == 0
    assert f2core.polyval(characteristic ^ 0b10, a) == a


@pytest.mark.gpu
@pytest.mark.real_gpu
@pytest.mark.unsanitized
def test_the_mersenne_twister_has_135_terms():
    polynomial = f2core.charpoly(mersenne.transition_matrix().to("cuda"))
    assert (polynomial.bit_length() - 1, polynomial.bit_count()) == (19937, 135)


def test_bad_input():
    square = bits(5, 5)
    for call in (f2core.charpoly, f2core.minpoly, functools.partial(f2core.polyval, 3)):
        with pytest.raises(ValueError, match=r"square matrix, not one of shape \(5, 6\)"):
            call(bits(5, 6))
    for call in (f2core.minpoly, functools.partial(f2core.polyval, 3)):
        with pytest.raises(ValueError, match="v needs 5 rows, not 4"):
            call(square, [1, 0, 1, 1])
        with pytest.raises(ValueError, match="square matrix"):
            call(bits(5, 6), [1, 0, 1, 1, 0, 1])
    for wrong in ([1, 0, 1], np.array([1, 0, 1]), 2.0):
        with pytest.raises(TypeError, match="int whose bits are the coefficients"):
            f2core.polyval(wrong, square)
    with pytest.raises(ValueError, match="negative"):
        f2core.polyval(-3, square)


def test_galois_polynomials_must_be_binary():
    galois, a = pytest.importorskip("galois"), bits(5, 5)
    assert f2core.polyval(galois.Poly([1, 0]), a) == a
    with pytest.raises(TypeError, match=r"over GF\(3\)"):
        f2core.polyval(galois.Poly([1, 0], galois.GF(3)), a)


@pytest.mark.parametrize("function", ["charpoly", "plu", "symplectic_basis"])
def test_ctrl_c(function):
    assert_interruptible("a = Matrix.random(24000, 24000)", f"f2core.{function}(a)")
