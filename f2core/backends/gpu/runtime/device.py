"""One GPU: its context, streams, memory pool and loaded kernels."""

import functools
import itertools
import logging
import threading
from collections.abc import Callable
from typing import Any

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.product_planner import ProductPlanner
from f2core.backends.gpu.plan.records import Box, KernelRecord
from f2core.backends.gpu.runtime import catalogue, driver, process
from f2core.backends.gpu.runtime.arguments import BitView, Blank, TensorMap
from f2core.backends.gpu.runtime.context_wait import ContextWait
from f2core.backends.gpu.runtime.memory import Allocation, DeviceBlock, DevicePool
from f2core.backends.gpu.runtime.streams import Current, Stream, StreamSet
from f2core.backends.protocol import DeviceFacts
from f2core.base.blocks import limbs_per_row
from f2core.base.dlpack import LEGACY_STREAM
from f2core.errors import BackendUnavailableError, CudaError

logger = logging.getLogger("f2core")

# Threads take sets of streams in turn, so any number of them use a bounded set of streams.
STREAM_SETS = 8
# Only programs that use these kernels wait for them to load.
LOADED_ON_DEMAND = ("batch_", "codes_", "float_", "front_", "lanczos_", "sgemm_", "sparse_")

Prepared = tuple[str, int, driver.PreparedLaunch]  # with its kernel and its count of blocks


