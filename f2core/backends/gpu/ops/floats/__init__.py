"""Floating-point work on one GPU. Arguments are already checked, and any side may be zero."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from f2core.backends.gpu.ops.floats import sgemm, sparse
from f2core.backends.gpu.ops.floats.call import Call
from f2core.backends.gpu.plan.float_planner import FloatPlanner
from f2core.backends.gpu.runtime.device import Device
from f2core.base import dlpack
from f2core.base.float_blocks import FloatBlock


class FloatBackend:
    prune, compress = staticmethod(sparse.prune), staticmethod(sparse.compress)
    expand, multiply_sparse = staticmethod(sparse.expand), staticmethod(sparse.multiply)
    multiply_dense = staticmethod(sgemm.multiply)

    def __init__(self, device: Device) -> None:
        self.device, self.planner = device, FloatPlanner(device.facts, device.records)

    @contextlib.contextmanager
    def call(self, arrays: Iterable[Any] = ()) -> Iterator[Call]:
        """Work on `arrays`, in the order of their own libraries' streams."""
        with self.device as streams:
            call = Call(self.device, streams, self.planner, arrays)
            try:
                yield call
            finally:
                call.finish()

    def lend(self, block: FloatBlock, request: dlpack.Request) -> object:
        """A DLPack capsule of a contiguous block of ours, ready for the consumer's stream."""
        with self.device:
            block.owner.lend(request.stream)
        (rows, cols), device = block.shape, self.device.name
        return dlpack.lend(block.address, (rows, cols), block.dtype, device, block.owner, request)
