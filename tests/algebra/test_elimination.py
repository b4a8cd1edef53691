"""rref and rank for every shape and rank profile, against the textbook's elimination."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from profiles import PROFILES, assert_reduces
from support import assert_holds, of_rank, textbook_rref


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("shape", [(2100, 2053), (6001, 1030), (150, 9001)])
def test_rank_profiles(device, profile, shape):
    assert_reduces(PROFILES[profile](*shape), device)


sides = st.integers(0, 200) | st.sampled_from([511, 512, 513, 1023, 1024, 1025, 1088, 1089])


@given(sides, sides, st.sampled_from(list(PROFILES)))
def test_any_shape(route, rows, cols, profile):
    assert_reduces(PROFILES[profile](rows, cols), route)


@pytest.mark.parametrize("shape", [(3, 100003), (70001, 67)])
def test_very_wide_and_very_tall(device, shape):
    entries = of_rank(*shape, 30)
    entries[-1, -1] ^= 1
    assert_reduces(entries, device)


@pytest.mark.real_gpu
def test_identities_at_a_large_size(device):
    rows, cols, rank = 7001, 9003, 5000
    a = Matrix.random(rows, rank, 1, device=device) @ Matrix.random(rank, cols, 2, device=device)
    factors, kernel = f2core.factor(a), f2core.null_space(a)
    assert factors.rank == rank
    assert factors.transform @ a == factors.rref
    assert f2core.det(factors.transform) == 1
    assert kernel.shape == (cols - rank, cols)
    assert (a @ kernel.T).count_nonzero() == 0
    assert f2core.row_space(kernel) == kernel
    b = a @ Matrix.random(cols, 77, 3, device=device)
    assert a @ f2core.solve(a, b) == b


@pytest.mark.gpu
@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_both_backends_agree_past_four_billion_entries():
    a = Matrix.random(66001, 2500, 1, device="cuda") @ Matrix.random(2500, 65603, 2, device="cuda")
    with f2core.config(backend="cpu"):
        expected, _ = f2core.rref(a.to("cpu"))
    assert f2core.rref(a)[0].to("cpu") == expected


def test_sixteen_threads_reduce_at_once(device):
    inputs = [of_rank(1100 + seed, 1300, 1000 + seed, seed) for seed in range(16)]
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda x: f2core.rref(Matrix(x, device=device))[0], inputs))
    for entries, result in zip(inputs, results, strict=True):
        assert_holds(result, textbook_rref(entries)[0])


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_threads_share_one_matrix(device):
    entries = [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
    shared = Matrix(entries, device=device)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: f2core.rank(shared), range(1000))) == {2}
    assert_holds(shared, entries)


@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_ctrl_c_stops_a_long_reduction(device):
    size = 40000 if device == "cpu" else 200000
    setup = f"a = Matrix.random({size}, {size}, 1, device={device!r}); ones = a.count_nonzero()"
    assert_interruptible(setup, "f2core.rref(a)", "assert a.count_nonzero() == ones")
