"""Finds the pivot rows of one panel of columns, with the kernels of panel.cu.

A round eliminates a few more rows than the panel has columns. It is complete if the rows that it
chose surely span the panel, as those of a dense matrix do at the first attempt.
"""

import itertools

import numpy as np

from f2core.backends.gpu.ops import product
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.arguments import NO_VIEW
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event, Stream, StreamSet
from f2core.base.blocks import Indices, limbs_per_row

LAUNCH_NUMBERS = 2**20 - 1  # Post::kLaunchBits in slab.cuh
# Rounds write their outcomes to a ring of slots: one queue is read while the next is running.
SLOTS = 2 * planner.MOST_QUEUED_PANELS
COMPLETE = 1  # Status in panel.cu


class PanelSearch:
    """Keeps the kernel's outputs on the device, with a flag for each row that is a pivot's."""

    def __init__(self, device: Device, streams: StreamSet, rows: int, cols: int) -> None:
        self.device, self.streams, self.stream = device, streams, streams.compute
        record = device.records["eliminate_panel"]
        self.width, self.candidates = min(record.tile_cols, cols), record.tile_rows
        # With one block more than slabs, the last slab of the transform need not wait for a block.
        self.blocks, self._launches = planner.divide_up(self.width, record.tile_depth) + 1, 0
        self._slot_limbs, self._pitch = 1 + self.width, planner.row_pitch(self.width)
        # One allocation, since each takes as long as a launch. The layouts are those of panel.cu.
        matrix_limbs = self.width * self._pitch
        state_limbs = (2 + 2 * limbs_per_row(self.width)) * self.candidates + 2
        sizes = matrix_limbs, matrix_limbs, SLOTS * self._slot_limbs, state_limbs, -(-rows // 8)
        self.memory = device.allocate(self.stream, 1, 64 * sum(sizes))
        starts = itertools.accumulate(
            (8 * size for size in sizes[:-1]), initial=self.memory.address
        )
        self._transform, self._basis, self._outcomes, self._state, self.has_pivot = starts
        self.start_with_rows(rows)

    def start_with_rows(self, rows: int) -> None:
        """From now on panels have this many rows, no more than before, and none has a pivot."""
        self._stride = planner.scattering_stride(rows)
        self.device.write(self.stream, "fill_constant", self.memory, 0)

    def transform(self, width: int) -> DeviceBlock:
        """Of the latest round: which source rows add up to each pivot row."""
        return DeviceBlock(self.memory.allocation, self._transform, self._pitch, width, width)

    def sources(self, slot: int) -> int:
        """The address of the row chosen for each column, or -1."""
        return self._outcome(slot) + 8

    def nominate(self, panel: DeviceBlock, multipliers: DeviceBlock | None = None) -> None:
        """The first half of a round. `multipliers` gets a copy of the panel."""
        copy = multipliers.view() if multipliers else NO_VIEW
        cells = panel.total_limbs if multipliers else panel.rows
        arguments = panel.view(), self.has_pivot, self._stride, self._state, copy
        self.device.launch_over(self.stream, "nominate_rows", cells, *arguments)

    def eliminate(
        self,
        stream: Stream,
        panel: DeviceBlock,
        multipliers: DeviceBlock | None = None,
        slot: int = 0,
        is_repeat: bool = False,
    ) -> None:
        """The second half. With `multipliers`, the pivots are adopted at once: see `adopt`.

        After slot 0, a round finds nothing unless the one in the slot before it was complete, or
        for a repeat on the same panel, incomplete.
        """
        self._launches, width = self._launches % LAUNCH_NUMBERS + 1, panel.cols
        self.device.launch(
            stream,
            "eliminate_panel",
            self.blocks,
            panel.view(),
            self._state,
            self._launches,
            (self._basis, self._pitch, width, width),
            (self._transform, self._pitch, width, width),
            self._outcome(slot - 1) if slot else 0,
            int(is_repeat),
            self._outcome(slot),
            multipliers.view() if multipliers else NO_VIEW,
            self.has_pivot,
        )

    def finish_rounds(self, done: Event, first_slot: int, count: int) -> Indices:
        """A row for each round: its status, and then its sources."""
        done.wait()
        outcomes, stream = np.empty((count, self._slot_limbs), np.int64), self.streams.download
        driver.download(
            outcomes.ctypes.data, self._outcome(first_slot), outcomes.nbytes, stream.handle
        )
        driver.drain_stream(stream.handle)
        return outcomes

    def find_all(self, panel: DeviceBlock) -> Indices:
        """Rounds on a copy of the panel alone, until its residue is zero. They use slot 0."""
        self.nominate(panel)
        sources, complete = self._run_round(panel)
        if complete:
            return sources
        residue, chosen = panel, sources[sources >= 0]
        basis = DeviceBlock(
            self.memory.allocation, self._basis, self._pitch, panel.cols, panel.cols
        )
        while not complete and len(chosen) < panel.cols:
            before, residue = residue, self.device.allocate(self.stream, panel.rows, panel.cols)
            self.device.write(self.stream, "copy_limbs", residue, before)
            columns = product.transposed(self.device, self.stream, basis)
            product.multiply(self.device, self.stream, residue, before, columns, True)
            del before
            self.nominate(residue)
            sources, complete = self._run_round(residue)
            chosen = np.concatenate([chosen, sources[sources >= 0]])
        # Once more on the rows as they stand, for a transform that covers them all.
        leaders = np.zeros(self.candidates, np.int64)
        leaders[: len(chosen)] = chosen + 1
        driver.upload(self._state, leaders.ctypes.data, leaders.nbytes, self.stream.handle)
        return self._run_round(panel)[0]

    def adopt(self, block: DeviceBlock, sources: int) -> None:
        """Flags each source row, and flips its entry in its own column of `block`."""
        arguments = block.view(), sources, self.has_pivot
        self.device.launch_over(self.stream, "adopt_pivots", block.cols, *arguments)

    def _outcome(self, slot: int) -> int:
        return self._outcomes + 8 * self._slot_limbs * (slot % SLOTS)

    def _run_round(self, panel: DeviceBlock) -> tuple[Indices, bool]:
        """On the rows that are nominated. Returns its sources, and whether it was complete."""
        self.eliminate(self.stream, panel)
        (outcome,) = self.finish_rounds(Event(self.stream), 0, 1)
        return outcome[1 : 1 + panel.cols], outcome[0] == COMPLETE
