"""The characteristic and minimal polynomials of a matrix, and a polynomial's value at one."""

import functools
import itertools
import math
import operator
from typing import Any, SupportsIndex

from f2core.algebra import krylov
from f2core.algebra.internals import multiply_into
from f2core.algebra.linalg import rank
from f2core.algebra.matrix import Matrix, as_operand
from f2core.algebra.polynomial_arithmetic import coprime_part, divide, long_remainder, multiply
from f2core.algebra.solving import right_hand_side
from f2core.algebra.stacking import kron
from f2core.base import progress
from f2core.base.blocks import bands
from f2core.interop.fields import require_binary_polynomial

SHORT_CHAIN = 16
SAMPLE_ROWS = 32  # so many random vectors miss a factor of the minimal polynomial once in 2^31
# A product with fewer rows than this costs about as much.
THIN_ROWS_ON_CPU, THIN_ROWS_ON_GPU = 24, 256
MOST_HORNER_PRODUCTS = 8  # Horner's rule is the quicker while it costs no more than so many
FEWEST_ROWS_OF_STEPS = 256


def charpoly(a: Any) -> int:
    """The characteristic polynomial of `a`, as an int whose bit i is the coefficient of x^i.

    Raises:
        ValueError: If `a` is not square.

    Example:
        >>> import f2core
        >>> bin(f2core.charpoly([[0, 1], [1, 1]]))
        '0b111'
    """
    rounds = krylov.decompose(_square(a))
    return functools.reduce(multiply, (p for found, _, _ in rounds for p in found), 1)


def minpoly(a: Any, v: Any = None) -> int:
    """The least polynomial p with p(a) == 0, as an int whose bit i is the coefficient of x^i.

    Args:
        v: A vector or a matrix. With it, p is the least with p(a) @ v == 0.

    Raises:
        ValueError: If `a` is not square, or `v` has another number of rows.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> bin(f2core.minpoly(Matrix.identity(3)))
        '0b11'
    """
    if v is not None:
        matrix, columns, _ = _with_columns(a, v)
        return _annihilator(columns.T, matrix.T)
    matrix = _square(a)
    rounds = list(krylov.decompose(matrix))
    if not rounds:
        return 1
    factors = [p for found, _, _ in rounds for p in found]
    if (count := len(factors)) > SAMPLE_ROWS:
        del rounds  # which may be as large as the matrix
        return _minimal_divisor(functools.reduce(multiply, factors), matrix)
    # A polynomial that sends the start of each chain to zero sends everything there.
    generators, row = Matrix.zeros(count, len(matrix), device=matrix.device), 0
    for _, starts, places in rounds:
        generators[row : row + len(starts), places] = starts
        row += len(starts)
    return multiply(factors[0], _annihilator(_evaluate(factors[0], matrix, generators[1:]), matrix))


def polyval(p: SupportsIndex, a: Any, v: Any = None) -> Any:
    """p(a), or p(a) @ v without forming p(a). Bit i of `p` is the coefficient of x^i.

    Raises:
        ValueError: If `p` is negative, `a` is not square, or `v` has another number of rows.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> a = Matrix([[0, 1], [1, 1]])
        >>> f2core.polyval(0b110, a) == a @ a + a
        True
    """
    require_binary_polynomial(p)
    try:
        polynomial = operator.index(p)
    except TypeError:
        kind = type(p).__name__
        raise TypeError(f"p must be an int whose bits are the coefficients, not {kind}") from None
    if polynomial < 0:
        raise ValueError("p must not be negative: its bits are the coefficients")
    if v is None:
        matrix = _square(a)
        return _evaluate(_shortened(polynomial, matrix), matrix, None)
    matrix, columns, is_vector = _with_columns(a, v)
    rows = _evaluate(_shortened(polynomial, matrix), matrix.T, columns.T)
    return rows.to_numpy()[0] if is_vector else rows.T


def _square(a: Any) -> Matrix:
    shape = tuple((given := as_operand(a)).shape)
    if len(shape) == 2 and shape[0] != shape[1]:
        raise ValueError(f"polynomials need a square matrix, not one of shape {shape}")
    return Matrix(given)


