"""The kernels of cuda/kernels/panel.cu and live_columns.cu in NumPy."""

import numpy as np

from simulator.kernels import ONE, entries, limbs, pack, reduce, unpack
from simulator.machine import memory

CANDIDATES = 1088


def nominate_rows(panel, has_pivot, stride, nominees, multipliers):
    if multipliers.rows:
        limbs(multipliers)[:] = limbs(panel)
    places = memory.vector(nominees, 2 * CANDIDATES + 1, np.int64)
    order = np.arange(panel.rows) * stride % panel.rows
    bits = entries(panel)[order]
    live = np.flatnonzero(bits.any(1) & ~memory.vector(has_pivot, panel.rows, bool)[order])
    columns, first = np.unique(bits[live].argmax(1), return_index=True)
    others = np.delete(live, first)
    places[columns] = order[live[first]] + 1
    places[CANDIDATES:-1][: len(others)] = order[others[:CANDIDATES]] + 1
    places[-1] += len(others)


def eliminate_panel(
    panel, nominees, launch, basis, transform, before, is_repeat, outcome, multipliers, has_pivot
):
    posts = memory.vector(
        nominees + 16 * (CANDIDATES + 1), 2 * -(-panel.cols // 64) * CANDIDATES, np.int64
    )
    assert 0 < launch < 2**20
    assert (posts != launch).all(), "an earlier launch's posts would pass for this one's"
    posts[:] = launch
    places, cols = memory.vector(nominees, 2 * CANDIDATES + 1, np.int64), panel.cols
    leaders = places[:CANDIDATES][places[:CANDIDATES] > 0]
    room, others = CANDIDATES - len(leaders), int(places[-1])
    rows = np.concatenate([leaders, places[CANDIDATES:][: min(others, room)]]) - 1
    places[:CANDIDATES] = places[-1] = 0
    if before and (status := memory.vector(before, 1, np.int64)[0]) != 1 - is_repeat:
        memory.vector(outcome, 1 + cols, np.int64)[:] = 1 if status == 1 else -1, *[-1] * cols
        return

    candidates = entries(panel)[rows]
    earliest = reduce(pack(candidates.T), len(rows))  # that span them all
    rank = len(earliest)
    both = pack(np.hstack([candidates[earliest], np.eye(rank, dtype=np.uint8)]))
    leads = reduce(both, cols + rank)
    pivot_rows, sums = np.zeros((2, cols, cols), np.uint8)
    pivot_rows[leads], sums[np.ix_(leads, leads)] = np.hsplit(unpack(both, cols + rank), [cols])
    for view, part in (basis, pivot_rows), (transform, sums):
        limbs(view)[:cols, : -(-cols // 64)] = pack(part)
    chosen = np.full(cols, -1)
    chosen[leads] = rows[earliest]
    is_complete = others <= room or rank == cols
    memory.vector(outcome, 1 + cols, np.int64)[:] = is_complete, *chosen
    if multipliers.rows:
        adopt_pivots(multipliers, outcome + 8, has_pivot)


def adopt_pivots(multipliers, sources, has_pivot):
    rows = memory.vector(sources, multipliers.cols, np.int64)
    cols = np.flatnonzero(rows >= 0)
    limbs(multipliers)[rows[cols], cols // 64] ^= ONE << (cols % 64).astype(np.uint64)
    memory.vector(has_pivot, multipliers.rows, bool)[rows[cols]] = True


def find_live_columns(a, has_pivot, live):
    mask = memory.vector(live, -(-a.cols // 64), np.uint64)
    mask |= np.bitwise_or.reduce(limbs(a)[~memory.vector(has_pivot, a.rows, bool)], 0)


def drop_dependent_columns(a, has_pivot, live):
    mask, rows = memory.vector(live, -(-a.cols // 64), np.uint64), limbs(a)
    rows = rows[~memory.vector(has_pivot, a.rows, bool)]
    for line in (slice(first, first + 16) for first in range(0, len(mask), 16)):
        basis = {}  # by the lowest bit
        for row in rows[:, line] if mask[line].any() else ():
            rest = int.from_bytes(row.tobytes(), "little")
            while rest & -rest in basis:
                rest ^= basis[rest & -rest]
            basis.update({rest & -rest: rest} if rest else {})
            if len(basis) > 64:
                break
        else:
            mask[line] = np.frombuffer(sum(basis).to_bytes(mask[line].nbytes, "little"), np.uint64)


def gather_columns(target, source, columns):
    limbs(target)[:] = pack(entries(source)[:, memory.vector(columns, target.cols, np.int64)])
