"""Ordered reduction, against the plain algorithm on Python's sets and against ripser."""

import itertools

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.algebra import sparse_route
from f2core.backends.cpu import ordered_reduction
from f2core.base import host_memory
from f2core.interop.sparse_matrices import from_scipy
from f2core.sparse import lows, null_space, reduce
from sparse_cases import scattered

sparse = pytest.importorskip("scipy.sparse")


def as_sets(s):
    columns = [set() for _ in range(s.shape[1])]
    entries = sparse.coo_array(s)
    for row, col, value in zip(*(x.tolist() for x in (*entries.coords, entries.data)), strict=True):
        columns[col] ^= {row} if value % 2 else set()
    return columns


def plain_lows(s):
    kept, result = {}, []
    for column in as_sets(s):
        while column and max(column) in kept:
            column.symmetric_difference_update(kept[max(column)])
        result.append(max(column, default=-1))
        kept[result[-1]] = column
    return result


def last_ones(s):
    return [max(column, default=-1) for column in as_sets(s)]


def check(s):
    wanted, (r, v) = plain_lows(s), reduce(s, transform=True)
    assert lows(s).tolist() == last_ones(r) == last_ones(reduce(s)) == wanted
    assert r.shape == s.shape
    assert as_sets(s @ v) == as_sets(r)
    assert last_ones(v) == [*range(s.shape[1])]
    for kernel in null_space(s), null_space(s.T, left=True):
        assert last_ones(kernel.T) == [col for col, low in enumerate(wanted) if low < 0]
        assert not any(as_sets(s @ kernel.T))
        kernel.check_format()
    assert all(m.has_canonical_format and (m.data == 1).all() for m in (r, v, kernel))


def rips(points, dimension, radius=np.inf):
    """The boundary matrix, the cells in its order, and the diameter of each."""
    apart = np.linalg.norm(points[:, None] - points, axis=2).tolist()
    listed = sorted(
        (max(apart[a][b] for a in cell for b in cell), size, cell)
        for size in range(1, dimension + 2)
        for cell in itertools.combinations(range(len(points)), size)
    )
    values, _, cells = zip(*(entry for entry in listed if entry[0] <= radius), strict=True)
    place = {cell: i for i, cell in enumerate(cells)}
    s = sparse.lil_array((len(cells), len(cells)), dtype=np.int8)
    for cell in (cell for cell in cells if len(cell) > 1):
        for face in itertools.combinations(cell, len(cell) - 1):
            s[place[face], place[cell]] = 1
    return s.tocsc(), cells, values


