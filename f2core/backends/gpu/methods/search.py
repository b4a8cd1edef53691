"""The search for a light word."""

from typing import TYPE_CHECKING

import numpy as np

from f2core.backends.gpu.plan import batch_planner, rates, search_planner
from f2core.backends.operations import Estimate, Method, Refusal
from f2core.backends.operations.search import MOST_TRIALS, FindWords
from f2core.backends.protocol import DeviceFacts

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device

SAMPLED_ROWS, LEAST_DENSITY = 16, 0.2


def _estimate(op: FindWords, facts: DeviceFacts) -> Estimate | Refusal:
    """Past its set-up, a GPU does many times the trials in the same time."""
    checks, reduced, logicals = op.problem
    if not search_planner.takes(reduced.rows, logicals.rows):
        return Refusal(
            f"h has rank {reduced.rows}, and a GPU searches at most "
            f"{batch_planner.LONGEST_BASIS_COLUMN} checks and logicals together: use the CPU"
        )
    # On a long sparse code, the CPU's walks beat it.
    is_held = search_planner.is_held(reduced.rows, logicals.rows, checks.cols)
    suits = is_held or op.options.is_uniform or _has_windows_to_search(op)
    return Estimate(rates.SET_UP_SECONDS, on_demand=not suits)


def _has_windows_to_search(op: FindWords) -> bool:
    checks, reduced, _ = op.problem
    if op.options.trials < MOST_TRIALS or not search_planner.has_windows(reduced.rows, checks.cols):
        return False
    sample = checks.limbs[:: max(checks.rows // SAMPLED_ROWS, 1)].copy()
    return bool(np.unpackbits(sample.view(np.uint8)).mean() > LEAST_DENSITY)


def _run(device: "Device", op: FindWords) -> None:
    from f2core.backends.gpu.ops import search

    search.search(device, op)


METHODS = [Method(FindWords, _estimate, _run)]
