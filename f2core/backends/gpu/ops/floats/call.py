"""One floating-point call: its stream, and the arrays that it borrows, makes and moves."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.backends.gpu.ops.floats.recipe import Operation, Recipe
from f2core.backends.gpu.runtime import driver, transfer
from f2core.backends.gpu.runtime.device import Device
from f2core.backends.gpu.runtime.graphs import Graph
from f2core.backends.gpu.runtime.memory import Allocation
from f2core.backends.gpu.runtime.streams import Event, Stream
from f2core.base import dlpack, settings
from f2core.base.dlpack import LEGACY_STREAM, UNKNOWN_STREAM
from f2core.base.float_blocks import ENTRY_BYTES, FloatBlock, Layout, numpy_dtype
from f2core.errors import CudaError


class Call:
    """Another library may change or free its array as soon as the call returns, on its own stream.

    So where the arrays' libraries agree on a stream, the work goes there, and a CUDA graph can
    capture it. Otherwise it goes on our stream, between events. If one is unknown, the call waits.
    """

    __slots__ = (
        "_adopted",
        "_borrowed",
        "_host_seconds",
        "_own",
        "_recipe",
        "_waiting",
        "device",
        "graph",
        "stream",
    )

    def __init__(
        self,
        device: Device,
        recipe: Callable[..., Recipe],
        callers: Collection[int],
        host_seconds: float,
    ) -> None:
        self.device, self._recipe, self._host_seconds = device, recipe, host_seconds
        self.stream = self._own = device.streams().compute
        self.graph: Graph | None = None
        self._waiting: tuple[int, ...] = ()
        self._borrowed: list[dlpack.Borrowed] = []
        self._adopted: list[Allocation] | None = None
        if len(callers) == 1 and LEGACY_STREAM in callers:
            self.stream = device.default_stream()
        elif callers:
            with device:
                self._join(callers)

    def _join(self, callers: Collection[int]) -> None:
        device, known = self.device, [number for number in callers if number != UNKNOWN_STREAM]
        if len(callers) == 1 and known:
            self.graph = device.pool.graphs.captured_on(known[0])
            self.stream = (
                Stream(device.context, known[0]) if self.graph else device.foreign_stream(known[0])
            )
            return
        if any(driver.is_capturing(number) for number in known if number != LEGACY_STREAM):
            raise RuntimeError(
                "in a CUDA graph, the libraries of all the arrays must be on the capturing stream"
            )
        for number in known:
            self.stream.follow(Stream(device.context, number))
        self._waiting = tuple(callers)

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *failure: object) -> None:
        if self._adopted is not None:
            self._own.follow(self.stream)
            for memory in self._adopted:
                memory.belongs_to(self._own)
        if self._waiting:
            with self.device:
                done = Event(self.stream)
                for number in self._waiting:
                    if number == UNKNOWN_STREAM:  # even Ctrl-C must not free the arrays before this
                        driver.wait_for_event(done.handle)
                    else:
                        driver.stream_wait(number, done.handle)

    def open(self, array: Any, *, writes: bool = False) -> FloatBlock:
        """A NumPy array's copy, or a GPU array in place, once the work queued on it is done."""
        if type(array) is FloatBlock:
            if type(array.owner) is Allocation:
                self._follow(array.owner, writes)
            return array
        if isinstance(array, np.ndarray):
            return self._upload(array)
        stream = UNKNOWN_STREAM if self.stream.is_foreign else self.stream.number
        tensor = dlpack.Borrowed(array, stream)
        if writes and tensor.read_only:
            raise ValueError("out is read-only")
        self._borrowed.append(tensor)
        return FloatBlock(tensor.address, tensor.shape, tensor.strides, tensor.dtype, tensor)

    def _follow(self, memory: Allocation, writes: bool) -> None:
        if self.graph:
            memory.join(self.graph)
        elif memory.lent:
            with self.device:
                self.device.pool.wait_for_context()
            self._waiting += (UNKNOWN_STREAM,)
        else:
            stream = self._own if self._may_be_destroyed() else self.stream
            (memory.before_writing if writes else memory.before_reading)(stream)
            if stream is not self.stream:
                self.stream.follow(stream)
                self._adopted = self._adopted or []

    def _may_be_destroyed(self) -> bool:
        """Memory must not remember such a stream, so ours follows the call in its place."""
        return self.stream.is_foreign and self.stream.number != LEGACY_STREAM

    def allocate(self, shape: tuple[int, ...], dtype: str) -> FloatBlock:
        """Row-major and contiguous."""
        pitch = shape[1] * (size := ENTRY_BYTES[dtype])
        memory = self.allocate_bytes(shape[0] * pitch)
        return FloatBlock(memory.address, shape, (pitch, size), dtype, memory)

    def allocate_bytes(self, size: int) -> Allocation:
        if self.graph:  # it has the same memory at every launch
            with self.device:
                memory = self.device.allocate_bytes(self._own, size)
                self._own.wait()
            self.graph.hold(memory)
            return memory
        memory = self.device.allocate_bytes(self.stream, size)
        if self._may_be_destroyed():
            self._adopted = [*(self._adopted or []), memory]
        return memory

    def run(self, operation: Operation, blocks: Sequence[FloatBlock], *options: object) -> None:
        """Queue an operation on blocks that are open, or that never change."""
        if self.graph:
            for block in blocks:
                if type(block.owner) is Allocation:
                    self.graph.hold(block.owner)
        layouts = tuple([block.layout for block in blocks])
        self.run_at(operation, layouts, [block.address for block in blocks], *options)

    def run_at(
        self,
        operation: Operation,
        layouts: tuple[Layout, ...],
        addresses: list[int],
        *options: object,
    ) -> None:
        """The same, on memory that the caller's own library keeps alive and in order."""
        device, family = self.device, settings.current().gpu_kernel
        host_seconds = 0 if self.graph else self._host_seconds
        recipe = self._recipe(
            operation, layouts, options, family, device.clusters_work, host_seconds
        )
        try:
            self._run(recipe, addresses)
        except CudaError as error:
            if not recipe.starts_with_clusters:
                raise
            plain = self._recipe(operation, layouts, options, family, False, host_seconds)
            device.retry_without_clusters(error, lambda: self._run(plain, addresses))

    def _run(self, recipe: Recipe, addresses: list[int]) -> None:
        stream, size, launch = self.stream, recipe.workspace_bytes, self.device.launch_prepared
        if not size:
            launch(stream, recipe.launches, (*addresses, 0))
        elif self.graph:
            if self.graph.workspaces.get(stream.number, (0,))[0] < size:
                self.graph.workspaces[stream.number] = size, self.allocate_bytes(size)
            workspace = self.graph.workspaces[stream.number][1]
            launch(stream, recipe.launches, (*addresses, workspace.address))
        else:
            workspace = self.device.allocate_bytes(stream, size)
            try:
                launch(stream, recipe.launches, (*addresses, workspace.address))
            finally:
                workspace.free_in_call()

    def refuse_capture(self, what: str) -> None:
        if self.graph:
            raise RuntimeError(
                f"{what} waits for the GPU, so it cannot be captured in a CUDA graph"
            )

    def download(self, block: FloatBlock) -> NDArray[Any]:
        """Of a contiguous block, in either order."""
        if block.strides[1] != block.entry_bytes:
            return self.download(block.T).T
        self.refuse_capture("a copy to the host")
        result = np.empty(block.shape, numpy_dtype(block.dtype))
        with self.device:
            transfer.download_array(self.stream, result, block.address)
        return result

    def _upload(self, array: NDArray[Any]) -> FloatBlock:
        is_transposed = abs(array.strides[0]) < abs(array.strides[1]) and array.shape[1] > 1
        dense = np.ascontiguousarray(
            array.T if is_transposed else array, array.dtype.newbyteorder("=")
        )
        self.refuse_capture("a copy from the host")
        with self.device:
            memory = transfer.upload_array(self.device, self.stream, dense)
        strides = dense.shape[1] * dense.itemsize, dense.itemsize
        block = FloatBlock(memory.address, dense.shape, strides, dense.dtype.name, memory)
        return block.T if is_transposed else block