def random_matrix(rng):
    rows, cols = rng.integers(0, rng.choice([6, 70, 200]), 2)
    entries = rng.random((rows, cols)) < rng.choice([0.01, 0.05, 0.5])
    if cols and rng.random() < 0.3:
        entries = entries[:, rng.integers(0, cols // 3 + 1, cols)]
    return sparse.coo_array(entries * rng.integers(-3, 4, entries.shape))


def random_complex(rng):
    return rips(rng.random((rng.integers(2, 10), 3)), rng.integers(1, 5), rng.uniform(0.5, 1.4))[0]


def shuffled_complex(rng):
    s = random_complex(rng)
    order = rng.permutation(s.shape[0])
    return s[order][:, order]


def damaged_complex(rng):
    """Clearing would give wrong lows here."""
    s = random_complex(rng).tolil()
    s[tuple(np.sort(rng.integers(0, s.shape[0], 2)))] += 1
    return s


def complex_without_grades(rng):
    """Its square is zero, and changes of basis have mixed the dimensions."""
    s = random_complex(rng).toarray()
    for i, j in np.sort(rng.integers(0, len(s), (rng.integers(1, 30), 2))):
        if i != j:
            s[:, j] ^= s[:, i]
            s[i] ^= s[j]
    return sparse.csr_array(s[: len(s) - rng.integers(2), : len(s) - rng.integers(2)])


@pytest.mark.parametrize(
    "make",
    [random_matrix, random_complex, shuffled_complex, damaged_complex, complex_without_grades],
)
def test_against_sets(make):
    rng = np.random.default_rng(1)
    for layout in ["csr", "csc", "coo"] * 15:
        check(make(rng).asformat(layout))


def test_columns_that_fill_in_and_are_longer_than_two_levels_of_the_tree():
    rng = np.random.default_rng(2)
    base = (rng.random((9000, 12)) < np.geomspace(0.001, 0.5, 12)).astype(int)
    check(sparse.csc_array(base @ (rng.random((12, 31)) < 0.2)))


def test_clearing_spares_work():
    columns = from_scipy(rips(np.random.default_rng(3).random((14, 2)), 4)[0], as_transpose=True)
    assert ordered_reduction.lows(columns, 0.5, 0) is not None
    unpaired = columns._replace(row_numbers=columns.row_numbers + 10**6)
    assert ordered_reduction.lows(unpaired, 0.5, 0.5) is None


def test_barcodes_are_ripsers():
    ripser = pytest.importorskip("ripser")
    points = np.random.default_rng(4).normal(size=(17, 3))
    points /= np.linalg.norm(points, axis=1)[:, None]
    s, cells, values = rips(points, 3)
    pairs = [(i, j) for j, i in enumerate(lows(s)) if i >= 0 and values[i] < values[j]]
    for size, diagram in enumerate(ripser.ripser(points, maxdim=2)["dgms"], 1):
        ours = sorted((values[i], values[j]) for i, j in pairs if len(cells[i]) == size)
        assert len(ours) > 0
        np.testing.assert_allclose(ours, sorted(diagram[diagram[:, 1] < 9].tolist()), 1e-6)


def test_dense_input_long_sides_and_bad_input():
    entries = [[1, 1, 0], [0, 1, 1]]
    assert lows(Matrix(entries)).tolist() == lows(entries).tolist() == [0, 1, -1]
    assert null_space(np.transpose(entries), left=True).toarray().tolist() == [[1, 1, 1]]
    long = sparse.coo_array(([1, 1, 1], ([5, 2**40, 2**40], [0, 0, 2])), (2**41, 3))
    assert lows(long).tolist() == [2**40, -1, 5]
    assert reduce(long).indices.tolist() == [5, 2**40, 5]
    with pytest.raises(MemoryError, match="each column"):
        lows(long.T)
    with pytest.raises(ValueError, match=r"0\.5"):
        lows(sparse.csc_array([[1, 0.5]]))


@pytest.mark.parametrize("call", [lows, reduce, null_space])
def test_fill_that_cannot_fit_is_refused(call, monkeypatch):
    monkeypatch.setattr(host_memory, "USABLE_BYTES", 1 << 19)
    call(sparse.eye_array(2000))
    with pytest.raises(MemoryError, match="bytes of working space"):
        call(scattered(4000, 4000, 8))


@pytest.mark.parametrize("call", [lows, reduce, null_space])
def test_a_dense_matrix_whose_ones_cannot_be_listed_is_refused(call, monkeypatch):
    monkeypatch.setattr(host_memory, "USABLE_BYTES", 8 << 20)
    call(Matrix.random(100, 90, seed=1))
    with pytest.raises(MemoryError, match="a list of the matrix's"):
        call(Matrix.random(700, 600, seed=1))


def test_a_graph_with_a_hub_takes_few_additions_for_each_edge():
    """The textbook's edge k would walk through all the edges before it."""
    edges = np.arange(count := 999)
    places = np.r_[edges[::-1], np.full(count, count)], np.r_[edges, edges]
    star = sparse.csc_array((np.ones(2 * count, int), places))
    found = ordered_reduction.lows(from_scipy(star, as_transpose=True), 4, 4)
    assert found.tolist() == list(range(count, 0, -1))


def test_ctrl_c():
    setup = (
        "import scipy.sparse, numpy as np; n = 60_000; "
        "s = scipy.sparse.random_array((n, n), density=5 / n, rng=np.random.default_rng(0)) > 0"
    )
    assert_interruptible(setup, "f2core.sparse.lows(s)")


@pytest.fixture
def routes(monkeypatch):
    """The steps of `rank`, in order."""
    taken = []
    for owner, name in (
        (sparse_route, "pivot_columns"),
        (ordered_reduction, "lows"),
        (sparse_route, "_reduce"),
    ):

        def spy(*arguments, name=name, real=getattr(owner, name), **options):  # noqa: B008
            taken.append(name)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, spy)
    # A search is worth more than the whole dense route, and less than its first square.
    monkeypatch.setattr(sparse_route, "_is_worth_a_search", lambda a, *shape: shape == a.shape)
    return taken


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_rank_changes_its_mind(routes, layout, is_transposed):
    s, cells, _ = rips(np.random.default_rng(5).random((36, 3)), 2)
    sizes = np.array([*map(len, cells)])
    edges, rng = s[sizes == 2][:, sizes == 3], np.random.default_rng(6)
    even = rng.random((4000, 900)) < 0.01
    even[:, 0] = even[:, 1:].sum(1) % 2
    for given, wanted, steps in (
        (rng.random((4000, 300)) < 0.05, 300, ["pivot_columns"]),
        (edges, 35 * 34 // 2, ["lows"]),
        (even, 899, ["pivot_columns", "lows", "_reduce"]),
        (s, 35 * 36 // 2, ["lows"]),
    ):
        routes.clear()
        a = sparse.coo_array(given.T if is_transposed else given).asformat(layout)
        assert (f2core.rank(a), routes) == (wanted, steps)
