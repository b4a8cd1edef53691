"""The exceptions that f2core defines, and its way to warn."""

import sys
import warnings

from numpy.linalg import LinAlgError


class SingularMatrixError(LinAlgError):
    """The matrix has no inverse. It is a `numpy.linalg.LinAlgError`.

    Example:
        >>> import f2core
        >>> f2core.inv([[1, 1], [1, 1]])
        Traceback (most recent call last):
        f2core.SingularMatrixError: the 2x2 matrix has rank 1, so it has no inverse
    """

    __module__ = "f2core"


class InconsistentSystemError(LinAlgError):
    """The system of equations has no solution. It is a `numpy.linalg.LinAlgError`.

    Example:
        >>> import f2core
        >>> f2core.solve([[1, 1], [1, 1]], [0, 1])
        Traceback (most recent call last):
        f2core.InconsistentSystemError: there is no solution: b is not a sum of the matrix's columns
    """

    __module__ = "f2core"


class FormatError(ValueError):
    r"""A file is not a valid matrix. The message gives the file, the line and the cause.

    Example:
        >>> from pathlib import Path
        >>> import f2core
        >>> _ = Path("ragged.txt").write_text("1 0 1\n1 0\n")
        >>> f2core.load("ragged.txt")
        Traceback (most recent call last):
        f2core.FormatError: ragged.txt, line 2: the first row has 3 entries, but this line has 2
    """

    __module__ = "f2core"


class TooLargeError(FormatError, MemoryError):
    """A file claims more than memory or a limit allows. It may be damaged, or merely large."""


class BackendUnavailableError(RuntimeError):
    """The GPU or instruction set that was asked for cannot be used. The message says why.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> try:
        ...     device = Matrix.zeros(1, 1, device="cuda:99").device
        ... except f2core.BackendUnavailableError:
        ...     device = "cpu"
        >>> device
        'cpu'
    """

    __module__ = "f2core"


class CudaError(RuntimeError):
    """A call to the CUDA driver failed. `status` is the driver's name for the failure.

    Work on a GPU is queued, so this may come from a later call than the one that caused it.

    Example:
        >>> import f2core
        >>> try:
        ...     f2core.synchronize()
        ... except f2core.CudaError as error:
        ...     print(error.status)
    """

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


def warn(message: str, category: type[Warning]) -> None:
    """At the user's own line, however deep within f2core the call is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("f2core."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
