"""A sparse GF(2) matrix in a GPU's memory, which multiplies dense blocks."""

import numpy as np

from f2core.backends.gpu.plan import planner, segment_planner
from f2core.backends.gpu.plan.segment_planner import LAYER_DEPTH, MOST_THREADS, SLICE_SEGMENTS
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.base.blocks import bands, limbs_per_row
from f2core.base.sparse_rows import SparseRows

WIDEST_BAND = 64 * MOST_THREADS // SLICE_SEGMENTS  # so that one slice fits a launch


class SparseProduct:
    """For the thread that made it, whose stream orders every use of its arrays."""

    def __init__(self, device: Device, a: SparseRows) -> None:
        plan, self._device = segment_planner.cut(a), device
        self._segments, self._shared_count = len(plan.owners), len(plan.shared_rows)
        with device as streams:
            stream = streams.compute
            self._first_layers, self._owners, starts, counts, self._shared_rows, columns = (
                transfer.upload_array(device, stream, np.ascontiguousarray(array))
                for array in (*plan, a.columns)
            )
        size = 4 * LAYER_DEPTH * SLICE_SEGMENTS * int(plan.first_layers[-1])
        self._layers = device.allocate_bytes(stream, size)
        given = (array.address for array in (self._first_layers, starts, counts, columns))
        arguments = self._layers.address, self._segments, *given
        device.launch_over(stream, "sparse_rows_arrange", self._segments, *arguments)

    def __call__(self, target: DeviceBlock, source: DeviceBlock) -> None:
        for cols in bands(target.cols, WIDEST_BAND):
            self._multiply(*(x.column_window(cols.start, cols.stop) for x in (target, source)))

    def _multiply(self, target: DeviceBlock, source: DeviceBlock) -> None:
        device = self._device
        stream, limbs = device.streams().compute, limbs_per_row(target.cols)
        views = target.written_on(stream), source.read_on(stream)
        if self._shared_count:
            zeros = device.allocate(stream, 1, target.cols)
            device.write(stream, "fill_constant", zeros, 0)
            zeros = zeros.first_row_repeated(self._shared_count)
            arguments = views[0], zeros.view(), self._shared_rows.address
            device.launch_over(stream, "scatter_rows", zeros.total_limbs, *arguments)
        record = device.records["sparse_rows_product"]
        for part in bands(self._segments, segment_planner.most_segments(target.cols, device.facts)):
            first_layers = self._first_layers.address + 8 * (part.start // SLICE_SEGMENTS)
            arrays = first_layers, self._owners.address + 4 * part.start, self._layers.address
            blocks = planner.divide_up(len(part) * limbs, record.threads)
            device.launch(stream, record.name, blocks, *views, len(part), *arrays)
