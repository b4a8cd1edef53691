"""The kernels, grids and workspaces of batches."""

from typing import NamedTuple

from f2core.backends.gpu.plan.planner import WARP_THREADS, Grid, divide_up
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import limbs_per_row

SMALL, HELD, LARGE = "batch_small_members", "batch_eliminate", "batch_large_members"
LONGEST_HELD_SIDE, MOST_MEMBER_ROWS, MOST_MEMBER_COLUMNS = 1024, 4096, 16384
OTHER_SHARED_BYTES = 8 << 10  # of a block that takes large members
STEP_INSTRUCTIONS = 8000  # that a block could issue while it seeks the pivots of one word
LONGEST_BASIS_COLUMN = 8192  # that a warp holds in registers
# For the bases in work: of chosen columns, and of decoding and searching, which need many.
MOST_WORKSPACE_BYTES, MOST_LARGE_WORKSPACE_BYTES = 32 << 20, 1 << 30
RESIDENT_WARPS = 32  # on a multiprocessor, of the kernels that keep a basis
FEWEST_AT_A_TIME = 8448  # members or shots, however long they take: fewer leave an H100 idle


class Members(NamedTuple):
    """How a batch is eliminated."""

    family: str
    size: int  # that the kernel's name ends in
    instructions: float  # that the warps issue for one member, roughly
    workspace_limbs: int = 0  # for each block

    @property
    def kernel(self) -> str:
        return f"{self.family}_{self.size}"


def plan_members(rows: int, cols: int, *, inverts: bool) -> Members | None:
    """A thread takes a small member, some warps a larger one, and a block the largest."""
    if max(rows, cols) <= WARP_THREADS:
        size = 8 if rows <= 8 else 32
        return Members(SMALL, size, size * (size + 12) / 8)
    plans, held = [], _power_of_two(cols, 32) * (2 if inverts else 1)
    if max(rows, held) <= LONGEST_HELD_SIDE:
        columns = min(cols, 2 * rows) + 4
        plans.append(Members(HELD, held, divide_up(rows, 32) * columns * (30 + held / 32)))
    if rows <= MOST_MEMBER_ROWS and cols <= MOST_MEMBER_COLUMNS:
        size, left = _power_of_two(rows, 1024), divide_up(cols, 32)
        words, steps = 2 * left if inverts else left + 1, min(left, 2 * divide_up(rows, 32))
        instructions = steps * (STEP_INSTRUCTIONS + size * (words - steps / 2))
        plans.append(Members(LARGE, size, instructions, divide_up(rows * words, 2)))
    return min(plans, key=lambda plan: plan.instructions, default=None)


def _power_of_two(least: int, smallest: int) -> int:
    return max(smallest, 1 << (least - 1).bit_length())


def elimination_blocks(
    plan: Members, count: int, rows: int, record: KernelRecord, facts: DeviceFacts
) -> int:
    if plan.family == SMALL:
        return divide_up(count, record.threads)
    warps = record.threads // WARP_THREADS
    teams = warps // divide_up(rows * warps, record.tile_rows) if plan.family == HELD else 1
    return min(divide_up(count, teams), facts.multiprocessors * record.most_resident)


def shared_grid(
    plan: Members, blocks: int, record: KernelRecord, facts: DeviceFacts
) -> Grid | None:
    """For large members whose workspace fits shared memory."""
    size = 8 * plan.workspace_limbs
    resident = min(facts.shared_bytes // (size + OTHER_SHARED_BYTES), record.most_resident)
    grid = Grid(plan.kernel, min(blocks, resident * facts.multiprocessors), record.threads, size)
    return grid if resident else None


def basis_limbs(rows: int, cols: int) -> int:
    """For one ColumnBasis of cuda/pipeline/column_basis.cuh, which is offered so many columns."""
    return 2 * rows + min(rows, cols) * limbs_per_row(rows)


def basis_kernel(family: str, rows: int, facts: DeviceFacts) -> str:
    form = "_pausing" if facts.watchdog else ""
    return f"{family}{form}_{2048 if rows <= 2048 else LONGEST_BASIS_COLUMN}"


def workspace_count(tasks: int, fitting: int, record: KernelRecord, facts: DeviceFacts) -> int:
    """Whole blocks of warps, unless every task has a warp of its own."""
    if tasks <= min(fitting, RESIDENT_WARPS * facts.multiprocessors):
        return tasks
    in_block = record.threads // WARP_THREADS
    blocks = min(fitting, RESIDENT_WARPS * facts.multiprocessors) // in_block
    return min(max(blocks, 1) * in_block, tasks)
