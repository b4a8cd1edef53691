"""rref and rank for every shape and rank profile, against the textbook's elimination."""

import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core import Matrix
from f2core.algebra.matrix import storage_of
from f2core.backends.gpu.plan import planner, strassen_planner
from f2core.cli.bench.rref_suite import is_reduced_form
from f2core.engine.elimination import eliminate
from profiles import PROFILES
from support import assert_holds, bits, of_rank, seconds_to_interrupt, textbook_rref


def assert_reduces(entries, device):
    expected, expected_pivots = textbook_rref(entries)
    matrix = Matrix(entries, device=device)
    reduced, pivots = f2core.rref(matrix)
    assert pivots.tolist() == expected_pivots
    assert reduced.device == matrix.device
    assert_holds(reduced, expected)
    assert f2core.rank(matrix) == f2core.rank(matrix.T) == len(expected_pivots)
    assert_holds(matrix, entries)
    for reduce in (False, True):
        columns, rows = eliminate(storage_of(matrix.copy()), reduce=reduce)[1]
        assert len(textbook_rref(entries[rows][:, columns])[1]) == len(rows) == len(pivots)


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


@pytest.mark.gpu
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("shape", [(2500, 4501), (3400, 3277)])
def test_banded_updates_and_back_substitution(monkeypatch, profile, shape):
    monkeypatch.setattr(planner, "CHEAP_UPDATE_SECONDS", 0)
    monkeypatch.setattr(planner, "SMALL_TEMPORARY_BITS", 1)
    monkeypatch.setattr(planner, "SMALLEST_SAVED_VOLUME", 1)
    assert_reduces(PROFILES[profile](*shape), "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("column", [5, 1500, 3071])
def test_queued_panels_stop_at_one_that_misses_a_pivot(column):
    entries = bits(7000, 4100)
    entries[:, column] = entries[:, column - 3]
    entries[4321, column] ^= 1  # the only row that can give this column its pivot
    assert_reduces(entries, "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("profile", ["dense", "half rank", "triangular", "permutation"])
@pytest.mark.parametrize("blocks_wanted", [1.1, 99])
def test_a_search_runs_beside_the_update_before_it(monkeypatch, profile, blocks_wanted):
    monkeypatch.setattr(planner, "SHORTEST_SPLIT_SECONDS", 0)
    monkeypatch.setattr(planner, "NARROWEST_BLOCK", 1024)
    monkeypatch.setattr(planner, "BLOCKS_WANTED", blocks_wanted)
    assert_reduces(PROFILES[profile](4300, 5207), "cuda")


@pytest.mark.gpu
def test_live_columns_are_gathered_into_few_panels(caplog):
    entries = np.zeros((1300, 60_001), np.uint8)
    entries[:, 17::41] = bits(1300, 1464)
    with caplog.at_level(logging.DEBUG, "f2core"):
        f2core.rref(Matrix(entries, device="cuda"))
    assert caplog.text.count("eliminate_panel") < 12  # there are 59 runs of 1024 columns
    assert_reduces(entries, "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("profile", PROFILES)
def test_blocks_of_several_panels_with_strassen(monkeypatch, caplog, profile):
    monkeypatch.setattr(planner, "NARROWEST_BLOCK", 1024)
    monkeypatch.setattr(planner, "WIDEST_BLOCK", 2048)
    monkeypatch.setattr(planner, "BLOCKS_WANTED", 1.1)
    monkeypatch.setattr(planner, "SMALLEST_SAVED_VOLUME", 1)
    monkeypatch.setattr(strassen_planner, "SMALLEST_LEAF", 256)
    with caplog.at_level(logging.DEBUG, "f2core"):
        assert_reduces(PROFILES[profile](3301, 5703), "cuda")
    assert profile != "dense" or "Strassen" in caplog.text


@pytest.mark.gpu
@pytest.mark.unsanitized
@pytest.mark.real_gpu
def test_a_reduction_by_blocks_of_the_real_size():
    a = Matrix.random(80_001, 50_000, 1, device="cuda") @ Matrix.random(
        50_000, 90_003, 2, device="cuda"
    )
    a[:, 15_000:29_000] = a[:, :14_000]
    reduced, pivots = f2core.rref(a)
    assert len(pivots) == f2core.rank(a) == 50_000
    assert is_reduced_form(a, reduced, pivots)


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
    assert seconds_to_interrupt(setup, "f2core.rref(a)", "assert a.count_nonzero() == ones") < 0.3
