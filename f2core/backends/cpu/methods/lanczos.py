"""A step of block Lanczos, as ordinary products."""

from typing import NamedTuple

import numpy as np

from f2core.backends import cpu
from f2core.backends.cpu import BACKEND, Engine
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.lanczos import WIDTH, Recur
from f2core.base.blocks import HostBlock, Limbs

LONG_PRODUCTS = 4
_IDENTITY = BACKEND.identity(WIDTH).limbs


class _Factors(NamedTuple):
    rank: int
    selected: Limbs  # the diagonal of d, as one row
    c_transposed: Limbs
    d_t: Limbs
    w: Limbs
    gain: Limbs  # W vᵀ r


def _estimate(op: Recur[HostBlock], engine: Engine) -> Estimate:
    return Estimate(cpu.estimate_dense_seconds(LONG_PRODUCTS * op.v.rows * WIDTH**2))


def _run(engine: Engine, op: Recur[HostBlock]) -> None:
    v, p, eav = op.v, op.p, op.eav
    rank, selected, c_transposed, d_t, w, gain = _factors(op.grams.limbs, op.overlaps.limbs)
    op.ranks.limbs[0] = int(op.ranks.limbs[0, 0]) + rank, rank
    if rank == 0:
        return

    def multiply(target: HostBlock, a: HostBlock, b: Limbs, b_transposed: bool, adds: bool) -> None:
        BACKEND.multiply(target, a, HostBlock(b, WIDTH), b_transposed=b_transposed, accumulate=adds)

    def keep(block: HostBlock, columns: Limbs) -> None:
        if rank < WIDTH:
            BACKEND.intersect(block, block, HostBlock(columns, WIDTH).first_row_repeated(v.rows))

    keep(eav, selected)
    multiply(eav, v, c_transposed, True, True)
    multiply(eav, p, d_t, True, True)
    keep(p, ~selected)
    multiply(p, v, w, False, rank < WIDTH)
    multiply(op.x, v, gain, False, True)
    BACKEND.copy(v, eav)


def _factors(grams: Limbs, overlaps: Limbs) -> _Factors:
    """It brings the overlaps up to date too."""
    (t, u), (of_v, of_p, unused) = np.split(grams, 2), np.split(overlaps, [WIDTH, 2 * WIDTH])
    pivots = cpu.rref(HostBlock(t, WIDTH), False)[1]
    rows = np.zeros((WIDTH, 1), bool)
    rows[pivots] = True
    columns = np.packbits(rows, bitorder="little").view(np.uint64)[None]
    # In a symmetric matrix, a basis of the columns meets the same rows in an invertible square.
    d_t, others = t * rows, _IDENTITY * ~rows
    w = cpu.invert(HostBlock(d_t & columns | others, WIDTH), False)[0].limbs ^ others
    c_transposed = _product(np.where(rows, u, t), w) ^ others
    gain = _product(w, of_v)
    # A v is orthogonal to every column of the first v that an earlier step has selected.
    of_v[:] = d_t & unused ^ _product(c_transposed, of_v) ^ _product(d_t, of_p)
    of_p[:] = of_p * ~rows ^ gain
    unused &= ~columns
    return _Factors(len(pivots), columns, c_transposed, d_t, w, gain)


def _product(a: Limbs, b: Limbs) -> Limbs:
    return cpu.product(HostBlock(a, WIDTH), HostBlock(b, WIDTH), False).limbs


METHODS = [Method(Recur, _estimate, _run)]
