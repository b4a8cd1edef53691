"""Batches on each instruction set, with every member checked against an oracle on Python ints.

A matrix is a list of ints here, one for each row, whose bit j is column j.
"""

import functools
import operator
import random
from types import SimpleNamespace

import numpy as np
import pytest

from f2core.backends import cpu
from f2core.backends.cpu import BACKEND
from f2core.backends.operations import Refusal
from f2core.backends.operations.batch import Invert, Multiply, Rank, Rref, Solve, Transpose
from f2core.backends.operations.columns import ColumnLists, ColumnRanks, SolveInColumns
from f2core.base import settings
from f2core.base.blocks import HostBlock

# Both sides of each width of a lane, and then members that are eliminated one at a time.
SIDES = [1, 2, 8, 9, 16, 17, 32, 33, 64, 65, 96, 97, 128, 129, 192, 193, 256, 257]
OBLONGS = [(1, 70), (70, 1), (5, 31), (40, 7), (33, 32), (150, 65), (20, 192), (21, 256)]
LONG = [(1, 300), (3, 1000), (16, 257), (17, 257), (70, 600), (2049, 9), (600, 130)]
SHAPES = [(side, side) for side in SIDES] + OBLONGS + LONG


@pytest.fixture
def engines():
    """Iterating over it puts each instruction set in force, on one thread and on two."""

    def each():
        for isa in cpu.instruction_sets():
            for threads in (1, 2):
                with settings.override(isa=isa, threads=threads):
                    yield

    generator = each()
    yield generator
    generator.close()


