"""Runs the kernels that weigh sums of rows, a round of tiles at a time."""

import numpy as np

from f2core.backends.gpu.plan import proof_planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.operations.exhaustive import Items
from f2core.backends.operations.sums import CountSums, FindLightSums, WeighSums

RECTANGLE_ITEMS = 8


class _Resident:
    def __init__(self, device: Device, op: WeighSums, counts: bool) -> None:
        self.device, self.stream, sums = device, device.streams().compute, op.sums
        self.rows = transfer.upload(device, sums.rows)
        self.arrays = [transfer.upload_array(device, self.stream, array) for array in sums[1:3]]
        self.grid, band, self.copies = proof_planner.sum_grid(sums.rows.cols, counts, device.facts)
        self.round_size = proof_planner.tiles_a_round(sums.rows.cols, counts, device.facts)
        rectangles, binomials = (array.address for array in self.arrays)
        self.lists = rectangles, len(sums.rectangles) // RECTANGLE_ITEMS, binomials, band

    def launch(self, tiles: int, *arguments: object) -> None:
        grid = self.grid._replace(blocks=min(self.grid.blocks, tiles))
        self.device.launch_shaped(self.stream, grid, self.rows.read_on(self.stream), *arguments)


def find_light(device: Device, op: FindLightSums) -> None:
    with device as streams:
        stream, sums = streams.compute, _Resident(device, op, counts=False)
        tags = transfer.upload(device, op.tags)

        def weigh(first: int, end: int, room: int) -> tuple[int, Items]:
            counter = transfer.upload_array(device, stream, count := np.zeros(1, np.int64))
            listed = device.allocate_bytes(stream, 4 * room * op.terms)
            wanted = op.bound, listed.address, op.terms, room, counter.address
            sums.launch(end - first, tags.read_on(stream), *sums.lists, first, end, *wanted)
            transfer.download_array(stream, count, counter.address)
            found = np.empty((min(int(count[0]), room), op.terms), np.int32)
            transfer.download_array(stream, found, listed.address)
            return int(count[0]), found

        op.find(sums.round_size, weigh)


def count(device: Device, op: CountSums) -> None:
    with device as streams:
        stream, sums = streams.compute, _Resident(device, op, counts=True)
        totals = np.zeros(op.sums.rows.cols + 1, np.int64)
        resident = transfer.upload_array(device, stream, totals)

        def play(first: int, end: int) -> bool:
            sums.launch(end - first, *sums.lists, first, end, sums.copies, resident.address)
            transfer.download_array(stream, totals, resident.address)
            return True

        tasks, done = op.in_rounds(sums.round_size, play)
        op.outcome.settle(tasks, totals, done)
