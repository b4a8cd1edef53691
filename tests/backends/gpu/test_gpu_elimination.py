"""The paths that large eliminations take on a GPU, most of them reached with lowered limits."""

import logging

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.backends import gpu
from f2core.backends.gpu.ops import dense_front, live_columns
from f2core.backends.gpu.ops.elimination import ForwardElimination
from f2core.backends.gpu.ops.panel_update import PanelUpdates
from f2core.backends.gpu.plan import planner, strassen_planner
from f2core.bench.rref_suite import is_reduced_form
from profiles import PROFILES, assert_reduces
from support import bits

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("shape", [(2500, 4501), (3400, 3277)])
def test_banded_updates_and_back_substitution(monkeypatch, profile, shape):
    monkeypatch.setattr(planner, "CHEAP_UPDATE_SECONDS", 0)
    monkeypatch.setattr(planner, "SMALL_TEMPORARY_BITS", 1)
    monkeypatch.setattr(planner, "SMALLEST_SAVED_VOLUME", 1)
    assert_reduces(PROFILES[profile](*shape), "cuda")


@pytest.mark.parametrize("column", [5, 1500, 3071])
def test_queued_panels_stop_at_one_that_misses_a_pivot(column):
    entries = bits(7000, 4100)
    entries[:, column] = entries[:, column - 3]
    entries[4321, column] ^= 1  # the only row that can give this column its pivot
    assert_reduces(entries, "cuda")


@pytest.mark.parametrize(
    ("profile", "blocks_wanted"),
    [
        ("dense", 1.1),
        ("dense", 99),
        ("half rank", 99),
        ("permutation", 1.1),
        ("sparse", 99),
        ("sparse", 1.1),
    ],
)
def test_a_search_runs_beside_the_update_before_it(monkeypatch, profile, blocks_wanted):
    monkeypatch.setattr(planner, "SHORTEST_SPLIT_SECONDS", 0)
    monkeypatch.setattr(planner, "LOOK_AHEAD_SHARE", 9)
    monkeypatch.setattr(planner, "NARROWEST_BLOCK", 1024)
    monkeypatch.setattr(planner, "BLOCKS_WANTED", blocks_wanted)
    assert_reduces(PROFILES[profile](4300, 5207), "cuda")


def test_the_host_does_not_wait_for_each_round_of_a_sparse_matrix(monkeypatch):
    from f2core.backends.gpu.ops.panel_search import PanelSearch

    # A slower card gets shorter queues on purpose, so that Ctrl-C stays prompt.
    monkeypatch.setattr(planner, "queued_panels", lambda *_: planner.MOST_QUEUED_PANELS)
    waits, finish = [], PanelSearch.finish_rounds
    monkeypatch.setattr(PanelSearch, "finish_rounds", lambda *a: waits.append(a[-1]) or finish(*a))
    f2core.rank(Matrix(PROFILES["sparse"](6000, 4096), device="cuda"))
    assert sum(waits) > 2 * len(waits) > 2


def test_a_tall_matrix_spends_no_memory_on_look_ahead(monkeypatch):
    monkeypatch.setattr(planner, "SHORTEST_SPLIT_SECONDS", 0)
    a = Matrix.random(30_000, 1024, 1, device="cuda")
    used = gpu.get(0).device.pool.used_bytes()
    with f2core.config(device_memory=used + int(2.5 * 30_000 * 1024 / 8)):
        assert f2core.rref(a)[0][:1024] == Matrix.identity(1024, device="cuda")


def test_more_device_memory_never_fails_where_less_works():
    a = Matrix.random(900, 2500, 1)
    with f2core.config(backend="cpu"):
        expected = f2core.rref(a)[0]
    for room in range(900_000, 2_000_000, 200_000):
        with f2core.config(device_memory=gpu.get(0).device.pool.used_bytes() + room):
            assert f2core.rref(a)[0] == expected


