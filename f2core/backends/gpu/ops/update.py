"""The row operations of many panels, as one deep product that Strassen can speed up."""

from typing import NamedTuple

from f2core.backends.gpu.ops import product, strassen
from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.runtime import transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import DeviceBlock
from f2core.backends.gpu.runtime.streams import Stream
from f2core.base.blocks import Indices


class Update(NamedTuple):
    """x += multipliers @ x[rows], where the row number -1 stands for a row of zeros."""

    multipliers: DeviceBlock
    rows: Indices


def source_columns(device: Device, stream: Stream, x: DeviceBlock, rows: Indices) -> DeviceBlock:
    """x[rows].T, which is how a product wants its right operand."""
    indices = transfer.upload_array(device, stream, rows)
    result = device.allocate(stream, x.cols, len(rows))
    product.gather_transposed(device, stream, result, x, indices.address)
    return result


def apply(device: Device, stream: Stream, update: Update, x: DeviceBlock, top: int = 0) -> None:
    """Changes the rows of `x` from `top` on, as many as the multipliers have."""
    multipliers, rows = update
    for cols in planner.update_bands(multipliers.rows, len(rows), x.cols, device.facts):
        band = x.column_window(cols.start, cols.stop)
        if cols.start:  # so that Ctrl-C leaves little queued
            stream.wait()
        columns = source_columns(device, stream, band, rows)
        target = band.row_window(range(top, top + multipliers.rows))
        strassen.multiply(device, stream, target, multipliers, columns, True, True)
        del columns
