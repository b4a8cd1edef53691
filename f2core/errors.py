"""The exceptions that f2core defines."""


class BackendUnavailableError(RuntimeError):
    """The GPU or instruction set that was asked for cannot be used. The message says why."""

    __module__ = "f2core"


class CudaError(RuntimeError):
    """A call to the CUDA driver failed."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status
