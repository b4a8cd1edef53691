"""What the methods of proof have in common."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.operations.exhaustive import Exhaust, Outcome, Tasks
from f2core.base.blocks import Indices
from f2core.codes.distance.problem import Problem

State = Mapping[str, NDArray[Any]]
Runner = Callable[[Exhaust], Outcome]
STEP_SECONDS = 3e-4  # that even the least step takes
NO_TASKS: Tasks = np.empty((0, 0), np.int64)


def part_of(state: State, name: str) -> State:
    """The arrays whose names start with that one and a slash, by the rest of their names."""
    pairs = ((key.partition("/"), array) for key, array in state.items())
    return {rest: array for (first, _, rest), array in pairs if first == name}


class Prover:
    """Raises a lower bound, in steps that are done a slice of time at once.

    It reports any wanted word that it meets below `upper`. Where that passes over a word, it has
    reported one that is as light. With `wants_all`, it has reported an image under a symmetry.
    """

    name: str  # in a checkpoint

    def __init__(self, problem: Problem, wants_all: bool) -> None:
        self.problem, self.wants_all = problem, wants_all
        self.lower = 1  # it has been through every lighter word
        self.tasks = NO_TASKS  # that the step has left
        self.work_done, self.work_expected = 0, 1.0  # of the step

    @property
    def work_left(self) -> float:
        """A guess, in the prover's own unit."""
        return max(self.work_expected - self.work_done, self.work_done / 8, 1)

    @property
    def share_done(self) -> float:
        return self.work_done / (self.work_done + self.work_left)

    def seconds_to_pass(self, lower: int) -> float:
        """Roughly, for one thread to take `self.lower` above that."""
        raise NotImplementedError

    def begin_step(self) -> None:
        raise NotImplementedError

    def advance(self, upper: int, seconds: float, run: Runner) -> list[Indices]:
        """Gives the columns of the words that it found. The step ends with its last task."""
        raise NotImplementedError

    def state(self) -> State:
        counts = np.array([self.lower, self.work_done, self.work_expected], np.float64)
        return {"counts": counts, "tasks": self.tasks}

    def restore(self, state: State) -> None:
        lower, done, self.work_expected = state["counts"].tolist()
        self.lower, self.work_done, self.tasks = int(lower), int(done), state["tasks"]
