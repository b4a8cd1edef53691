"""Pure functions from shapes and device facts to launch plans."""

import math
from collections.abc import Sequence
from typing import NamedTuple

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
# The bit products that setting pivot rows aside must save, to pay for its launches and its wait.
SMALLEST_SAVED_VOLUME = 1 << 43
NARROWEST_BLOCK, WIDEST_BLOCK = 5 * LINE_BITS, 32 * LINE_BITS
BLOCKS_WANTED = 10
# A front takes at most these shares of the matrix's shorter side, and of what is left of that. The
# first bounds the temporaries, and the second the work that ordinary panels would not do.
FRONT_SHARE, FRONT_SHARE_OF_REST = 1 / 8, 1 / 4
NARROWEST_FRONT = 8 * LINE_BITS
MOST_QUEUED_PANELS = 4
# An update that takes less than one more round of a panel's search, with its wait for the host.
CHEAP_UPDATE_SECONDS = 150e-6
SHORTEST_SPLIT_SECONDS = 20e-6
LOOK_AHEAD_SHARE = 0.45  # the most memory that its temporaries may take, as a share of the block


class Grid(NamedTuple):
    kernel: str
    blocks: int
    threads: int
    shared_bytes: int


def divide_up(value: int, step: int) -> int:
    return -(-value // step)


def row_pitch(cols: int) -> int:
    """Limbs from one device row to the next.

    The copy engine needs a multiple of 16 bytes, and is fastest with 128. Short rows get 16.
    """
    return (cols + 1023) // 1024 * 16 if cols > 4096 else (cols + 127) // 128 * 2


def matrix_bytes(rows: int, cols: int) -> int:
    return 8 * rows * row_pitch(cols)


def rivals(
    records: Sequence[KernelRecord], family: str | None, clusters: bool
) -> list[KernelRecord]:
    """The kernels of one family that can be launched: this one's, or else the cheapest kernel's."""
    if records and not any(record.family == family for record in records):
        family = min(records, key=lambda record: record.cost).family
    return [r for r in records if r.family == family and (clusters or r.cluster == 1)]


def most_shared_bytes(facts: DeviceFacts) -> int:
    """For one block."""
    return facts.shared_bytes - RESERVED_SHARED_BYTES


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
    fitting = _fitting_width(rows, cols_left, available)
    width = int(min(WIDEST_BLOCK, min(rows, cols_left) / BLOCKS_WANTED, fitting))
    return width // LINE_BITS * LINE_BITS if width >= NARROWEST_BLOCK else 0


def front_width(side: int, rows: int, cols_left: int, available: float = math.inf) -> int:
    """The columns whose pivots are sought in the first rows alone, or 0 for none.

    `side` is the shorter one of the whole matrix. Its share is cut to a power of two: a little more
    would only take Strassen's workspace, and save no time.
    """
    widest = min(WIDEST_BLOCK, 1 << int(FRONT_SHARE * side).bit_length() >> 1)
    fitting = _fitting_width(rows, cols_left, available)
    width = int(min(widest, FRONT_SHARE_OF_REST * min(rows, cols_left), fitting))
    return width // LINE_BITS * LINE_BITS if width >= NARROWEST_FRONT else 0


def _fitting_width(rows: int, cols: int, available: float) -> float:
    """For a record and its transpose, or the record and the gathered rows, with room to spare."""
    return 8 * available / (3 * (rows + cols))


def update_bands(rows: int, depth: int, cols: int, facts: DeviceFacts) -> list[range]:
    """The columns that one product of a block's update takes. Wide bands gain from Strassen."""
    volume = 2 * LONGEST_BAND_SECONDS * rates.product_rate(facts)
    count = max(math.ceil(rows * depth * cols / volume), 1 + (cols > 4 * WIDEST_BLOCK))
    return bands(cols, divide_up(cols, count * LINE_BITS) * LINE_BITS)


def sorting_band(rows: int, cols: int, moving_rows: int) -> int:
    """The columns in which rows are moved at a time."""
    bits = max(rows * cols // 4, SMALL_TEMPORARY_BITS)
    return divide_up(bits, moving_rows * LINE_BITS) * LINE_BITS


def queued_panels(rows: int, cols: int, facts: DeviceFacts) -> int:
    """The panels in one queue. It divides MOST_QUEUED_PANELS, so no queue wraps round its ring.

    Two queues may be waiting when Ctrl-C arrives, or when the pivots run out.
    """
    if _update_seconds(rows, cols, facts) < CHEAP_UPDATE_SECONDS / 3:
        return MOST_QUEUED_PANELS
    return 2 if _update_seconds(rows, cols, facts) < LONGEST_BAND_SECONDS else 1


def panels_a_call(rows: int, cols: int) -> int:
    """The panels between two chances to report progress and to set pivot rows aside."""
    return max(1, 4 * SMALLEST_SAVED_VOLUME // (rows * cols * LINE_BITS))


def is_update_cheap(rows: int, cols: int, facts: DeviceFacts) -> bool:
    """Whether to update after each round of a panel, and so save the search a round."""
    return _update_seconds(rows, cols, facts) < CHEAP_UPDATE_SECONDS


def is_worth_looking_ahead(rows: int, cols: int, facts: DeviceFacts) -> bool:
    """Whether an update lasts long enough to pay for splitting it round the next search."""
    return _update_seconds(rows, cols, facts) >= SHORTEST_SPLIT_SECONDS


def has_room_to_look_ahead(rows: int, cols: int) -> bool:
    """Look-ahead holds two panels, and the source and pivot rows of one."""
    return 2 * (rows + cols) * LINE_BITS <= LOOK_AHEAD_SHARE * rows * cols


def _update_seconds(rows: int, cols: int, facts: DeviceFacts) -> float:
    return rows * cols * LINE_BITS / rates.product_rate(facts)


def worth_setting_aside(pivot_rows: int, rows_left: int, cols_left: int) -> bool:
    """Whether to move the pivot rows to the top, so that later updates skip them."""
    return pivot_rows * cols_left * min(rows_left, cols_left) // 2 >= SMALLEST_SAVED_VOLUME


def substitution_depth(rows: int, cols: int) -> int:
    """The pivot columns that back substitution clears at a time, with small temporaries."""
    return min(divide_up(min(rows, cols), 8 * LINE_BITS) * LINE_BITS, WIDEST_BLOCK)
