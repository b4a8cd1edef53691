"""Pure functions from shapes and device facts to launch plans."""

import math

from f2core.blocks import bands, limb_count
from f2core.gpu.catalogue import KernelRecord
from f2core.gpu.facts import DeviceFacts

WARP_THREADS, RESIDENT_THREADS = 32, 2048
SMALLEST_BAND_BYTES, LARGEST_BAND_BYTES = 2 << 20, 64 << 20
BANDS_WANTED = 16
# Bounds the work that is queued when Ctrl-C arrives, to about 30 ms a band.
LARGEST_BAND_VOLUME = 1 << 47

LINE_BITS = 1024
SMALL_TEMPORARY_BITS = 1 << 23
SMALLEST_COMPACTED_BITS = 1 << 28


def divide_up(value: int, step: int) -> int:
    return -(-value // step)


def row_pitch(cols: int) -> int:
    """Limbs from one device row to the next.

    The copy engine needs a multiple of 16 bytes, and is fastest with 128. Short rows get the less.
    """
    limbs = limb_count(cols)
    granule = 16 if limbs > 64 else 2
    return divide_up(limbs, granule) * granule


def streaming_blocks(cells: int, record: KernelRecord, facts: DeviceFacts) -> int:
    """The grid of a kernel that strides over `cells`: one thread each, up to a full card."""
    resident = facts.multiprocessors * (RESIDENT_THREADS // record.threads)
    return min(divide_up(cells, record.threads), resident)


def tile_blocks(rows: int, cols: int, record: KernelRecord) -> int:
    return divide_up(rows, record.tile_rows) * divide_up(cols, record.tile_cols)


def plan_bands(rows: int, depth: int, cols: int) -> list[range]:
    """The row bands in which a host product is uploaded, computed and downloaded.

    The first upload and the last download overlap nothing, so bands should be small; each costs
    several driver calls and ends in a partial wave of tiles, so they should not be tiny.
    """
    row_bytes = 8 * max(limb_count(depth), limb_count(cols), 1)
    height = max(divide_up(rows, BANDS_WANTED), SMALLEST_BAND_BYTES // row_bytes)
    height = min(
        height, LARGEST_BAND_BYTES // row_bytes, LARGEST_BAND_VOLUME // max(depth * cols, 1)
    )
    return bands(rows, divide_up(max(height, 1), 256) * 256)


def scattering_stride(rows: int) -> int:
    """A step that visits every row once, far from the last. Times a row, it fits 63 bits."""
    stride = max(1, min(int(rows * 0.618), 1 << 22))
    while math.gcd(stride, rows) != 1:
        stride += 1
    return stride


def elimination_band(rows: int, cols: int, panel_cols: int) -> int:
    """The columns that one update takes, so that its temporaries stay small beside the matrix."""
    bits = max(rows * cols // 4, SMALL_TEMPORARY_BITS)
    return divide_up(bits // panel_cols, LINE_BITS) * LINE_BITS


def sorting_band(rows: int, cols: int) -> int:
    """The columns whose rows are put in order at a time."""
    return divide_up(max(cols // 4, SMALL_TEMPORARY_BITS // rows, 1), LINE_BITS) * LINE_BITS


def worth_compacting(rows: int, rows_left: int, cols: int) -> bool:
    """Whether to copy the rows without a pivot, so that updates skip the others."""
    return 4 * rows_left <= 3 * rows and rows * cols >= SMALLEST_COMPACTED_BITS
