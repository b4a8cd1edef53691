"""Runs the kernels that weigh sums of rows, a round of tiles at a time."""

import numpy as np

from f2core.backends.gpu.plan import proof_planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.operations.exhaustive import Items
from f2core.backends.operations.sums import CountSums, FindLightSums, RowSums
from f2core.base.blocks import HostBlock

RECTANGLE_ITEMS = 8


class _Resident:
    def __init__(self, device: Device, sums: RowSums, counts: bool) -> None:
        self.device, self.stream = device, device.streams().compute
        self.rows = transfer.upload(device, sums.rows)
        self.arrays = [transfer.upload_array(device, self.stream, array) for array in sums[1:3]]
        self.grid, band, self.copies = proof_planner.sum_grid(sums.rows.cols, counts, device.facts)
        self.round_size = proof_planner.tiles_a_round(sums.rows.cols, counts, device.facts)
        rectangles, binomials = (array.address for array in self.arrays)
        self.lists = rectangles, len(sums.rectangles) // RECTANGLE_ITEMS, binomials, band

    def launch(self, tiles: int, *arguments: object) -> None:
        grid = self.grid._replace(blocks=min(self.grid.blocks, tiles))
        self.device.launch_shaped(self.stream, grid, self.rows.read_on(self.stream), *arguments)


class LightSums(_Resident):
    def __init__(self, device: Device, sums: RowSums, tags: HostBlock, terms: int) -> None:
        super().__init__(device, sums, counts=False)
        self._tags, self._terms = transfer.upload(device, tags), terms

    def weigh(self, first: int, end: int, bound: int, room: int) -> tuple[int, Items]:
        """The number of wanted sums in those tiles that weigh at most `bound`, and their rows."""
        device, stream = self.device, self.stream
        counter = transfer.upload_array(device, stream, count := np.zeros(1, np.int64))
        listed = device.allocate_bytes(stream, 4 * room * self._terms)
        wanted = bound, listed.address, self._terms, room, counter.address
        self.launch(end - first, self._tags.read_on(stream), *self.lists, first, end, *wanted)
        transfer.download_array(stream, count, counter.address)
        found = np.empty((min(int(count[0]), room), self._terms), np.int32)
        transfer.download_array(stream, found, listed.address)
        return int(count[0]), found


def find_light(device: Device, op: FindLightSums) -> None:
    with device:
        sums = LightSums(device, op.sums, op.tags, op.terms)
        op.find(sums.round_size, lambda first, end, room: sums.weigh(first, end, op.bound, room))


def count(device: Device, op: CountSums) -> None:
    with device as streams:
        stream, sums = streams.compute, _Resident(device, op.sums, counts=True)
        totals = np.zeros(op.sums.rows.cols + 1, np.int64)
        resident = transfer.upload_array(device, stream, totals)

        def play(first: int, end: int) -> bool:
            sums.launch(end - first, *sums.lists, first, end, sums.copies, resident.address)
            transfer.download_array(stream, totals, resident.address)
            return True

        tasks, done = op.in_rounds(sums.round_size, play)
        op.outcome.settle(tasks, totals, done)
