"""The backend operations on matrices that live on one GPU. All are queued, and few wait."""

import functools

import numpy as np

from f2core import settings
from f2core.blocks import HostBlock, Indices, bands
from f2core.gpu import (
    elimination,
    exchange,
    host_product,
    planner,
    product,
    strassen,
    stream_planner,
    streamed_elimination,
    transfer,
)
from f2core.gpu.card import Card, reading
from f2core.gpu.floats import FloatBackend
from f2core.gpu.memory import DeviceBlock

SURELY_FITTING_BITS = 1 << 28
ROWS_SCATTERED_AT_A_TIME = 1 << 19  # Ctrl-C waits for the sorting of their numbers


class GpuBackend:
    def __init__(self, card: Card) -> None:
        self.card, self.device = card, card.name
        self.floats = FloatBackend(card)
        self.multiply_host = functools.partial(host_product.multiply, card)
        self.eliminate_host = functools.partial(streamed_elimination.eliminate, card)
        self.pack_tensor = functools.partial(exchange.pack, card)
        self.lend_entries = functools.partial(exchange.lend_entries, card)

    def empty(self, rows: int, cols: int) -> DeviceBlock:
        with self.card as lane:
            return self.card.allocate(lane.compute, rows, cols)

    def constant(self, rows: int, cols: int, bit: int) -> DeviceBlock:
        return self._write("fill_constant", self.empty(rows, cols), bit * (2**64 - 1))

    def identity(self, size: int) -> DeviceBlock:
        return self._write("fill_identity", self.empty(size, size))

    def random(self, rows: int, cols: int, key: int) -> DeviceBlock:
        return self._write("fill_random", self.empty(rows, cols), key)

    def from_host(self, block: HostBlock) -> DeviceBlock:
        return transfer.upload(self.card, block)

    def to_host(self, block: DeviceBlock) -> HostBlock:
        return transfer.download(self.card, block)

    def copy(self, target: DeviceBlock, source: DeviceBlock) -> None:
        self._write("copy_limbs", target, source)

    def copy_columns(
        self, target: DeviceBlock, to: int, source: DeviceBlock, start: int, count: int
    ) -> None:
        if count:
            self._write("copy_columns", target, to, source, start, count)

    def gather_rows(self, target: DeviceBlock, source: DeviceBlock, rows: Indices) -> None:
        self._move_rows("gather_rows", target, source, rows)

    def scatter_rows(self, target: DeviceBlock, source: DeviceBlock, rows: Indices) -> None:
        """The kernel moves its rows in no order, so each launch must name a row once."""
        for band in bands(len(rows), ROWS_SCATTERED_AT_A_TIME):
            named, part = rows[band.start : band.stop], source.row_window(band)
            if not np.diff(np.sort(named)).all():
                named, from_end = np.unique(named[::-1], return_index=True)
                repeating, part = part, self.empty(len(named), source.cols)
                self.gather_rows(part, repeating, len(band) - 1 - from_end)
            self._move_rows("scatter_rows", target, part, named)

    def transpose(self, target: DeviceBlock, source: DeviceBlock) -> None:
        with self.card as lane:
            product.transpose(self.card, lane.compute, target, source)

    def add(self, target: DeviceBlock, a: DeviceBlock, b: DeviceBlock) -> None:
        self._write("xor_limbs", target, a, b)

    def intersect(self, target: DeviceBlock, a: DeviceBlock, b: DeviceBlock) -> None:
        self._write("and_limbs", target, a, b)

    def multiply(
        self,
        c: DeviceBlock,
        a: DeviceBlock,
        b: DeviceBlock,
        *,
        b_transposed: bool,
        accumulate: bool,
    ) -> None:
        with self.card as lane:
            strassen.multiply(self.card, lane.compute, c, a, b, b_transposed, accumulate)

    def eliminate(self, block: DeviceBlock, *, reduce: bool) -> Indices:
        return elimination.eliminate(self.card, block, reduce)

    def rows_with_room(self, rows: int, cols: int) -> int:
        """How many of a matrix's rows are worth sending for an elimination at once."""
        if rows * cols < SURELY_FITTING_BITS and not settings.current().device_memory:
            return rows  # asking for the free memory takes time
        with self.card:
            return min(rows, stream_planner.resident_rows(cols, self.card.pool.available_bytes()))

    def equal(self, a: DeviceBlock, b: DeviceBlock) -> bool:
        return not self._count("count_differences", 1, a.limbs, a, b)[0]

    def count_ones(self, block: DeviceBlock) -> int:
        return int(self._count("count_ones", 1, block.limbs, block)[0])

    def count_row_ones(self, block: DeviceBlock) -> Indices:
        cells = block.limbs and max(block.limbs, planner.WARP_THREADS * block.rows)
        return self._count("count_row_ones", block.rows, cells, block)

    def synchronize(self) -> None:
        with self.card as lane:
            lane.compute.wait()

    def _write(self, kernel: str, target: DeviceBlock, *others: DeviceBlock | int) -> DeviceBlock:
        with self.card as lane:
            self.card.write(lane.compute, kernel, target, *others)
        return target

    def _move_rows(
        self, kernel: str, target: DeviceBlock, source: DeviceBlock, rows: Indices
    ) -> None:
        with self.card as lane:
            indices = transfer.upload_array(
                self.card, lane.compute, np.ascontiguousarray(rows, np.int64)
            )
            self._write(kernel, target, source, indices.address)

    def _count(self, kernel: str, counters: int, cells: int, *blocks: DeviceBlock) -> Indices:
        totals = self.constant(1, 64 * counters, 0)
        with self.card as lane:
            views = [reading(lane.compute, block) for block in blocks]
            self.card.stream_over(lane.compute, kernel, cells, *views, totals.address)
        return self.to_host(totals).limbs.reshape(-1).astype(np.int64)
