"""Chooses the kernel and grid of a floating-point product, from its shape and layout alone."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from f2core.backends.gpu.plan import rates, watchdog
from f2core.backends.gpu.plan.planner import divide_up, resident_blocks, rivals, tile_blocks
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import Shape, bands
from f2core.base.float_blocks import CHUNK_BYTES

LINE_BYTES = 128
RANGE_BYTES = 8  # an ExponentRange: see cuda/common/split_layout.cuh

# A sparse product's times on an H100. A step is 128 bytes of the depth.
STEP_SECONDS_AN_ENTRY = 0.45e-6 / (128 * 256)  # of a tile, for a kernel whose cost is 1
TILE_OVERHEAD_STEPS, STEP_HALVES = 2, 64  # a half is 16 bits
ROW_STEP_SECONDS = 72 / 3e12  # to read it from memory
ADDING_SECONDS, ADDED_ENTRY_SECONDS = 3e-6, 4 / 3e12
MOST_SPARSE_SLICES = 32
ADDING_TILE_COLS = 16  # kCanAddSlices in sparse_wgmma.cu
LARGEST_CLUSTER = 8  # CUDA's portable limit
# A product that reads A in less than this is bound by the host: in a layer, and in any other call.
LAYER_HOST_SECONDS, CALL_HOST_SECONDS = 15e-6, 30e-6

TRANSPOSING = "sgemm_transposing"
# SGEMM's costs are in multiply-adds on one multiprocessor, of which an H100 does 0.2 million a µs.
LAUNCH_COST, MOVED_BYTE_COST = 2e6, 0.07
TILE_OVERHEAD_DEPTH = 48  # starting and storing a tile
FEWEST_BUSY_THREADS, IDLE_COST = 256, 1.25
EXTREMES_COST = 2.0  # a guess for sgemm_extremes, which has no rivals and so no rating
SLICE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256, 512)
# The rounding error of a running sum grows with the root of its length. At this one it is 1.6e-6.
LONGEST_SUM = 8192
SMALL_TEMPORARY_BYTES = 1 << 20


class SparsePlan(NamedTuple):
    kernel: str
    blocks: int
    slices: int = 1


class TensorPlan(NamedTuple):
    kernel: str
    pass_depth: int
    band_lines: int
    temporary_bytes: int


class SgemmPlan(NamedTuple):
    cost: float
    kernel: str
    pass_depth: int  # each pass makes its own copies, and adds to the output
    slices: int  # of a pass's depth, which run side by side and are added afterwards
    temporary_bytes: int


class SgemmLayout(NamedTuple):
    """Which operands the kernels can read where they lie."""

    a_by_cols: bool
    a_by_rows: bool  # at any alignment, for the transposing kernel
    b_by_rows: bool


def padded_pitch(row_bytes: int) -> int:
    """Whole chunks, or whole cache lines where that wastes little."""
    granule = LINE_BYTES if row_bytes > 32 * LINE_BYTES else CHUNK_BYTES
    return divide_up(row_bytes, granule) * granule


class FloatPlanner:
    """For one device. The same question always gets the same answer, so a call repeats its bits."""

    def __init__(self, facts: DeviceFacts, records: Mapping[str, KernelRecord]) -> None:
        self.facts, self.records = facts, records

    def sparse(self, shape: Shape, form: str, family: str | None, clusters: bool) -> SparsePlan:
        """`form` is B's type and layout, as the kernels' names end."""
        kernels = [r for r in self.records.values() if r.family and r.name.endswith(f"_{form}")]
        kernels = [r for r in kernels if family in (None, r.family)]
        # The most widely used kernel serves a family that has none, such as int8. If an old nvcc
        # has left that out, asking for it raises the reason.
        kernels = rivals(kernels, family, clusters) or [self.records[f"sparse_mma_{form}"]]
        return min(option for r in kernels for option in self._sparse_options(shape, r))[1]

    def sparse_plan(self, shape: Shape, record: KernelRecord, slices: int) -> SparsePlan:
        """With fewer slices, if some would be empty."""
        (rows, depth, cols), cluster = shape, record.cluster
        steps = divide_up(depth, record.tile_depth)
        slices = divide_up(steps, divide_up(steps, slices))
        blocks = tile_blocks(divide_up(rows, cluster), cols, record) * cluster * slices
        if record.takes_tensor_maps:  # then its grid is persistent
            room = self.facts.multiprocessors * resident_blocks(record, self.facts)
            blocks = min(blocks, room // cluster * cluster)
        return SparsePlan(record.name, blocks, slices)

    def adds_slices(self, shape: Shape, plan: SparsePlan, host_seconds: float) -> bool:
        """Whether a cluster for each tile should add its slices itself, which gives the same bits.

        That saves the host a launch, but is up to a sixth slower on the GPU.
        """
        (rows, depth, cols), record = shape, self.records[plan.kernel]
        return (
            record.takes_tensor_maps
            and rows * divide_up(depth, record.tile_depth) * ROW_STEP_SECONDS < host_seconds
            and cols <= record.tile_cols == ADDING_TILE_COLS
            and plan.slices <= LARGEST_CLUSTER
            and plan.blocks == tile_blocks(rows, cols, record) * plan.slices
        )

    def sparse_bands(self, shape: Shape, record: KernelRecord) -> list[range]:
        """The columns that each launch takes. A's layout allows no window of its rows.

        The narrowest band is one pass over A.
        """
        rows, depth, cols = shape
        area = divide_up(rows, record.tile_rows) * record.tile_rows * record.tile_cols
        volume = area * divide_up(depth, record.tile_depth) * STEP_HALVES
        seconds = record.cost * volume / (rates.SLOWEST_SPARSE_RATE * self.facts.multiprocessors)
        return bands(cols, watchdog.most_tasks(seconds, self.facts) * record.tile_cols)

    def sgemm_windows(self, shape: Shape, record: KernelRecord) -> list[tuple[range, range]]:
        """Of the output, for each launch. No entry's sum depends on the window that it is in."""
        rows, depth, cols = shape
        volume = record.tile_rows * record.tile_cols * (depth + TILE_OVERHEAD_DEPTH)
        seconds = (record.cost or EXTREMES_COST) * volume / rates.SLOWEST_SGEMM_RATE
        return watchdog.windows(rows, cols, record, seconds, self.facts)

    def _sparse_options(
        self, shape: Shape, record: KernelRecord
    ) -> Iterator[tuple[float, SparsePlan]]:
        (rows, depth, cols), units = shape, self.facts.multiprocessors // record.cluster
        tiles = tile_blocks(divide_up(rows, record.cluster), cols, record)
        steps = divide_up(depth, record.tile_depth)
        for wanted in range(1, MOST_SPARSE_SLICES + 1):
            plan = self.sparse_plan(shape, record, wanted)
            waves = divide_up(tiles * plan.slices, units)
            cost = waves * (divide_up(steps, plan.slices) + TILE_OVERHEAD_STEPS) * record.cost
            cost *= record.tile_rows * record.tile_cols * STEP_SECONDS_AN_ENTRY
            cost = math.hypot(cost, rows * steps * ROW_STEP_SECONDS)  # they overlap, but not wholly
            if plan.slices > 1:
                cost += ADDING_SECONDS + plan.slices * rows * cols * ADDED_ENTRY_SECONDS
            yield cost, plan

    def tensor_sgemm(self, shape: Shape, family: str | None, fma: SgemmPlan) -> TensorPlan | None:
        """None without the kernel, or for a product so thin that `fma` is much the better."""
        (rows, depth, cols), record = shape, self.records.get("sgemm_tensor")
        if record is None or family not in (None, record.family) or not depth:
            return None
        passes = divide_up(depth, LONGEST_SUM)
        steps = divide_up(depth, passes * record.tile_depth)
        whole, cut = sorted(divide_up(side, record.tile_rows) for side in (rows, cols))
        panel_bytes = steps * (self.records["sgemm_split"].tile_depth + RANGE_BYTES)
        allowance = max(6 * depth * (rows + cols), SMALL_TEMPORARY_BYTES) - 4 * LINE_BYTES
        if (room := allowance // panel_bytes - whole) < 1:
            return None
        band = divide_up(cut, bands := divide_up(cut, room))
        waves = bands * divide_up(band * whole, self.facts.multiprocessors)
        cost = record.cost * waves * record.tile_rows * record.tile_cols * steps * record.tile_depth
        cost += 2 * (whole + cut) * panel_bytes * MOVED_BYTE_COST
        if passes * cost > 2 * fma.cost:
            return None
        size = (whole + band) * panel_bytes
        return TensorPlan(record.name, steps * record.tile_depth, band * record.tile_rows, size)

    def sgemm(self, shape: Shape, layout: SgemmLayout) -> SgemmPlan:
        """The output is not empty. Temporaries take no more than the operands do."""
        kernels = [name for name, record in self.records.items() if record.family == "fma"]
        kernels = [name for name in kernels if name != TRANSPOSING or layout.a_by_rows]
        return min(
            option for name in kernels for option in self._sgemm_options(shape, layout, name)
        )

    def _sgemm_options(self, shape: Shape, layout: SgemmLayout, kernel: str) -> Iterator[SgemmPlan]:
        (rows, depth, cols), record = shape, self.records[kernel]
        copied = [rows] * (kernel != TRANSPOSING and not layout.a_by_cols) + [cols] * (
            not layout.b_by_rows
        )
        line_bytes = sum(padded_pitch(4 * side) for side in copied)
        allowance = max(4 * depth * (rows + cols), SMALL_TEMPORARY_BYTES)
        for slices in SLICE_COUNTS:
            partial_bytes = rows * padded_pitch(4 * cols) * slices * (slices > 1)
            deepest = min(slices * LONGEST_SUM, (allowance - partial_bytes) // max(line_bytes, 1))
            if slices > 1 and min(deepest, depth) < slices * record.tile_depth:
                return
            passes = max(divide_up(depth, max(deepest, 1)), 1)
            pass_depth = max(divide_up(depth, passes), 1)
            blocks = divide_up(tile_blocks(rows, cols, record) * slices, self.facts.multiprocessors)
            threads = min(blocks, resident_blocks(record, self.facts)) * record.threads
            cost = record.cost * (IDLE_COST if threads < FEWEST_BUSY_THREADS else 1)
            cost *= blocks * record.tile_rows * record.tile_cols
            cost *= pass_depth / slices + TILE_OVERHEAD_DEPTH
            size = pass_depth * line_bytes + partial_bytes
            cost += 2 * size * MOVED_BYTE_COST + (1 + len(copied) + (slices > 1)) * LAUNCH_COST
            yield SgemmPlan(passes * cost, kernel, pass_depth, slices, size)
