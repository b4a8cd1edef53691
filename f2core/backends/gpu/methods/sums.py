"""Weighing sums of rows, on the tensor cores."""

from typing import TYPE_CHECKING

from f2core.backends.gpu.plan import proof_planner, rates
from f2core.backends.operations import Estimate, Method, Refusal
from f2core.backends.operations.sums import CountSums, FindLightSums, WeighSums
from f2core.backends.protocol import DeviceFacts

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device

CALL_SECONDS = 5 * rates.ROUND_TRIP_SECONDS


def _estimate(op: WeighSums, facts: DeviceFacts) -> Estimate | Refusal:
    cols, most = op.sums.rows.cols, proof_planner.MOST_SUM_COLUMNS
    if cols > most:
        return Refusal(f"a GPU weighs sums of at most {most} columns, not {cols}: use the CPU")
    each = proof_planner.tile_seconds(cols, isinstance(op, CountSums), facts)
    return Estimate(CALL_SECONDS + max(op.work, facts.multiprocessors) * each)


def _find(device: "Device", op: FindLightSums) -> None:
    from f2core.backends.gpu.ops import sums

    sums.find_light(device, op)


def _count(device: "Device", op: CountSums) -> None:
    from f2core.backends.gpu.ops import sums

    sums.count(device, op)


METHODS = [Method(FindLightSums, _estimate, _find), Method(CountSums, _estimate, _count)]
