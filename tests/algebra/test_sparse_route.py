"""Sparse elimination, against the dense route and against elimination on Python ints."""

import math

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.algebra import sparse_reduction, sparse_route
from f2core.algebra.sparse_reduction import reduce, reduce_at_rate
from f2core.base import host_memory
from f2core.interop.sparse_matrices import from_positions, from_scipy, transposed
from sparse_cases import chessboard, from_supports, shuffled, sieve, torus

sparse = pytest.importorskip("scipy.sparse")

# Rates of dense work at which the reduction only peels, merges a part, and merges everything.
RATES = 1e12, 300, 30, 1e-6


def as_ints(s):
    rows = [0] * s.shape[0]
    entries = s.tocoo()
    for row, col, value in zip(*(x.tolist() for x in (*entries.coords, entries.data)), strict=True):
        rows[row] ^= (value & 1) << col
    return rows


def reduced(rows):
    """The reduced row echelon form, where bit j is column j."""
    basis = {}
    for row in rows:
        while row and (lead := row & -row) in basis:
            row ^= basis[lead]
        if row:
            basis[lead] = row
    leads = sorted(basis)
    for index in reversed(range(len(leads))):
        for later in leads[index + 1 :]:
            if basis[leads[index]] & later:
                basis[leads[index]] ^= basis[later]
    return [basis[lead] for lead in leads]


def kernel(s):
    height = s.shape[0]
    tagged = [column | 1 << (height + j) for j, column in enumerate(as_ints(s.T))]
    return [row >> height for row in reduced(tagged) if row % (1 << height) == 0]


