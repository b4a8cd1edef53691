"""The float32 product on tensor cores. See cuda/common/split_layout.cuh."""

from f2core.backends.gpu.ops.floats.recipe import Recipe, view
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.float_planner import RANGE_BYTES, TensorPlan
from f2core.backends.gpu.plan.product_planner import GROUP_HEIGHT
from f2core.base.blocks import bands
from f2core.base.float_blocks import FloatBlock

Split = tuple[int, int]  # the addresses of an operand's units, and of their ranges


def add_pass(
    recipe: Recipe,
    plan: TensorPlan,
    c: FloatBlock,
    a: FloatBlock,
    b: FloatBlock,
    alpha: float,
    beta: float,
) -> None:
    """The smaller operand is split whole, and the other a band at a time."""
    cuts_a = c.shape[0] >= c.shape[1]
    whole = _split(recipe, b.T if cuts_a else a)
    for band in bands(max(c.shape), plan.band_lines):
        with recipe.temporaries():
            if cuts_a:
                target, left, right = c.row_window(band), a.row_window(band), b
                splits = _split(recipe, left), whole
            else:
                target, left, right = c.column_window(band), a, b.column_window(band)
                splits = whole, _split(recipe, right.T)
            (a_units, a_ranges), (b_units, b_ranges) = splits
            record = recipe.device.records[plan.kernel]
            rows, cols = target.shape
            tiles = planner.tile_blocks(rows, cols, record)
            steps = planner.divide_up(b.shape[0], record.tile_depth)
            task = a_ranges, b_ranges, view(target), alpha, beta, steps, GROUP_HEIGHT
            blocks = min(tiles, recipe.device.facts.multiprocessors)
            recipe.launch(plan.kernel, blocks, a_units, b_units, *task)
            recipe.launch("sgemm_extremes", tiles, view(left), view(right), *task)


def _split(recipe: Recipe, lines: FloatBlock) -> Split:
    (rows, depth), record = lines.shape, recipe.device.records["sgemm_split"]
    count = planner.tile_blocks(rows, depth, record)
    split = recipe.reserve(count * record.tile_depth), recipe.reserve(count * RANGE_BYTES)
    recipe.launch(record.name, count, *split, view(lines))
    return split
