"""Many matrices of one shape. Times come from a rough count of the warps' instructions."""

from typing import TYPE_CHECKING

from f2core.backends.gpu.plan import batch_planner, rates, watchdog
from f2core.backends.operations import Estimate, Method, Refusal
from f2core.backends.operations.batch import Invert, Multiply, Rank, Rref, Solve, Transpose
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import B, limbs_per_row

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device
    from f2core.backends.gpu.runtime.memory import DeviceBlock

# Above these, the ordinary kernels are faster, even with a call for each member.
LARGEST_PRODUCT, DEEPEST_PRODUCT, LARGEST_TRANSPOSE = 1 << 31, 1 << 16, 1 << 23
_TOO_LARGE = Refusal("the members are too large for the batch kernels")

Elimination = Rank[B] | Rref[B] | Solve[B] | Invert[B]


def _in_one_launch(members: int, instructions: float, facts: DeviceFacts) -> Estimate:
    each = rates.instructions_seconds(instructions, facts)
    return Estimate(
        members * each, batch_planner.FEWEST_AT_A_TIME, watchdog.most_tasks(each, facts)
    )


def _elimination(op: Elimination[B], facts: DeviceFacts) -> Estimate | Refusal:
    rows, cols = op.shape
    plan = batch_planner.plan_members(rows, cols, inverts=isinstance(op, Invert))
    if plan is None:
        return _TOO_LARGE
    # A member has only one multiprocessor, so a few large ones end sooner one by one.
    alone = plan.instructions / rates.INSTRUCTIONS_PER_SECOND
    if plan.family == batch_planner.LARGE and alone > op.members * rates.elimination_seconds(
        rows, cols, facts
    ):
        return _TOO_LARGE
    return _in_one_launch(op.members, plan.instructions, facts)


def _product(op: Multiply[B], facts: DeviceFacts) -> Estimate | Refusal:
    rows, depth, cols = op.shape
    if rows * depth * max(cols, 64) > LARGEST_PRODUCT or depth > DEEPEST_PRODUCT:
        return _TOO_LARGE
    return _in_one_launch(op.members, rows * limbs_per_row(cols) * (depth + 16) / 6, facts)


def _transposition(op: Transpose[B], facts: DeviceFacts) -> Estimate | Refusal:
    rows, cols = op.shape
    if rows * cols > LARGEST_TRANSPOSE:
        return _TOO_LARGE
    return _in_one_launch(op.members, cols * (rows + 16) / 6, facts)


def _eliminate(device: "Device", op: "Elimination[DeviceBlock]") -> None:
    from f2core.backends.gpu.ops import batch

    batch.eliminate(device, op)


def _multiply(device: "Device", op: "Multiply[DeviceBlock]") -> None:
    device.write(device.streams().compute, "batch_multiply", op.c, op.a, op.b, op.shape[0])


def _transpose(device: "Device", op: "Transpose[DeviceBlock]") -> None:
    device.write(device.streams().compute, "batch_transpose", op.transposes, op.a)


METHODS = [
    Method(Rank, _elimination, _eliminate),
    Method(Rref, _elimination, _eliminate),
    Method(Solve, _elimination, _eliminate),
    Method(Invert, _elimination, _eliminate),
    Method(Multiply, _product, _multiply),
    Method(Transpose, _transposition, _transpose),
]