class Device:
    """`with device as streams:` makes the context current, and gives this thread's streams.

    The previous context is restored afterwards, so other CUDA libraries keep their own device.
    """

    def __init__(self, ordinal: int, facts: DeviceFacts) -> None:
        self.ordinal, self.name, self.facts = ordinal, f"cuda:{ordinal}", facts
        self.context = driver.primary_context(ordinal)
        self.clusters_work = True
        # Work that plans for most of the free memory takes this first.
        self.reservation = threading.RLock()
        self._thread = threading.local()
        self._turns = itertools.count()
        # Pools hand out the same addresses again and again.
        self.bit_map = functools.lru_cache(1024)(self._make_bit_map)
        self._foreign_streams = functools.lru_cache(64)(lambda _, n: Stream(self.context, n))
        self._sets_in_use: set[StreamSet] = set()
        self._striding_blocks = functools.lru_cache(1024)(self._count_striding_blocks)
        kernels = catalogue.kernels_for(facts.capability)
        self.records = catalogue.Records({name: record for name, (record, _) in kernels.items()})
        self._cubins = {name: path for name, (_, path) in kernels.items()}
        self._module = functools.cache(lambda path: driver.load_module(path.read_bytes()))
        self._kernel = functools.cache(self._load_kernel)
        self._shaped_kernel = functools.lru_cache(64)(self._load_shaped_kernel)
        self._default_stream: Stream | None = None
        self.products = ProductPlanner(facts, self.records)
        with Current(self.context):
            self.stream_sets = [StreamSet(self.context) for _ in range(STREAM_SETS)]
            wait = ContextWait(ordinal, self.context, self._compute_streams)
            self.pool = DevicePool(ordinal, facts, self.context, wait)
            for name in self.records:
                if not name.startswith(LOADED_ON_DEMAND):
                    self._kernel(name)

    def streams(self) -> StreamSet:
        """This thread's, without making the context current. Allocating and launching need none."""
        if process.forked:
            raise BackendUnavailableError(process.FORKED)
        try:
            streams: StreamSet = self._thread.streams
        except AttributeError:
            streams = self._thread.streams = self.stream_sets[next(self._turns) % STREAM_SETS]
            self._sets_in_use.add(streams)
        return streams

    def __enter__(self) -> StreamSet:
        streams = self.streams()
        driver.push_context(self.context)
        return streams

    def __exit__(self, *failure: object) -> None:
        driver.pop_context()

    def synchronize(self) -> None:
        with self:
            for stream in self._compute_streams():
                stream.wait()
            if self._default_stream is not None:
                self._default_stream.wait()

    def default_stream(self) -> Stream:
        """CUDA's legacy stream, where other libraries work unless they are told otherwise."""
        if self._default_stream is None:
            self._default_stream = Stream(self.context, LEGACY_STREAM)
        return self._default_stream

    def foreign_stream(self, number: int) -> Stream:
        """The same object for the same stream, so that its calls can reuse their memory."""
        return self._foreign_streams(driver.stream_id(number), number)

    def release_memory(self) -> None:
        with self:
            self.pool.free_unused()
            self.synchronize()
            self.pool.trim()

    def allocate_bytes(self, stream: Stream, size: int) -> Allocation:
        return self.pool.allocate(size, stream, self.release_memory)

    def allocate(self, stream: Stream, rows: int, cols: int, *, padded: bool = True) -> DeviceBlock:
        """An uninitialised block. Without padding it has the host's layout."""
        pitch = planner.row_pitch(cols) if padded else limbs_per_row(cols)
        allocation = self.pool.allocate(8 * rows * pitch, stream, self.release_memory)
        return DeviceBlock(allocation, allocation.address, pitch, rows, cols)

    def launch(self, stream: Stream, kernel: str, blocks: int, *arguments: Any) -> None:
        """Queue a kernel. The caller has ordered `stream` after its arguments' other users."""
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("%s on %s: %d blocks", kernel, self.name, blocks)
        if status := self._kernel(kernel)(stream.number, blocks, arguments):
            raise driver.launch_error(status)

    def prepare_launch(
        self,
        kernel: str,
        blocks: int,
        cluster: int,
        arguments: tuple[Any, ...],
        blanks: list[Blank],
    ) -> Prepared:
        """For a launch that is repeated with other addresses."""
        launch = driver.prepare_launch(self._kernel(kernel), blocks, cluster, arguments, blanks)
        return kernel, blocks, launch

    def launch_prepared(
        self, stream: Stream, launches: list[Prepared], addresses: tuple[int, ...]
    ) -> None:
        is_logged = logger.isEnabledFor(logging.DEBUG)
        for kernel, blocks, launch in launches:
            if is_logged:
                logger.debug("%s on %s: %d blocks", kernel, self.name, blocks)
            if status := launch(stream.number, addresses):
                raise driver.launch_error(status)

    def launch_shaped(self, stream: Stream, grid: planner.Grid, *arguments: Any) -> None:
        """For a kernel whose threads and shared memory depend on the problem."""
        kernel, blocks, *shape = grid
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("%s on %s: %d blocks", kernel, self.name, blocks)
        if status := self._shaped_kernel(kernel, *shape)(stream.number, blocks, arguments):
            raise driver.launch_error(status)

    def launch_over(self, stream: Stream, kernel: str, cells: int, *arguments: Any) -> None:
        """Queue a kernel that strides over `cells` cells, unless there are none."""
        if cells:
            self.launch(stream, kernel, self._striding_blocks(kernel, cells), *arguments)

    def write(self, stream: Stream, kernel: str, target: DeviceBlock, *others: Any) -> None:
        """Queue a kernel that takes a target and then what it reads, with one thread a limb."""
        arguments = [target.written_on(stream)]
        for other in others:
            arguments.append(other.read_on(stream) if type(other) is DeviceBlock else other)
        if blocks := self._striding_blocks(kernel, target.rows * ((target.cols + 63) >> 6)):
            self.launch(stream, kernel, blocks, *arguments)

    def retry_without_clusters(self, error: CudaError, launch: Callable[[], None]) -> None:
        """After a launch has failed. Shared and partitioned GPUs may refuse clusters.

        A refused launch has written nothing, and clusters are to blame if one without succeeds.
        """
        launch()
        if self.clusters_work:
            logger.warning(
                "%s refuses cluster launches, so products go without: %s", self.name, error
            )
        self.clusters_work = False

    def _compute_streams(self) -> list[Stream]:
        return [streams.compute for streams in self._sets_in_use.copy()]

    def _make_bit_map(self, view: BitView, box: Box) -> TensorMap:
        (address, pitch, rows, cols), (box_rows, box_cols) = view, box
        layout = 8 * limbs_per_row(cols), rows, 8 * pitch, box_cols // 8, box_rows
        with self:
            return driver.swizzled_byte_map(address, layout)

    def _load_kernel(self, kernel: str) -> driver.Launch:
        return self._load(self.records[kernel], 0)

    def _load_shaped_kernel(self, kernel: str, threads: int, shared_bytes: int) -> driver.Launch:
        record = self.records[kernel]._replace(threads=threads, shared_bytes=shared_bytes)
        return self._load(record, planner.most_shared_bytes(self.facts))

    def _load(self, record: KernelRecord, most_shared: int) -> driver.Launch:
        early = record.starts_early and self.facts.capability >= (9, 0)
        with Current(self.context):
            module = self._module(self._cubins[record.name])
            return driver.load_kernel(
                self.context, module, record, start_early=early, most_shared=most_shared
            )

    def _count_striding_blocks(self, kernel: str, cells: int) -> int:
        return planner.striding_blocks(cells, self.records[kernel], self.facts)
