"""Finds the pivot rows of one panel of columns, with the single-block kernel of elimination.cu."""

import numpy as np

from f2core.backends.gpu.ops import product
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Event, StreamSet
from f2core.base.blocks import Indices, limbs_per_row


class PanelSearch:
    """Keeps the kernel's outputs on the device."""

    def __init__(self, device: Device, streams: StreamSet, cols: int) -> None:
        self.device, self.streams, self.stream = device, streams, streams.compute
        record = device.records["eliminate_panel"]
        self.width, self._candidates = min(record.tile_cols, cols), record.tile_rows
        self._nominees = self.zeros(8 * (2 * self._candidates + 1))  # Nominees in elimination.cu
        self.sources, self.gathered = self.zeros(8 * (self.width + 1)), self.zeros(8 * self.width)
        self._basis = device.allocate(self.stream, self.width, self.width)
        self._transform = device.allocate(self.stream, self.width, self.width)

    def zeros(self, size: int) -> DeviceBlock:
        block = self.device.allocate(self.stream, 1, 64 * limbs_per_row(8 * size))
        self.device.write(self.stream, "fill_constant", block, 0)
        return block

    def transform(self, width: int) -> DeviceBlock:
        return _corner(self._transform, width, width)

    def start_round(self, panel: DeviceBlock, has_pivot: DeviceBlock) -> Event:
        stride = planner.scattering_stride(panel.rows)
        arguments = panel.view(), has_pivot.address, stride, self._nominees.address
        self.device.launch_over(self.stream, "nominate_rows", panel.rows, *arguments)
        return self._eliminate(panel)

    def finish_round(self, done: Event, width: int) -> tuple[Indices, bool]:
        """The row chosen for each column, or -1, and whether they surely span the panel."""
        done.wait()
        result = self.read(self.sources, width + 1)
        return result[:width], bool(result[width]) or bool(result[:width].min() >= 0)

    def find_all(self, panel: DeviceBlock, has_pivot: DeviceBlock) -> Indices:
        """Rounds on a copy of the panel alone, until its residue is zero."""
        sources, complete = self.finish_round(self.start_round(panel, has_pivot), panel.cols)
        if complete:
            return sources
        residue, chosen = panel, sources[sources >= 0]
        while not complete and len(chosen) < panel.cols:
            before, residue = residue, self.copy(residue)
            basis = _corner(self._basis, panel.cols, panel.cols)
            columns = product.right_operand(self.device, self.stream, basis, False)
            product.multiply(self.device, self.stream, residue, before, columns, True)
            del before
            sources, complete = self.finish_round(self.start_round(residue, has_pivot), panel.cols)
            chosen = np.concatenate([chosen, sources[sources >= 0]])
        # Once more on the rows as they stand, for a transform that covers them all.
        leaders = np.zeros(self._candidates, np.int64)
        leaders[: len(chosen)] = chosen + 1
        driver.upload(
            self._nominees.address, leaders.ctypes.data, leaders.nbytes, self.stream.handle
        )
        return self.finish_round(self._eliminate(panel), panel.cols)[0]

    def copy(self, block: DeviceBlock) -> DeviceBlock:
        result = self.device.allocate(self.stream, block.rows, block.cols)
        self.device.write(self.stream, "copy_limbs", result, block)
        return result

    def read(self, block: DeviceBlock, count: int) -> Indices:
        """Numbers that are already final, without waiting for the work queued after them."""
        result = np.empty(count, np.int64)
        driver.download(
            result.ctypes.data, block.address, result.nbytes, self.streams.download.handle
        )
        driver.drain_stream(self.streams.download.handle)
        return result

    def _eliminate(self, panel: DeviceBlock) -> Event:
        matrices = self._basis.view(), self._transform.view()
        rows = self.sources.address, self.gathered.address
        arguments = panel.view(), self._nominees.address, *matrices, *rows
        self.device.launch(self.stream, "eliminate_panel", 1, *arguments)
        return Event(self.stream)


def _corner(block: DeviceBlock, rows: int, cols: int) -> DeviceBlock:
    return block.window(range(rows), range(cols))
