"""Work that is cut as finely as can be gives the same bits. Any card is given a watchdog here."""

import contextlib
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import f2core
from f2core import Matrix, codes
from f2core.backends import gpu
from f2core.backends.gpu.plan import watchdog
from f2core.backends.gpu.plan.float_planner import FloatPlanner
from f2core.backends.gpu.plan.product_planner import ProductPlanner
from f2core.base import settings
from f2core.batch import MatrixBatch, column_ranks, solve_in_columns
from f2core.floats import Sparse24, prune24, sgemm
from f2core.sparse import matmul
from support import assert_holds, bits, of_rank, product

pytestmark = pytest.mark.gpu


@contextlib.contextmanager
def card(seconds):
    """With a watchdog and this limit, or with none. It gives a count of each kernel's launches."""
    floats, launches = gpu.get(0).floats, Counter()
    device, launch = floats.device, floats.device.launch
    launch_shaped, launch_prepared = device.launch_shaped, device.launch_prepared
    facts = device.facts._replace(watchdog=seconds is not None)

    def counted(stream, kernel, *others):
        launches[kernel] += 1
        launch(stream, kernel, *others)

    def counted_shaped(stream, grid, *others):
        launches[grid[0]] += 1
        launch_shaped(stream, grid, *others)

    def counted_prepared(stream, prepared, addresses):
        launches.update(kernel for kernel, *_ in prepared)
        launch_prepared(stream, prepared, addresses)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watchdog, "LAUNCH_SECONDS", seconds)
        patch.setattr(device, "facts", facts)
        patch.setattr(device, "launch", counted)
        patch.setattr(device, "launch_shaped", counted_shaped)
        patch.setattr(device, "launch_prepared", counted_prepared)
        patch.setattr(device, "products", ProductPlanner(facts, device.records))
        patch.setattr(floats, "planner", FloatPlanner(facts, device.records))
        floats.recipe.cache_clear()
        try:
            yield launches
        finally:
            floats.recipe.cache_clear()


def assert_same_when_cut(work, *kernels, seconds=0):
    """`work` returns arrays, and launches kernels whose names start thus."""
    results, counts = [], []
    for limit in (None, seconds):
        with card(limit) as launches:
            results.append([np.asarray(array) for array in work()])
        counts.append(sum(n for name, n in launches.items() if name.startswith(kernels)))
    assert counts[0] > 0
    assert counts[1] > counts[0] or seconds  # given any time, a quick card may need no pause
    for whole, cut in zip(*results, strict=True):
        assert whole.tobytes() == cut.tobytes()
    return results[1]


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("b_transposed", [False, True])
@pytest.mark.parametrize("shape", [(1100, 2100, 1200), (5, 3000, 2049)])
def test_products(shape, b_transposed):
    a, b = bits(*shape[:2]), bits(*shape[1:], 1)
    left = Matrix(a, device="cuda")
    right = Matrix(b.T.copy(), device="cuda").T if b_transposed else Matrix(b, device="cuda")
    (c,) = assert_same_when_cut(lambda: [left @ right], "product_", "upright_")
    np.testing.assert_array_equal(c, product(a, b))


def test_an_elimination():
    a = Matrix(of_rank(1100, 2200, 70), device="cuda")
    assert_same_when_cut(lambda: f2core.rref(a), "product_")


def test_batches():
    a = MatrixBatch.random(5, 20, 20, seed=1, device="cuda")
    assert_same_when_cut(lambda: [a @ a], "batch_multiply")
    assert_same_when_cut(lambda: [a.T], "batch_transpose")
    for rows, kernel in {20: "batch_small", 50: "batch_eliminate", 1030: "batch_large"}.items():
        assert_same_when_cut(MatrixBatch.random(5, rows, 20, seed=1).rref, kernel)


# With no time, a warp pauses after each step. With a little, it pauses at odd places.
each_pace = pytest.mark.parametrize("seconds", [0, 20e-6])
each_basis_kernel = pytest.mark.parametrize("rows", [30, 2100])


@pytest.fixture(params=["a warp for each task", "four warps"])
def warps(request, monkeypatch):
    if request.param == "four warps":
        monkeypatch.setattr("f2core.backends.gpu.plan.batch_planner.workspace_count", lambda *_: 4)


@each_pace
@each_basis_kernel
def test_chosen_columns(warps, rows, seconds):
    h = of_rank(rows, 90, 25)
    a, b = Matrix(h, device="cuda"), product(bits(9, 90, 1), h.T)
    masks = bits(9, 90, 2, 0.3).astype(bool)
    lists = [np.flatnonzero(mask)[::-1] for mask in masks]

    def work():
        return column_ranks(a, masks), *solve_in_columns(a, b, lists)

    assert_same_when_cut(work, "batch_columns", seconds=seconds)


@each_pace
@each_basis_kernel
@pytest.mark.parametrize("order", [0, 9])
def test_decoding(warps, rows, order, seconds):
    h = of_rank(rows, 50, 20)
    a, syndromes = Matrix(h, device="cuda"), product(bits(9, 50, 1), h.T)
    syndromes[1], syndromes[2] = 0, bits(1, rows, 2)
    llrs = normal(9, 50).round(1)  # the negative ones make pairs win, and there are ties
    x, _ = assert_same_when_cut(
        lambda: codes.osd(a, syndromes, llrs, order=order), "codes_osd", seconds=seconds
    )
    with f2core.config(backend="cpu"):
        assert_holds(codes.osd(h, syndromes, llrs, order=order)[0], x)


@each_pace
@pytest.mark.parametrize(
    "shape", [(40, 1030), pytest.param((2100, 2200), marks=pytest.mark.real_gpu)]
)
def test_a_long_search(warps, shape, seconds):
    h = bits(*shape)

    def work():
        return [codes.low_weight(h, trials=6, seed=1, method="uniform").word]

    assert_same_when_cut(work, "codes_long_search", seconds=seconds)


def test_a_sparse_product():
    a, b = bits(9, 700, density=0.3), bits(700, 130)
    a[3, 50:] = 0  # one segment, where the other rows have two
    left, right = sparse.csr_array(a), Matrix(b, device="cuda")
    (c,) = assert_same_when_cut(lambda: [matmul(left, right)], "sparse_rows")
    np.testing.assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("method", ["fma", "tensor"])
@pytest.mark.parametrize("shape", [(600, 300, 515), (130, 2100, 129)])
def test_sgemm(shape, method):
    a, b, c = normal(*shape[:2]), normal(*shape[1:]), normal(*shape[::2])
    a[-1, 3] = b[5, -1] = np.inf  # their tiles leave the tensor cores

    def work():
        return [sgemm(a, b, alpha=0.7, beta=0.3, out=c.copy(), method=method)]

    assert_same_when_cut(work, "sgemm_")


@pytest.mark.parametrize("family", [None, "mma"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("shape", [(300, 100, 520), (20, 2200, 259)])
def test_a_sparse_float_product(shape, dtype, family):
    a, b = Sparse24(prune24(normal(*shape[:2], dtype=dtype))), normal(*shape[1:], dtype=dtype)

    def work():
        return a @ b, a.matmul(np.asfortranarray(b), np.empty(shape[::2], np.float32, "F"))

    with settings.override(gpu_kernel=family):
        assert_same_when_cut(work, "sparse_mma", "sparse_wgmma")
