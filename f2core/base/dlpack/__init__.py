"""DLPack, by which PyTorch, CuPy and JAX lend their arrays and borrow ours."""

import functools
import string
import sys
from typing import Any, NamedTuple

from f2core.base.dlpack import _capsules

# DLDeviceType and DLDataTypeCode in dlpack.h.
CPU, CUDA, CUDA_PINNED, CUDA_MANAGED = 1, 2, 3, 13
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_CODES = {family: code for code, family in _FAMILIES.items()}
# Stream numbers that are not handles.
LEGACY_STREAM, UNKNOWN_STREAM = 1, -1


def device_of(producer: Any) -> str:
    kind, ordinal = producer.__dlpack_device__()
    if kind in (CPU, CUDA_PINNED):
        return "cpu"
    if kind in (CUDA, CUDA_MANAGED):
        return f"cuda:{ordinal}"
    raise ValueError(f"the tensor is on neither the host nor a CUDA GPU ({kind!r}): move it first")


@functools.cache
def device_code(device: str) -> tuple[int, int]:
    return (CPU, 0) if device == "cpu" else (CUDA, int(device.removeprefix("cuda:")))


def current_stream(producer: Any) -> int:
    """Where a GPU array's library queues its work now. DLPack itself does not tell."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(producer, torch.Tensor):
        return pytorch_stream(producer.get_device())
    if cupy and isinstance(producer, cupy.ndarray):
        return _cupy_stream(producer.device.id)
    return UNKNOWN_STREAM


def current_streams(ordinal: int) -> set[int]:
    """Those of the libraries that are in use."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    streams = {pytorch_stream(ordinal)} if torch and torch.cuda.is_initialized() else set()
    return streams | {_cupy_stream(ordinal)} if cupy else streams


def pytorch_stream(ordinal: int) -> int:
    """By the call that PyTorch's compiled code makes. The public one takes as long as a launch."""
    return sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal) or LEGACY_STREAM


def _cupy_stream(ordinal: int) -> int:
    return sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr or LEGACY_STREAM


class Borrowed:
    """Another library's array, valid while this lives. Its pending writes precede `stream`."""

    def __init__(self, producer: Any, stream: int | None = None) -> None:
        if getattr(producer, "requires_grad", False):
            producer = producer.detach()  # PyTorch lends no part of a gradient computation
        if hasattr(producer, "is_neg") and producer.is_neg():  # its capsule would lose the sign
            raise ValueError("the tensor is a negated view: use its resolve_neg()")
        options = {} if stream is None else {"stream": stream}
        try:
            capsule = producer.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # it predates version 1
            capsule = producer.__dlpack__(**options)
        # JAX's arrays never change, though its capsules may not say so.
        immutable = type(producer).__module__.partition(".")[0] in ("jax", "jaxlib")
        self.read_only = immutable or _capsules.is_read_only(capsule)
        tensor = self._tensor = _capsules.Tensor(capsule)
        if tensor.lanes != 1 or tensor.code not in _FAMILIES or tensor.bits % 8:
            raise TypeError(
                f"cannot read a tensor of {tensor.bits}-bit entries with DLPack type code "
                f"{tensor.code}: convert it to another type"
            )
        self.family, self.itemsize = _FAMILIES[tensor.code], tensor.bits // 8
        self.address, self.shape = tensor.address, tuple(tensor.shape)
        self.strides = tuple(_signed(stride * self.itemsize) for stride in tensor.strides)

    @property
    def dtype(self) -> str:
        return f"{self.family}{8 * self.itemsize}"


def _signed(stride: int) -> int:
    """A producer that divides a negative stride as unsigned gives one that only wraps to it."""
    return (stride + 2**63) % 2**64 - 2**63


class Request(NamedTuple):
    """What a consumer has passed to `__dlpack__`."""

    stream: int | None = None
    max_version: tuple[int, int] | None = None
    copy: bool | None = None


def lend(
    address: int, shape: tuple[int, int], dtype: str, device: str, owner: object, request: Request
) -> object:
    """A capsule for a contiguous 2-D array. It holds `owner` until its consumer is done.

    The array is a copy that nobody else uses, if the request says so.
    """
    is_versioned = request.max_version is not None and request.max_version[0] >= 1
    codes = *_type_code(dtype), *device_code(device)
    return _capsules.export_array(address, *shape, *codes, owner, is_versioned, bool(request.copy))


@functools.cache
def _type_code(dtype: str) -> tuple[int, int]:
    family = dtype.rstrip(string.digits)
    return _CODES[family], int(dtype.removeprefix(family))
