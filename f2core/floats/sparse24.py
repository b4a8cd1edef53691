"""Matrices with two zeros in every four entries of a row, which tensor cores multiply faster."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from f2core.base.float_blocks import ENTRY_BYTES, FloatBlock, numpy_dtype
from f2core.floats import checks, device_array, host_sparse24, repeated, routing
from f2core.floats.dense import host_product

if TYPE_CHECKING:
    from f2core.backends.gpu.ops.floats import FloatBackend
    from f2core.backends.gpu.ops.floats.call import Call


def prune24(a: Any) -> Any:
    """A copy that keeps the 2 largest magnitudes in each 4 along a row, or 1 in 2 for float32.

    Ties go to the lower index, NaN counts as the largest, and a short last group counts as padded
    with zeros. A NumPy array gives a NumPy array, and a GPU array a `DeviceArray`.

    Raises:
        TypeError: If `a` is not float16, bfloat16 or float32.
        ValueError: If it is not 2-D.

    Example:
        >>> import numpy as np
        >>> from f2core.floats import prune24
        >>> prune24(np.array([[1, -4, 3, 2]], np.float16)).tolist()
        [[0.0, -4.0, 3.0, 0.0]]
    """

    def on_gpu(floats: "FloatBackend", call: "Call", target: FloatBlock, a: FloatBlock) -> None:
        call.run(floats.prune, (target, a))

    return routing.compute(*routing.gather(a=a), _check_dense, on_gpu, host_sparse24.prune)


def _check_dense(a: FloatBlock) -> routing.Result:
    checks.require_matrix("a", a, ENTRY_BYTES)
    return a.shape, a.dtype


def _check_product(a: FloatBlock, b: FloatBlock, out: FloatBlock | None = None) -> routing.Result:
    checks.require_matrix("b", b, [a.dtype])
    shape = checks.product_shape(a.shape, b.shape)
    if out is None:
        return shape, b.dtype
    checks.require_matrix("out", out, [a.dtype, "float32"])
    checks.require_output(out, shape)
    return shape, out.dtype


def _refuse(offender: tuple[int, int] | None, dtype: str) -> None:
    """Raise, if there is a group with too many non-zeros."""
    if offender is not None:
        size = host_sparse24.GROUP_BYTES // ENTRY_BYTES[dtype]
        raise ValueError(
            f"a is not 2:4 sparse at row {offender[0]}, column {offender[1]}: "
            f"in {dtype}, at most {size // 2} of the {size} entries from there may be "
            "non-zero. prune24(a) drops the others"
        )


class Sparse24:
    """A 2:4 sparse matrix of float16, bfloat16 or float32, compressed once for `s @ b`.

    It keeps no reference to `a`, and cannot be changed. Products accumulate in float32, and on a
    GPU, float32 operands are cut to tf32.

    Raises:
        ValueError: If over 2 of a group of 4 along a row are not zero, or over 1 of 2 in float32.
        TypeError: If `a` has another type.

    Example:
        >>> import numpy as np
        >>> from f2core.floats import Sparse24
        >>> s = Sparse24(np.array([[1, 0, 2, 0], [0, 3, 0, 4]], np.float16))
        >>> (s @ np.ones((4, 1), np.float16)).tolist()
        [[3.0], [7.0]]
    """

    __slots__ = ("_compressed", "_dense", "_device", "_dtype", "_shape")
    __array_ufunc__ = None  # or NumPy would take `x @ s` for a product with one object

    def __init__(self, a: Any) -> None:
        arrays, source = routing.gather(a=a)
        array = arrays["a"]
        self._compressed: dict[str, FloatBlock] = {}
        self._dense: NDArray[Any] | None = None  # for NumPy, should the GPU be missing or fail
        if source == "cpu":
            self._shape, self._dtype = _check_dense(FloatBlock.of_array(array))
            self._dense = host_sparse24.native(array).copy()

        def on_gpu(floats: "FloatBackend") -> str:
            with floats.call([array]) as call:
                block = call.open(array)
                self._shape, self._dtype = _check_dense(block)
                self._compress(floats, call, block)
            return floats.device.name

        def on_host() -> str:
            _refuse(host_sparse24.first_offender(array), self._dtype)
            return "cpu"

        self._device = routing.serve(source, on_gpu, on_host)

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns), as of the dense matrix."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """As a NumPy type."""
        return numpy_dtype(self._dtype)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._device

    @property
    def nbytes(self) -> int:
        """What it holds on its device. On the host that is the dense matrix."""
        if self._device == "cpu":
            return math.prod(self._shape) * ENTRY_BYTES[self._dtype]
        floats = routing.backend_of(self._device)
        return floats.compressed_bytes(floats.device, self._compressed[self._device])

    def matmul(self, b: Any, out: Any = None) -> Any:
        """`self @ b`, of the type of `b`, or into `out`, which may be float32 and is returned.

        A NumPy `b` gives a NumPy array, and a GPU array a `DeviceArray`.

        Raises:
            TypeError: If `b` or `out` has another type.
            ValueError: If the shapes or the devices do not fit, or `out` is read-only or overlaps
                `b`.

        Example:
            >>> import numpy as np
            >>> from f2core.floats import Sparse24
            >>> s = Sparse24(np.array([[1, 0, 2, 0]], np.float16))
            >>> s.matmul(np.ones((4, 2), np.float16), out=np.empty((1, 2), np.float32))
            array([[3., 3.]], dtype=float32)
        """
        if out is None and (quick := self._multiply_again(b)):
            return quick
        arrays, device = routing.gather(b=b, out=out)
        if "cpu" not in (device, self._device) and device != self._device:
            raise ValueError(
                f"the arrays are on different devices, a on {self._device} and b on {device}"
            )
        result = routing.compute(
            arrays,
            device,
            _check_product,
            self._multiply_on_gpu,
            self._multiply_on_host,
            known=((0, self._shape, (0, 0), self._dtype),),
            pinned_to=self._device if self._dense is None else "cpu",
        )
        return result if out is None else out

    def __matmul__(self, b: Any) -> Any:
        return self.matmul(b)

    def to_dense(self) -> Any:
        """A new NumPy array if it was made from one, and otherwise a `DeviceArray`.

        Example:
            >>> import numpy as np
            >>> from f2core.floats import Sparse24
            >>> Sparse24(np.array([[1, 0, 2, 0]], np.float16)).to_dense()
            array([[1., 0., 2., 0.]], dtype=float16)
        """
        return self._expand(to_host=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """By its entries, since the compressed layout belongs to the kernels."""
        return type(self), (self._expand(to_host=True),)

    def __copy__(self) -> "Sparse24":
        return self

    def __deepcopy__(self, memo: Any) -> "Sparse24":
        return self

    def __repr__(self) -> str:
        return f"Sparse24(shape={self._shape}, dtype={self._dtype}, device={self._device!r})"

    def _compress(self, floats: "FloatBackend", call: "Call", dense: FloatBlock) -> None:
        memory = call.allocate_bytes(floats.compressed_bytes(floats.device, dense))
        _refuse(floats.compress(call, memory.address, dense), self._dtype)
        memory.lent = True  # it never changes, so any stream may read it without our knowledge
        block = FloatBlock(memory.address, self._shape, (0, 0), self._dtype, memory)
        self._compressed[floats.device.name] = block

    def _expand(self, *, to_host: bool) -> Any:
        if self._dense is not None:
            return self._dense.copy()
        floats, compressed = routing.backend_of(self._device), self._compressed[self._device]
        with floats.call([compressed]) as call:
            block = call.allocate(self._shape, self._dtype)
            call.run(floats.expand, (block, compressed))
            if to_host:
                return call.download(block)
        return device_array.wrap(block, floats.device.ordinal)

    def _multiply_again(self, b: Any) -> device_array.DeviceArray | None:
        block = getattr(b, "is_cuda", False) and self._compressed.get(f"cuda:{b.get_device()}")
        return repeated.multiply("multiply_sparse24", _check_product, block, b) if block else None

    def _multiply_on_gpu(
        self, floats: "FloatBackend", call: "Call", c: FloatBlock, b: FloatBlock
    ) -> None:
        if floats.device.name not in self._compressed:  # it was made under the backend "cpu"
            self._compress(floats, call, call.open(self._dense))
        call.run(floats.multiply_sparse24, (c, self._compressed[floats.device.name], b))

    def _multiply_on_host(self, b: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
        product = host_product(np.asarray(self._dense), b)
        return product.astype(self.dtype if out is None else out.dtype, copy=False)
