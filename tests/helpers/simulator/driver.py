"""The functions of f2core.backends.gpu.runtime.driver, on the simulated machine."""

import ctypes
import threading
from typing import Any, NamedTuple

import numpy as np

from f2core.errors import CudaError
from simulator import kernels, machine
from simulator.machine import Stream, memory

Handle = Any
OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
FACTS = None  # set by `install`
RESERVED_SHARED_BYTES = 1024

_thread = threading.local()
_streams = {1: Stream()}  # CUDA's legacy stream, and then ours by their numbers
_pinned = {}  # by address: the size, and an event for the last transfer on each stream


def _stream(handle):
    assert getattr(_thread, "contexts", 0), "no context is current"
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
    return _stream(stream).record()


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


def follow_context(stream, context):
    for other in list(_streams.values()):
        stream_wait(stream, other.record())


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
    return FACTS.memory - memory.used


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


def load_function(module, name, shared_bytes):
    assert name.encode() in module
    assert shared_bytes + RESERVED_SHARED_BYTES <= FACTS.shared_bytes
    return name


def launch_config(blocks, threads, shared_bytes, stream, *, start_early):
    assert 0 < blocks < 2**31
    assert FACTS.capability >= (9, 0) or not start_early
    return blocks, stream


def launch(config, function, values, types):
    blocks, stream = config
    for value, kind in zip(values, types, strict=True):
        assert (
            isinstance(value, ctypes.Structure | ByteMap)
            if kind is None
            else (kind(value).value or 0) == value
        )
    _stream(stream).push(lambda: kernels.run(FACTS, function, blocks, values))


class ByteMap(NamedTuple):
    data: int
    pitch: int
    rows: int
    cols: int
    box: tuple[int, int]


def swizzled_byte_map(address, row_bytes, rows, pitch_bytes, box_bytes, box_rows):
    assert address % 16 == pitch_bytes % 16 == 0
    assert (0 < row_bytes <= pitch_bytes, rows > 0, box_bytes, box_rows <= 256) == (
        True,
        True,
        128,
        True,
    )
    return ByteMap(address, pitch_bytes // 8, rows, 8 * row_bytes, (box_rows, 8 * box_bytes))
