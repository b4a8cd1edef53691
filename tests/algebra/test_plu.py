import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core import Matrix
from f2core.algebra import front_rows, triangular
from support import assert_holds, bits, of_rank, product, run_python


def textbook_plu(entries):
    """Column by column, with the earliest row that is left as each pivot."""
    work, waiting, chosen, multipliers = entries.copy(), list(range(len(entries))), [], []
    upper = np.zeros((0, entries.shape[1]), np.uint8)
    for col in range(entries.shape[1]):
        if holders := [row for row in waiting if work[row, col]]:
            multipliers.append(np.isin(np.arange(len(entries)), holders))
            upper = np.vstack([upper, work[holders[0]]])
            work[holders] ^= upper[-1]
            waiting.remove(holders[0])
            chosen.append(holders[0])
    lower = np.array(multipliers, np.uint8).reshape(len(chosen), len(entries)).T
    return chosen + waiting, lower[chosen + waiting], upper


def check(entries, device):
    a = Matrix(entries, device=device)
    order, lower, upper = f2core.plu(a)
    expected = textbook_plu(entries)
    assert order.dtype == np.int64
    assert order.tolist() == expected[0]
    assert_holds(lower, expected[1])
    assert_holds(upper, expected[2])
    np.testing.assert_array_equal(product(lower.to_numpy(), upper.to_numpy()), entries[order])
    assert lower.device == upper.device == a.device
    assert_holds(a, entries)


@given(
    shape=st.tuples(*[st.integers(0, 150)] * 3),
    density=st.sampled_from([0.02, 0.2, 0.5]),
    panel=st.sampled_from([17, 64, 512]),
)
def test_any_shape_and_rank(route, shape, density, panel):
    rows, cols, rank = shape
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triangular, "PANEL_COLUMNS", panel)
        check(product(bits(rows, rank, 1, density), bits(rank, cols, 2, density)), route)


@pytest.mark.real_gpu
@pytest.mark.parametrize("shape", [(1100, 1037, 1100), (1300, 700, 600), (530, 2900, 520)])
def test_several_panels(device, shape):
    entries = of_rank(*shape)
    entries[:, 520:540] = entries[:, 3:23]
    entries[100:150] = entries[20:70]
    check(entries, device)


@pytest.mark.parametrize(
    ("rows", "cols", "rank"),
    [(420, 420, 420), (300, 777, 300), (500, 256, 256), (450, 430, 270), (400, 401, 90)],
)
def test_steps_that_read_only_the_next_rows(device, rows, cols, rank, monkeypatch):
    """The first rows are dependent, so that spare ones give pivots."""
    monkeypatch.setattr(front_rows, "STEP", 128)
    entries = of_rank(rows, cols, rank)
    entries[5:12] = entries[:7]
    assert front_rows.suits(Matrix(entries, device=device))
    check(entries, device)


@pytest.mark.parametrize(("step", "lacking"), [(512, None), (512, 700), (128, 300)])
def test_steps_that_are_queued_after_a_failure_change_nothing(device, step, lacking, monkeypatch):
    """Only the last rows give that column a pivot. With no such column, the last step is short."""
    monkeypatch.setattr(front_rows, "STEP", step)
    entries = bits(1001, 931, 4)
    if lacking:
        entries[:-9, lacking] = entries[:-9, 3] ^ entries[:-9, 77]
    done = front_rows.factor(Matrix(entries, device=device), lambda *_: None)
    assert len(entries) - len(done.rest) == (lacking // step * step if lacking else 896)
    check(entries, device)


@pytest.mark.parametrize("cols", [90, 700])
@pytest.mark.parametrize("late_row", [None, 900, 1299])
def test_a_tall_matrix_whose_last_pivot_comes_late(device, cols, late_row):
    entries = bits(1300, cols, 6)
    entries[:late_row, -1] = entries[:late_row, 2]
    check(entries, device)


@pytest.mark.parametrize(("cols", "most"), [(400, 3), (600, 2.2)])
def test_a_tall_matrix_is_not_copied_to_reorder_it(cols, most):
    program = f"""
        import f2core, tracemalloc
        a = f2core.Matrix.random(60_000, {cols}, 1)
        size = a.to_limbs().nbytes
        tracemalloc.start()
        f2core.plu(a)
        print(tracemalloc.get_traced_memory()[1] / size)
    """
    assert 1 < float(run_python(program, F2CORE_POOL="off", F2CORE_BACKEND="cpu")) < most


def test_a_permutation_only_reorders(device):
    permutation = np.random.default_rng(5).permutation(70)
    order, lower, upper = f2core.plu(Matrix.identity(70, device=device)[permutation])
    assert order.tolist() == np.argsort(permutation).tolist()
    assert lower == upper == np.eye(70, dtype=int)


def test_few_pivots_far_apart_take_one_panel(monkeypatch):
    entries = np.zeros((40, 40_000), np.uint8)
    entries[:, ::1000] = bits(40, 40)
    panels, real = [], triangular.in_order.triangularize
    monkeypatch.setattr(
        triangular.in_order, "triangularize", lambda square: panels.append(1) or real(square)
    )
    order, lower, upper = f2core.plu(entries)
    assert_holds(lower @ upper, entries[order])
    assert len(panels) == 1


def test_progress_rises_to_the_end():
    reports = []
    with f2core.config(progress=lambda label, done, total: reports.append(done / total)):
        f2core.plu(Matrix.random(1700, 1500, seed=1))
    assert reports == sorted(reports)
    assert len(set(reports)) > 2
    assert reports[-1] == 1


def test_which_systems_are_solvable(route):
    entries = of_rank(90, 70, 40)
    factors = f2core.factor(Matrix(entries, device=route), column_order=np.arange(70)[::-1])
    right = product(entries, bits(70, 67))
    spoilt = np.arange(67) % 3 == 1
    # A vector of weight one lies in the span of 40 random ones of length 90 once in 2**50 times.
    right[np.arange(67), np.arange(67)] ^= spoilt
    assert isinstance(factors, f2core.Factorization)
    assert factors.is_solvable(right).tolist() == (~spoilt).tolist()
    assert [factors.is_solvable(column) for column in right.T[:4]] == [True, False, True, True]
    assert f2core.Factorization(entries).is_solvable(right[:, 1]) is False
    assert factors.is_solvable(right[:, :0]).shape == (0,)
    with pytest.raises(ValueError, match="b needs 90 rows, not 70"):
        factors.is_solvable(np.zeros(70, int))
