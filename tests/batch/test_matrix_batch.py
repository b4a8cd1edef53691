"""MatrixBatch on every route, with each member checked against a textbook elimination."""

import copy
import logging
import pickle

import numpy as np
import pytest

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.backends.cpu import CpuBackend
from f2core.backends.operations import Estimate
from f2core.batch import MatrixBatch
from support import (
    assert_holds,
    bits,
    of_rank,
    pack,
    peak_bytes,
    product,
    textbook_rref,
)

SHAPES = [
    (1, 1),
    (5, 3),
    (8, 31),
    (9, 7),
    (32, 32),
    (31, 33),
    (33, 31),
    (64, 65),
    (100, 70),
    (7, 300),
    (130, 129),
]
LARGE_SHAPES = [(256, 256), (300, 513), (1024, 40), (20, 1024), (1025, 9), (3, 1025), (700, 1000)]
LARGE_SHAPES += [(1100, 130), (2049, 70), (70, 2100)]
shapes = pytest.mark.parametrize(
    "shape",
    [*SHAPES, *(pytest.param(s, marks=pytest.mark.real_gpu) for s in LARGE_SHAPES)],
    ids=str,
)


def members(rows, cols, count=None):
    """Of mixed ranks: zero, sparse, dense and in between."""
    count = count or (37 if rows * cols < 5000 else 7)
    kinds = (
        lambda i: bits(rows, cols, i),
        lambda i: of_rank(rows, cols, i * min(rows, cols) // count, i),
        lambda i: bits(rows, cols, i, 2 / (cols + 2)),
        lambda i: (np.triu(bits(rows, cols, i)) | np.eye(rows, cols, dtype=np.uint8))[::-1],
        lambda i: np.zeros((rows, cols), np.uint8),
    )
    return np.stack([kinds[i % len(kinds)](i) for i in range(count)])


def assert_batch(batch, entries):
    assert batch.shape == entries.shape
    count, rows, cols = entries.shape
    expected = pack(entries.reshape(count * rows, cols))
    np.testing.assert_array_equal(batch.to_limbs().reshape(expected.shape), expected)


def check_elimination(entries, device):
    batch, (count, rows, cols) = MatrixBatch(entries, device=device), entries.shape
    forms = [textbook_rref(member) for member in entries]
    assert batch.rank().tolist() == [len(pivots) for _, pivots in forms]
    reduced, pivots = batch.rref()
    assert_batch(reduced, np.stack([form for form, _ in forms]))
    assert pivots.tolist() == [p + [-1] * (min(rows, cols) - len(p)) for _, p in forms]

    b = bits(count, rows, 5)
    b[::2] = product(entries[::2], bits(cols, 1))[:, :, 0]
    expected, solvable = np.zeros((count, cols), np.uint8), []
    for i, member in enumerate(entries):
        form, found = textbook_rref(np.column_stack([member, b[i]]))
        solvable.append(cols not in found)
        if solvable[-1]:
            expected[i, found] = form[: len(found), -1]
    x, solved = batch.solve(b)
    assert (solved.tolist(), solved.dtype, x.device) == (solvable, bool, batch.device)
    assert_holds(x, expected)
    assert_batch(batch, entries)


def check_inverses(entries, device):
    size = entries.shape[1]
    inverses, invertible = MatrixBatch(entries, device=device).inv()
    assert invertible.tolist() == [len(textbook_rref(member)[1]) == size for member in entries]
    assert 0 < invertible.sum() < len(entries)
    found = inverses.to_numpy()
    assert_batch(inverses, found * invertible[:, None, None])
    assert (product(entries, found)[invertible] == np.eye(size)).all()


def check_arithmetic(a, device):
    count, rows, depth = a.shape
    b, other = members(depth, rows + 35, count), a[::-1]
    left, right = MatrixBatch(a, device=device), MatrixBatch(b, device=device)
    assert_batch(left @ right, product(a, b))
    assert_batch(left @ Matrix(b[0], device=device), product(a, b[0]))
    assert_batch(Matrix(a[0], device=device) @ right, product(a[0], b))
    assert_batch(left.T, a.transpose(0, 2, 1))
    assert_batch(left + other, a ^ other)
    assert_batch(a[1] + left, a ^ a[1])


@shapes
def test_elimination(route, shape):
    check_elimination(members(*shape), route)


@pytest.mark.parametrize(
    "size",
    [
        1,
        7,
        32,
        33,
        64,
        65,
        130,
        pytest.param(512, marks=pytest.mark.real_gpu),
        pytest.param(513, marks=pytest.mark.real_gpu),
    ],
)
def test_inverses(route, size):
    check_inverses(members(size, size), route)


@shapes
def test_arithmetic(route, shape):
    check_arithmetic(members(*shape), route)


@pytest.mark.gpu
@pytest.mark.real_gpu
@pytest.mark.parametrize(("rows", "cols"), [(1024, 1024), (1100, 1100), (2100, 2100), (1500, 3333)])
def test_large_members_agree_with_single_matrices(rows, cols):
    """There are more of them than blocks that have a workspace."""
    batch = MatrixBatch.random(300, rows, cols, 1, device="cuda")
    with f2core.config(device_memory=8 * 300 * rows * cols // 8):
        ranks, (reduced, pivots) = batch.rank(), batch.rref()
        inverses, invertible = batch.inv() if rows == cols else (None, None)
    with f2core.config(backend="cpu"):
        for i in range(0, 300, 23):
            wanted, columns = f2core.rref(a := batch[i].to("cpu"))
            assert (ranks[i], reduced[i].to("cpu")) == (len(columns), wanted)
            assert pivots[i].tolist() == [*columns, *[-1] * (min(rows, cols) - len(columns))]
            if inverses is not None:
                assert invertible[i] == (len(columns) == rows)
                product = inverses[i].to("cpu") @ a
                assert product == (Matrix.identity(rows) if invertible[i] else 0)


def test_members_too_large_for_the_batch_code(route, refuse_batches):
    refuse_batches()
    check_elimination(members(40, 70, 5), route)
    check_inverses(members(33, 33, 5), route)
    check_arithmetic(members(40, 70, 3), route)


def test_chunks_report_progress(route, monkeypatch):
    monkeypatch.setattr("f2core.backends.operations.BatchOperation.chunk_bytes", 100)
    reports = []
    with f2core.config(threads=1, progress=lambda label, done, total: reports.append(done / total)):
        check_elimination(members(9, 11, 23), route)
        check_arithmetic(members(9, 11, 23), route)
    assert len(set(reports)) > 2
    assert max(reports) == 1


@pytest.mark.real_gpu
@pytest.mark.parametrize(
    ("rows", "cols", "count"), [(32, 32, 30_001), (70, 40, 9001), (256, 256, 1201)]
)
def test_more_members_than_run_at_once(route, rows, cols, count):
    few, order = members(rows, cols, 11), np.random.default_rng(1).integers(0, 11, count)
    batch = MatrixBatch(few, device=route)[order]
    forms = [textbook_rref(member) for member in few]
    assert batch.rank().tolist() == [len(forms[i][1]) for i in order]
    assert batch.rref()[0] == MatrixBatch([form for form, _ in forms], device=route)[order]


@pytest.mark.parametrize("shape", [(0, 3, 4), (3, 0, 4), (3, 4, 0), (2, 0, 0)])
def test_empty_shapes(route, shape):
    count, rows, cols = shape
    batch = MatrixBatch(np.zeros(shape, int), device=route)
    assert batch.rank().tolist() == [0] * count
    assert (batch.rref()[0], batch.rref()[1].shape) == (batch, (count, min(rows, cols)))
    assert_batch(batch @ batch.T, np.zeros((count, rows, rows), np.uint8))
    assert batch + np.zeros((rows, cols)) == batch
    b = np.eye(count, rows, dtype=int)
    x, solved = batch.solve(b)
    assert (x.shape, x == 0, solved.tolist()) == ((count, cols), True, (~b.any(1)).tolist())
    assert rows != cols or batch.inv()[1].tolist() == [True] * count


def test_every_way_to_make_one(device):
    entries = members(70, 67, 6)
    odd = entries.astype(np.int64) - 4
    for data in (
        entries.astype(bool),
        odd,
        odd.astype(float),
        np.asfortranarray(entries),
        entries.tolist(),
        (Matrix(member.T.copy()).T for member in entries),
        MatrixBatch(entries),
    ):
        assert_batch(MatrixBatch(data, device=device), entries)
    batch = MatrixBatch.from_limbs(MatrixBatch(entries).to_limbs() | 1 << 60, 67, device=device)
    entries[:, :, 60] = 1
    assert_batch(batch, entries)
    assert MatrixBatch(list(batch)).device == batch.device
    assert (np.asarray(batch) == entries).all()
    expected = Matrix.random(35, 9, 4).to_numpy().reshape(5, 7, 9)
    assert_batch(MatrixBatch.random(5, 7, 9, 4, device=device), expected)


def test_it_is_a_value(device):
    entries = members(5, 9, 6)
    given = entries.copy()
    batch = MatrixBatch(given, device=device)
    given ^= 1
    member = batch[-1]
    member[0, 0] ^= 1
    assert_holds(batch[-1], entries[-1])
    for key in (slice(1, 4), slice(None, None, -2), [4, 0, 4], np.arange(6) > 3):
        assert_batch(batch[key], entries[key])
    for twin in (pickle.loads(pickle.dumps(batch)), copy.deepcopy(batch)):
        assert (twin, twin.device) == (batch, batch.device)
    assert not batch.to_limbs().flags.writeable
    assert (batch == entries, batch == given, batch == 0, batch + batch == 0) == (
        True,
        False,
        False,
        True,
    )
    assert batch != batch[::-1]
    with pytest.raises(TypeError):
        batch[0] = entries[1]


def test_a_pickle_of_version_1_opens():
    stored = (
        b"\x80\x02cf2core.batch\nMatrixBatch\n)\x81(K\x01K\x02K\x01cf2core\nMatrix\n)\x81(K\x01K\x02"
        b"K\x03X\x03\x00\x00\x00cpuC\x10\x05\x00\x00\x00\x00\x00\x00\x00\x06\x00\x00\x00\x00\x00\x00"
        b"\x00tbtb."
    )
    assert pickle.loads(stored).to_numpy().tolist() == [[[1, 0, 1]], [[0, 1, 1]]]
    with pytest.raises(pickle.UnpicklingError, match="version 9"):
        pickle.loads(stored.replace(b"\x81(K\x01", b"\x81(K\x09", 1))
    with pytest.raises(pickle.UnpicklingError, match="not 2 members of 5"):
        pickle.loads(stored.replace(b"K\x02K\x01c", b"K\x02K\x05c"))


FRACTION = np.zeros((4, 2, 3))
FRACTION[2, 1, 0] = 0.5
SOME = MatrixBatch.random(4, 2, 3, 1)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: f2core.rank(FRACTION), ValueError, "MatrixBatch"),
        (lambda: Matrix(SOME), ValueError, "MatrixBatch"),
        (lambda: MatrixBatch(FRACTION), ValueError, r"member 2: entry \(1, 0\) is 0.5"),
        (lambda: MatrixBatch(list(FRACTION)), ValueError, r"member 2: entry \(1, 0\) is 0.5"),
        (lambda: MatrixBatch(FRACTION[0]), ValueError, "3-D"),
        (lambda: MatrixBatch(SOME[0]), TypeError, "sequence of matrices"),
        (lambda: MatrixBatch([]), ValueError, "no shape"),
        (lambda: MatrixBatch([SOME[0], SOME[1], SOME[2].T]), ValueError, "member 2 has shape"),
        (lambda: MatrixBatch.from_limbs(SOME.to_limbs(), 65), ValueError, "count, rows, 2"),
        (lambda: MatrixBatch.from_limbs([], 1), TypeError, "NumPy"),
        (lambda: SOME[4], IndexError, "member 4 is out of range"),
        (lambda: SOME[0, 1], IndexError, "one index"),
        (lambda: SOME + SOME[:3], ValueError, "4 members, and the other 3"),
        (lambda: SOME + SOME.T, ValueError, "differ"),
        (lambda: SOME @ SOME, ValueError, "3 columns meet 2 rows"),
        (lambda: SOME[0] @ SOME, ValueError, "3 columns meet 2 rows"),
        (lambda: SOME * SOME, TypeError, "ambiguous"),
        (lambda: SOME.solve(np.zeros((2, 4))), ValueError, r"each member, so shape \(4, 2\)"),
        (lambda: SOME.solve([[0, 1], [1], [0, 0], [1, 1]]), ValueError, "for member 1"),
        (lambda: np.linalg.matrix_rank(SOME), TypeError, "over GF"),
        (SOME.inv, ValueError, "square"),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.gpu
def test_a_host_batch_goes_to_the_gpu_when_that_is_faster(caplog, monkeypatch):
    batch = MatrixBatch.random(50, 8, 8, 1)
    with pytest.raises(ValueError, match="different devices"):
        batch + batch.to("cuda")
    for cpu_seconds, is_moved in ((1e-5, False), (0.09, True)):
        monkeypatch.setattr(CpuBackend, "estimate", lambda *_, s=cpu_seconds: Estimate(s))
        with f2core.config(backend="auto"), caplog.at_level(logging.DEBUG, "f2core"):
            batch.rank()
        assert ("batch_small_members" in caplog.text) == is_moved


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_a_host_batch_keeps_within_device_memory():
    batch = MatrixBatch.random(20_000, 40, 40, 1)
    with f2core.config(backend="cpu"):
        expected = batch.rref()[0]
    with f2core.config(device_memory=f2core.backends.gpu.get(0).device.pool.used_bytes() + 2**21):
        assert batch.rref()[0] == expected


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_tensors_stay_on_their_gpu():
    torch, entries = pytest.importorskip("torch"), members(33, 70, 6)
    tensor = torch.as_tensor(entries, device="cuda").transpose(1, 2)
    batch = MatrixBatch(tensor)
    assert batch.device == "cuda:0"
    assert_batch(batch + entries.transpose(0, 2, 1) + tensor, entries.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="MatrixBatch"):
        Matrix(tensor)


def test_ctrl_c():
    setup = "batch = f2core.batch.MatrixBatch.random(3000, 512, 512, 1)"
    assert_interruptible(setup, "batch.inv()", short_step="_invert")


@pytest.mark.parametrize("rows", [1, 3])
def test_choosing_members_takes_memory_in_proportion(monkeypatch, rows):
    monkeypatch.setattr("f2core.batch.matrix_batch.GATHERED_LIMBS", 1000)
    batch, chosen = MatrixBatch.random(100_000, rows, 1, seed=1), []
    assert peak_bytes(lambda: chosen.append(batch[::-1])) < 1.2 * batch.to_limbs().nbytes
    assert np.array_equal(chosen[0].to_numpy(), batch.to_numpy()[::-1])
