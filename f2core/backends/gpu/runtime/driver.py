"""The only module that imports cuda.*: typed calls that raise when the driver reports an error.

Handles are opaque. Calls that need a context expect one to be current. Every call is
one that the driver of CUDA 12.0 has, unless the driver's version is checked first.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver as cu

from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.gpu.runtime import _launcher
from f2core.backends.gpu.runtime.arguments import Blank, MapLayout, TensorMap
from f2core.backends.protocol import DeviceFacts
from f2core.errors import BackendUnavailableError, CudaError

Handle = Any
# Takes a stream's number, a count of blocks and the arguments, and returns the driver's status.
# It makes its own context current.
Launch = Callable[[int, int, tuple[Any, ...]], int]
# The same for a stream's number, and the addresses that fill its blanks.
PreparedLaunch = Callable[[int, tuple[int, ...]], int]

OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
OLDEST_VERSION = 12000  # CUDA 12.0, as the driver counts
_MODE = "cuThreadExchangeStreamCaptureMode"


def _call(function: Any, *arguments: Any) -> Any:
    result = function(*arguments)
    if result[0]:
        raise _error(function, result[0])
    return result[1] if len(result) > 1 else None


def _error(function: Any, status: Any) -> CudaError:
    text = cu.cuGetErrorString(status)[1] or b"unknown error"
    return CudaError(f"{function.__name__} failed: {text.decode()} ({status.name})", status.name)


@functools.cache
def _address(name: str) -> int:
    return int(_call(cu.cuGetProcAddress, name.encode(), OLDEST_VERSION, 0))


@functools.cache
def _entry_point(name: str, *parameters: Any) -> Any:
    """A driver function as CUDA 12.0 had it, for `_call`, where the bindings' own will not do."""
    function = ctypes.CFUNCTYPE(ctypes.c_int, *parameters)(_address(name))

    def call(*arguments: Any) -> tuple[Any]:
        return (cu.CUresult(function(*arguments)),)

    call.__name__ = name
    return call


