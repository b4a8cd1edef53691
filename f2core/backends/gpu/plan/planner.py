"""Pure functions from shapes and device facts to launch plans."""

import math
from collections.abc import Sequence

from f2core.backends.gpu.plan import rates
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import bands, limbs_per_row

WARP_THREADS = 32
RESERVED_SHARED_BYTES = 1024  # that the driver takes for each block
SMALLEST_BAND_BYTES, LARGEST_BAND_BYTES = 2 << 20, 64 << 20
BANDS_WANTED = 16
# Bounds the work that is queued when Ctrl-C arrives.
LONGEST_BAND_SECONDS = 0.03

LINE_BITS = 1024
SMALL_TEMPORARY_BITS = 1 << 23
SMALLEST_COMPACTED_BITS = 1 << 28
# Twice this is all but 15 whole panels, and halves evenly for Strassen.
NARROWEST_BLOCK, WIDEST_BLOCK = 7 * LINE_BITS, 28 * LINE_BITS
BLOCKS_WANTED = 5


def divide_up(value: int, step: int) -> int:
    return -(-value // step)


def row_pitch(cols: int) -> int:
    """Limbs from one device row to the next.

    The copy engine needs a multiple of 16 bytes, and is fastest with 128. Short rows get 16.
    """
    width = limbs_per_row(cols)
    granule = 16 if width > 64 else 2
    return divide_up(width, granule) * granule


def matrix_bytes(rows: int, cols: int) -> int:
    return 8 * rows * row_pitch(cols)


def rivals(
    records: Sequence[KernelRecord], family: str | None, clusters: bool
) -> list[KernelRecord]:
    """The kernels of one family that can be launched, by default the cheapest kernel's."""
    if family is None and records:
        family = min(records, key=lambda record: record.cost).family
    return [r for r in records if r.family == family and (clusters or r.cluster == 1)]


def resident_blocks(record: KernelRecord, facts: DeviceFacts) -> int:
    """How many blocks of a tiled kernel share a multiprocessor."""
    room = facts.shared_bytes // (record.shared_bytes + RESERVED_SHARED_BYTES)
    return min(record.most_resident, room)


def striding_blocks(cells: int, record: KernelRecord, facts: DeviceFacts) -> int:
    """The grid of a kernel that strides over `cells`: one thread each, up to a full device."""
    resident = facts.multiprocessors * (facts.threads // record.threads)
    return min(divide_up(cells, record.threads), resident)


def tile_blocks(rows: int, cols: int, record: KernelRecord) -> int:
    return divide_up(rows, record.tile_rows) * divide_up(cols, record.tile_cols)


def band_height(rows: int, depth: int, cols: int, facts: DeviceFacts) -> int:
    """The rows of a host product that are uploaded, computed and downloaded at a time.

    The first upload and the last download overlap nothing, so bands should be small; each costs
    several driver calls and ends in a partial wave of tiles, so they should not be tiny.
    """
    row_bytes = 8 * max(limbs_per_row(depth), limbs_per_row(cols), 1)
    height = max(divide_up(rows, BANDS_WANTED), SMALLEST_BAND_BYTES // row_bytes)
    volume = int(LONGEST_BAND_SECONDS * rates.product_rate(facts))
    height = min(height, LARGEST_BAND_BYTES // row_bytes, volume // max(depth * cols, 1))
    return min(divide_up(max(height, 1), 256) * 256, rows)


def scattering_stride(rows: int) -> int:
    """A long stride coprime to `rows`, so it visits each once. Stride x row fits an int64."""
    stride = max(1, min(int(rows * 0.618), 1 << 22))
    while math.gcd(stride, rows) != 1:
        stride += 1
    return stride


def elimination_band(rows: int, cols: int, panel_cols: int) -> int:
    """The columns that one update takes, so that its temporaries stay small beside the matrix."""
    bits = max(rows * cols // 4, SMALL_TEMPORARY_BITS)
    return divide_up(bits // panel_cols, LINE_BITS) * LINE_BITS


def block_width(rows: int, cols_left: int, available: float = math.inf) -> int:
    """The columns to sweep before the others are updated, or 0 for a panel at a time.

    Recording a block doubles the work within it, which only a long remainder repays.
    """
    width = WIDEST_BLOCK
    while width >= NARROWEST_BLOCK:
        # The record and its transpose, or the record and the gathered rows, with room to spare.
        fits = 3 * width * (rows + cols_left) // 8 <= available
        if fits and BLOCKS_WANTED * width <= min(rows, cols_left):
            return width
        width //= 2
    return 0


def update_bands(rows: int, depth: int, cols: int, facts: DeviceFacts) -> list[range]:
    """The columns that one product of a block's update takes. Wide bands gain from Strassen."""
    volume = 2 * LONGEST_BAND_SECONDS * rates.product_rate(facts)
    count = max(math.ceil(rows * depth * cols / volume), 1 + (cols > 4 * WIDEST_BLOCK))
    return bands(cols, divide_up(cols, count * LINE_BITS) * LINE_BITS)


def sorting_band(rows: int, cols: int) -> int:
    """The columns whose rows are put in order at a time."""
    return divide_up(max(cols // 4, SMALL_TEMPORARY_BITS // rows, 1), LINE_BITS) * LINE_BITS


def worth_compacting(rows: int, rows_left: int, cols: int) -> bool:
    """Whether to copy the rows without a pivot, so that updates skip the others."""
    return 0 < 4 * rows_left <= 3 * rows and rows * cols >= SMALLEST_COMPACTED_BITS
