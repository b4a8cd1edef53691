"""Exhaustive searches, which run a slice of time at once. They are too long for a single call."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.operations import Operation

Items = NDArray[np.int32]
Tasks = NDArray[np.signedinteger[Any]]  # a row for each. They can be done in any order, anywhere.


@dataclass
class Outcome:
    tasks: Tasks = field(init=False)  # that are left
    found: NDArray[np.signedinteger[Any]] = field(init=False)
    work: int = field(init=False)

    def settle(self, tasks: Tasks, found: NDArray[np.signedinteger[Any]], work: int) -> None:
        self.tasks, self.found, self.work = tasks, found, work


@dataclass(frozen=True)
class Exhaust(Operation):
    """It always makes some progress. Until it ends it changes nothing, so it can be repeated."""

    tasks: Tasks
    seconds: float
    work: float  # that the tasks are expected to hold
    outcome: Outcome

    def divided(self, tasks: Tasks, parts: int) -> list[Tasks]:
        """The same work, in up to so many parts."""
        return [tasks[part::parts].copy() for part in range(min(parts, len(tasks)))]
