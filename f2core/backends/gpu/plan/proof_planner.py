"""Sizes the launches of the exhaustive searches. They are short on every card, for Ctrl-C."""

from f2core.backends.gpu.plan import planner, rates
from f2core.backends.gpu.plan.planner import WARP_THREADS, Grid, divide_up
from f2core.backends.operations.sums import TILE
from f2core.backends.protocol import DeviceFacts

# These are as in the kernels. Estimates need them before any kernel is loaded.
CLUSTERS, LIGHT_SUMS, COUNT_SUMS = "codes_clusters", "codes_light_sums", "codes_count_sums"
MOST_WALKERS = 32  # on a multiprocessor, which has one block
SUM_THREADS, SUM_BLOCKS, STEP_COLUMNS, PATCH = 256, 2, 128, 64

FEWEST_WALKERS = 8  # With room for fewer, global memory serves better.
SHARED_SHARE = 0.71  # the rest then serves as a cache for the tables
VISIT_INSTRUCTIONS, GLOBAL_SLOWNESS = 2.0, 4
CLUSTER_ROUND_SECONDS, SUM_ROUND_SECONDS = 0.005, 0.03
MOST_SUM_COLUMNS = 4096  # whose shortest lists and table of counts fit any card
MOST_TILES_A_BLOCK = 4000  # since its counts have 32 bits


def cluster_grid(workspace_bytes: int, facts: DeviceFacts) -> Grid:
    """`workspace_bytes` is for one warp, with indices of 16 bits."""
    each = divide_up(workspace_bytes, 4) * 4
    walkers = min(int(SHARED_SHARE * facts.shared_bytes) // each, MOST_WALKERS)
    if walkers < FEWEST_WALKERS:
        return Grid(f"{CLUSTERS}_global", facts.multiprocessors, WARP_THREADS * MOST_WALKERS, 0)
    return Grid(CLUSTERS, facts.multiprocessors, WARP_THREADS * walkers, walkers * each)


def step_seconds(visits: float, grid: Grid) -> float:
    """That one warp takes over a node, when the card is full."""
    instructions = visits * VISIT_INSTRUCTIONS * (1 if grid.shared_bytes else GLOBAL_SLOWNESS)
    return instructions * MOST_WALKERS / rates.INSTRUCTIONS_PER_SECOND


def sum_grid(cols: int, counts: bool, facts: DeviceFacts) -> tuple[Grid, int, int]:
    """The grid, the sums of each list that it holds at once, and the copies of its counts."""
    room = facts.shared_bytes // SUM_BLOCKS - planner.RESERVED_SHARED_BYTES
    pair_bytes = 2 * max(divide_up(cols, STEP_COLUMNS), 1) * STEP_COLUMNS // 8
    band, copies, table_bytes = TILE, WARP_THREADS * counts, 4 * (cols + 1)
    while copies > 1 and copies * table_bytes > room // 2:
        copies //= 2
    while band > PATCH and band * pair_bytes + copies * table_bytes > room:
        band //= 2
    shared = band * pair_bytes + copies * table_bytes
    blocks = (SUM_BLOCKS if shared <= room else 1) * facts.multiprocessors
    return Grid(COUNT_SUMS if counts else LIGHT_SUMS, blocks, SUM_THREADS, shared), band, copies


def tile_seconds(cols: int, counts: bool, facts: DeviceFacts) -> float:
    """A full tile's share of the whole card's time."""
    steps, band = max(divide_up(cols, STEP_COLUMNS), 1), sum_grid(cols, counts, facts)[1]
    products = 2 * STEP_COLUMNS * steps * TILE**2 / (rates.product_rate(facts) / 2)
    filling = 8 * (steps + 1) * TILE * (1 + TILE // band)
    return products + rates.instructions_seconds(filling + counts * TILE**2 / 4, facts)


def tiles_a_round(cols: int, counts: bool, facts: DeviceFacts) -> int:
    blocks = sum_grid(cols, counts, facts)[0].blocks
    waves = int(SUM_ROUND_SECONDS / tile_seconds(cols, counts, facts) / blocks)
    return blocks * min(max(waves, 1), MOST_TILES_A_BLOCK)
