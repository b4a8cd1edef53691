"""The result of a floating-point call on GPU arrays."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from f2core.backends import gpu
from f2core.base import dlpack
from f2core.base.float_blocks import FloatBlock, numpy_dtype


class DeviceArray:
    """A row-major matrix on a GPU. `torch.from_dlpack` and its like share it, with no copy.

    Calls on GPU arrays return one.

    Raises:
        TypeError: If it is constructed or pickled.

    Example:
        >>> import torch
        >>> from f2core.floats import sgemm
        >>> a = torch.ones(2, 3, device="cuda")
        >>> torch.from_dlpack(sgemm(a, a.T)).tolist()
        [[3.0, 3.0], [3.0, 3.0]]
    """

    __slots__ = ("_block", "_ordinal")
    _block: FloatBlock
    _ordinal: int

    def __init__(self, *arguments: object) -> None:
        raise TypeError(
            "a DeviceArray comes from a call in f2core.floats: pass your own arrays as they are"
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns)."""
        return self._block.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """As a NumPy type."""
        return numpy_dtype(self._block.dtype)

    @property
    def device(self) -> str:
        """Its GPU, as "cuda:N"."""
        return f"cuda:{self._ordinal}"

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host, once the work queued on the array is done.

        Raises:
            RuntimeError: During the capture of a CUDA graph.

        Example:
            >>> import torch
            >>> from f2core.floats import sgemm
            >>> a = torch.ones(1, 3, device="cuda")
            >>> sgemm(a, a.T).to_numpy()
            array([[3.]], dtype=float32)
        """
        with gpu.get(self._ordinal).floats.call([self._block]) as call:
            return call.download(call.open(self._block))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"the array is on {self.device}, so a NumPy array of it is a copy")
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self.device}: to_numpy() brings it to the host")
        floats, block = gpu.get(self._ordinal).floats, self._block
        if copy:
            with floats.call([block]) as call:
                block = call.allocate(block.shape, block.dtype)
                call.run(floats.copy, (block, call.open(self._block)))
        return floats.lend(block, dlpack.Request(stream, max_version, copy))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be pickled or copied: use its to_numpy()")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self._block.dtype}, device={self.device!r})"


def wrap(block: FloatBlock, ordinal: int) -> DeviceArray:
    array = object.__new__(DeviceArray)
    array._block, array._ordinal = block, ordinal
    return array


def unwrap(array: Any) -> Any:
    return array._block if isinstance(array, DeviceArray) else array
