"""Floating-point work on one GPU. Arguments are already checked, and any side may be zero."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from f2core.backends.gpu.ops.floats import sgemm, sparse24
from f2core.backends.gpu.ops.floats.call import Call
from f2core.backends.gpu.ops.floats.recipe import Operation, Recipe
from f2core.backends.gpu.ops.floats.replay import Replay
from f2core.backends.gpu.plan.float_planner import (
    CALL_HOST_SECONDS,
    LAYER_HOST_SECONDS,
    FloatPlanner,
)
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.memory import Allocation
from f2core.base import dlpack
from f2core.base.float_blocks import FloatBlock, Layout, stand_ins


class FloatBackend:
    # The operations that `Call.run` takes.
    prune, expand = staticmethod(sparse24.prune), staticmethod(sparse24.expand)
    multiply_sparse24, multiply_dense = (
        staticmethod(sparse24.multiply),
        staticmethod(sgemm.multiply),
    )
    copy = staticmethod(Recipe.copy)

    compress = staticmethod(sparse24.compress)
    compressed_bytes = staticmethod(sparse24.compressed_bytes)

    def __init__(self, device: Device) -> None:
        self.device, self.planner = device, FloatPlanner(device.facts, device.records)
        self.recipe = functools.lru_cache(1024)(self._record)

    def call(self, arrays: Collection[Any] = ()) -> Call:
        """Work on `arrays`, in the order of their own libraries' streams."""
        callers, has_ours = set(), False
        for array in arrays:
            owner = array.owner if type(array) is FloatBlock else array
            if type(owner) is Allocation:
                has_ours = True
            elif not isinstance(owner, np.ndarray):
                callers.add(dlpack.current_stream(owner))
        if has_ours and not callers:
            callers = self._capturing_streams()
        return Call(self.device, self.recipe, callers, CALL_HOST_SECONDS)

    def call_on(self, stream: int, *, is_layer: bool = False) -> Call:
        host_seconds = LAYER_HOST_SECONDS if is_layer else CALL_HOST_SECONDS
        return Call(self.device, self.recipe, (stream,), host_seconds)

    def replay(self, operation: Operation, layouts: tuple[Layout, ...], *choices: object) -> Replay:
        """`choices` are the options, the family of kernels, and whether clusters work."""
        return Replay(self.recipe(operation, layouts, *choices, CALL_HOST_SECONDS), layouts[0])

    def lend(self, block: FloatBlock, request: dlpack.Request) -> object:
        """A DLPack capsule of a contiguous block of ours, ready for the consumer's stream."""
        self.device.streams()  # which refuses a forked process
        block.owner.lend(request.stream)
        (rows, cols), device = block.shape, self.device.name
        return dlpack.lend(block.address, (rows, cols), block.dtype, device, block.owner, request)

    def _capturing_streams(self) -> set[int]:
        """Our own arrays name no stream, but work on them belongs in this thread's capture too."""
        streams = dlpack.current_streams(self.device.ordinal) - {dlpack.LEGACY_STREAM}
        with self.device:
            return set(filter(driver.is_capturing, streams))

    def _record(
        self,
        operation: Operation,
        layouts: tuple[Layout, ...],
        options: tuple[object, ...],
        family: str | None,
        clusters: bool,
        host_seconds: float,
    ) -> Recipe:
        blocks = stand_ins(layouts)
        recipe = Recipe(self.device, self.planner, blocks, family, clusters, host_seconds)
        operation(recipe, *blocks, *options)
        return recipe
