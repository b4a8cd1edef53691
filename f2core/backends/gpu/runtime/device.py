"""One GPU: its context, streams, memory pool and loaded kernels."""

import functools
import itertools
import logging
import threading
from collections.abc import Callable
from typing import Any

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.product_planner import ProductPlanner
from f2core.backends.gpu.runtime import catalogue, driver, process
from f2core.backends.gpu.runtime.arguments import BitView, parameter_types
from f2core.backends.gpu.runtime.memory import Allocation, DeviceBlock, DevicePool
from f2core.backends.gpu.runtime.streams import Stream, StreamSet
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import limbs_per_row
from f2core.base.dlpack import LEGACY_STREAM
from f2core.errors import BackendUnavailableError, CudaError

logger = logging.getLogger("f2core")

# Threads take sets of streams in turn, so any number of them use a bounded set of streams.
STREAM_SETS = 8
# Programs that stay with GF(2) do not wait for these kernels to load.
LOADED_ON_DEMAND = ("float_", "sgemm_", "sparse_")


class Device:
    """`with device as streams:` makes the context current, and gives this thread's streams.

    The previous context is restored afterwards, so other CUDA libraries keep their own device.
    """

    def __init__(self, ordinal: int, facts: DeviceFacts) -> None:
        self.name, self.facts = f"cuda:{ordinal}", facts
        self.context = driver.primary_context(ordinal)
        self.clusters_work = True
        # Work that plans for most of the free memory takes this first.
        self.reservation = threading.RLock()
        self._thread = threading.local()
        self._turns = itertools.count()
        self._launch_config = functools.lru_cache(1024)(self._make_launch_config)
        kernels = catalogue.kernels_for(facts.capability)
        self.records = catalogue.Records({name: record for name, (record, _) in kernels.items()})
        self._cubins = {name: path for name, (_, path) in kernels.items()}
        self._module = functools.cache(lambda path: driver.load_module(path.read_bytes()))
        self._function = functools.cache(self._load_function)
        self._default_stream: Stream | None = None
        self.products = ProductPlanner(facts, self.records)
        driver.push_context(self.context)
        try:
            self.stream_sets = [StreamSet() for _ in range(STREAM_SETS)]
            self.pool = DevicePool(ordinal, facts, self.context)
            for name in self.records:
                if not name.startswith(LOADED_ON_DEMAND):
                    self._function(name)
        finally:
            driver.pop_context()

    def __enter__(self) -> StreamSet:
        if process.forked:
            raise BackendUnavailableError(process.FORKED)
        streams: StreamSet | None = getattr(self._thread, "streams", None)
        if streams is None:
            streams = self._thread.streams = self.stream_sets[next(self._turns) % STREAM_SETS]
        driver.push_context(self.context)
        return streams

    def __exit__(self, *failure: object) -> None:
        driver.pop_context()

    def synchronize(self) -> None:
        with self:
            for streams in self.stream_sets:
                streams.compute.wait()
            if self._default_stream is not None:
                self._default_stream.wait()

    def default_stream(self) -> Stream:
        """CUDA's legacy stream, where other libraries work unless they are told otherwise."""
        if self._default_stream is None:
            self._default_stream = Stream(LEGACY_STREAM)
        return self._default_stream

    def release_memory(self) -> None:
        with self:
            self.pool.free_returned()
            self.synchronize()
            self.pool.trim()

    def allocate_bytes(self, stream: Stream, size: int) -> Allocation:
        return self.pool.allocate(size, stream, self.release_memory)

    def allocate(self, stream: Stream, rows: int, cols: int, *, padded: bool = True) -> DeviceBlock:
        """An uninitialised block. Without padding it has the host's layout."""
        pitch = planner.row_pitch(cols) if padded else limbs_per_row(cols)
        allocation = self.allocate_bytes(stream, 8 * rows * pitch)
        return DeviceBlock(allocation, allocation.address, pitch, rows, cols)

    def launch(self, stream: Stream, kernel: str, blocks: int, *arguments: Any) -> None:
        """Queue a kernel. The caller has ordered `stream` after its arguments' other users."""
        function, types = self._function(kernel)
        if len(arguments) != len(types):
            raise TypeError(f"{kernel} takes {len(types)} arguments, not {len(arguments)}")
        logger.debug("%s on %s: %d blocks", kernel, self.name, blocks)
        driver.launch(self._launch_config(stream, kernel, blocks), function, arguments, types)

    def launch_over(self, stream: Stream, kernel: str, cells: int, *arguments: Any) -> None:
        """Queue a kernel that strides over `cells` cells, unless there are none."""
        if cells:
            blocks = planner.striding_blocks(cells, self.records[kernel], self.facts)
            self.launch(stream, kernel, blocks, *arguments)

    def write(self, stream: Stream, kernel: str, target: DeviceBlock, *others: Any) -> None:
        """Queue a kernel that takes a target and then what it reads, with one thread a limb."""
        target.allocation.before_writing(stream)
        arguments = [reading(stream, x) if isinstance(x, DeviceBlock) else x for x in others]
        self.launch_over(stream, kernel, target.total_limbs, target.view(), *arguments)

    def trying_clusters(self, launch: Callable[[bool], None]) -> None:
        """Call `launch(clusters_allowed)`. Shared and partitioned GPUs may refuse clusters.

        A refused launch has written nothing, and clusters are to blame if one without succeeds.
        """
        allowed = self.clusters_work
        try:
            launch(allowed)
        except CudaError as error:
            if not allowed:
                raise
            launch(False)
            logger.warning(
                "%s refuses cluster launches, so products go without: %s", self.name, error
            )
            self.clusters_work = False

    def _load_function(self, kernel: str) -> tuple[driver.Handle, tuple[Any, ...]]:
        record, module = self.records[kernel], self._module(self._cubins[kernel])
        return driver.load_function(module, kernel, record.shared_bytes), parameter_types(
            record.signature
        )

    def _make_launch_config(self, stream: Stream, kernel: str, blocks: int) -> driver.Handle:
        record = self.records[kernel]
        early = record.starts_early and self.facts.capability >= (9, 0)
        return driver.launch_config(
            blocks, record.threads, record.shared_bytes, stream.handle, start_early=early
        )


def reading(stream: Stream, block: DeviceBlock) -> BitView:
    """A kernel argument for `block`, with `stream` ordered after its last write."""
    block.allocation.before_reading(stream)
    return block.view()