def ragged(seed):
    """Uneven lines, with zero, repeated and full ones, stored zeros and repeated entries."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, rng.choice([6, 90, 400]), 2)
    stored = int(shape.max() * rng.choice([0.3, 1.5, 3, 6, 14]))
    rows, cols = ((side * rng.random(stored) ** rng.choice([1, 2])).astype(int) for side in shape)
    s = sparse.coo_array((rng.choice([1, 1, 1, 3, 0, 2], stored), (rows, cols)), shape).tocsr()
    if seed % 3 == 0:
        s = sparse.vstack([s, s[: shape[0] // 2], np.ones((1, shape[1]), int)]).tocsr()
    if seed % 4 == 0:
        s = sparse.block_diag([s, torus(3), s.T]).tocsr()
    return shuffled(s.T.tocsr() if seed % 2 else s, seed)


def scattered(rows, cols, weight):
    return from_supports(np.random.default_rng(1).integers(0, cols, (rows, weight)), cols)


def tori(count):
    return sparse.kron(sparse.eye_array(count, dtype=np.uint8), torus(3), format="csr")


def check_solve(reduction, dense, seed):
    count = (1, 3, 70)[seed % 3]
    b = dense @ Matrix.random(dense.shape[1], count, seed)
    before = b.to_ints()
    assert dense @ reduction.solve(b) == b
    assert b.to_ints() == before
    for row, col in np.random.default_rng(seed).integers(0, b.shape, (3, 2)).tolist():
        b[row, col] ^= 1
    try:
        f2core.solve(dense, b)
    except f2core.InconsistentSystemError as expected:
        with pytest.raises(f2core.InconsistentSystemError, match=str(expected)):
            reduction.solve(b)
    else:
        assert dense @ reduction.solve(b) == b


def check_vectors(reduction, dense, nullity, count):
    vectors = reduction.kernel_vectors(count, 7)
    assert vectors.shape == (min(count, nullity), dense.shape[1])
    assert f2core.rank(vectors) == len(vectors)
    assert (dense @ vectors.T).count_nonzero() == 0


def test_every_phase_agrees_with_python_ints():
    phases = set()
    for seed in range(60):
        s = ragged(seed)
        a, dense, basis = from_scipy(s), Matrix(s), kernel(s)
        assert f2core.null_space(dense).to_ints() == basis
        for rate in RATES:
            reduction = reduce_at_rate(a, rate, for_rank_only=False)
            pivots = reduction.pivots
            phases.add(
                (pivots.merges > 0, pivots.count > pivots.merges, min(pivots.core_shape) > 0)
            )
            assert reduction.rank() == s.shape[1] - len(basis)
            assert reduction.kernel().reduced_basis().to_ints() == basis
            check_vectors(reduction, dense, len(basis), (0, 1, 5, 64, 1000)[seed % 5])
            check_solve(reduction, dense, seed)
    assert phases >= {(False, True, False), (False, True, True), (True, False, False)}


@pytest.mark.parametrize("shape", [(5000, 5100), (6100, 4000), (2000, 7000)])
@pytest.mark.parametrize("threads", [1, 3])
def test_merges_then_a_triangle_then_a_core(shape, threads):
    s = sparse.block_diag([scattered(*shape, 7), tori(600)]).tocsr()
    dense = Matrix(s)
    with f2core.config(threads=threads):
        reduction = reduce_at_rate(from_scipy(s), 1000, for_rank_only=False)
        pivots = reduction.pivots
        rank = f2core.rank(dense)
        assert reduction.rank() == rank
        check_vectors(reduction, dense, s.shape[1] - rank, 1100)
        check_solve(reduction, dense, 2)
    if shape[0] >= 5000:
        assert pivots.count > pivots.merges > 0
        assert min(pivots.core_shape) > 128


@pytest.fixture
def reductions(monkeypatch):
    """Has an item for each call that took the sparse route."""
    calls = []

    def counted(*arguments, **options):
        calls.append(arguments)
        return reduce_at_rate(*arguments, **options)

    monkeypatch.setattr(sparse_reduction, "reduce_at_rate", counted)
    return calls


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "own"])
def test_the_public_functions_give_the_dense_bits(form, reductions):
    s = scattered(6000, 6000, 4)
    given = from_scipy(s) if form == "own" else s.asformat(form)
    with f2core.config(threads=1):
        for function in f2core.rank, f2core.det, f2core.null_space, f2core.left_null_space:
            assert function(given) == function(Matrix(s))
    assert len(reductions) == 4


def test_small_or_full_input_and_large_null_spaces_stay_dense(reductions):
    for s in torus(5), scattered(1500, 1500, 700):
        assert f2core.rank(s) == len(reduced(as_ints(s)))
    wide = scattered(500, 6000, 30)
    assert len(f2core.null_space(wide)) == 6000 - f2core.rank(Matrix(wide))
    assert not reductions


def test_known_ranks_in_any_order():
    for s, rank in (torus(100), 19_999), (chessboard(7, 7, 5), 22_884), (tori(3000), 51_000):
        assert f2core.rank(s) == f2core.rank(shuffled(s)) == f2core.rank(s.T) == rank
    assert f2core.left_null_space(torus(100)) == np.ones((1, 20_000), int)


def test_determinants():
    unit = shuffled((sparse.eye_array(200_000) + sparse.eye_array(200_000, k=3)).tocsr())
    assert f2core.det(unit) == 1
    assert f2core.det(sparse.eye_array(200_000, k=1)) == 0
    with pytest.raises(ValueError, match=r"only a square matrix .* \(20000, 30000\)"):
        f2core.det(torus(100))


def test_sides_longer_than_memory():
    side = 2**33
    rows, cols = np.array([1, 1, side - 1, side - 1, 9]), np.array([0, 2**32, 0, 2**32, 5])
    huge = sparse.coo_array((np.ones(5), (rows, cols)), (side, side))
    assert (f2core.rank(huge), f2core.det(huge)) == (2, 0)
    with pytest.raises(MemoryError, match=rf"null space would be {side - 2}x{side}: \d+ bytes"):
        f2core.null_space(huge)
    a = from_positions((side, 2**20), rows, cols // 2**13 + cols % 8)
    assert reduce(a).kernel_vectors(3, 1).to_supports() == [[0, 2**19], [1], [2]]


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (3, 4), (0, 2**21), (2**21, 3)])
def test_matrices_with_no_ones(shape):
    s = sparse.csr_array(shape, dtype=np.uint8)
    reduction = reduce(from_scipy(s), 0)
    assert f2core.rank(s) == reduction.rank() == 0
    check_vectors(reduction, Matrix(s), shape[1], 2)
    assert reduction.solve(Matrix.zeros(shape[0], 2)) == Matrix.zeros(shape[1], 2)


def test_a_limit_on_the_core_and_the_same_vectors_on_any_threads():
    a = transposed(from_scipy(sieve(4000)))
    bits = math.prod(reduce(a).pivots.core_shape)
    assert 0 < bits < 0.4 * 4000**2
    assert reduce(a, bits // 2) is None
    found = []
    for threads, key in (1, 5), (3, 5), (1, 6):
        with f2core.config(threads=threads):
            found.append(reduce(a, bits).kernel_vectors(64, key))
    assert found[0] == found[1] != found[2]
    assert reduce(from_scipy(tori(3000)), 0).pivots.core_shape == (0, 0)


def test_a_core_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    s = sieve(10_000)
    monkeypatch.setattr(host_memory, "USABLE_BYTES", 1 << 20)
    with pytest.raises(MemoryError, match=r"dense core .* would be \d+x\d+: \d+ bytes"):
        f2core.rank(s)
    with pytest.raises(MemoryError, match=r"\d+ bytes of working space"):
        reduce_at_rate(from_scipy(tori(3000)), 1, for_rank_only=True)


def test_a_damaged_matrix_of_our_own_type_is_refused():
    a = from_scipy(torus(40))
    for occupied in a.occupied._replace(cols=5), a.occupied._replace(cols=10**4):
        with pytest.raises(ValueError, match=r"within its width|empty line"):
            reduce(a._replace(occupied=occupied))


def test_progress():
    heard = []
    with f2core.config(progress=lambda label, done, total: heard.append((label, done))):
        sparse_route.rank(torus(120))
    assert ("sparse elimination", 100) in heard


def test_ctrl_c():
    setup = (
        "import scipy.sparse, numpy as np; n = 200_000; "
        "s = scipy.sparse.random_array((n, n), density=5 / n, rng=np.random.default_rng(0)) > 0; "
        "from f2core.algebra.sparse_reduction import reduce_at_rate; "
        "from f2core.interop.sparse_matrices import from_scipy; a = from_scipy(s)"
    )
    assert_interruptible(setup, "reduce_at_rate(a, 1, for_rank_only=True)")


@pytest.mark.gpu
def test_the_core_may_go_to_a_gpu():
    s = scattered(700, 690, 9)
    reduction = reduce_at_rate(from_scipy(s), 1e12, for_rank_only=False)
    assert reduction.kernel().reduced_basis().to_ints() == kernel(s)
    assert reduction.rank() == len(reduced(as_ints(s)))
    check_solve(reduction, Matrix(s), 1)
