"""The file from which a killed proof goes on. docs/formats.md gives its layout."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.codes.distance.code import Code
from f2core.codes.distance.prover import State
from f2core.io.checkpoints import Arrays, CheckpointFile, Kind

KIND = Kind(b"\x89F2DIST\n", 1, "a proof of a distance", "another code")


class Checkpoint:
    def __init__(self, path: str, code: Code) -> None:
        self._file = CheckpointFile(path, KIND, _matrices(code))

    def read(self) -> State | None:
        if (body := self._file.read()) is None:
            return None
        with np.load(io.BytesIO(body.tobytes())) as arrays:
            return dict(arrays)

    def write(self, state: State) -> None:
        self._file.write(_packed(state))

    def write_if_due(self, fetch: Callable[[], State]) -> None:
        self._file.write_if_due(lambda: _packed(fetch()))


def _packed(state: State) -> Arrays:
    archive = io.BytesIO()
    arrays: dict[str, Any] = dict(state)
    np.savez(archive, **arrays)
    return [np.frombuffer(archive.getbuffer(), np.uint8)]


def _matrices(code: Code) -> Iterator[NDArray[Any]]:
    """Those of the sides too, since a stored task names their columns."""
    given = [matrix for test in code.tests for matrix in (test.checks, test.logicals)]
    derived = [m for side in code.sides for m in (side.sparse.checks, side.sparse.independent)]
    yield np.array([code.is_quantum, len(given), len(derived)], "<i8")
    for matrix in *given, *derived:
        yield np.array((-1, -1) if matrix is None else matrix.shape, "<i8")
        if matrix is not None:
            yield matrix.to_limbs()
