"""Proofs by shortest cycles, where each column meets at most two checks.

The columns are then the edges of a graph, with one more node for the checks that they lack. A
lightest wanted word is a cycle, and it has a marked edge.
"""

import time

import numpy as np

from f2core.backends.cpu import graphs
from f2core.base.blocks import Indices, bands
from f2core.codes.distance.problem import Problem, host_block
from f2core.codes.distance.prover import Prover, Runner

TAG_BITS = 64  # the logicals that one search carries along
FEWEST_ROOTS, EDGES_A_CALL = 64, 1 << 22


def is_graph(problem: Problem) -> bool:
    return bool(problem.degrees.max() <= 2)


class CycleProver(Prover):
    """Its one step tries every node that a wanted cycle might need. A task is such a root."""

    name = "cycles"

    def seconds_to_pass(self, lower: int) -> float:
        return 0.0

    def begin_step(self) -> None:
        problem, (starts, checks, boundary) = self.problem, self.problem.lists
        ends = np.where(np.diff(starts) > 0, np.append(checks, 0)[starts[:-1]], boundary)
        self.tasks = np.unique(ends[problem.is_marked]).astype(np.int32)[:, None]
        self.work_done, self.work_expected = 0, len(self.tasks)

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        problem, end = self.problem, time.perf_counter() + seconds
        marks, count = host_block(problem.marks), max(EDGES_A_CALL // problem.cols, FEWEST_ROOTS)
        groups = [marks.row_window(rows) for rows in bands(marks.rows, TAG_BITS)] or [marks]
        words: list[Indices] = []
        while True:
            roots, self.tasks = self.tasks[:count, 0].astype(np.int32), self.tasks[count:]
            cycles = (graphs.shortest_cycle(problem.lists, group, roots) for group in groups)
            words += [cycle.astype(np.int64) for cycle in cycles if 0 < len(cycle) < upper]
            self.work_done += len(roots)
            if len(self.tasks) == 0:
                self.lower = problem.cols + 1
            if len(self.tasks) == 0 or time.perf_counter() >= end:
                return words
