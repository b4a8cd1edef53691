"""The kernels of cuda/kernels/batch_*.cu in NumPy."""

import numpy as np

from simulator.kernels import entries, limbs, pack
from simulator.machine import memory

RANK, RREF, SOLVE, INVERT = range(4)


def gauss_jordan(work, cols):
    """Reduces the first `cols` columns in place, and returns their pivots."""
    pivots = []
    for col in range(cols):
        top = len(pivots)
        if len(holders := top + np.flatnonzero(work[top:, col])):
            work[[top, holders[0]]] = work[[holders[0], top]]
            others = np.flatnonzero(work[:, col])
            work[others[others != top]] ^= work[top]
            pivots.append(col)
    return pivots


def solution(a, b):
    work, x = np.column_stack([a, b]), np.zeros(a.shape[1], np.uint8)
    pivots = gauss_jordan(work, a.shape[1])
    is_solved = not work[len(pivots) :, -1].any()
    x[pivots] = work[: len(pivots), -1] * is_solved
    return x, is_solved


def batch_small_members(record, blocks, a, rows, *others):
    assert blocks * record.threads >= a.rows // rows
    eliminate(record, a, rows, *others)


def batch_eliminate(record, blocks, a, rows, goal, *others):
    assert a.cols * (1 + (goal == INVERT)) <= record.tile_cols
    eliminate(record, a, rows, goal, *others)


def batch_large_members(record, blocks, a, rows, goal, *others):
    *others, workspaces = others
    words = -(-a.cols // 32) * (1 + (goal == INVERT)) + (goal == SOLVE)
    room = record.shared_bytes or 8 * limbs(workspaces).shape[1]
    assert (workspaces.rows, room >= 4 * rows * words) == (
        0 if record.shared_bytes else blocks,
        True,
    )
    eliminate(record, a, rows, goal, *others)


def eliminate(record, a, rows, goal, target, b, outcomes):
    assert (rows <= record.tile_rows, a.cols <= record.tile_cols) == (True, True)
    count, most = a.rows // rows, min(rows, a.cols)
    shape = (count, most) if goal == RREF else (count,)
    found = memory.array(outcomes, shape, None, np.int64 if goal in (RANK, RREF) else np.uint8)
    for n, member in enumerate(entries(a).reshape(count, rows, a.cols)):
        if goal == SOLVE:
            x, found[n] = solution(member, entries(b)[n])
            limbs(target)[n] |= pack(x[None])[0]
            continue
        work = np.hstack([member, np.eye(rows, rows * (goal == INVERT), dtype=np.uint8)])
        columns = gauss_jordan(work, a.cols)
        if goal == RREF:
            limbs(target)[n * rows : (n + 1) * rows] |= pack(work)
            found[n] = columns + [-1] * (most - len(columns))
            continue
        found[n] = len(columns) == rows if goal == INVERT else len(columns)
        if goal == INVERT and found[n]:
            limbs(target)[n * rows : (n + 1) * rows] |= pack(work[:, a.cols :])


def batch_multiply(record, blocks, c, a, b, rows):
    left, right = entries(a).reshape(-1, rows, a.cols), entries(b).reshape(-1, a.cols, b.cols)
    counts = left.astype("f4") @ right.astype("f4")
    limbs(c)[:] = pack((counts % 2).astype(np.uint8).reshape(c.rows, c.cols))


def batch_transpose(record, blocks, target, source):
    members = entries(source).reshape(-1, target.cols, source.cols)
    limbs(target)[:] = pack(members.transpose(0, 2, 1).reshape(target.rows, target.cols))


def claim_rooms(record, blocks, rooms, count, rows, pivots, extra_limbs=0):
    assert rows <= record.tile_rows
    assert rooms.rows >= min(blocks * record.threads // 32, count)
    assert limbs(rooms).shape[1] >= 2 * rows + pivots * -(-rows // 64) + extra_limbs


def pauses(record, blocks, bookmarks):
    """Whatever the time, two launches pause with nothing done, and the third does it all."""
    saved = memory.vector(bookmarks, 1 + blocks * record.threads * record.tile_depth // 8, np.int64)
    assert not saved[1:].any()
    assert 0 <= saved[0] <= 2
    is_paused = saved[0] < 2
    saved[0] += is_paused
    return is_paused


def batch_columns(record, blocks, columns, masks, lists, b, x, rooms, outcomes):
    claim_rooms(record, blocks, rooms, masks.rows, columns.cols, min(columns.cols, masks.cols))
    a, found = entries(columns).T, memory.vector(outcomes, masks.rows, np.int16)
    if lists:
        numbers = memory.array(lists, (masks.rows, masks.cols), None, np.int32)
        choices = [row[row >= 0] for row in numbers]
    else:
        choices = [np.flatnonzero(row) for row in entries(masks)]
    for n, chosen in enumerate(choices):
        if not b.rows:
            found[n] = len(gauss_jordan(a[:, chosen], len(chosen)))
            continue
        values, found[n] = solution(a[:, chosen], entries(b)[n])
        row = np.zeros((1, x.cols), np.uint8)
        row[0, chosen[values == 1]] = 1
        limbs(x)[n] ^= pack(row)[0]
