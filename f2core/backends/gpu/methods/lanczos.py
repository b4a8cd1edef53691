"""A step of block Lanczos, in two launches that never wait for the host."""

from typing import TYPE_CHECKING

from f2core.backends.gpu.plan import planner, rates
from f2core.backends.operations import Estimate, Method
from f2core.backends.operations.lanczos import WIDTH, Recur
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import B

if TYPE_CHECKING:
    from f2core.backends.gpu.runtime.device import Device
    from f2core.backends.gpu.runtime.memory import DeviceBlock

FACTORS = 4  # Factors in cuda/kernels/lanczos.cu has so many squares, and then one row


def _estimate(op: Recur[B], facts: DeviceFacts) -> Estimate:
    return Estimate(FACTORS * op.v.rows * WIDTH**2 / rates.product_rate(facts))


def _run(device: "Device", op: "Recur[DeviceBlock]") -> None:
    stream, record = device.streams().compute, device.records["lanczos_update"]
    factors = device.allocate(stream, FACTORS * WIDTH + 1, WIDTH)
    small = op.grams.read_on(stream), op.overlaps.written_on(stream), op.ranks.written_on(stream)[0]
    device.launch(stream, "lanczos_factors", 1, *small, factors.address)
    tiles = max(planner.divide_up(op.v.rows, record.tile_rows), 1)
    blocks = min(tiles, device.facts.multiprocessors * record.most_resident)
    changed = (block.written_on(stream) for block in (op.v, op.p, op.x))
    device.launch(stream, record.name, blocks, factors.address, op.eav.read_on(stream), *changed)


METHODS = [Method(Recur, _estimate, _run)]
