"""Chooses a product's kernel, grid and Strassen depth, from its shape alone."""

import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

from f2core.gpu.catalogue import KernelRecord
from f2core.gpu.facts import DeviceFacts
from f2core.gpu.planner import divide_up, row_pitch

PAIRED, SINGLE, NARROW = "product_wgmma_paired", "product_wgmma_single", "product_wgmma_narrow"
MMA = "product_mma"

# The copy engine takes signed 32-bit coordinates, so longer sides are cut into windows.
LONGEST_SIDE = 1 << 30
# Bands of the output that are in work together: see cuda/pipeline/tile_schedule.cuh.
GROUP_HEIGHTS = {PAIRED: 8, SINGLE: 8, NARROW: 8, MMA: 16}

# Costs are in bit products on one multiprocessor, of which an H100 does 55 million a microsecond.
RELATIVE_COST = {PAIRED: 1.0, SINGLE: 1.05, NARROW: 1.6, MMA: 1.0}
TASK_OVERHEAD_BITS = 512  # starting and storing a tile, as more depth
ZEROING_COST = 400e6  # the extra launch before slices of the depth add into the output
LONGEST_DEPTH_IN_TURNS = 1024

# A level pays while the harmonic mean of its leaves' sides is this large: the sums move bytes in
# proportion to 1/rows + 1/depth + 1/cols of the work saved.
SMALLEST_LEAF = 12_000
# Leaves are whole tiles, and their rows are whole cache lines.
LEAF_GRANULES = (256, 1024, 256)
WORKSPACE_SHARE = 1.5  # of the three matrices together

Shape = tuple[int, int, int]  # rows, depth, cols


class ProductPlan(NamedTuple):
    kernel: str
    blocks: int
    steps: int  # of the depth, in each slice
    slices: int
    group_height: int
    take_turns: bool  # see cuda/pipeline/turns.cuh


class ProductPlanner:
    """For one card. `plan` remembers its answers, which a small product has no time to find."""

    def __init__(self, facts: DeviceFacts, records: Mapping[str, KernelRecord]) -> None:
        self.facts, self.records = facts, records
        self.plan = functools.lru_cache(1024)(self._plan)

    def _plan(self, shape: Shape, family: str | None, clusters: bool) -> ProductPlan:
        """One launch of a persistent kernel. No side is zero or above LONGEST_SIDE."""
        if family == "mma" or SINGLE not in self.records:
            kernels = [MMA]
        else:
            kernels = [SINGLE, NARROW, *([PAIRED] if clusters else [])]
        options = (
            option for name in kernels for option in self._options(shape, self.records[name])
        )
        return min(options, key=lambda option: option[0])[1]

    def _options(self, shape: Shape, record: KernelRecord) -> list[tuple[float, ProductPlan]]:
        """The cost and the plan for each useful number of slices."""
        rows, depth, cols = shape
        tiles = divide_up(rows, record.tile_rows * record.cluster) * divide_up(
            cols, record.tile_cols
        )
        units, all_steps = (
            self.facts.multiprocessors // record.cluster,
            divide_up(depth, record.tile_depth),
        )
        if record.cluster > 1 and tiles <= units:
            return []  # pairs save traffic, which only matters once the card is full
        area = RELATIVE_COST[record.name] * record.tile_rows * record.tile_cols
        options = []
        # Past some waves of tiles, the idle part of the last one no longer matters.
        most_slices = min(all_steps, units, max(32 * units // tiles, 1))
        for steps in {divide_up(all_steps, slices) for slices in range(1, most_slices + 1)}:
            slices = divide_up(all_steps, steps)
            waves = divide_up(tiles * slices, units)
            cost = waves * area * (steps * record.tile_depth + TASK_OVERHEAD_BITS)
            blocks = min(tiles * slices, units) * record.cluster
            in_turns = steps * record.tile_depth <= LONGEST_DEPTH_IN_TURNS
            plan = ProductPlan(
                record.name, blocks, steps, slices, GROUP_HEIGHTS[record.name], in_turns
            )
            options.append((cost + ZEROING_COST * (slices > 1), plan))
        return options


class StrassenPlan(NamedTuple):
    levels: int
    core: Shape  # the part that halves evenly. Plain products finish the ragged edges.
    fuses_transpose: bool
    workspace_bytes: int


def strassen_levels(shape: Shape) -> int:
    if min(shape) < SMALLEST_LEAF // 2:
        return 0
    side, levels = 3 / sum(1 / length for length in shape), 0
    room = min(length // granule for length, granule in zip(shape, LEAF_GRANULES, strict=True))
    while side >= SMALLEST_LEAF << (levels + 1) and room >> (levels + 1):
        levels += 1
    return levels


def plan_strassen(shape: Shape, levels: int, b_transposed: bool) -> StrassenPlan:
    transpose_bytes = 0 if b_transposed else matrix_bytes(shape[2], shape[1])
    if levels == 0:
        return StrassenPlan(0, shape, False, transpose_bytes)
    rows, depth, cols = (n - n % (g << levels) for n, g in zip(shape, LEAF_GRANULES, strict=True))
    fuses = not b_transposed and (rows, depth, cols) == shape  # the edges need all of b.T
    # Each level holds four quarters' worth of sums for each operand.
    size = sum(4 * matrix_bytes((rows + cols) >> i, depth >> i) for i in range(1, levels + 1))
    size += 3 * matrix_bytes(cols // 2, depth // 2) if fuses else transpose_bytes
    return StrassenPlan(levels, (rows, depth, cols), fuses, size)


def matrix_bytes(rows: int, cols: int) -> int:
    return 8 * rows * row_pitch(cols)


def workspace_limit(shape: Shape, available: int) -> int:
    rows, depth, cols = shape
    operands = (rows * depth + depth * cols + rows * cols) // 8
    return min(available, int(WORKSPACE_SHARE * operands))


def fit_strassen(shape: Shape, b_transposed: bool, limit: int) -> tuple[Shape, StrassenPlan | None]:
    """The largest pieces to cut a product into whose workspace fits, and the plan for one.

    The first level takes most of the workspace, so a shortage costs levels at the top.
    """
    whole = shape
    while levels := strassen_levels(shape):
        if _most_workspace(whole, shape, b_transposed) <= limit:
            return shape, plan_strassen(shape, levels, b_transposed)
        longest = shape.index(max(shape))
        length, granule = shape[longest], LEAF_GRANULES[longest] << levels
        half = divide_up(length, 2 * granule) * granule if length > granule else length // 2
        rows, depth, cols = (half if axis == longest else n for axis, n in enumerate(shape))
        shape = rows, depth, cols
    return shape, None


def _most_workspace(whole: Shape, piece: Shape, b_transposed: bool) -> int:
    """A piece at an edge is smaller, but may need more, since it cannot fuse the transpose."""
    rows, depth, cols = ({side, n % side or side} for n, side in zip(whole, piece, strict=True))
    shapes = itertools.product(rows, depth, cols)
    return max(plan_strassen(s, strassen_levels(s), b_transposed).workspace_bytes for s in shapes)
