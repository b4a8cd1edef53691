"""The kernels of the exhaustive searches.

Each checks the memory that it is given. The CPU backend then does the search, which the tests
compare with brute force.
"""

import numpy as np

from simulator.kernels import ENGINE, limbs
from simulator.machine import memory

MOST_WALKERS = 40  # in a launch. The others are taken to have come too late for a task.


def rest_of_allocation(address, dtype):
    return memory.vector(address, memory.allocations[address].size // dtype().itemsize, dtype)


def codes_clusters(record, blocks, tables, course, ring, words, shift, end, steps, splits, own):
    tables = rest_of_allocation(tables, np.int32).copy()
    course, walkers = memory.vector(course, 9, np.int64), blocks * record.threads // 32
    ring_size, most_words, weight = course[5:8].tolist()
    needed = ENGINE.cluster_bytes(tables, weight)
    if record.name.endswith("_global"):
        assert (own.rows, own.cols) == (walkers, 8 * needed)
        assert limbs(own).size
    else:
        indices = tables[0] + tables[3] * (weight + 4) ** 2 // 4
        assert (own % 4, record.shared_bytes) == (0, own * record.threads // 32)
        assert (own >= needed - 2 * indices, max(tables[:2]) < 2**16) == (True, True)
    first = course[0] + shift
    assert course[1] == end
    assert end - first + (1 + splits) * walkers <= ring_size
    ring = memory.vector(ring, ring_size * (3 + weight), np.int32)
    words = memory.vector(words, (most_words + walkers) * (1 + weight), np.int32)
    for _ in range(min(walkers, MOST_WALKERS)):
        if course[0] + shift < end:
            ENGINE.grow_clusters(tables, course, ring, words, shift, end, steps, splits, 1)


def lists(record, rows, rectangles, count, binomials, band, more_bytes):
    steps = max(-(-rows.cols // 128), 1)
    assert (band % 64, record.shared_bytes) == (0, 2 * 16 * steps * band + more_bytes)
    return memory.vector(rectangles, 8 * count, np.int64), rest_of_allocation(binomials, np.int64)


def codes_light_sums(record, blocks, rows, tags, *others):
    *layout, first, end, bound, found, terms, room, count = others
    problem = limbs(rows), rows.cols, limbs(tags), *lists(record, rows, *layout, 0)
    found = memory.vector(found, room * terms, np.int32)
    memory.vector(count, 1, np.int64)[0] += ENGINE.find_light_sums(
        *problem, first, end, bound, found, terms
    )


def codes_count_sums(record, blocks, rows, *others):
    *layout, first, end, copies, totals = others
    assert -(-(end - first) // blocks) < 2**12
    arrays = lists(record, rows, *layout, 4 * copies * (rows.cols + 1))
    totals = memory.vector(totals, rows.cols + 1, np.int64)
    ENGINE.count_sums(limbs(rows), rows.cols, *arrays, first, end, totals)
