"""Proofs by connected clusters, for sparse checks. cuda/common/cluster.h has the rules."""

import math

import numpy as np

from f2core.backends.cpu.methods.clusters import VISIT_SECONDS
from f2core.backends.operations.clusters import GrowClusters, node_visits
from f2core.backends.operations.exhaustive import Items, Outcome
from f2core.base.blocks import Indices
from f2core.codes.distance import cluster_tables
from f2core.codes.distance.cluster_tables import RELATION_ONES_A_COLUMN, Layout, Skeleton
from f2core.codes.distance.problem import Problem
from f2core.codes.distance.prover import STEP_SECONDS, Prover, Runner, State
from f2core.codes.distance.symmetry import Symmetry

LAYOUT_SECONDS_A_ONE = 3e-7
# Steps that look for relations need every root, so only short ones do.
LONGEST_RELATION, MOST_LEARNING_NODES = 12, 3e6
LEAST_GROWTH, MOST_NODES = 1.2, 1e30


class ClusterProver(Prover):
    """Each step goes through the words of one more weight. It learns relations on the way."""

    name = "clusters"

    def __init__(self, problem: Problem, symmetry: Symmetry, wants_all: bool) -> None:
        super().__init__(problem, wants_all)
        self.symmetry, self._stride = symmetry, 2 if problem.is_even else 1
        self._relations: dict[int, Items] = {}
        self._skeleton: Skeleton | None = None
        self._layout: Layout | None = None
        self._tables: Items = np.empty(0, np.int32)
        self._weight, self._is_learning = 0, False  # of the latest step
        ones = float(problem.degrees.sum())
        self._degree, self._row_size = ones / problem.cols, ones / max(problem.lists.cols, 1)
        # Of the last step that has ended: its weight, its nodes and its seeds.
        self._last = 2, ones / 2, ones / 2
        self._growth = math.sqrt(max(self._row_size - 1, 2))  # of the nodes, for one more column
        self._seeds = 0

    def seconds_to_pass(self, lower: int) -> float:
        weight = max(lower + -lower % self._stride, 2)
        each = VISIT_SECONDS * node_visits(weight, self._degree, self._row_size)
        steps = (weight - self._last[0]) // self._stride + 1
        layout = 0 if self._layout else LAYOUT_SECONDS_A_ONE * self._degree * self.problem.cols
        return self._nodes(weight) * each + steps * STEP_SECONDS + layout

    def begin_step(self) -> None:
        problem, generators = self.problem, self.symmetry.generators
        if self._skeleton is None or len(self._skeleton.moves) != len(generators):
            self._skeleton, self._layout = cluster_tables.skeleton(problem, generators), None
        if self._layout is None:
            ties = not self.wants_all
            self._layout = cluster_tables.lay_out(problem, self._skeleton, self._relations, ties)
        self._tables, self._weight = self._layout.tables, max(self.lower, 2)
        self._is_learning = (
            len(problem.independent) > 0
            and self._weight <= LONGEST_RELATION
            and self._nodes(self._weight) <= MOST_LEARNING_NODES
            and self._layout.relation_ones + self._weight <= RELATION_ONES_A_COLUMN * problem.cols
        )
        self.tasks = self._layout.tasks(self._weight, self._is_learning)
        self._seeds, self.work_done = len(self.tasks), 0
        self.work_expected = self._nodes(self._weight) * min(self._seeds / max(self._last[2], 1), 1)

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        tasks = self.tasks, seconds, self.work_left, Outcome()
        outcome = run(
            GrowClusters(*tasks, self._tables, self._weight, self._is_learning, self.wants_all)
        )
        is_wanted, rows = outcome.found[:, 0] == 1, outcome.found[:, 1:]
        self._learn(rows[~is_wanted].astype(np.int32))
        self.tasks, self.work_done = outcome.tasks, self.work_done + outcome.work
        if len(self.tasks) == 0:
            self._end_step()
        words = (row[row >= 0].astype(np.int64) for row in rows[is_wanted])
        return [word for word in words if len(word) < upper]

    def state(self) -> State:
        numbers = np.array([self._weight, self._seeds, self._growth, *self._last], np.float64)
        relations = {f"relations{size}": rows for size, rows in self._relations.items()}
        return {**super().state(), "numbers": numbers, "tables": self._tables, **relations}

    def restore(self, state: State) -> None:
        super().restore(state)
        weight, seeds, self._growth, last_weight, last_nodes, last_seeds = state["numbers"].tolist()
        self._weight, self._seeds, self._tables = int(weight), int(seeds), state["tables"]
        self._last = int(last_weight), last_nodes, last_seeds
        self._relations = {
            rows.shape[1]: rows for name, rows in state.items() if "relations" in name
        }

    def _nodes(self, weight: int) -> float:
        exponent = (weight - self._last[0]) * math.log(self._growth)
        return max(self._last[1], 1) * math.exp(min(exponent, math.log(MOST_NODES)))

    def _learn(self, rows: Items) -> None:
        sizes = np.count_nonzero(rows >= 0, axis=1)
        for size in np.unique(sizes[sizes > 1]).tolist():
            known = self._relations.get(size, rows[:0, :size])
            self._relations[size] = np.r_[known, rows[sizes == size, :size]]
            self._layout = None
        if (
            sum(r.size for r in self._relations.values())
            > RELATION_ONES_A_COLUMN * self.problem.cols
        ):
            self._is_learning = False

    def _end_step(self) -> None:
        weight, nodes, seeds = self._last
        if seeds == self._seeds and self._weight > weight and nodes > seeds:
            growth = (self.work_done / nodes) ** (1 / (self._weight - weight))
            self._growth = max(growth, LEAST_GROWTH)
        self._last = self._weight, self.work_done, self._seeds
        self.lower = self._weight + self._stride
