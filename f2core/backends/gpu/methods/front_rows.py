"""The square of a step, in one block. Nothing here waits for the GPU."""

from typing import TYPE_CHECKING

from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.front_rows import FrontStep, PairRows, Triangularize
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import B

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device
    from f2core.backends.gpu.runtime.memory import DeviceBlock

SECONDS = 150e-6


def _estimate(op: FrontStep[B], facts: DeviceFacts) -> Estimate:
    return Estimate(SECONDS)


def _triangularize(device: "Device", op: "Triangularize[DeviceBlock]") -> None:
    stream, front = device.streams().compute, op.front
    square = front.column_window(op.columns.start, op.columns.stop).read_on(stream)
    inverses = op.lower_inverse.written_on(stream), op.upper_inverse.written_on(stream)
    sources, tally = op.sources.written_on(stream)[0], op.tally.written_on(stream)[0]
    device.launch(stream, "front_triangularize", 1, square, *inverses, sources, tally, op.number)
    moved = device.allocate(stream, front.rows, front.cols)
    device.write(stream, "gather_rows", moved, front, sources)
    device.write(stream, "copy_limbs", front, moved)


def _pair_rows(device: "Device", op: "PairRows[DeviceBlock]") -> None:
    from f2core.backends.gpu.ops import product

    stream = device.streams().compute
    transposed = product.transposed(device, stream, op.crossed)
    views = op.crossed.view(), transposed.view(), op.transform.written_on(stream)
    device.launch(stream, "front_pair_rows", 1, *views, op.tally.written_on(stream)[0], op.number)


METHODS = [
    Method(Triangularize, _estimate, _triangularize),
    Method(PairRows, _estimate, _pair_rows),
]