@pytest.mark.parametrize("repeats", [1, 41])
def test_live_columns_are_gathered_into_few_panels(caplog, repeats):
    entries = np.zeros((1300, 60_001), np.uint8)
    for column in range(17, 17 + repeats):
        entries[:, column::41] = bits(1300, 1464)[:, : entries[:, column::41].shape[1]]
    with caplog.at_level(logging.DEBUG, "f2core"):
        f2core.rref(Matrix(entries, device="cuda"))
    assert caplog.text.count("eliminate_panel") < 12  # there are 59 runs of 1024 columns
    assert_reduces(entries, "cuda")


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


@pytest.fixture
def fronts(monkeypatch):
    """Whether each front gave its block all its pivots. They are a panel or two wide."""
    monkeypatch.setattr(planner, "NARROWEST_FRONT", 1024)
    monkeypatch.setattr(planner, "FRONT_SHARE", 0.5)
    monkeypatch.setattr(planner, "FRONT_SHARE_OF_REST", 0.5)
    outcomes, search = [], dense_front.search

    def watch(*arguments):
        found = search(*arguments)
        outcomes.append(found is not None)
        return found

    monkeypatch.setattr(dense_front, "search", watch)
    return outcomes


@pytest.mark.parametrize("profile", PROFILES)
def test_fronts_of_any_matrix(fronts, profile):
    assert_reduces(PROFILES[profile](4203, 4931), "cuda")
    assert all(fronts) and len(fronts) > 1 if profile == "dense" else fronts


@pytest.mark.parametrize("shape", [(4203, 4931), (4700, 4149)])
def test_a_front_looks_ahead_with_its_record(fronts, monkeypatch, shape):
    monkeypatch.setattr(planner, "SHORTEST_SPLIT_SECONDS", 0)
    monkeypatch.setattr(planner, "LOOK_AHEAD_SHARE", 9)
    beside, search = [], PanelUpdates._search_beside
    monkeypatch.setattr(
        PanelUpdates, "_search_beside", lambda *a: beside.append(a[0].record) or search(*a)
    )
    assert_reduces(bits(*shape), "cuda")
    assert all(fronts)
    assert any(record is not None for record in beside)


@pytest.mark.parametrize(
    ("column", "outcomes"), [(5, [False]), (2047, [False]), (2100, [True, False])]
)
def test_a_front_that_misses_a_pivot_changes_nothing(fronts, column, outcomes):
    entries = bits(4700, 4301)
    entries[:, column] = entries[:, column - 3]
    entries[4650, column] ^= 1  # the only row that can give this column its pivot
    f2core.rank(Matrix(entries, device="cuda"))
    assert fronts == outcomes
    assert_reduces(entries, "cuda")


@pytest.mark.parametrize("free", [0, 1023, 1024, 1025, 2048, 2099, 2100])
def test_the_columns_before_the_first_free_one_are_not_moved(monkeypatch, free):
    entries = bits(2200, 2100)
    entries[:, free : free + 1] = entries[:, :free].sum(1, keepdims=True) % 2
    widths, move = set(), ForwardElimination._move_rows
    monkeypatch.setattr(
        ForwardElimination, "_move_rows", lambda *a: widths.add(a[1].cols) or move(*a)
    )
    assert_reduces(entries, "cuda")
    assert widths == ({2100 - free // 1024 * 1024} if free < 2100 else set())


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


@pytest.mark.parametrize(("rows", "walks"), [(300, True), (301, False)])
def test_a_tall_matrix_is_not_walked_for_dependent_columns(rows, walks, caplog, monkeypatch):
    monkeypatch.setattr(live_columns, "MOST_WALKED_ROWS", 300)
    entries = np.hstack([bits(rows, 1, seed).repeat(1024, 1) for seed in range(27)])
    with caplog.at_level(logging.DEBUG, "f2core"):
        assert f2core.rank(Matrix(entries, device="cuda")) == 27
    assert "find_live_columns" in caplog.text
    assert ("drop_dependent_columns" in caplog.text) == walks
