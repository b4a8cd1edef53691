"""A product on CUDA's legacy stream, with all worked out but its operands' addresses.

That stream is never destroyed or captured, so this needs none of the care that a `Call` takes.
"""

from f2core.backends.gpu.ops.floats.recipe import Recipe
from f2core.base.float_blocks import FloatBlock, Layout


class Replay:
    """`result` is row-major and contiguous. A launch that the driver refuses raises `CudaError`."""

    __slots__ = ("_bytes", "_pool", "_recipe", "_reclaim", "_result", "_stream")

    def __init__(self, recipe: Recipe, result: Layout) -> None:
        device, (_, shape, strides, _) = recipe.device, result
        self._recipe, self._stream = recipe, device.default_stream()
        self._pool, self._reclaim = device.pool, device.release_memory
        self._result, self._bytes = result[1:], shape[0] * strides[0]

    def __call__(self, left: int, right: int) -> FloatBlock:
        recipe, stream, allocate = self._recipe, self._stream, self._pool.allocate
        memory = allocate(self._bytes, stream, self._reclaim)
        if recipe.workspace_bytes:
            workspace = allocate(recipe.workspace_bytes, stream, self._reclaim)
            try:
                recipe.device.launch_prepared(
                    stream, recipe.launches, (memory.address, left, right, workspace.address)
                )
            finally:
                workspace.free_in_call()
        else:
            recipe.device.launch_prepared(stream, recipe.launches, (memory.address, left, right, 0))
        return FloatBlock(memory.address, *self._result, memory)
