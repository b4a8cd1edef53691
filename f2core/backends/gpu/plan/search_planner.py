"""Chooses the kernel for a search for light words, and the trials that one launch does."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from f2core.backends.gpu.plan import batch_planner, proof_planner, rates
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.operations.sums import TILE
from f2core.backends.protocol import DeviceFacts

# More logicals are replaced by this many random sums of them. A word then passes for a trivial one
# once in 2**24 searches.
MOST_LOGICALS = 24
MOST_HELD_ROWS, MOST_HELD_COLUMNS = 544, 1024  # in the registers of the largest block
SHORTEST_WITH_TRIPLES = 161  # a shorter code's lightest words come at once without them
LAUNCH_SECONDS = 0.02
# Of ops/window_search.py. Fewer rows have too few triples, and more take long to match.
LISTED_TRIPLES, SUMMED_ROWS, FEWEST_TRIPLE_ROWS, MOST_TRIPLE_ROWS = 8192, 9, 96, 1024


class SearchPlan(NamedTuple):
    kernel: str
    searchers: int
    most_trials: int  # in one launch
    sums_triples: bool


def is_held(rank: int, logicals: int, cols: int) -> bool:
    """Whether the code fits one block's registers."""
    return rank + min(logicals, MOST_LOGICALS) <= MOST_HELD_ROWS and cols <= MOST_HELD_COLUMNS


def takes(rank: int, logicals: int) -> bool:
    return rank + min(logicals, MOST_LOGICALS) <= batch_planner.LONGEST_BASIS_COLUMN


def trial_rate(
    rows: int, cols: int, sums_triples: bool, record: KernelRecord, facts: DeviceFacts
) -> float:
    """Trials a second on a held code."""
    instructions = (rows + 8) * record.tile_cols * (record.tile_rows + 256) / 1024
    instructions += sums_triples * max(cols - rows, 0) ** 3 / 64
    return facts.multiprocessors * rates.INSTRUCTIONS_PER_SECOND / instructions


def plan_held(
    rows: int, cols: int, is_uniform: bool, records: Mapping[str, KernelRecord], facts: DeviceFacts
) -> SearchPlan:
    """`rows` counts the logicals too. A kernel with shared memory can sum triples."""
    sums_triples = not is_uniform and cols >= SHORTEST_WITH_TRIPLES
    fitting = (
        record
        for name, record in records.items()
        if name.startswith("codes_search_")
        and rows <= record.tile_rows
        and cols <= record.tile_cols
        if record.shared_bytes or not sums_triples
    )
    record = min(fitting, key=lambda record: record.tile_cols)
    room = facts.shared_bytes // (record.shared_bytes + 4096)
    blocks = facts.multiprocessors * min(record.most_resident, room)
    rate = trial_rate(rows, cols, sums_triples, record, facts)
    waves = max(int(LAUNCH_SECONDS * rate / blocks), 1)
    return SearchPlan(record.name, blocks, waves * blocks, sums_triples)


def window_width(rows: int, rank: int) -> int:
    """The most columns in which enough triples of so many rows are zero."""
    return min(int(math.log2(math.comb(rows, 3) / (1.2 * LISTED_TRIPLES))), rank)


def has_windows(rank: int, cols: int) -> bool:
    return cols - rank >= FEWEST_TRIPLE_ROWS and 64 <= rank <= proof_planner.MOST_SUM_COLUMNS


def prefers_windows(rank: int, cols: int, weight: int, facts: DeviceFacts) -> bool:
    """Whether sums in windows meet a given word of that weight sooner than uniform sets do."""
    if not has_windows(rank, cols) or weight <= SUMMED_ROWS:
        return False
    width = window_width(min(cols - rank, MOST_TRIPLE_ROWS), rank)
    sums = TILE**2 / proof_planner.tile_seconds(rank, False, facts)
    sets = batch_planner.RESIDENT_WARPS * facts.multiprocessors / (cols * rates.SECONDS_PER_COLUMN)
    in_windows = int(sums) * 2**width * math.comb(rank - width, weight - SUMMED_ROWS)
    return bool(in_windows > int(sets * (cols - rank)) * math.comb(rank, weight - 1))
