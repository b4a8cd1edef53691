"""The calls in `native/proofs` that study a Tanner graph. `checks` lists each column's checks."""

import numpy as np

from f2core.backends.cpu import _engine
from f2core.backends.operations.exhaustive import Items
from f2core.base.blocks import HostBlock, Indices
from f2core.base.sparse_rows import SparseRows

VISIT_SECONDS = 1.5e-9  # of a search for permutations
LONGEST_SECONDS = 1e6


def sectors(checks: SparseRows, tags: HostBlock) -> Indices:
    """A label for the sector of each pure column, and -1 for the others: see `sectors.hpp`."""
    labels = np.empty(checks.rows, np.int64)
    _engine().find_sectors(labels, *checks, tags.limbs)
    return labels


def shortest_cycle(checks: SparseRows, logicals: HostBlock, roots: Items) -> Items:
    """The columns of a wanted word that is no heavier than any through a root, if there is one."""
    return np.frombuffer(_engine().shortest_cycle(*checks, logicals.limbs, roots), np.int32)


def symmetries(checks: SparseRows, seconds: float) -> tuple[Items, bool]:
    """Candidates in rows, and whether the search came to its end."""
    images, is_complete = _engine().find_symmetries(*checks, _work(seconds))
    return np.frombuffer(images, np.int32).reshape(-1, checks.rows), is_complete


def isomorphisms(checks: SparseRows, others: SparseRows, seconds: float) -> tuple[Items, bool]:
    """At most one candidate, and whether the search came to its end."""
    images, is_complete = _engine().find_isomorphism(*checks, *others, _work(seconds))
    return np.frombuffer(images, np.int32).reshape(-1, checks.rows), is_complete


def orbits(sets: Items, generators: Items, most: int) -> tuple[Items, Items]:
    """For each distinct image of the rows: the first row that has it, and its sorted columns.

    If more than `most` come back, some may be missing.
    """
    size, flat = sets.shape[1], np.ascontiguousarray(sets, np.int32).ravel()
    found = _engine().find_orbits(flat, size, generators.ravel(), generators.shape[1], most)
    rows = np.frombuffer(found, np.int32).reshape(-1, 1 + size)
    return rows[:, 0], rows[:, 1:]


def _work(seconds: float) -> int:
    return int(min(seconds, LONGEST_SECONDS) / VISIT_SECONDS)
