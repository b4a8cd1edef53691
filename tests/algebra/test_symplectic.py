import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core import Matrix
from f2core.algebra import front_rows, symplectic
from support import assert_holds, bits, of_rank, product, textbook_rref


def form(u, v):
    return product(u, np.roll(v, u.shape[-1] // 2, axis=-1).T)


def gram_schmidt(entries):
    rest, parts = entries.copy(), ([], [], [])
    while len(rest):
        p, rest = rest[0], rest[1:]
        partners = np.flatnonzero(form(rest, p))
        if not len(partners):
            parts[2].append(p)
            continue
        q, rest = rest[partners[0]], np.delete(rest, partners[0], 0)
        rest = rest ^ np.outer(form(rest, q), p) ^ np.outer(form(rest, p), q)
        parts[0].append(p)
        parts[1].append(q)
    p, q, alone = (np.array(part, np.uint8).reshape(len(part), entries.shape[1]) for part in parts)
    reduced, pivots = textbook_rref(alone)
    return p, q, reduced[: len(pivots)]


def check(entries, device):
    a = Matrix(entries, device=device)
    parts = f2core.symplectic_basis(a)
    for part, expected in zip(parts, gram_schmidt(entries), strict=True):
        assert_holds(part, expected)
        assert part.device == a.device
    basis, pairs = np.vstack([part.to_numpy() for part in parts]), len(parts[0])
    pairing = np.zeros((len(basis), len(basis)), np.uint8)
    pairing[: 2 * pairs, : 2 * pairs] = np.kron([[0, 1], [1, 0]], np.eye(pairs))
    np.testing.assert_array_equal(form(basis, basis), pairing)
    reduced, pivots = textbook_rref(entries)
    np.testing.assert_array_equal(textbook_rref(basis)[0], reduced[: len(pivots)])
    assert_holds(a, entries)


@given(
    shape=st.tuples(st.integers(0, 130), st.integers(0, 70), st.integers(0, 130)),
    density=st.sampled_from([0.02, 0.1, 0.5]),
    seekers=st.sampled_from([9, 32, 128]),
)
def test_any_shape_and_rank(route, shape, density, seekers):
    rows, qubits, rank = shape
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(symplectic, "SEEKERS", seekers)
        check(product(bits(rows, rank, 1, density), bits(rank, 2 * qubits, 2, density)), route)


@pytest.mark.real_gpu
def test_partners_far_down(device):
    """X operators, and then Z operators: no row pairs with one of its own half."""
    x, z = of_rank(310, 333, 290), of_rank(300, 333, 270, seed=7)
    check(np.block([[x, 0 * x], [0 * z, z]]), device)


@pytest.mark.parametrize(
    ("rows", "qubits", "rank"), [(420, 256, 420), (500, 250, 500), (400, 333, 200), (288, 150, 288)]
)
def test_steps_that_read_only_the_next_rows(device, rows, qubits, rank, monkeypatch):
    monkeypatch.setattr(front_rows, "STEP", 128)
    entries = of_rank(rows, 2 * qubits, rank)
    assert front_rows.suits(Matrix(entries, device=device))
    check(entries, device)


@pytest.mark.parametrize(("step", "lonely"), [(512, None), (512, 520), (128, 200)])
def test_steps_that_are_queued_after_a_failure_change_nothing(device, step, lonely, monkeypatch):
    """That row pairs only with the last. With no such row, the last step is short."""
    monkeypatch.setattr(front_rows, "STEP", step)
    entries = bits(691, 2 * 351, 4)
    if lonely:
        entries[:-1, 351], entries[-1, 351] = 0, 1
        entries[lonely] = np.arange(2 * 351) == 0
    rest = front_rows.pair(Matrix(entries, device=device), lambda *_: None)[2]
    assert len(entries) - len(rest) == (lonely // step * step if lonely else 640)
    check(entries, device)


def test_few_long_rows_are_not_copied_as_a_front():
    assert front_rows.suits(Matrix.random(600, 2000, seed=1))
    assert not front_rows.suits(Matrix.random(600, 60_002, seed=1))


def test_the_five_qubit_code_has_one_logical_pair():
    checks = [np.r_[np.roll([1, 0, 0, 1, 0], i), np.roll([0, 1, 1, 0, 0], i)] for i in range(4)]
    normalizer = f2core.null_space(np.roll(checks, 5, axis=1))
    p, q, radical = f2core.symplectic_basis(normalizer)
    assert len(p) == len(q) == 1
    assert radical == f2core.row_space(checks)


def test_an_odd_width_is_refused():
    with pytest.raises(ValueError, match="even number of columns, not 7"):
        f2core.symplectic_basis(bits(4, 7))
