"""Device memory: pooled allocations that keep streams in order, and blocks of bits within them."""

import gc
import sys
from collections.abc import Callable

from f2core.backends.gpu.runtime import driver, process, spare_memory
from f2core.backends.gpu.runtime.arguments import BitView
from f2core.backends.gpu.runtime.context_wait import ContextWait
from f2core.backends.gpu.runtime.graphs import Graph, Graphs
from f2core.backends.gpu.runtime.returned_memory import ReturnedMemory
from f2core.backends.gpu.runtime.streams import Current, Event, Stream
from f2core.backends.protocol import DeviceFacts
from f2core.base import pooling, settings
from f2core.base.blocks import limbs_per_row
from f2core.base.dlpack import LEGACY_STREAM, UNKNOWN_STREAM
from f2core.base.finalizing import InterruptAgain
from f2core.errors import CudaError

# The share of a device's memory above which its pool gives idle memory back.
KEPT_SHARE = 0.25
DEPENDABLE_SHARE = 0.97
# The share of it that other libraries may give back before we wait for the device, to reuse that.
RETURNED_SHARE = 1 / 128


class DevicePool:
    """The driver's stream-ordered pool, or else plain allocations, and a count of bytes in use."""

    def __init__(
        self, ordinal: int, facts: DeviceFacts, context: driver.Handle, wait: ContextWait
    ) -> None:
        self.name, self.capacity, self.context = f"cuda:{ordinal}", facts.memory, context
        kept, pooled = int(facts.memory * KEPT_SHARE), pooling.ENABLED and facts.memory_pools
        self.handle = driver.create_pool(ordinal, kept) if pooled else None
        self.live: dict[int, int] = {}  # a dict needs no lock, which finalizers could not take
        self.graphs, self._freeing_stream = Graphs(), Stream(context)
        self.wait_for_context = wait
        self._returned = ReturnedMemory(int(facts.memory * RETURNED_SHARE) * pooling.ENABLED, wait)
        self._spares = spare_memory.SpareMemory()

    def used_bytes(self) -> int:
        return sum(self.live.copy().values())

    def available_bytes(self) -> int:
        """About the most that an allocation could get now."""
        self.graphs.drop_ended()
        if self.handle is None:  # only the driver's pool counts unused blocks as its own
            self.free_unused()
        used, limit = self.used_bytes(), settings.current().device_memory
        held = (
            used if self.handle is None else driver.pool_bytes(self.handle, "RESERVED_MEM_CURRENT")
        )
        free = driver.free_bytes() + held - used
        return free if limit is None else min(free, limit - used)

    def dependable_bytes(self) -> int:
        """What a plan may count on: the driver rounds sizes up, and needs some memory itself."""
        if self.used_bytes() > self.available_bytes():
            gc.collect()  # as in `allocate`, but before the plan is made
        return int(self.available_bytes() * DEPENDABLE_SHARE)

    def allocate(self, size: int, stream: Stream, reclaim: Callable[[], None]) -> "Allocation":
        """`reclaim` waits for pending frees and empties the pool, before a second try."""
        if size == 0:
            return Allocation(self, 0, stream)
        limit = settings.current().device_memory
        if limit is not None and self.used_bytes() + size > limit:
            gc.collect()  # a traceback's reference cycle can hold matrices that nobody can reach
            self.graphs.drop_ended()
            if self.used_bytes() + size > limit:
                raise self.shortage(size)
        address = self._spares.take(size, stream) or self._returned.take(size)
        if not address:
            with Current(self.context):
                address = self._allocate_anew(size, stream, reclaim)
        self.live[address] = size
        return Allocation(self, address, stream)

    def _allocate_anew(self, size: int, stream: Stream, reclaim: Callable[[], None]) -> int:
        self.graphs.drop_ended()
        if self._returned.is_full():
            self._recycle_returned(size)
        self._free_spares(max(spare_memory.UNNOTICED_BYTES - size, 0), stream)
        address = self._returned.take(size) or self._try_to_allocate(size, stream)
        if address is None:
            gc.collect()
            reclaim()
            address = self._try_to_allocate(size, stream)
        if address is None:
            reclaim()  # a failed attempt can leave the pool holding all that it could get
            raise self.shortage(size)
        return address

    def shortage(self, size: int) -> MemoryError:
        used, limit = self.used_bytes(), settings.current().device_memory
        with Current(self.context):
            free = driver.free_bytes()
        if limit is not None and DEPENDABLE_SHARE * (limit - used) < min(size, free):
            cause = f"{used} are in use and device_memory allows {limit}"
        else:
            cause = f"only {free} of its {self.capacity} are free"
        return MemoryError(f"{self.name} needs {size} more bytes, but {cause}")

    def _try_to_allocate(self, size: int, stream: Stream) -> int | None:
        if size > self.capacity:
            return None
        try:
            return driver.allocate(size, self.handle, stream.handle)
        except CudaError as error:
            if error.status != driver.OUT_OF_MEMORY:
                raise
            return None

    def free(self, address: int, size: int, home: Stream, caller: Stream | None = None) -> None:
        """Once `home` follows all work on the memory. `caller` is the present call's stream."""
        spare = size, home, address
        if surplus := self._spares.keep(spare) if pooling.ENABLED else spare:
            with Current(self.context):
                self._free_spare(surplus, caller)

    def _free_spares(self, kept_bytes: int, caller: Stream | None = None) -> None:
        while spare := self._spares.give_up(kept_bytes):
            self._free_spare(spare, caller)

    def _free_spare(self, spare: spare_memory.Spare, caller: Stream | None) -> None:
        size, stream, address = spare
        if stream.is_foreign and stream is not caller:
            self.take_back(address, size)
        else:
            driver.free(address, self.handle, stream.handle)

    def free_unused(self) -> None:
        """Afterwards the driver counts no memory as in use that we do not."""
        self.graphs.drop_ended()
        self._free_spares(0)
        self._recycle_returned()

    def take_back(self, address: int, size: int) -> None:
        """For memory that may be in use on streams that we cannot follow."""
        self._returned.add(address, size)
        if self._returned.doubtful_bytes > self.capacity * KEPT_SHARE:
            with Current(self.context):
                self._recycle_returned()

    def _recycle_returned(self, wanted_size: int = 0) -> None:
        if unused := self._returned.recycle(wanted_size):
            for address in unused:
                driver.free(address, self.handle, self._freeing_stream.handle)
            driver.drain_stream(self._freeing_stream.handle)  # so that any stream can have them

    def trim(self) -> None:
        if self.handle is not None:
            driver.trim_pool(self.handle)


