"""The file from which a killed `kernel_vectors` goes on. docs/formats.md gives its layout."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from f2core.backends.operations.lanczos import OVERLAP_ROWS, WIDTH
from f2core.base.blocks import HostBlock, limbs_per_row
from f2core.base.sparse_rows import SparseMatrix
from f2core.io.checkpoints import Arrays, CheckpointFile, Kind
from f2core.sparse.lanczos import State

KIND = Kind(
    b"\x89F2LANC\n", 1, "kernel_vectors", "another matrix, or of the other side of this one"
)
LIMBS = limbs_per_row(WIDTH)
COUNTS = 5  # the key, runs, breakdowns, dimensions done, and vectors found


class Position(NamedTuple):
    """Where a search for kernel vectors stands, between two runs of block Lanczos."""

    key: int
    runs: int
    breakdowns: int
    found: HostBlock  # in rows


class Checkpoint:
    def __init__(self, path: str, a: SparseMatrix) -> None:
        arrays = np.array(a.shape, np.int64), *a.occupied[:2], a.row_numbers, a.column_numbers
        self.file, self._cols = CheckpointFile(path, KIND, arrays), a.occupied.cols

    def read(self) -> tuple[Position, State] | None:
        if (body := self.file.read()) is None:
            return None
        cuts = COUNTS + LIMBS * np.cumsum([0, OVERLAP_ROWS, self._cols, self._cols, self._cols])
        counts, *narrow, found = np.split(body.view("<u8"), cuts)
        key, runs, breakdowns, dimensions, count = counts.tolist()
        state = State(dimensions, *(HostBlock(part.reshape(-1, LIMBS), WIDTH) for part in narrow))
        rows = HostBlock(found.reshape(count, limbs_per_row(self._cols)), self._cols)
        return Position(key, runs, breakdowns, rows), state

    def write_if_due(self, position: Position, fetch: Callable[[], State]) -> None:
        self.file.write_if_due(lambda: _arrays(position, fetch()))


def _arrays(position: Position, state: State) -> Arrays:
    counts = np.array([*position[:3], state.dimensions, position.found.rows], "<u8")
    blocks = state.overlaps, state.v, state.p, state.x, position.found
    return [counts, *(block.limbs for block in blocks)]
