"""Chooses a product's kernel and grid, from its shape alone."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from f2core.backends.gpu.plan.planner import divide_up, resident_blocks, rivals
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import Shape

# The copy engine takes signed 32-bit coordinates, so longer sides are cut into windows.
LONGEST_SIDE = 1 << 30
# Bands of the output that are in work together: see cuda/pipeline/tile_schedule.cuh.
GROUP_HEIGHT = 8

# Costs are in bit products on one multiprocessor, of which an H100 does 55 million a microsecond.
TASK_OVERHEAD_BITS = 512  # starting and storing a tile, as more depth
ZEROING_COST = 400e6  # the extra launch before slices of the depth add into the output


class ProductPlan(NamedTuple):
    kernel: str
    blocks: int
    steps: int  # of the depth, in each slice
    slices: int
    group_height: int


class ProductPlanner:
    """For one device. `plan` remembers its answers, which a small product has no time to find."""

    def __init__(self, facts: DeviceFacts, records: Mapping[str, KernelRecord]) -> None:
        self.facts = facts
        self.records = [r for r in records.values() if r.name.startswith("product_")]
        self.plan = functools.lru_cache(1024)(self._plan)

    def _plan(
        self, shape: Shape, family: str | None, clusters: bool, spared: int = 0
    ) -> ProductPlan:
        """One launch of a persistent kernel. No side is zero or above LONGEST_SIDE.

        It leaves `spared` multiprocessors free, or an eighth of them if that is fewer.
        """
        used = self.facts.multiprocessors - min(spared, self.facts.multiprocessors // 8)
        options = (
            option
            for record in rivals(self.records, family, clusters)
            if not 0 < record.most_steps * record.tile_depth < shape[1]
            for option in self._options(shape, record, used)
        )
        return min(options, key=lambda option: option[0])[1]

    def _options(
        self, shape: Shape, record: KernelRecord, multiprocessors: int
    ) -> list[tuple[float, ProductPlan]]:
        """The cost and the plan for each useful number of slices."""
        rows, depth, cols = shape
        tiles = divide_up(rows, record.tile_rows * record.cluster) * divide_up(
            cols, record.tile_cols
        )
        sharing = resident_blocks(record, self.facts)
        units = multiprocessors * sharing // record.cluster
        all_steps = divide_up(depth, record.tile_depth)
        if record.cluster > 1 and tiles <= units:
            return []  # pairs save traffic, which only matters once the device is full
        area = sharing * record.cost * record.tile_rows * record.tile_cols
        options = []
        # Past some waves of tiles, the idle part of the last one no longer matters.
        most_slices = min(all_steps, units, max(32 * units // tiles, 1))
        for steps in {divide_up(all_steps, slices) for slices in range(1, most_slices + 1)}:
            slices = divide_up(all_steps, steps)
            waves = divide_up(tiles * slices, units) + record.idle_waves
            cost = waves * area * (steps * record.tile_depth + TASK_OVERHEAD_BITS)
            blocks = min(tiles * slices, units) * record.cluster
            plan = ProductPlan(record.name, blocks, steps, slices, GROUP_HEIGHT)
            options.append((cost + ZEROING_COST * (slices > 1), plan))
        return options
