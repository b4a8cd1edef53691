"""Searches for light words, a launch of many trials at a time."""

import functools
import time

import numpy as np

from f2core.backends.gpu.ops import product, workspaces
from f2core.backends.gpu.ops.window_search import WindowSearch
from f2core.backends.gpu.plan import batch_planner, search_planner
from f2core.backends.gpu.plan.search_planner import MOST_LOGICALS, SearchPlan
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.operations.search import MOST_TRIALS, FindWords, SearchOptions, WordProblem
from f2core.base.blocks import HostBlock, Indices, Limbs


def search(device: Device, op: FindWords) -> None:
    problem, options = op.problem, op.options
    with device:
        run = _Run(device, problem, options)
        done, size, weight = 0, run.plan.searchers, problem.checks.cols + 1
        windows = functools.cache(lambda: WindowSearch(device, problem, options.key))
        # What windows find depends on the order of the blocks, so it would not repeat.
        may_use_windows = (
            run.workspaces and not options.is_uniform and options.trials == MOST_TRIALS
        )
        shape = problem.reduced.rows, problem.reduced.cols
        while True:
            trials, start = min(size, options.trials - done), time.perf_counter()
            if (
                may_use_windows
                and done
                and search_planner.prefers_windows(*shape, weight - 1, device.facts)
            ):
                word = windows().launch(weight)
            else:  # Triples are slow to weigh until a bound rules most of them out.
                word = run.launch(done, trials, weight, sums_triples=done > 0)
            done, now = done + trials, time.perf_counter()
            # Slow launches overrun the deadline. With a limit on trials, the result must repeat.
            if now - start < search_planner.LAUNCH_SECONDS or options.trials < MOST_TRIALS:
                size = min(2 * size, run.plan.most_trials)
            weight = weight if word is None else len(word)
            op.report(done, word)
            if done >= options.trials or weight <= options.stop_at or not op.seconds_left():
                return


class _Run:
    def __init__(self, device: Device, problem: WordProblem, options: SearchOptions) -> None:
        self.device, self.stream, self.key = device, device.streams().compute, options.key
        rank, cols = problem.reduced.rows, problem.reduced.cols
        logicals = _few(problem.logicals.limbs, options.key)
        is_held = search_planner.is_held(rank, len(logicals), cols)
        # A basis grows quickest from sparse columns, so it gets the checks as they were given.
        fits = problem.checks.rows <= 2 * rank and search_planner.takes(
            problem.checks.rows, len(logicals)
        )
        checks = problem.checks if fits and not is_held else problem.reduced
        stacked = transfer.upload(device, HostBlock(np.vstack([checks.limbs, logicals]), cols))
        self.columns, self.checks = product.transposed(device, self.stream, stacked), checks.rows
        self.workspaces: DeviceBlock | None = None
        if is_held:
            shape = stacked.rows, cols, options.is_uniform
            self.plan = search_planner.plan_held(*shape, device.records, device.facts)
        else:
            kernel = batch_planner.basis_kernel("codes_long_search", stacked.rows, device.facts)
            limbs = max(batch_planner.basis_limbs(stacked.rows, rank), 1)  # there may be no checks
            self.workspaces = workspaces.allocate(
                device, self.stream, kernel, options.trials, limbs, None
            )
            self.plan = SearchPlan(kernel, self.workspaces.rows, self.workspaces.rows, False)
        self.words = device.allocate(self.stream, self.plan.searchers, cols)
        self.bests = device.allocate_bytes(self.stream, 8 * self.plan.searchers)

    def launch(self, first: int, trials: int, bound: int, *, sums_triples: bool) -> Indices | None:
        """The columns of the first of the lightest words, if that is lighter than `bound`."""
        device, stream, kernel = self.device, self.stream, self.plan.kernel
        searchers = min(trials, self.plan.searchers)
        task = self.columns.view(), self.checks, self.key, first, trials, bound, self.words.view()
        if self.workspaces:
            workspaces.launch(
                device, stream, kernel, searchers, *task, self.bests.address, self.workspaces.view()
            )
        else:
            triples = int(sums_triples and self.plan.sums_triples)
            device.launch(stream, kernel, searchers, *task, self.bests.address, triples)
        bests = np.empty(searchers, np.int64)
        transfer.download_array(stream, bests, self.bests.address)
        best = int(bests.argmin())
        if bests[best] >> 32 >= bound:
            return None
        word = transfer.download(device, self.words.row_window(range(best, best + 1))).limbs
        return np.flatnonzero(np.unpackbits(word.view(np.uint8), bitorder="little"))


def _few(logicals: Limbs, key: int) -> Limbs:
    """The first ones, each with a random sum of the others added, which keeps them independent."""
    kept, others = logicals[:MOST_LOGICALS].copy(), logicals[MOST_LOGICALS:]
    bits = np.random.PCG64(key).random_raw((len(kept), len(others))) % 2
    for row, chosen in zip(kept, bits, strict=True):
        row ^= np.bitwise_xor.reduce(others[chosen == 1], axis=0)
    return kept