class Allocation:
    """Device memory that any thread may use or free.

    It remembers the streams that have used it, and those that have written it. The sets only grow,
    so threads that write different rows at once cannot lose each other's work. Work on one stream,
    the usual case, needs no events.
    """

    __slots__ = ("address", "freed_after", "home", "lent", "pool", "users", "writers")

    def __init__(self, pool: DevicePool, address: int, stream: Stream) -> None:
        self.pool, self.address = pool, address
        self.lent = False  # to another library, which may use it on any stream
        self.freed_after: tuple[Stream, ...] = ()  # streams whose use of it is ordered by hand
        self.home, self.writers, self.users = stream, {stream}, {stream}

    def belongs_to(self, stream: Stream) -> None:
        """For memory that no other thread knows of, once `stream` follows all work on it."""
        self.home, self.writers, self.users = stream, {stream}, {stream}

    def before_reading(self, stream: Stream) -> None:
        self.users.add(stream)
        if len(self.users) > 1:
            for writer in self.writers - {stream}:
                stream.follow(writer)

    def before_writing(self, stream: Stream) -> None:
        self.users.add(stream)
        self.writers.add(stream)
        if len(self.users) > 1:
            for user in self.users - {stream}:
                stream.follow(user)

    def lend(self, consumer: int | None) -> None:
        """Make it ready for another library's stream, given by its DLPack number."""
        self.lent, number = True, consumer or LEGACY_STREAM
        if number == LEGACY_STREAM and self.home.number == number and len(self.users) == 1:
            return
        with Current(self.pool.context):
            is_ordinary = number in (UNKNOWN_STREAM, LEGACY_STREAM)
            if graph := None if is_ordinary else self.pool.graphs.captured_on(number):
                self.join(graph)
                return
            for user in self.users.copy():
                if number == UNKNOWN_STREAM:
                    user.wait()
                elif number != user.number:
                    used = Event(user)
                    driver.stream_wait(number, used.handle)

    def join(self, graph: Graph) -> None:
        """A graph cannot wait for work outside it, so the host does."""
        if self not in graph.held:
            with Current(self.pool.context):
                self.pool.wait_for_context.beside_capture()
            graph.hold(self)

    def free_in_call(self) -> None:
        """For a workspace. Unlike the finalizer, this may queue the freeing on a foreign stream."""
        address, self.address = self.address, 0
        self.pool.free(address, self.pool.live.pop(address), self.home, self.home)

    def __del__(self, finalizing: Callable[[], bool] = sys.is_finalizing) -> object:
        try:
            if finalizing() or process.forked or not self.address:
                return None
            size = self.pool.live.pop(self.address, 0)
            is_shared = self.freed_after or len(self.users) > 1
            if self.lent or (is_shared and any(user.is_foreign for user in self.users)):
                self.pool.take_back(self.address, size)
                return None
            if is_shared:
                self.users.update(self.freed_after)
                self.before_writing(self.home)
            self.pool.free(self.address, size, self.home)
        except CudaError:  # a broken context is reported by the next real call
            pass
        except KeyboardInterrupt:
            return InterruptAgain()
        return None


