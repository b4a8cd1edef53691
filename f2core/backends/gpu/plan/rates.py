"""How fast a GPU and its bus are. That decides where work runs and how it is cut, not results.

The estimates here serve until offload/calibration.py has measured the card at hand.
"""

from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import Shape, limbs_per_row

# Bit products a second on one multiprocessor. Only Hopper's is measured; the rest are low guesses.
PRODUCT_RATES = {(9, 0): 50e12, (8, 0): 15e12, (8, 6): 6e12, (8, 9): 8e12}
OTHER_PRODUCT_RATE = 1e12

# Multiply-adds a second on one multiprocessor of the slowest card, for a kernel whose cost is 1.
# They are low guesses, which only keep launches short of a watchdog: an H100 does 0.2e12 in
# SGEMM, and 4.7e12 in a 2:4 product of 16-bit entries.
SLOWEST_SGEMM_RATE, SLOWEST_SPARSE_RATE = 0.06e12, 0.5e12

# From `f2core bench dispatch` on an H100.
BUS_BYTES_PER_SECOND = 40e9
START_SECONDS = 0.5  # of CUDA itself, once for a process
ROUND_TRIP_SECONDS = 80e-6  # the least that sending operands and fetching a result takes
PRODUCT_CALL_SECONDS = 20e-6
SET_UP_SECONDS = 10e-3  # of a job that uploads a problem and loads kernels of its own
SECONDS_PER_PIVOT = 0.2e-6
INSTRUCTIONS_PER_SECOND = 4e9  # that the warps of one multiprocessor issue
SECONDS_PER_COLUMN = 5e-6  # that a warp takes to reduce one, when the card is full
GATHERED_BITS_PER_SECOND = 150e9  # in a sparse product, on one multiprocessor
LANCZOS_STEP_SECONDS = 0.2e-3  # for its launches and its small matrices

# Until CUDA has started, nothing is known of the GPU. Taking it for this one decides only whether
# to start CUDA: the route is then chosen again, for the real card.
ASSUMED_FACTS = DeviceFacts("H100", (9, 0), 132, 80 << 30, 2048, 228 << 10)


def product_rate(facts: DeviceFacts) -> float:
    each = PRODUCT_RATES.get(facts.capability, OTHER_PRODUCT_RATE)
    return facts.product_rate or facts.multiprocessors * each


def bus_rate(facts: DeviceFacts) -> float:
    return facts.bus_rate or BUS_BYTES_PER_SECOND


def products_seconds(shape: Shape, count: int, facts: DeviceFacts) -> float:
    """For `count` products in a row, with one round of transfers from the host and back."""
    rows, depth, cols = shape
    moved = 8 * (rows * limbs_per_row(depth) + (depth + rows) * limbs_per_row(cols))
    each = rows * depth * cols / product_rate(facts) + PRODUCT_CALL_SECONDS
    return ROUND_TRIP_SECONDS + moved / bus_rate(facts) + count * each


def elimination_volume(rows: int, cols: int) -> int:
    """Its bit products, as if the matrix were dense and of full rank, which is not yet known."""
    pivots = min(rows, cols)
    return rows * pivots * (cols - pivots // 2)


def elimination_seconds(rows: int, cols: int, facts: DeviceFacts) -> float:
    """From the host and back. Its products are shallow, and so run at about half the rate."""
    moving = ROUND_TRIP_SECONDS + rows * cols / 4 / bus_rate(facts)
    updating = 2 * elimination_volume(rows, cols) / product_rate(facts)
    return moving + min(rows, cols) * SECONDS_PER_PIVOT + updating


def instructions_seconds(instructions: float, facts: DeviceFacts) -> float:
    """For so many that warps issue, on the whole card."""
    return instructions / (facts.multiprocessors * INSTRUCTIONS_PER_SECOND)
