"""The search through connected clusters. See cuda/common/cluster_walk.h."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from f2core.backends.operations.exhaustive import Exhaust, Items
from f2core.base.blocks import Indices

TASK_HEAD = 3
SPLITS = 4  # the parts that a walker cuts off its task, while there are few tasks
FEWEST_TASKS = 256  # so that what is left can be shared with other workers
MOST_WORDS = 1 << 14  # after which the caller gets them
STEPS_WHILE_IDLE = 96  # in a round that has too few tasks for its walkers
TICKETS, TAIL, WORDS, WANTED_WORDS, NODES = range(5)  # places in a ClusterCourse


class Header(NamedTuple):
    """A ClusterTables."""

    cols: int
    check_quads: int
    least_degree: int
    most_degree: int
    tag_items: int
    rows: int
    lists: int
    shares: int
    ranks: int
    tags: int
    numbers: int
    checks: int


class Round(NamedTuple):
    """A ClusterRound."""

    shift: int
    end: int
    steps: int
    splits: int


@dataclass(frozen=True)
class GrowClusters(Exhaust):
    """Its work counts nodes. It finds rows as ClusterWalk writes them."""

    tables: Items  # which start with a Header
    weight: int
    wants_relations: bool
    wants_all: bool  # or else it returns once it has a wanted word

    @property
    def node_visits(self) -> float:
        head = self._head
        return node_visits(
            self.weight, head.most_degree, 4 * head.check_quads / max(head.checks, 1)
        )

    @property
    def _head(self) -> Header:
        return Header(*self.tables[: len(Header._fields)].tolist())

    def workspace_bytes(self, index_bytes: int) -> int:
        """Of one walker, as `Cluster::bytes` has it."""
        cols, check_quads, _, most_degree, *_ = self._head
        indices = cols + most_degree * (self.weight + 4) ** 2 // 4
        flags = 3 * (cols + 4 & -4) + (check_quads + 4 & -4)
        return 4 + 16 * (self.weight + 1) + flags + index_bytes * indices


def node_visits(weight: int, degree: float, row_size: float) -> float:
    """Roughly, the entries of the checks that one node reads or writes."""
    return 60 + row_size * (3 * degree + weight * max(degree - 2, 0.5))


class Walk:
    """The host's part of one operation: which tasks are left, and what the next round does."""

    def __init__(self, op: GrowClusters, walkers: int) -> None:
        self._op, self._walkers, self._first = op, walkers, 0
        self._enough = max(2 * walkers, FEWEST_TASKS)
        self.ring_size = max(len(op.tasks), self._enough + SPLITS * walkers)
        self.ring_size += (1 + SPLITS) * walkers
        self.word_rows = MOST_WORDS + walkers
        limits = self.ring_size, MOST_WORDS, op.weight, op.wants_relations
        self.course: Indices = np.array([0, len(op.tasks), 0, 0, 0, *limits], np.int64)

    def run(self, steps: int, play: Callable[[Round], None]) -> None:
        """`play` runs a round, and brings `course` up to date."""
        op, course, end = self._op, self.course, time.perf_counter() + self._op.seconds
        while count := (tail := int(course[TAIL])) - self._first:
            shift, splits = self._first - int(course[TICKETS]), SPLITS * (count < self._enough)
            is_idle = count < self._walkers
            play(Round(shift, tail, min(steps, STEPS_WHILE_IDLE) if is_idle else steps, splits))
            self._first = min(int(course[TICKETS]) + shift, tail)
            has_news = course[WORDS] >= MOST_WORDS or (course[WANTED_WORDS] and not op.wants_all)
            if has_news or time.perf_counter() >= end:
                return

    def finish(self, read_ring: Callable[[range], Items], words: Items) -> None:
        """`read_ring` gives those rows of the ring."""
        first, count = self._first % self.ring_size, int(self.course[TAIL]) - self._first
        wrapped = max(first + count - self.ring_size, 0)
        parts = range(first, first + count - wrapped), range(wrapped)
        tasks = np.concatenate([read_ring(rows) for rows in parts])
        self._op.outcome.settle(tasks, words, int(self.course[NODES]))
