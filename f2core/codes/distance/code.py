"""Each kind of code, as one or more problems whose least distance is the code's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from f2core.algebra import stacking
from f2core.algebra.matrix import Matrix, Vector, as_matrices, as_operand, as_spanning_rows
from f2core.base.blocks import Indices
from f2core.codes import logicals as operators
from f2core.codes import paulis
from f2core.codes.distance.problem import MOST_SECTORS, Problem, sector_problems

NO_QUBIT = "the code has no logical qubit, and so no distance"


class Side(NamedTuple):
    """Two problems for the same words, which are one unless those mix X and Z."""

    sparse: Problem  # with a column for each unit of weight
    compact: Problem  # with as few independent words as there can be
    name: str = ""

    @staticmethod
    def of(problem: Problem, name: str = "") -> "Side":
        return Side(problem, problem, name)


class Test(NamedTuple):
    """What some columns of a word must satisfy, in the terms that the user gave."""

    columns: slice
    checks: Matrix
    logicals: Matrix | None


class Code:
    """A quantum code's words are [x | z], and their weight counts qubits."""

    def __init__(self, tests: list[Test], sides: list[Side], *, is_quantum: bool) -> None:
        self.sides, self.is_quantum = sides, is_quantum
        self.tests = [
            Test(columns, checks.to("cpu"), None if logicals is None else logicals.to("cpu"))
            for columns, checks, logicals in tests
        ]

    def weigh(self, word: Vector) -> int:
        """It checks the word first: on the host, and with none of our kernels."""
        is_wanted = False
        for columns, checks, logicals in self.tests:
            part = word[columns]
            if not _is_orthogonal(checks, part):
                break
            is_wanted |= bool(
                part.any() if logicals is None else not _is_orthogonal(logicals, part)
            )
        else:
            if is_wanted:
                return int(np.count_nonzero(word.reshape(1 + self.is_quantum, -1).any(0)))
        raise RuntimeError("a word that was found fails its check: f2core has a fault")


def binary_code(h: Any, logicals: Any, sectors: int = MOST_SECTORS) -> Code:
    """It has at most so many sides. With 0, its one side has every column."""
    h, logicals = as_spanning_rows(h), as_spanning_rows(logicals)
    if logicals is None:
        (checks,), wanted = as_matrices(h), None
    else:
        given = as_operand(logicals)
        checks, wanted = as_matrices(h, given[None, :] if len(given.shape) == 1 else given)
    problems = sector_problems(checks, wanted, _placed(0, checks.shape[1]), sectors)
    return Code([Test(slice(None), checks, wanted)], [*map(Side.of, problems)], is_quantum=False)


def quantum_code(hx: Any, hz: Any, gauge: bool) -> Code:
    if not isinstance(gauge, bool | np.bool_):
        raise TypeError(f"gauge must be True or False, not {gauge!r}")
    if hz is None:
        return _pauli_code(operators.pauli_operators(operators.as_table(hx), gauge))
    x_type, z_type = operators.css_operators(*operators.as_css_checks(hx, hz), gauge)
    if len(x_type.logicals) == 0:
        raise ValueError(NO_QUBIT)
    # One of a logical operator's X and Z parts is itself logical, and no heavier.
    qubits = x_type.logicals.shape[1]
    tests = [Test(slice(qubits), *z_type), Test(slice(qubits, None), *x_type)]
    sides = [
        Side.of(Problem(test.checks, test.logicals, _placed(start, 2 * qubits)), name)
        for name, start, test in zip("XZ", (0, qubits), tests, strict=True)
    ]
    return Code(tests, sides, is_quantum=True)


def _pauli_code(found: operators.Operators) -> Code:
    if len(found.logicals) == 0:
        raise ValueError(NO_QUBIT)
    checks, logicals = map(paulis.swapped, found)
    qubits, tests = checks.shape[1] // 2, [Test(slice(None), checks, logicals)]

    def from_factors(columns: Indices) -> Vector:
        x, z, y = np.split(_placed(0, 3 * qubits)(columns), 3)
        return np.concatenate([x ^ y, z ^ y])

    # A column for each qubit's X, Z and Y. A lightest word has only one of the three, since the sum
    # of two is the third. Where no sector is left with a choice, as in a CSS code, that is all.
    factors = [stacking.hstack([m, m[:, :qubits] + m[:, qubits:]]) for m in (checks, logicals)]
    problems = sector_problems(factors[0], factors[1], from_factors, MOST_SECTORS)
    if all(problem.cols <= qubits for problem in problems):
        return Code(tests, [*map(Side.of, problems)], is_quantum=True)

    # In a word [x | z | x + z], each qubit that is in use has two ones.
    one = Matrix.identity(qubits, device=checks.device)
    padded = [
        stacking.hstack([m, Matrix.zeros(len(m), qubits, device=m.device)])
        for m in (checks, logicals)
    ]
    compact = Problem(
        stacking.block([[padded[0]], [one, one, one]]),
        padded[1],
        lambda columns: _placed(0, 3 * qubits)(columns)[: 2 * qubits],
        ones_a_unit=2,
    )
    sparse = problems[0] if len(problems) == 1 else Problem(factors[0], factors[1], from_factors)
    return Code(tests, [Side(sparse, compact)], is_quantum=True)


def _placed(start: int, length: int) -> Callable[[Indices], Vector]:
    def embed(columns: Indices) -> Vector:
        word = np.zeros(length, np.uint8)
        word[start + columns] = 1
        return word

    return embed


def _is_orthogonal(matrix: Matrix, word: Vector) -> bool:
    packed = np.packbits(word, bitorder="little")
    limbs = np.pad(packed, (0, -len(packed) % 8)).view(np.uint64)
    used = np.flatnonzero(limbs)
    sums = np.bitwise_xor.reduce(matrix.to_limbs()[:, used] & limbs[used], axis=1)
    return not (np.unpackbits(sums.view(np.uint8)).reshape(-1, 64).sum(1) % 2).any()
