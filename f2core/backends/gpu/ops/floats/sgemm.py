"""Queues the float32 product."""

from f2core.backends.gpu.ops.floats.call import Call, has_aligned_rows, view
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.float_planner import TRANSPOSING, SgemmLayout, SgemmPlan
from f2core.backends.gpu.plan.product_planner import GROUP_HEIGHT
from f2core.base.blocks import bands
from f2core.base.float_blocks import FloatBlock


def multiply(
    call: Call, c: FloatBlock, a: FloatBlock, b: FloatBlock, alpha: float, beta: float
) -> None:
    """c = alpha * a @ b + beta * c."""
    if 0 in c.shape:
        return
    if abs(c.strides[0]) < abs(c.strides[1]):  # the kernels store along rows
        c, a, b = c.T, b.T, a.T
    (rows, cols), depth = c.shape, b.shape[0]
    layout = SgemmLayout(has_aligned_rows(a.T), a.strides[1] == a.entry_bytes, has_aligned_rows(b))
    plan = call.planner.sgemm((rows, depth, cols), layout)
    for k_range in bands(depth, plan.pass_depth) or [range(0)]:
        left, right = a.T.row_window(k_range), b.row_window(k_range)
        _add_pass(call, plan, c, left, right, alpha, beta if k_range.start == 0 else 1.0)


def _add_pass(
    call: Call,
    plan: SgemmPlan,
    c: FloatBlock,
    at: FloatBlock,
    b: FloatBlock,
    alpha: float,
    beta: float,
) -> None:
    at, b = (
        at if plan.kernel == TRANSPOSING else call.with_aligned_rows(at),
        call.with_aligned_rows(b),
    )
    record, (rows, cols) = call.device.records[plan.kernel], c.shape
    launch = plan.kernel, plan.slices * planner.tile_blocks(rows, cols, record), view(at.T), view(b)
    walk = planner.divide_up(b.shape[0], plan.slices * record.tile_depth), plan.slices, GROUP_HEIGHT
    if plan.slices == 1:
        call.launch(*launch, view(c), alpha, beta, *walk)
        return
    slices = call.allocate((plan.slices * rows, cols), c.dtype)
    call.launch(*launch, view(slices.row_window(range(rows))), 1.0, 0.0, *walk)
    call.device.launch_over(
        call.stream, "sgemm_add_slices", rows * cols, view(c), view(slices), alpha, beta
    )
