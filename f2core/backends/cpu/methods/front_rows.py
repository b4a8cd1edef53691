"""The square of a step, in `native/in_order`."""

import numpy as np

from f2core.backends import cpu
from f2core.backends.cpu import BACKEND, Engine, in_order
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.front_rows import SPARE_ROWS, FrontStep, PairRows, Triangularize
from f2core.backends.protocol import cloned, transposed
from f2core.base.blocks import HostBlock

SECONDS = 500e-6


def _estimate(op: FrontStep[HostBlock], engine: Engine) -> Estimate:
    return Estimate(SECONDS)


def _triangularize(engine: Engine, op: Triangularize[HostBlock]) -> None:
    square = cloned(BACKEND, op.front.column_window(op.columns.start, op.columns.stop))
    if op.tally.limbs[0, 0] != op.number or not (found := in_order.triangularize(square)):
        op.lower_inverse.limbs[:] = 0
        BACKEND.copy(op.upper_inverse, BACKEND.identity(square.cols))
        op.sources.limbs[0] = np.arange(square.rows)
        return
    transform, sources = found
    BACKEND.copy(op.upper_inverse, cpu.invert(cpu.product(transform, square, False), False)[0])
    columns = HostBlock(transposed(BACKEND, transform).limbs[sources[: square.cols]], square.cols)
    BACKEND.transpose(op.lower_inverse, columns)
    BACKEND.gather_rows(op.front, cloned(BACKEND, op.front), sources)
    op.sources.limbs[0] = sources
    op.tally.limbs += 1


def _pair_rows(engine: Engine, op: PairRows[HostBlock]) -> None:
    gram, paired = transposed(BACKEND, op.crossed), op.crossed.rows - SPARE_ROWS
    gram.limbs ^= op.crossed.limbs
    transform, sources, pairs = in_order.pair_rows(gram, gram.rows, paired // 2)
    # A seeker without a partner would follow the pairs, and be earlier than their last seeker.
    is_complete = 2 * pairs == paired and sources[paired] > sources[pairs - 1]
    if is_complete and op.tally.limbs[0, 0] == op.number:
        op.transform.limbs[:] = np.roll(transform.limbs, SPARE_ROWS, axis=0)
        op.tally.limbs += 1
    else:
        op.transform.limbs[:] = 0
        op.transform.limbs[:SPARE_ROWS] = BACKEND.identity(gram.rows).limbs[paired:]


METHODS = [
    Method(Triangularize, _estimate, _triangularize),
    Method(PairRows, _estimate, _pair_rows),
]
