"""The functions of f2core.backends.gpu.runtime.driver, on the simulated machine."""

import ctypes
import itertools
import threading
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from f2core.errors import CudaError
from simulator import kernels, machine
from simulator.machine import Stream, memory

Handle = Launch = PreparedLaunch = Any
OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
FACTS = None  # set by `install`
RESERVED_SHARED_BYTES = 1024
NUMBERS = {"P": ctypes.c_uint64, "Q": ctypes.c_uint64, "q": ctypes.c_int64, "i": ctypes.c_int32}
RATES = {"product": 1e14, "bus": 20e9}  # that timed events show, in bit products and bytes a second

_thread = threading.local()
_streams = {1: Stream()}  # CUDA's legacy stream, and then ours by their numbers
_clocks = Counter()  # for each stream, the seconds that its products and copies would have taken
_captures = {}  # graphs, by the numbers of their streams
_pinned = {}  # by address: the size, and an event for the last transfer on each stream


def _stream(handle):
    assert getattr(_thread, "contexts", 0), "no context is current"
    assert int(handle) not in _captures, "this breaks the capture of a graph"
    return _streams[int(handle)]


def initialize():
    return 1


def device_facts(ordinal):
    return FACTS


def primary_context(ordinal):
    return "context"


def push_context(context):
    _thread.contexts = getattr(_thread, "contexts", 0) + 1


def pop_context():
    _thread.contexts -= 1


def create_stream():
    return _streams.setdefault(int(stream := Stream()), stream)


def record_event(stream, *, timed=False):
    return _stream(stream).record()._replace(seconds=_clocks[int(stream)] if timed else None)


def seconds_between(start, stop):
    assert stop.stream.done >= stop.position
    return stop.seconds - start.seconds


def destroy_event(event):
    pass


def event_done(event):
    machine.finish(event)
    return True


wait_for_event = machine.finish


def stream_done(stream):
    return not _stream(stream).queue


def stream_wait(stream, event):
    _stream(stream).wait_for(event)


def stream_id(stream):
    return int(_stream(stream))


def wait_for_context():
    assert not _captures, "this breaks the capture of a graph"
    for stream in list(_streams.values()):
        machine.finish(stream.record())


def prompt_implicit_wait():
    """It does not wait, as CUDA allows."""


def is_capturing(stream):
    return int(stream) in _captures


def capture_of(stream):
    return _captures[int(stream)].number, _captures[int(stream)]


def watch_graph(graph):
    return lambda: graph.work is None


class Graph:
    """What another library would capture on a stream. Only kernels may go there meanwhile."""

    numbers = itertools.count()

    def __init__(self, stream):
        self.stream, self.work, self.number = _streams[stream], [], next(self.numbers)
        _captures[stream] = self

    def end_capture(self):
        del _captures[int(self.stream)]

    def replay(self):
        for work in self.work:
            self.stream.push(work)
        machine.finish(self.stream.record())

    def destroy(self):
        self.work = None


def drain_stream(stream):
    machine.finish(record_event(stream))


def create_pool(ordinal, kept_bytes):
    assert FACTS.memory_pools
    return "pool"


def pool_bytes(pool, name):
    return memory.peak if name == "USED_MEM_HIGH" else memory.used


def set_pool_bytes(pool, name, value):
    memory.peak = memory.used


def trim_pool(pool):
    pass


def allocate(size, pool, stream):
    if size > free_bytes():
        raise CudaError("out of memory", OUT_OF_MEMORY)
    return memory.allocate(size)


def free(address, pool, stream):
    if pool is None:
        drain_stream(stream)
    memory.free(address, _stream(stream))


def free_bytes():
    return min(FACTS.memory, machine.MOST_BYTES) - memory.used


def pin(address, size):
    _pinned[address] = size, {}


def unpin(address):
    events = _pinned.pop(address)[1].values()
    assert all(e.stream.done >= e.position for e in events), "unpinned during a transfer"