def _with_columns(a: Any, v: Any) -> tuple[Matrix, Matrix, bool]:
    matrix = _square(a)
    # Lists and arrays join the device of `v`, if that is a matrix.
    return right_hand_side(a if isinstance(v, Matrix) else matrix, v, "v")


def _minimal_divisor(characteristic: int, a: Matrix) -> int:
    """The minimal polynomial, from random vectors, with a check of only the factors in doubt."""
    size, seeds = len(a), itertools.count(krylov.FIRST_SEED, -1)
    while True:
        guess = _annihilator(Matrix.random(SAMPLE_ROWS, size, next(seeds), device=a.device), a)
        # These factors have the same power as in the characteristic polynomial, so they are right.
        # They belong to an invariant subspace, and the others must send its complement to zero.
        certain = coprime_part(guess, divide(characteristic, guess)[0])
        if rank(_evaluate(divide(guess, certain)[0], a, None)) == certain.bit_length() - 1:
            return guess


def _annihilator(rows: Matrix, a: Matrix) -> int:
    """The least p with rows @ p(a) == 0. That of any sum of the rows divides it."""
    result = 1
    for seed in itertools.count(krylov.FIRST_SEED):
        if rows == 0:
            break
        start = (
            rows if len(rows) == 1 else Matrix.random(1, len(rows), seed, device=a.device) @ rows
        )
        found = krylov.closed_chains(start, a, SHORT_CHAIN).polynomials
        (factor,) = found or krylov.closed_chains(start, a, len(a) + 1).polynomials
        result = multiply(result, factor)
        if len(rows) == 1:
            break
        rows = _evaluate(factor, a, rows)
    return result


def _evaluate(p: int, a: Matrix, rows: Matrix | None) -> Matrix:
    """rows @ p(a). None stands for the identity, which is then never held whole."""
    size, terms = len(a), max(p.bit_length(), 1)
    height = size if rows is None else len(rows)
    thin = THIN_ROWS_ON_CPU if a.device == "cpu" else THIN_ROWS_ON_GPU
    if terms * max(height, min(size, thin)) <= MOST_HORNER_PRODUCTS * size or not height:
        return _by_horner(p, a, Matrix.identity(size, device=a.device) if rows is None else rows)
    # Paterson and Stockmeyer's method: p is a polynomial in a**stride, whose coefficients are sums
    # of the first steps. A band of rows at a time keeps those steps within half a matrix.
    stride = 1 << math.isqrt(terms).bit_length()
    count = -(-terms // stride)
    pieces = [p >> stride * i & (1 << stride) - 1 for i in range(count)]
    coefficients = Matrix.from_ints(pieces, stride, device=a.device)
    band_rows = min(height, max(1, max(size // 2, FEWEST_ROWS_OF_STEPS) // stride))
    leap = a**stride
    result = Matrix.zeros(height, size, device=a.device)
    with progress.in_stages("polynomial", height) as stage:
        for band in bands(height, band_rows):
            with stage(len(band)):
                if rows is None:
                    part = Matrix.from_supports(([i] for i in band), size, device=a.device)
                else:
                    part = rows[band.start : band.stop]
                if band.start == 0 or len(band) < band_rows:
                    selector = kron(coefficients, Matrix.identity(len(band), device=a.device))
                # Each band would have to repeat the squarings.
                sums = selector @ krylov.steps(part, a, stride, may_square=False)
                total = sums[-len(band) :]
                for top in reversed(range(0, len(sums) - len(band), len(band))):
                    total = multiply_into(sums[top : top + len(band)], total, leap, True)
                result[band.start : band.stop] = total
    return result


def _by_horner(p: int, a: Matrix, rows: Matrix) -> Matrix:
    total = rows.copy() if p else Matrix.zeros(*rows.shape, device=a.device)
    for bit in bin(p)[3:] if len(rows) else "":
        total = total @ a
        if bit == "1":
            total += rows
    return total


def _shortened(p: int, a: Matrix) -> int:
    """With the same value at `a`, by the Cayley-Hamilton theorem, if that saves much work."""
    if p.bit_length() <= 2 * len(a) + SHORT_CHAIN:
        return p
    return long_remainder(p, charpoly(a))
