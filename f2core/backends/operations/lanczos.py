"""The recurrence of block Lanczos.

It is Thomé's variant of Montgomery's, with a preconditioner E. For symmetric A and E it solves
A x = r with three blocks of vectors, from v = E r and p = x = 0:

    T = vᵀ A v    U = (A v)ᵀ E (A v)
    d selects the first basis of T's columns, and W inverts T on them

    v' = E A v d + v c + p T d,  where c = W (U d + T (1 + d)) + (1 + d)
    p' = p (1 + d) + v W
    x' = x + v W vᵀ r

The run ends when T is zero. Any further step then changes nothing, so steps can be queued ahead.
"""

from dataclasses import dataclass
from typing import Generic

from f2core.backends.operations import Operation
from f2core.base.blocks import B

WIDTH = 256  # the vectors in a block. A checkpoint depends on it.
OVERLAP_ROWS = 2 * WIDTH + 1


@dataclass(frozen=True)
class Recur(Operation, Generic[B]):
    """One step, in place. Every block but `ranks` has WIDTH columns."""

    grams: B  # T above U
    # vᵀ r, pᵀ r, and a row that marks the columns that no step has selected yet. They follow from
    # the recurrence, which saves a long inner product in each step.
    overlaps: B
    ranks: B  # two limbs: the sum of the ranks of T so far, and the last of them
    eav: B  # it is kept only if T is zero
    v: B
    p: B
    x: B