@functools.cache
def version() -> tuple[int, int]:
    """The newest CUDA that the driver runs."""
    return divmod(int(_call(cu.cuDriverGetVersion)) // 10, 100)


def initialize() -> int:
    """Start the driver, and return the number of GPUs."""
    try:
        _call(cu.cuInit, 0)
    except CudaError as error:
        raise BackendUnavailableError(f"the NVIDIA driver offers no GPU: {error}") from error
    except (RuntimeError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise BackendUnavailableError(f"no NVIDIA driver could be loaded: {cause}") from error
    return int(_call(cu.cuDeviceGetCount))


def device_facts(ordinal: int) -> DeviceFacts:
    device = _call(cu.cuDeviceGet, ordinal)

    def attribute(name: str) -> int:
        which = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call(cu.cuDeviceGetAttribute, which, device))

    return DeviceFacts(
        name=_call(cu.cuDeviceGetName, 256, device).split(b"\0")[0].decode(),
        capability=(attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")),
        multiprocessors=attribute("MULTIPROCESSOR_COUNT"),
        memory=int(_call(cu.cuDeviceTotalMem, device)),
        threads=attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        clock_khz=attribute("CLOCK_RATE"),
        shared_bytes=attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
        memory_pools=bool(attribute("MEMORY_POOLS_SUPPORTED")),
        driver=version(),
        watchdog=bool(attribute("KERNEL_EXEC_TIMEOUT")),
    )


def primary_context(ordinal: int) -> Handle:
    """The context that PyTorch and CuPy also use."""
    return int(_call(cu.cuDevicePrimaryCtxRetain, _call(cu.cuDeviceGet, ordinal)))


def push_context(context: Handle) -> None:
    """Until it is popped, this thread's calls also leave other threads' graph captures alone."""
    if status := _launcher.enter_context(_address("cuCtxPushCurrent"), _address(_MODE), context):
        raise _error(cu.cuCtxPushCurrent, cu.CUresult(status))


def pop_context() -> None:
    _launcher.leave_context(_address("cuCtxPopCurrent"), _address(_MODE))


# Streams and events


def create_stream() -> Handle:
    return _call(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING)


def record_event(stream: Handle, *, timed: bool = False) -> Handle:
    flags = cu.CUevent_flags
    event = _call(
        cu.cuEventCreate, flags.CU_EVENT_DEFAULT if timed else flags.CU_EVENT_DISABLE_TIMING
    )
    _call(cu.cuEventRecord, event, stream)
    return event


def destroy_event(event: Handle) -> None:
    cu.cuEventDestroy(event)


def event_done(event: Handle) -> bool:
    (status,) = cu.cuEventQuery(event)
    if status and status != cu.CUresult.CUDA_ERROR_NOT_READY:
        raise _error(cu.cuEventQuery, status)
    return not status


def stream_done(stream: Handle) -> bool:
    """False too if it has failed, which waiting for it then reports."""
    return not cu.cuStreamQuery(stream)[0]


def wait_for_event(event: Handle) -> None:
    _call(cu.cuEventSynchronize, event)


def seconds_between(start: Handle, stop: Handle) -> float:
    """The bindings ask for a form of this call that came with CUDA 12.8."""
    milliseconds = ctypes.c_float()
    elapsed = _entry_point("cuEventElapsedTime", *[ctypes.c_void_p] * 3)
    _call(elapsed, ctypes.addressof(milliseconds), int(start), int(stop))
    return milliseconds.value / 1000


def stream_wait(stream: Handle, event: Handle) -> None:
    _call(cu.cuStreamWaitEvent, stream, event, 0)


def stream_id(stream: Handle) -> int:
    """Unlike its handle, this never passes to a later stream. The stream must not be capturing."""
    return int(_call(cu.cuStreamGetId, stream))


def wait_for_context() -> None:
    """Block until every stream of the context is idle. It breaks any thread's graph capture."""
    _call(cu.cuCtxSynchronize)


def prompt_implicit_wait() -> None:
    """Drivers wait for every stream when plain memory is freed, though CUDA says only "may".

    That leaves captures whole, unless the card has not a byte left.
    """
    status, address = cu.cuMemAlloc(1)
    if status:
        wait_for_context()
    else:
        _call(cu.cuMemFree, address)


def drain_stream(stream: Handle) -> None:
    """Block until the stream is idle or broken. Its error, if any, is left for a later call."""
    cu.cuStreamSynchronize(stream)


# Graphs


def is_capturing(stream: Handle) -> bool:
    """The legacy stream counts as capturing while any blocking stream is."""
    status, capture = cu.cuStreamIsCapturing(stream)
    if status and status != cu.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        raise _error(cu.cuStreamIsCapturing, status)
    return bool(status or int(capture))


def capture_of(stream: Handle) -> tuple[int, Handle]:
    """The number of a stream's capture, and its graph, which is None if the capture has failed."""
    status, number, graph = ctypes.c_int(), ctypes.c_uint64(), ctypes.c_void_p()
    places = map(ctypes.addressof, (status, number, graph))
    _call(_entry_point("cuStreamGetCaptureInfo", *[ctypes.c_void_p] * 6), stream, *places, 0, 0)
    return number.value, graph.value


def watch_graph(graph: Handle) -> Callable[[], bool]:
    """Tells whether the graph and all that were made from it are destroyed, and no longer run."""
    flag, made, pointer, count = _launcher.Flag(), ctypes.c_void_p(), ctypes.c_void_p, ctypes.c_uint
    create = _entry_point("cuUserObjectCreate", pointer, pointer, pointer, count, count)
    retain = _entry_point("cuGraphRetainUserObject", pointer, pointer, count, count)
    unordered = int(cu.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    _call(create, ctypes.addressof(made), flag.share(), _launcher.RAISE_FLAG, 1, unordered)
    _call(retain, graph, made, 1, int(cu.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE))
    return flag.is_raised


# Memory


def create_pool(ordinal: int, kept_bytes: int) -> Handle:
    properties = cu.CUmemPoolProps()
    properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = ordinal
    pool = _call(cu.cuMemPoolCreate, properties)
    set_pool_bytes(pool, "RELEASE_THRESHOLD", kept_bytes)
    return pool


def pool_bytes(pool: Handle, name: str) -> int:
    attribute = getattr(cu.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}")
    return int(_call(cu.cuMemPoolGetAttribute, pool, attribute))


def set_pool_bytes(pool: Handle, name: str, value: int) -> None:
    attribute = getattr(cu.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}")
    _call(cu.cuMemPoolSetAttribute, pool, attribute, cu.cuuint64_t(value))


def trim_pool(pool: Handle) -> None:
    _call(cu.cuMemPoolTrimTo, pool, 0)


def allocate(size: int, pool: Handle | None, stream: Handle) -> int:
    if pool is None:
        return int(_call(cu.cuMemAlloc, size))
    return int(_call(cu.cuMemAllocFromPoolAsync, size, pool, stream))


def free(address: int, pool: Handle | None, stream: Handle) -> None:
    if pool is None:
        drain_stream(stream)
        _call(cu.cuMemFree, address)
    else:
        _call(cu.cuMemFreeAsync, address, stream)


def free_bytes() -> int:
    return int(_call(cu.cuMemGetInfo))


def pin(address: int, size: int) -> None:
    _call(cu.cuMemHostRegister, address, size, cu.CU_MEMHOSTREGISTER_PORTABLE)


def unpin(address: int) -> None:
    _call(cu.cuMemHostUnregister, address)


def upload(target: int, source: int, size: int, stream: Handle) -> None:
    _call(cu.cuMemcpyHtoDAsync, target, source, size, stream)


def download(target: int, source: int, size: int, stream: Handle) -> None:
    _call(cu.cuMemcpyDtoHAsync, target, source, size, stream)


def copy(target: int, source: int, size: int, stream: Handle) -> None:
    _call(cu.cuMemcpyDtoDAsync, target, source, size, stream)


Rows = tuple[int, int, bool]  # an address, a pitch in bytes, and whether they are on the host


def copy_rows(target: Rows, source: Rows, row_bytes: int, rows: int, stream: Handle) -> None:
    job, kinds = cu.CUDA_MEMCPY2D(), cu.CUmemorytype
    for side, (address, pitch, on_host) in (("dst", target), ("src", source)):
        setattr(
            job,
            f"{side}MemoryType",
            kinds.CU_MEMORYTYPE_HOST if on_host else kinds.CU_MEMORYTYPE_DEVICE,
        )
        setattr(job, f"{side}{'Host' if on_host else 'Device'}", address)
        setattr(job, f"{side}Pitch", pitch)
    job.WidthInBytes, job.Height = row_bytes, rows
    _call(cu.cuMemcpy2DAsync, job, stream)


# Kernels


def load_module(image: bytes) -> Handle:
    return _call(cu.cuModuleLoadData, image)


def load_kernel(
    context: Handle,
    module: Handle,
    record: KernelRecord,
    *,
    start_early: bool,
    most_shared: int = 0,
) -> Launch:
    """A kernel with several sizes of shared memory gives a bound on them all, in `most_shared`."""
    function = _call(cu.cuModuleGetFunction, module, record.name.encode())
    if most_shared:
        static = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
        most_shared -= _call(cu.cuFuncGetAttribute, static, function)
    if most_shared := most_shared or record.shared_bytes:
        limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call(cu.cuFuncSetAttribute, function, limit, most_shared)
    overlap = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    shape = record.signature, record.threads, record.shared_bytes
    flag = int(overlap) if start_early else 0
    push, launch, pop = map(_address, ("cuCtxPushCurrent", "cuLaunchKernelEx", "cuCtxPopCurrent"))
    return _launcher.Launcher(push, launch, pop, context, int(function), *shape, flag).launch


def launch_error(status: int) -> CudaError:
    return _error(cu.cuLaunchKernelEx, cu.CUresult(status))


def prepare_launch(
    launch: Any, blocks: int, cluster: int, arguments: tuple[Any, ...], blanks: list[Blank]
) -> PreparedLaunch:
    """`launch` comes from `load_kernel`. A `cluster` above 1 is for a kernel that names none."""
    encode = _address("cuTensorMapEncodeTiled")
    return _launcher.PreparedLaunch(
        launch.__self__, encode, blocks, cluster, arguments, blanks
    ).launch


def swizzled_byte_map(address: int, layout: MapLayout) -> TensorMap:
    """A tensor map for boxes of bytes with 128-byte swizzle, which read zeros past the edges."""
    status, result = _launcher.encode_map(_address("cuTensorMapEncodeTiled"), address, layout)
    if status:
        raise _error(cu.cuTensorMapEncodeTiled, cu.CUresult(status))
    return bytes(result)
