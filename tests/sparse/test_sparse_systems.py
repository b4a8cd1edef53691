"""`kernel_vectors` and `solve`, by elimination and by block Lanczos."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import f2core
from ctrl_c import assert_interruptible
from f2core import InconsistentSystemError, Matrix, sparse
from f2core.algebra import sparse_reduction
from f2core.backends import cpu
from f2core.sparse import iterative, lanczos, mixing
from sparse_cases import rank_of, scattered, times
from support import bits, peak_bytes, product


@pytest.fixture
def no_elimination(monkeypatch):
    monkeypatch.setattr(sparse_reduction, "reduce", lambda *_: None)


@pytest.fixture(params=["elimination", "lanczos", pytest.param("gpu", marks=pytest.mark.gpu)])
def method(request):
    if request.param != "elimination":
        request.getfixturevalue("no_elimination")


def cycles(count, length):
    """Small cycles side by side, whose boundary has a tiny minimal polynomial."""
    one = np.eye(length, dtype=int) + np.roll(np.eye(length, dtype=int), 1, 1)
    return scipy.sparse.kron(scipy.sparse.eye_array(count, dtype=int), one)


AWKWARD = {
    "each row twice": lambda: scipy.sparse.vstack([scattered(700, 790, 9)] * 2),
    "each column twice": lambda: scipy.sparse.hstack([scattered(900, 600, 9)] * 2),
    "identity twice": lambda: scipy.sparse.vstack([scipy.sparse.eye_array(900, 910)] * 2),
    "mostly one row": lambda: scipy.sparse.vstack(
        [scattered(800, 830, 9), *[scattered(1, 830, 9)] * 6000]
    ),
    "large kernel": lambda: scattered(300, 2000, 30),
    "no kernel": lambda: scattered(1500, 700, 12),
    "cycles": lambda: cycles(400, 4),
    "zero": lambda: scipy.sparse.csr_array((5, 300), dtype=int),
    "no rows": lambda: scipy.sparse.csr_array((0, 3), dtype=int),
    "no columns": lambda: scipy.sparse.csr_array((3, 0), dtype=int),
}


def assert_in_kernel(vectors, s, count):
    entries, wanted = vectors.to_numpy(), min(count, s.shape[1] - rank_of(s))
    assert entries.shape == (wanted, s.shape[1])
    assert rank_of(entries) == wanted
    assert not times(s, entries.T).any()


@settings(max_examples=10)
@given(st.integers(0, 700), st.integers(0, 700), st.sampled_from([0.5, 2, 9]), st.booleans())
def test_kernel_vectors_of_any_shape(method, rows, cols, weight, left):
    s = scattered(rows, cols, weight)
    assert_in_kernel(sparse.kernel_vectors(s, 70, left=left, seed=1), s.T if left else s, 70)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_matrices(method, name):
    s = AWKWARD[name]()
    assert_in_kernel(sparse.kernel_vectors(s, 700, seed=2), s, 700)
    b = times(s, bits(s.shape[1], 3))
    assert (times(s, sparse.solve(s, b).to_numpy()) == b).all()


@pytest.mark.parametrize("count", [0, 1, 600, 10**30])
def test_any_count(method, count):
    s = scattered(300, 1001, 25)
    assert_in_kernel(sparse.kernel_vectors(s, count, seed=3), s, count)


def test_a_seed_gives_the_same_bits_everywhere(method):
    s = scattered(600, 1000, 20)
    with f2core.config(backend="cpu", threads=1):
        expected = sparse.kernel_vectors(s, seed=4)
    assert sparse.kernel_vectors(s, seed=4) == expected != sparse.kernel_vectors(s, seed=5)


def test_solve_takes_a_vector_and_many_columns(method):
    s = scattered(640, 531, 7)
    b = times(s, bits(531, 200))
    assert (times(s, sparse.solve(s, b).to_numpy()) == b).all()
    x = sparse.solve(s, b[:, 0])
    assert (x.dtype, times(s, x).tolist()) == (np.uint8, b[:, 0].tolist())


def test_a_solution_lies_on_the_device_of_b(device):
    s = scattered(20, 31, 4)
    assert sparse.solve(s, Matrix(times(s, bits(31, 2)), device=device)).device.startswith(device)


@pytest.mark.parametrize("name", ["each row twice", "identity twice", "no kernel", "zero"])
def test_a_system_without_a_solution(method, name):
    s = AWKWARD[name]()
    b = times(s, bits(s.shape[1], 3))
    b[1, 2] ^= 1
    assert rank_of(np.column_stack([s.toarray() % 2, b])) > rank_of(s)
    with pytest.raises(InconsistentSystemError, match="column 2 of b"):
        sparse.solve(s, b)
    with pytest.raises(InconsistentSystemError, match=": b is not"):
        sparse.solve(s, b[:, 2])


def test_breakdowns_start_again_and_then_raise(no_elimination, monkeypatch):
    s, symmetric, keys = AWKWARD["each row twice"](), mixing.symmetric, []
    b = times(s, bits(s.shape[1], 1))

    def fails(times):
        def mixer(size, key):
            keys.append(key)
            if len(keys) > times:
                return symmetric(size, key)
            return mixing.SparseRows(np.arange(size + 1), np.arange(size, dtype=np.int32), size)

        keys.clear()
        monkeypatch.setattr(mixing, "symmetric", mixer)

    fails(4)
    assert_in_kernel(sparse.kernel_vectors(s, seed=1), s, 64)
    assert len(set(keys)) == 6
    fails(4)
    assert (times(s, sparse.solve(s, b).to_numpy()) == b).all()
    fails(99)
    for call in (lambda: sparse.kernel_vectors(s)), (lambda: sparse.solve(s, b)):
        with pytest.raises(np.linalg.LinAlgError, match="broke down 4 times") as caught:
            call()
        assert not isinstance(caught.value, InconsistentSystemError)


def test_wrong_results_are_caught(no_elimination, monkeypatch):
    s = scattered(30, 40, 20)
    monkeypatch.setattr(iterative, "kernel_vectors", lambda a, *_: Matrix.identity(a.cols))
    monkeypatch.setattr(iterative, "solve", lambda a, *_: Matrix.zeros(a.cols, 1))
    with pytest.raises(RuntimeError, match="check of kernel vectors failed"):
        sparse.kernel_vectors(s)
    with pytest.raises(RuntimeError, match="check of a solution failed"):
        sparse.solve(s, times(s, bits(40, 1)))


def test_a_flipped_bit_ends_the_run(no_elimination, monkeypatch):
    advance = lanczos._Iteration.advance

    def faulty(iteration, steps):
        if iteration.backend is cpu.BACKEND:
            iteration.v.limbs[7, 0] ^= np.uint64(1)
        return advance(iteration, steps)

    monkeypatch.setattr(lanczos._Iteration, "advance", faulty)
    with pytest.raises(RuntimeError, match="past the matrix's rank"):
        sparse.kernel_vectors(scattered(900, 1000, 20))


def test_progress(no_elimination):
    heard = []
    with f2core.config(progress=lambda *report: heard.append(report)):
        sparse.kernel_vectors(scattered(1000, 1100, 20))
    steps = [done for label, done, total in heard if (label, total) == ("block Lanczos", 1000)]
    assert len(steps) >= 4
    assert steps == sorted(steps)
    assert 990 <= steps[-1] <= 1000


def test_ctrl_c():
    setup = (
        "import scipy.sparse, numpy as np; from f2core import sparse; n = 150_000; "
        "s = scipy.sparse.random_array((n, n), density=12 / n, rng=np.random.default_rng(0)) > 0"
    )
    assert_interruptible(setup, "sparse.kernel_vectors(s)")


def test_bad_arguments():
    s = scattered(4, 5, 2)
    with pytest.raises(ValueError, match="count must not be negative"):
        sparse.kernel_vectors(s, -1)
    with pytest.raises(ValueError, match="b needs 4 rows, not 5"):
        sparse.solve(s, [1, 0, 1, 0, 1])
    with pytest.raises(ValueError, match=r"\(0, 1\)"):
        sparse.kernel_vectors(scipy.sparse.csr_array([[1, 0.5]]))


def corners(rows, cols):
    places = [0, 0, rows - 1, rows - 1], [0, cols - 1, 0, cols - 1]
    return scipy.sparse.coo_array(([1, 1, 1, 1], places), shape=(rows, cols))


def test_zero_lines_cost_no_limb_each(monkeypatch):
    monkeypatch.setattr("f2core.base.host_memory.USABLE_BYTES", 32 << 20)
    for vectors in (
        sparse.kernel_vectors(corners(2**32 + 5, 3)),
        sparse.kernel_vectors(corners(3, 2**32 + 5), left=True),
    ):
        assert f2core.row_space(vectors) == [[1, 0, 1], [0, 1, 0]]
    long = 10**7
    x = sparse.solve(corners(3, long), [1, 0, 1])
    assert (len(x), x.sum(), x[0] ^ x[-1]) == (long, 1, 1)
    b = np.zeros(long, np.uint8)
    b[[0, -1]] = 1
    assert sparse.solve(corners(long, 3), b).tolist() in ([1, 0, 0], [0, 0, 1])
    b[5] = 1
    with pytest.raises(InconsistentSystemError, match="b is not a sum"):
        sparse.solve(corners(long, 3), b)


def test_a_null_space_that_cannot_fit_is_refused_at_once():
    def refused(function, a):
        with pytest.raises(MemoryError, match="19999997x20000000"):
            function(a)

    wide = corners(3, 20_000_000)
    assert peak_bytes(lambda: refused(f2core.null_space, Matrix(wide))) < 20 << 20
    assert peak_bytes(lambda: refused(f2core.null_space, wide)) < 20 << 20


@pytest.mark.real_gpu
def test_a_dense_matrix_is_not_made_a_list(device):
    entries = bits(1000, 1100)
    entries[-1] = entries[0]
    a, b, found = Matrix(entries, device=device), entries[:, 3:5], []

    def work():
        found.extend([sparse.kernel_vectors(a, 200, seed=1), sparse.kernel_vectors(a, left=True)])
        found.extend([sparse.solve(a, b), sparse.solve(a, b[:, 0]), sparse.matmul(a, found[0].T)])

    assert peak_bytes(work) < 3 * entries.size
    kernel, left, x, vector, zeros = found
    assert (kernel.shape, f2core.rank(kernel), zeros.count_nonzero()) == ((101, 1100), 101, 0)
    assert not product(entries, kernel.to_numpy().T).any()
    assert left.to_supports() == [[0, 999]]
    assert np.array_equal(product(entries, np.c_[x.to_numpy(), vector]), b[:, [0, 1, 0]])
    assert sparse.kernel_vectors(a, 5, seed=1) != sparse.kernel_vectors(a, 5, seed=2)
    with pytest.raises(InconsistentSystemError):
        sparse.solve(a, np.arange(1000) == 0)
