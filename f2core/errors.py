"""The exceptions that f2core defines."""

from numpy.linalg import LinAlgError


class SingularMatrixError(LinAlgError):
    """The matrix has no inverse."""

    __module__ = "f2core"


class InconsistentSystemError(LinAlgError):
    """The system of equations has no solution."""

    __module__ = "f2core"


class FormatError(ValueError):
    """A file is not a valid matrix. The message gives the file, the line and the cause."""

    __module__ = "f2core"


class TooLargeError(FormatError, MemoryError):
    """A file claims more than memory or a limit allows. It may be damaged, or merely large."""


class BackendUnavailableError(RuntimeError):
    """The GPU or instruction set that was asked for cannot be used. The message says why."""

    __module__ = "f2core"


class CudaError(RuntimeError):
    """A call to the CUDA driver failed."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status