def junk(rows, cols):
    """A window whose rows are not adjacent, full of random limbs."""
    shape = 2 * rows, -(-cols // 64) + 1
    return HostBlock(np.random.default_rng(0).integers(0, 2**64, shape, np.uint64)[::2, 1:], cols)


def packed(rows, cols):
    block = junk(len(rows), cols)
    data = b"".join(row.to_bytes(8 * block.limbs.shape[1], "little") for row in rows)
    block.limbs[:] = np.frombuffer(data, np.uint64).reshape(block.limbs.shape)
    return block


def stacked(members, cols):
    return packed([row for member in members for row in member], cols)


def assert_same(block, expected):
    np.testing.assert_array_equal(block.limbs, expected.limbs)


def junk_flags(expected):
    return ~np.array(expected)


def combine(selector, rows):
    chosen = (row for i, row in enumerate(rows) if selector >> i & 1)
    return functools.reduce(operator.xor, chosen, 0)


def transpose(rows, cols):
    digits = [f"{row:0{cols}b}" for row in reversed(rows)]
    return [int("".join(column), 2) for column in zip(*digits, strict=True)][::-1]


def greedy_basis(vectors):
    """By leading bit: a sum of the labelled vectors, and the mask of their labels."""
    basis = {}
    for label, vector in vectors:
        rest, labels = take_away(basis, vector)
        if rest:
            basis[rest.bit_length()] = rest, labels ^ 1 << label
    return basis


def take_away(basis, vector):
    labels = 0
    while entry := basis.get(vector.bit_length()):
        vector, labels = vector ^ entry[0], labels ^ entry[1]
    return vector, labels


def solution(basis, side):
    rest, labels = take_away(basis, side)
    return (0, False) if rest else (labels, True)


def count_for(*sides):
    """Never a multiple of the lanes, and more than one vector of them but for large members."""
    return 131 if max(sides) <= 17 else 35 if max(sides) <= 65 else 19 if max(sides) <= 257 else 9


def mixed_member(rng, rows, cols, index):
    dense = [rng.getrandbits(cols) for _ in range(rows)]
    match index % 6:
        case 0:  # of full rank
            member = [(row << i + 1 | 1 << i) % (1 << cols) for i, row in enumerate(dense)]
            for i in range(1, rows):
                member[i] ^= member[rng.randrange(i)]
            return rng.sample(member, rows)
        case 1:  # of low rank, which may be zero
            few = dense[: rng.randrange(min(rows, cols, 40))]
            return [combine(rng.getrandbits(40), few) for _ in range(rows)]
        case 2:
            return [rng.getrandbits(1) << rng.randrange(cols) for _ in range(rows)]
        case 3:
            kept = rng.getrandbits(cols)
            return [0] * (rows // 2) + [row & kept for row in dense[rows // 2 :]]
    return dense


@functools.cache
def mixed_batch(rows, cols):
    """The members, their columns, and the greedy bases of those."""
    rng = random.Random(rows * 10000 + cols)
    members = [mixed_member(rng, rows, cols, i) for i in range(count_for(rows, cols))]
    columns = [transpose(member, cols) for member in members]
    return members, columns, [greedy_basis(enumerate(each)) for each in columns]


@pytest.mark.parametrize(("rows", "cols"), SHAPES)
def test_rank_and_rref(engines, rows, cols):
    members, columns, bases = mixed_batch(rows, cols)
    most, forms, all_pivots = min(rows, cols), [], []
    for vectors, basis in zip(columns, bases, strict=True):
        # The reduced form writes each column in terms of the pivot columns.
        form = transpose([take_away(basis, vector)[1] for vector in vectors], cols)
        pivots = [j for j, row in enumerate(form) if row]
        forms.append([form[j] for j in pivots] + [0] * (rows - len(pivots)))
        all_pivots.append(pivots + [-1] * (most - len(pivots)))
    a, expected = stacked(members, cols), stacked(forms, cols)
    for _ in engines:
        ranks, pivots = np.full(len(members), -7), np.full((len(members), most), -7)
        target = junk(a.rows, cols)
        BACKEND.run(Rank(len(ranks), a, ranks))
        BACKEND.run(Rref(len(pivots), a, target, pivots))
        assert ranks.tolist() == [len(basis) for basis in bases]
        assert pivots.tolist() == all_pivots
        assert_same(target, expected)
    assert_same(a, stacked(members, cols))


@pytest.mark.parametrize(("rows", "cols"), [(5, 264), (21, 257), (70, 700)])
@pytest.mark.parametrize("period", [1, 3, 11])
def test_the_rank_of_wide_members_whose_first_columns_do_not_settle_it(engines, rows, cols, period):
    rng = random.Random(rows + period)
    members = [[rng.getrandbits(cols) for _ in range(rows)] for _ in range(83)]
    for index, member in enumerate(members[2::period]):  # dependent at first, or throughout
        member[1] = member[0] ^ member[-1] ^ index % 2 << cols - 1
    expected = [len(greedy_basis(enumerate(member))) for member in members]
    assert {*expected} == {rows - 1, rows}
    for _ in engines:
        ranks = np.full(len(members), rows)
        BACKEND.run(Rank(len(ranks), stacked(members, cols), ranks))
        assert ranks.tolist() == expected


@pytest.mark.parametrize(("rows", "cols"), SHAPES)
def test_solve(engines, rows, cols):
    members, columns, bases = mixed_batch(rows, cols)
    rng = random.Random(1)
    sides = [
        combine(rng.getrandbits(cols), each) if rng.random() < 0.6 else rng.getrandbits(rows)
        for each in columns
    ]
    expected, solvable = zip(*map(solution, bases, sides), strict=True)
    a, b = stacked(members, cols), packed(sides, rows)
    for _ in engines:
        x, solved = junk(len(members), cols), junk_flags(solvable)
        BACKEND.run(Solve(b.rows, a, b, x, solved))
        assert tuple(solved) == solvable
        assert_same(x, packed(expected, cols))


@pytest.mark.parametrize("size", SIDES)
def test_invert(engines, size):
    members, _, bases = mixed_batch(size, size)
    full = [len(basis) == size for basis in bases]
    assert set(full) == {False, True}
    inverses = [
        transpose([take_away(basis, 1 << i)[1] * ok for i in range(size)], size)
        for basis, ok in zip(bases, full, strict=True)
    ]
    a, expected = stacked(members, size), stacked(inverses, size)
    for _ in engines:
        target, invertible = junk(a.rows, size), junk_flags(full)
        BACKEND.run(Invert(len(full), a, target, invertible))
        assert invertible.tolist() == full
        assert_same(target, expected)


@pytest.mark.parametrize(("rows", "cols"), [*SHAPES, (255, 300), (513, 520)])
def test_transpose(engines, rows, cols):
    members, columns, _ = mixed_batch(rows, cols)
    source, expected = stacked(members, cols), stacked(columns, rows)
    for _ in engines:
        target = junk(expected.rows, rows)
        BACKEND.run(Transpose(len(members), source, target))
        assert_same(target, expected)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("rows", "depth", "cols"),
    [(side, side, side) for side in (1, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 129)]
    + [(5, 3, 65), (5, 8, 130), (3, 9, 70), (4, 9, 70)]
    + [(1, 200, 950), (9, 70, 950), (300, 600, 1), (200, 260, 520)],
)
def test_multiply(engines, rows, depth, cols, shared):
    rng, count = random.Random(2), count_for(2 * rows, depth, cols)
    lefts = [mixed_member(rng, rows, depth, i + 4) for i in range(1 if shared else count)]
    rights = [[rng.getrandbits(cols) for _ in range(depth)] for _ in range(count)]
    products = [[combine(row, b) for row in lefts[i % len(lefts)]] for i, b in enumerate(rights)]
    a, b, expected = stacked(lefts, depth), stacked(rights, cols), stacked(products, cols)
    for _ in engines:
        c = junk(expected.rows, cols)
        BACKEND.run(Multiply(count, a, b, c))
        assert_same(c, expected)


@pytest.mark.parametrize("as_masks", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("rows", "cols"), [(1, 1), (7, 70), (64, 65), (65, 144), (129, 64), (256, 300), (257, 400)]
)
def test_chosen_columns(engines, rows, cols, sparse, as_masks):
    rng, count = random.Random(3), 61
    vectors = [
        combine(7, [1 << rng.randrange(rows) for _ in range(3)])
        if sparse
        else rng.getrandbits(rows)
        for _ in range(cols)
    ]
    lists = [
        [rng.randrange(cols) if rng.random() < i / count else -1 for _ in range(2 * cols)]
        for i in range(count)
    ]
    choices = ColumnLists(np.array(lists, np.int32))
    masks = [sum({1 << j for j in each if j >= 0}) for each in lists]
    if as_masks:
        lists, choices = [sorted(set(each)) for each in lists], packed(masks, cols)
    bases = [greedy_basis((j, vectors[j]) for j in each if j >= 0) for each in lists]
    sides = [
        combine(mask & rng.getrandbits(cols), vectors) if i % 3 else rng.getrandbits(rows) * (i % 2)
        for i, mask in enumerate(masks)
    ]
    expected, solvable = zip(*map(solution, bases, sides), strict=True)
    columns, b = packed(vectors, rows), packed(sides, rows)
    for _ in engines:
        ranks, x, solved = np.full(count, -7), junk(count, cols), junk_flags(solvable)
        BACKEND.run(ColumnRanks(count, columns, choices, ranks))
        BACKEND.run(SolveInColumns(count, columns, choices, b, x, solved))
        assert ranks.tolist() == [len(basis) for basis in bases]
        assert tuple(solved) == solvable
        assert_same(x, packed(expected, cols))


def test_a_batch_long_enough_for_threads(engines):
    members, _, bases = mixed_batch(17, 17)
    a = HostBlock(np.tile(stacked(members, 17).limbs, (101, 1)), 17)
    for _ in engines:
        ranks = np.full(101 * len(members), -7)
        BACKEND.run(Rank(len(ranks), a, ranks))
        assert ranks.tolist() == [len(basis) for basis in bases] * 101


@pytest.mark.parametrize("number", [-2, 3, 2**31 - 1, -(2**31)])
def test_a_column_out_of_range_is_refused_even_past_the_last_one_needed(number):
    columns, lists = packed([1, 1, 1], 1), np.array([[0, 1], [0, number]], np.int32)
    with pytest.raises(ValueError, match="choice 1 "):
        BACKEND.run(ColumnRanks(2, columns, ColumnLists(lists), TWO_RANKS))
    with pytest.raises(ValueError, match="choice 1 "):
        BACKEND.run(
            SolveInColumns(2, columns, ColumnLists(lists), packed([1, 0], 1), junk(2, 3), TWO_FLAGS)
        )


TWO_RANKS, TWO_FLAGS = np.empty(2, np.int64), np.empty(2, bool)


@pytest.mark.parametrize(
    "operation",
    [
        Rank(2, junk(5, 3), TWO_RANKS),
        Rank(0, junk(6, 3), TWO_RANKS[:0]),
        Rref(2, junk(6, 3), junk(4, 3), np.empty((2, 3), np.int64)),
        Rref(2, junk(6, 3), junk(6, 3), np.empty((2, 2), np.int64)),
        Solve(2, junk(6, 3), junk(2, 3), junk(1, 3), TWO_FLAGS),
        Solve(2, junk(130, 3), junk(2, 64), junk(2, 3), TWO_FLAGS),
        Invert(2, junk(8, 3), junk(8, 3), TWO_FLAGS),
        Multiply(2, junk(2, 3), junk(6, 3), junk(6, 3)),
        Multiply(2, junk(6, 3), junk(4, 3), junk(6, 3)),
        Transpose(2, junk(6, 3), junk(4, 3)),
        ColumnRanks(2, junk(65, 3), junk(2, 64), TWO_RANKS),
        ColumnRanks(2, junk(5, 3), ColumnLists(np.zeros((1, 4), np.int32)), TWO_RANKS),
        SolveInColumns(2, junk(65, 3), junk(2, 65), junk(2, 3), junk(2, 64), TWO_FLAGS),
        SolveInColumns(2, junk(5, 65), junk(2, 5), junk(2, 64), junk(2, 5), TWO_FLAGS),
    ],
)
def test_shapes_that_do_not_fit_are_refused(operation):
    with pytest.raises(ValueError, match="do not fit"):
        BACKEND.run(operation)


def estimate(operation, side):
    """For 100 square members, of which only the shapes exist."""
    block = SimpleNamespace(rows=100 * side, cols=side)
    return BACKEND.estimate(operation(100, *[block] * (len(operation.__match_args__) - 1)))


@pytest.mark.parametrize("operation", [Rank, Rref, Solve, Invert, Multiply, Transpose])
def test_only_large_members_are_refused(operation):
    assert 0 < estimate(operation, 8).seconds < estimate(operation, 1024).seconds
    assert isinstance(estimate(operation, 8192), Refusal)


@pytest.mark.parametrize("operation", [ColumnRanks, SolveInColumns])
def test_chosen_columns_take_any_size(operation):
    assert 0 < estimate(operation, 72).seconds < estimate(operation, 10**6).seconds
