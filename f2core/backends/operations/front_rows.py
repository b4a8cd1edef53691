"""The small square that decides a step of a PLU, or of a symplectic basis.

Steps are queued before it is known whether the last one has succeeded. One that fails, or comes
after a failure, gives results that leave the matrix as it is.
"""

from dataclasses import dataclass
from typing import Generic

from f2core.backends.operations import Operation
from f2core.base.blocks import B

# A step takes a multiple of 128 rows, where every product can start. Its front has the spare rows
# too. cuda/kernels/front_rows.cu has the same two numbers.
LONGEST_STEP, SPARE_ROWS = 512, 32


@dataclass(frozen=True)
class FrontStep(Operation, Generic[B]):
    number: int
    tally: B  # one limb, which counts the steps that have succeeded


@dataclass(frozen=True)
class Triangularize(FrontStep[B]):
    """Takes each column's pivot from the earliest row that can give it, and moves those to the top.

    The top of the front is then L @ U in these columns. A failure gives 0 and 1 for their inverses.
    """

    front: B
    columns: range
    lower_inverse: B
    upper_inverse: B
    sources: B  # one row, with a limb for the old number of each row of the front


@dataclass(frozen=True)
class PairRows(FrontStep[B]):
    """Pairs all but the spare rows. Each in turn takes the first row that it pairs with.

    The transform gives the rows that are left over, then the seekers, and then their partners.
    After a failure, it gives the front's last rows and then zeros.
    """

    crossed: B  # x @ z.T of the front's rows [x | z]
    transform: B
