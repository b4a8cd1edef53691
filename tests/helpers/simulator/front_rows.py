"""The kernels of cuda/kernels/front_rows.cu, on Python's ints."""

import numpy as np

from simulator.kernels import limbs
from simulator.machine import memory

SPARE_ROWS = 32


def read(view):
    return [int.from_bytes(row.tobytes(), "little") for row in limbs(view)]


def write(view, rows):
    for target, row in zip(limbs(view), rows, strict=True):
        target[:] = np.frombuffer(row.to_bytes(target.nbytes, "little"), np.uint64)


def front_triangularize(square, lower_inverse, upper_inverse, sources, tally, step):
    size, count = square.cols, memory.vector(tally, 1, np.int64)
    assert size in range(64, 513, 64)
    assert square.rows == size + SPARE_ROWS
    rows, records, waiting, order = read(square), [0] * square.rows, [*range(square.rows)], []
    while count[0] == step and len(order) < size:
        bit = 1 << len(order)
        if not (holders := [i for i in waiting if rows[i] & bit]):
            break
        first = holders[0]
        records[first] |= bit
        for i in holders[1:]:
            rows[i], records[i] = rows[i] ^ rows[first], records[i] ^ records[first]
        waiting.remove(first)
        order.append(first)
    inverse = [1 << i for i in range(size)]
    if succeeds := len(order) == size:
        count += 1
        for i in reversed(range(size)):
            for j in range(i + 1, size):
                inverse[i] ^= inverse[j] * (rows[order[i]] >> j & 1)
    write(lower_inverse, [records[i] for i in order] if succeeds else [0] * size)
    write(upper_inverse, inverse)
    moved = order + waiting if succeeds else range(square.rows)
    memory.vector(sources, square.rows, np.int64)[:] = moved


def front_pair_rows(crossed, transposed, transform, tally, step):
    size, count = crossed.rows, memory.vector(tally, 1, np.int64)
    assert size <= 544
    halves = enumerate(zip(read(crossed), read(transposed), strict=True))
    waiting, p, q = {i: a ^ b | 1 << size + i for i, (a, b) in halves}, [], []
    while count[0] == step and len(waiting) > SPARE_ROWS:
        seeker = min(waiting)
        if (partner := next((i for i in waiting if waiting[seeker] >> i & 1), None)) is None:
            break
        p.append(waiting.pop(seeker))
        q.append(waiting.pop(partner))
        for i, row in waiting.items():
            waiting[i] = row ^ p[-1] * (row >> partner & 1) ^ q[-1] * (row >> seeker & 1)
    if len(waiting) == SPARE_ROWS:
        count += 1
        write(transform, [row >> size for row in [*waiting.values(), *p, *q]])
    else:
        write(transform, [1 << size - SPARE_ROWS + i if i < SPARE_ROWS else 0 for i in range(size)])
