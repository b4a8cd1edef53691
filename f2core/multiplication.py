"""`matmul`, and the two places that it can put a result: a matrix, or a file."""

import os
import sys
from typing import Any

from f2core.algebra import temporaries
from f2core.algebra.internals import multiply_into
from f2core.algebra.matrix import Matrix, as_factor, common_device, multiply_any


def matmul(
    a: Any, b: Any, *, out: Matrix | str | os.PathLike[str] | None = None, accumulate: bool = False
) -> Any:
    """The product a @ b over GF(2). A 1-D operand gives a 1-D `uint8` array, and two a scalar.

    Args:
        out: Where to store the product. A `Matrix` is returned, and an interrupted call leaves it
            undefined. A path is written as `save` would, but a band of rows at a time: the result
            may be larger than memory, and an interrupted call goes on when it is made again.
        accumulate: Add the product to what `out` holds.

    Raises:
        ValueError: If the shapes or the devices do not fit, or `accumulate` has no `out`.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> c = Matrix.identity(2)
        >>> f2core.matmul([[1, 1], [0, 1]], [[1, 0], [1, 0]], out=c, accumulate=True)
        Matrix(2x2 over GF(2), device='cpu')
        [1 0]
        [1 1]
    """
    if out is None:
        if accumulate:
            raise ValueError("accumulate=True needs out=, the matrix to add to")
        return multiply_any(a, b)
    if not isinstance(out, Matrix | str | os.PathLike):
        raise TypeError(f"out must be a Matrix or a path, not {type(out).__name__}")
    if sys.getrefcount(out) <= temporaries.IN_CALL and isinstance(out, Matrix):
        temporaries.refuse_out(out)
    device = common_device(a, b, out if isinstance(out, Matrix) else None)
    (left, a_is_vector), (right, b_is_vector) = as_factor(a, device), as_factor(b, device)
    if a_is_vector or b_is_vector:
        raise ValueError("out= needs two 2-D operands")
    if isinstance(out, Matrix):
        return multiply_into(out, left, right, bool(accumulate))
    from f2core.io import file_product

    return file_product.multiply(os.fsdecode(out), left, right, accumulate=bool(accumulate))
