"""Permutations of the columns that keep a problem's wanted words. Each is checked before use."""

import numpy as np

from f2core.algebra import linalg, stacking
from f2core.backends.cpu import graphs
from f2core.backends.operations.exhaustive import Items
from f2core.base.blocks import Indices
from f2core.codes.distance.problem import Problem, row_keys

# A search is not begun with less time than this, for each one in the checks and in all.
LEAST_SECONDS_A_ONE, LEAST_SECONDS = 0.4e-6, 1e-3
RETRY_GROWTH = 3


class Effort:
    """A search that has run out of time is tried again once it can have much more."""

    def __init__(self, problem: Problem) -> None:
        self._least = LEAST_SECONDS + LEAST_SECONDS_A_ONE * problem.checks.count_nonzero()

    def is_enough(self, seconds: float) -> bool:
        return seconds >= self._least

    def note(self, seconds: float, is_complete: bool) -> None:
        self._least = np.inf if is_complete else RETRY_GROWTH * seconds


class Symmetry:
    """The group that has been found so far. It only grows."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._effort = problem, Effort(problem)
        self.generators: Items = np.empty((0, problem.cols), np.int32)

    def seek(self, seconds: float) -> None:
        if not self._effort.is_enough(seconds):
            return
        candidates, is_complete = graphs.symmetries(self._problem.lists, seconds)
        self._effort.note(seconds, is_complete)
        known = {*map(bytes, self.generators)}
        new = [
            images
            for images in candidates
            if bytes(images) not in known and maps_words(images, self._problem, self._problem)
        ]
        if new:
            self.generators = np.vstack([self.generators, *new])


def orbit_labels(generators: Items) -> Indices:
    """For each column, the first of its orbit."""
    cols = generators.shape[1]
    firsts, members = graphs.orbits(np.arange(cols, dtype=np.int32)[:, None], generators, cols)
    labels = np.empty(cols, np.int64)
    labels[members[:, 0]] = firsts
    return labels


def are_equivalent(a: Problem, b: Problem, effort: Effort, seconds: float) -> bool:
    """Whether a permutation is found that maps the wanted words of one onto those of the other."""
    is_alike = (a.cols, len(a.reduced), len(a.independent)) == (
        b.cols,
        len(b.reduced),
        len(b.independent),
    )
    if not (is_alike and effort.is_enough(seconds)):
        return False
    candidates, is_complete = graphs.isomorphisms(a.lists, b.lists, seconds)
    effort.note(seconds, is_complete)
    return any(
        maps_words(images, a, b) for images in [np.arange(a.cols, dtype=np.int32), *candidates]
    )


def maps_words(images: Items, source: Problem, target: Problem) -> bool:
    """Whether moving each column j to `images[j]` turns the one's wanted words into the other's.

    It does if the checks become the same rows, and the logicals span the same space with them.
    """
    if not np.array_equal(np.sort(images), np.arange(target.cols)):
        return False
    ours, theirs = row_keys(source.distinct_checks), row_keys(target.distinct_checks[:, images])
    if not np.array_equal(np.sort(ours), np.sort(theirs)):
        return False
    moved = target.independent[:, images]
    residues = moved + moved[:, source.pivots] @ source.reduced
    both = stacking.vstack([source.independent, residues])
    return linalg.rank(both) == len(moved) == len(source.independent)