class DeviceBlock:
    """Packed bits on a GPU. Limbs between the end of a row and the next row are never touched."""

    __slots__ = ("address", "allocation", "cols", "pitch", "rows")

    def __init__(
        self, allocation: Allocation, address: int, pitch: int, rows: int, cols: int
    ) -> None:
        self.allocation, self.address, self.pitch = allocation, address, pitch
        self.rows, self.cols = rows, cols

    @property
    def total_limbs(self) -> int:
        return self.rows * ((self.cols + 63) >> 6)

    @property
    def contiguous(self) -> bool:
        return self.rows <= 1 or self.pitch == limbs_per_row(self.cols)

    @property
    def is_aligned(self) -> bool:
        """Whether its rows can be read 16 bytes at a time."""
        return (self.address | 8 * self.pitch) % 16 == 0 and 64 * self.pitch >= self.cols

    def continues(self, left: "DeviceBlock") -> bool:
        """Whether its columns directly follow those of `left`, in one larger block."""
        return self.allocation is left.allocation and 8 * (self.address - left.address) == left.cols

    def view(self) -> BitView:
        return self.address, self.pitch, self.rows, self.cols

    def read_on(self, stream: Stream) -> BitView:
        """The view, with `stream` ordered after the last write."""
        allocation = self.allocation
        if allocation.home is not stream or len(allocation.users) > 1:
            allocation.before_reading(stream)
        return self.address, self.pitch, self.rows, self.cols

    def written_on(self, stream: Stream) -> BitView:
        """The view, with `stream` ordered after every use."""
        allocation = self.allocation
        if allocation.home is not stream or len(allocation.users) > 1:
            allocation.before_writing(stream)
        return self.address, self.pitch, self.rows, self.cols

    def row_window(self, rows: range) -> "DeviceBlock":
        address = self.address + 8 * self.pitch * rows.start
        return DeviceBlock(self.allocation, address, self.pitch * rows.step, len(rows), self.cols)

    def first_row_repeated(self, rows: int) -> "DeviceBlock":
        return DeviceBlock(self.allocation, self.address, 0, rows, self.cols)

    def column_window(self, start: int, stop: int) -> "DeviceBlock":
        address = self.address + start // 8
        return DeviceBlock(self.allocation, address, self.pitch, self.rows, stop - start)

    def window(self, rows: range, cols: range) -> "DeviceBlock":
        return self.row_window(rows).column_window(cols.start, cols.stop)