def copy_rows(target, source, row_bytes, rows, stream):
    """As in CUDA, pinned memory is touched when the stream gets there, and any other at once."""

    def view(address, pitch, on_host):
        if not on_host:
            return memory.array(address, (rows, row_bytes), (pitch, 1), np.uint8)
        span = (ctypes.c_uint8 * (pitch * (rows - 1) + row_bytes)).from_address(address)
        return np.ndarray((rows, row_bytes), np.uint8, span, 0, (pitch, 1))

    host = next((side[0] for side in (target, source) if side[2]), 0)
    pins = [events for at, (size, events) in _pinned.copy().items() if at <= host < at + size]
    staged = view(*source).copy() if source[2] and not pins else None
    _stream(stream).push(
        lambda: np.copyto(view(*target), view(*source) if staged is None else staged)
    )
    _clocks[int(stream)] += row_bytes * rows / RATES["bus"]
    for events in pins:
        events[int(stream)] = record_event(stream)
    if target[2] and not pins:
        drain_stream(stream)


def upload(target, source, size, stream):
    copy_rows((target, size, False), (source, size, True), size, 1, stream)


def download(target, source, size, stream):
    copy_rows((target, size, True), (source, size, False), size, 1, stream)


def load_module(image):
    return image


def load_kernel(context, module, record, *, start_early, most_shared=0):
    assert record.name.encode() in module
    most_shared = most_shared or record.shared_bytes
    assert record.shared_bytes <= most_shared <= FACTS.shared_bytes - RESERVED_SHARED_BYTES
    assert FACTS.capability >= (9, 0) or not start_early

    def launch(stream, blocks, arguments):
        assert 0 < blocks < 2**31
        values = [_parameter(*pair) for pair in zip(record.signature, arguments, strict=True)]
        queue = _captures[stream].work.append if stream in _captures else _streams[stream].push
        queue(lambda: kernels.run(record, blocks, values))
        if record.name.startswith("product_"):
            a, _, c = values[:3]
            _clocks[stream] += c.rows * a.cols * c.cols / RATES["product"]
        return 0

    return launch


def _parameter(code, value):
    if code in "VF":
        return (View if code == "V" else FloatView)(*value)
    if code == "f":
        return ctypes.c_float(value).value
    assert isinstance(value, ByteMap) if code == "T" else NUMBERS[code](value).value == value
    return value


class View(NamedTuple):
    data: int
    pitch: int
    rows: int
    cols: int


class FloatView(NamedTuple):
    data: int
    rows: int
    cols: int
    row_stride: int
    col_stride: int


class ByteMap(NamedTuple):
    data: int
    pitch: int
    rows: int
    cols: int
    box: tuple[int, int]


def prepare_launch(launch, blocks, cluster, arguments, blanks):
    assert blocks % cluster == 0
    assert cluster <= (8 if FACTS.capability >= (9, 0) else 1)

    def prepared(stream, addresses):
        filled = list(arguments)
        for position, block, offset, layout in blanks:
            address, given = addresses[block] + offset, arguments[position]
            if layout:
                filled[position] = _byte_map(address, *layout)
            else:
                filled[position] = (address, *given[1:]) if isinstance(given, tuple) else address
        return launch(stream, blocks, filled)

    return prepared


def swizzled_byte_map(address, layout):
    assert getattr(_thread, "contexts", 0), "no context is current"
    return _byte_map(address, *layout)


def _byte_map(address, row_bytes, rows, pitch_bytes, box_bytes, box_rows):
    assert address % 16 == pitch_bytes % 16 == 0
    assert (0 < row_bytes <= pitch_bytes, rows > 0, box_bytes, box_rows <= 256) == (
        True,
        True,
        128,
        True,
    )
    return ByteMap(address, pitch_bytes // 8, rows, 8 * row_bytes, (box_rows, 8 * box_bytes))
