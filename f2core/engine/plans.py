"""How work on host matrices would go through a GPU. Every function here is pure."""

from typing import NamedTuple

from f2core.backends.gpu.plan import offload_planner, planner, rates
from f2core.backends.protocol import DeviceFacts, TilePlan
from f2core.base.blocks import Shape

# Below this size, asking the driver for the free memory costs more time than it can save.
SMALLEST_MEASURED_BYTES = 512 << 20
# A matrix this many times as tall as it is wide is streamed by rows, and any other by columns.
TALL_RATIO = 4


class GpuState(NamedTuple):
    facts: DeviceFacts
    available: int | None = None  # bytes. None if the work is so small that nobody has asked.
    may_hold_whole: bool = True  # False after an attempt without streaming has run out of memory

    def can_hold(self, size: int) -> bool:
        return self.may_hold_whole and (self.available is None or size <= self.available)


class Plan(NamedTuple):
    seconds: float
    on_demand: bool = False  # the CPU's method gives better results
    # How streamed work is cut: a product into tiles, and an elimination by rows or by columns.
    tiles: TilePlan | None = None
    band_rows: int = 0
    block_cols: int = 0

    @property
    def is_streamed(self) -> bool:
        return bool(self.tiles or self.band_rows or self.block_cols)


def product_bytes(shape: Shape, facts: DeviceFacts) -> int:
    """This and the next two give the device memory that the work takes if it is not streamed."""
    return offload_planner.banded_bytes(shape, facts)


def power_bytes(size: int) -> int:
    """The base, the result so far, its transpose, and the next."""
    return 4 * planner.matrix_bytes(size, size)


def elimination_bytes(rows: int, cols: int) -> int:
    return offload_planner.resident_bytes(rows, cols)


def product(shape: Shape, gpu: GpuState, *, b_transposed: bool, is_pinnable: bool) -> Plan:
    """`is_pinnable` says that every matrix is contiguous, and is small or can be pinned."""
    in_bands = Plan(rates.products_seconds(shape, 1, gpu.facts))
    if gpu.available is None or 0 in shape:
        return in_bands
    tiles = offload_planner.plan_tiles(shape, b_transposed, gpu.available, gpu.facts)
    bands_are_faster = offload_planner.banded_seconds(shape, gpu.facts) <= tiles.seconds
    if is_pinnable and gpu.can_hold(product_bytes(shape, gpu.facts)) and bands_are_faster:
        return in_bands
    # If no tile fits, the GPU is still tried, so that the user gets its out-of-memory message.
    seconds = tiles.seconds if tiles.device_bytes <= gpu.available else in_bands.seconds
    return Plan(seconds, tiles=tiles)


def power(size: int, products: int, gpu: GpuState) -> Plan | None:
    """For all of so many products, with the seconds of one. None if the matrices do not fit."""
    seconds = rates.products_seconds((size, size, size), products, gpu.facts) / products
    return Plan(seconds) if gpu.can_hold(power_bytes(size)) else None


def elimination(rows: int, cols: int, gpu: GpuState) -> Plan:
    seconds = rates.elimination_seconds(rows, cols, gpu.facts)
    if gpu.available is None or rows * cols == 0 or gpu.can_hold(elimination_bytes(rows, cols)):
        return Plan(seconds)
    if rows >= TALL_RATIO * max(cols, 64):
        fitting = min(rows, offload_planner.resident_rows(cols, gpu.available))
        return Plan(seconds, band_rows=max(2 * cols, fitting // 4, 64) // 64 * 64)
    width = offload_planner.streamed_width(rows, cols, gpu.available)
    seconds = max(seconds, offload_planner.streamed_seconds(rows, cols, width, gpu.facts))
    return Plan(seconds, block_cols=width)


def in_chunks(seconds: float, moved_bytes: int, gpu: GpuState) -> Plan:
    """For kernels that take so long, on arguments that go up and come down a chunk at a time."""
    moving = 4 * rates.ROUND_TRIP_SECONDS + 2 * moved_bytes / rates.bus_rate(gpu.facts)
    return Plan(moving + seconds)


def sparse_steps(steps: float, gathered_bits: int, gpu: GpuState) -> Plan:
    """For steps that each gather so many bits in sparse products."""
    gathering = gathered_bits / (rates.GATHERED_BITS_PER_SECOND * gpu.facts.multiprocessors)
    return Plan(rates.SET_UP_SECONDS + steps * (rates.LANCZOS_STEP_SECONDS + gathering))
