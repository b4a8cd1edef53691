"""Seeks light words of a long dense code among very many sums, after Stern.

In a random information set, it lists the sums of three rows that are zero in a window of columns.
The tensor cores then weigh all sums of three of those, each of which is zero there too.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from f2core.backends.gpu.ops import elimination, live_columns, product, sums
from f2core.backends.gpu.plan import search_planner
from f2core.backends.gpu.plan.search_planner import LISTED_TRIPLES, MOST_TRIPLE_ROWS, SUMMED_ROWS
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.operations.search import WordProblem
from f2core.backends.operations.sums import ROOM, RowSums
from f2core.base.blocks import HostBlock, Indices, Limbs, limbs_per_row


class WindowSearch:
    def __init__(self, device: Device, problem: WordProblem, key: int) -> None:
        self._device, self._problem = device, problem
        self._checks = transfer.upload(device, problem.reduced)
        self._random = np.random.default_rng(key)
        self._rounds: Iterator[tuple[int, int]] = iter(())
        self._listed = np.zeros((LISTED_TRIPLES, limbs_per_row(problem.reduced.rows)), np.uint64)
        self._sums = RowSums.of_size(HostBlock(self._listed, problem.reduced.rows), 3)

    def launch(self, bound: int) -> Indices | None:
        """The columns of a wanted word that is lighter than `bound`, if this round finds one."""
        while (tiles := next(self._rounds, None)) is None:
            self._choose_set()
        found = self._light.weigh(*tiles, bound - 1 - SUMMED_ROWS, ROOM)[1]
        words = np.zeros((len(found), self._checks.cols), np.uint8)
        parts = np.bitwise_xor.reduce(self._listed[found], axis=1).view(np.uint8)
        words[:, self._pivots] = np.unpackbits(parts, 1, len(self._pivots), "little")
        for columns in self._triples[found].reshape(-1, SUMMED_ROWS).T:
            words[np.arange(len(words)), columns] ^= 1
        weights = words.sum(1)
        candidates = (np.flatnonzero(words[i]) for i in np.argsort(weights) if weights[i])
        return next(filter(self._is_wanted, candidates), None)

    def _choose_set(self) -> None:
        device, stream = self._device, self._device.streams().compute
        order = self._random.permutation(self._checks.cols)
        block = live_columns.gather(device, stream, self._checks, order)
        pivots = elimination.eliminate(device, block, True).columns
        free = np.delete(np.arange(block.cols), pivots)[:MOST_TRIPLE_ROWS]
        rows = transfer.download(device, product.transposed(device, stream, block)).limbs[free]
        triples = self._zero_in_window(rows)
        self._pivots, self._triples = order[pivots], order[free][triples]
        self._listed[:] = np.bitwise_xor.reduce(rows[triples], axis=1)
        self._light = sums.LightSums(device, self._sums, HostBlock.allocate(LISTED_TRIPLES, 0), 3)
        ends = [*range(0, self._sums.tiles, self._light.round_size), self._sums.tiles]
        self._rounds = itertools.pairwise(ends)

    def _zero_in_window(self, rows: Limbs) -> Indices:
        """Triples of row numbers. A code with too few gets random ones besides."""
        width = search_planner.window_width(len(rows), self._problem.reduced.rows)
        keys = (rows[:, 0] & np.uint64((1 << width) - 1)).astype(np.int32)
        numbers, last_with = np.arange(len(rows), dtype=np.int16), np.zeros(1 << width, np.int16)
        last_with[keys] = numbers
        thirds = last_with[keys[:, None] ^ keys]
        first, second = np.nonzero((thirds > numbers) & (numbers[:, None] < numbers))
        triples = self._random.integers(len(rows), size=(LISTED_TRIPLES, 3))
        found = np.c_[first, second, thirds[first, second]][:LISTED_TRIPLES]
        triples[: len(found)] = found
        return triples

    def _is_wanted(self, columns: Indices) -> bool:
        logicals = self._problem.logicals.limbs
        entries = logicals[:, columns >> 6] >> (columns & 63).astype(np.uint64) & np.uint64(1)
        return len(logicals) == 0 or bool((entries.sum(1) % 2).any())
