"""Cuts the rows of a sparse matrix into segments, so that no thread gets a very long one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f2core.backends.gpu.plan import rates, watchdog
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import Indices, limbs_per_row
from f2core.base.sparse_rows import SparseRows

LONGEST_SEGMENT = 128
SLICE_SEGMENTS, LAYER_DEPTH = 16, 4  # as in cuda/kernels/sparse_rows.cu
MOST_THREADS = 1 << 31  # of one launch
COLUMN_BANDS = 1024
# By a segment's length, its place after the bands. Lengths that share one differ by at most half,
# or are at most 8, which bounds the padding.
_PLACES = COLUMN_BANDS + np.searchsorted(
    [-64, -32, -16, -8], -np.arange(LONGEST_SEGMENT + 1), "right"
)


class Segments(NamedTuple):
    """As cuda/kernels/sparse_rows.cu takes them."""

    first_layers: Indices
    owners: NDArray[np.int32]
    starts: Indices
    counts: NDArray[np.uint8]
    shared_rows: Indices  # which have several segments


def cut(a: SparseRows) -> Segments:
    """The segments of long rows go first, by their columns, so that they meet in the cache."""
    lengths = np.diff(a.starts)
    shared = np.flatnonzero(lengths > LONGEST_SEGMENT)
    extras = (lengths[shared] - 1) // LONGEST_SEGMENT
    # Each row keeps what is left after its whole segments.
    rows = shared.repeat(extras)
    earlier = np.arange(len(rows)) - (extras.cumsum() - extras).repeat(extras)
    whole = a.starts[rows + 1] - LONGEST_SEGMENT * (earlier + 1)
    lengths[shared] -= LONGEST_SEGMENT * extras
    owners = np.arange(a.rows + len(rows), dtype=np.int32)
    owners[shared], owners[a.rows :] = ~shared, ~rows
    counts = np.full(len(owners), LONGEST_SEGMENT, np.uint8)
    counts[: a.rows] = lengths
    places = _PLACES.astype(np.uint16)[counts]
    middles = a.columns[whole + LONGEST_SEGMENT // 2].astype(np.int64)
    places[a.rows :] = middles * COLUMN_BANDS // max(a.cols, 1)
    order = np.argsort(places, kind="stable")
    starts, counts = np.concatenate([a.starts[:-1], whole])[order], counts[order]
    longest = np.maximum.reduceat(counts, np.arange(0, len(counts), SLICE_SEGMENTS))
    layers = (longest + (LAYER_DEPTH - 1)) // LAYER_DEPTH
    return Segments(
        np.append(0, layers.cumsum(dtype=np.int64)), owners[order], starts, counts, shared
    )


def most_segments(cols: int, facts: DeviceFacts) -> int:
    """In one launch that multiplies so many columns, if every segment is of the longest."""
    bits = LONGEST_SEGMENT * max(cols, 256)  # a narrower row takes no less time
    seconds = bits / (rates.GATHERED_BITS_PER_SECOND * facts.multiprocessors)
    most = min(watchdog.most_tasks(seconds, facts), MOST_THREADS // limbs_per_row(cols))
    return max(most // SLICE_SEGMENTS, 1) * SLICE_SEGMENTS
