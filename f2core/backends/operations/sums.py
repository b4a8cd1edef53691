"""Weighing very many sums of a matrix's rows. See cuda/common/row_sums.h."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from f2core.backends.operations.exhaustive import Exhaust, Items, Tasks
from f2core.base.blocks import HostBlock, Indices, require_memory

TILE = 1024
MOST_SUMS = 1 << 62
ROOM = 1 << 12  # for the sums that a round finds, unless all are wanted and there are more
ANY_TERMS = NO_MIDDLE = -1
SumList = tuple[int, int, int]


class RowSums(NamedTuple):
    rows: HostBlock
    rectangles: Indices  # SumRectangles, one after another
    binomials: Indices
    tiles: int
    sums: int

    @staticmethod
    def of_size(rows: HostBlock, terms: int) -> "RowSums":
        """Each sum of so many rows is its middle row, some before that, and the rest after it."""
        before, after, count = (terms - 1) // 2, terms // 2, rows.rows
        rectangles = (
            (
                middle,
                (0, before, math.comb(middle, before)),
                (middle + 1, after, math.comb(count - middle - 1, after)),
            )
            for middle in range(before, count - after)
        )
        table = [min(math.comb(i, j), MOST_SUMS) for j in range(after + 1) for i in range(count)]
        return RowSums._of(rows, rectangles, table)

    @staticmethod
    def of_any_size(rows: HostBlock) -> "RowSums":
        half = rows.rows // 2
        lists = (0, ANY_TERMS, 1 << half), (half, ANY_TERMS, 1 << rows.rows - half)
        return RowSums._of(rows, [(NO_MIDDLE, *lists)], [0])

    @staticmethod
    def _of(
        rows: HostBlock, rectangles: Iterable[tuple[int, SumList, SumList]], binomials: list[int]
    ) -> "RowSums":
        items, tiles, sums = [], 0, 0
        for middle, left, right in rectangles:
            items += [tiles, middle, *left, *right]
            tiles += -(-left[2] // TILE) * -(-right[2] // TILE)
            sums += left[2] * right[2]
        return RowSums(rows, np.array(items, np.int64), np.array(binomials, np.int64), tiles, sums)

    def all_tasks(self) -> Tasks:
        return np.array([[0, self.tiles]], np.int64)


@dataclass(frozen=True)
class WeighSums(Exhaust):
    """A task is a range of tiles, and its work counts tiles."""

    sums: RowSums

    def divided(self, tasks: Tasks, parts: int) -> list[Tasks]:
        pieces = -(-parts // len(tasks))
        cuts = [
            sorted({first + (end - first) * i // pieces for i in range(pieces + 1)})
            for first, end in tasks.tolist()
        ]
        ranges = [pair for ends in cuts for pair in itertools.pairwise(ends)]
        return super().divided(np.array(ranges, np.int64), parts)

    def in_rounds(self, size: int, play: Callable[[int, int], bool]) -> tuple[Tasks, int]:
        """The tasks left, and the tiles done. `play` returns False to stop short of its tiles."""
        left, done, deadline = self.tasks.tolist(), 0, time.perf_counter() + self.seconds
        while left:
            first, end = left[-1]
            if not play(first, stop := min(first + size, end)):
                break
            left[-1:], done = [[stop, end]] * (stop < end), done + stop - first
            if time.perf_counter() >= deadline:
                break
        return np.array(left, np.int64).reshape(-1, 2), done


@dataclass(frozen=True)
class FindLightSums(WeighSums):
    """It finds the rows of each wanted sum that weighs at most `bound`.

    Unless it wants all, it stops at the first few, so that the caller can lower the bound.
    """

    tags: HostBlock  # a sum is wanted if that of its tags is not zero, or if they have no columns
    terms: int
    bound: int
    wants_all: bool

    def find(self, size: int, weigh: Callable[[int, int, int], tuple[int, Items]]) -> None:
        """`weigh(first, end, room)` gives the number of such sums, and those that had room."""
        found = [np.empty((0, self.terms), np.int32)]

        def play(first: int, end: int) -> bool:
            count, sums = weigh(first, end, ROOM)
            if self.wants_all and count > ROOM:
                require_memory("the list of the lightest words", count, 32 * self.terms, copies=4)
                sums = weigh(first, end, count)[1]
            found.append(sums)
            return self.wants_all or count == 0

        tasks, done = self.in_rounds(size, play)
        self.outcome.settle(tasks, np.concatenate(found), done)


@dataclass(frozen=True)
class CountSums(WeighSums):
    """It finds the number of sums of each weight."""
