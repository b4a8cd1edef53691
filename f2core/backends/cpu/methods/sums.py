"""Weighing sums of rows, in `native/proofs`."""

import numpy as np

from f2core.backends.cpu import Engine, thread_count
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.exhaustive import Items
from f2core.backends.operations.sums import TILE, CountSums, FindLightSums, WeighSums
from f2core.base.blocks import limbs_per_row

LIMB_SECONDS, ROUND_SECONDS = 0.3e-9, 0.02


def sum_seconds(cols: int) -> float:
    """On one thread."""
    return LIMB_SECONDS * (limbs_per_row(cols) + 0.5)


def _estimate(op: WeighSums, engine: Engine) -> Estimate:
    sums = op.work * op.sums.sums / op.sums.tiles
    return Estimate(sums * sum_seconds(op.sums.rows.cols) / thread_count())


def _round_size(op: WeighSums) -> int:
    return thread_count() * (int(ROUND_SECONDS / TILE**2 / sum_seconds(op.sums.rows.cols)) + 1)


def _find(engine: Engine, op: FindLightSums) -> None:
    rows, rectangles, binomials = op.sums[:3]
    problem = rows.limbs, rows.cols, op.tags.limbs, rectangles, binomials

    def weigh(first: int, end: int, room: int) -> tuple[int, Items]:
        found = np.empty((room, op.terms), np.int32)
        count = engine.find_light_sums(*problem, first, end, op.bound, found.ravel(), op.terms)
        return count, found[:count].copy()

    op.find(_round_size(op), weigh)


def _count(engine: Engine, op: CountSums) -> None:
    rows, rectangles, binomials = op.sums[:3]
    totals = np.zeros(rows.cols + 1, np.int64)

    def play(first: int, end: int) -> bool:
        engine.count_sums(rows.limbs, rows.cols, rectangles, binomials, first, end, totals)
        return True

    tasks, done = op.in_rounds(_round_size(op), play)
    op.outcome.settle(tasks, totals, done)


METHODS = [Method(FindLightSums, _estimate, _find), Method(CountSums, _estimate, _count)]
