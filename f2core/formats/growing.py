"""Matrices that are read or written a few rows at a time, with no header to give their size."""

import numpy as np
from numpy.typing import NDArray

from f2core import cpu
from f2core.blocks import HostBlock, bands, limb_count
from f2core.formats.source import PIECE_BYTES, Source


class Rows:
    def __init__(self, source: Source, cols: int) -> None:
        self.source, self.cols = source, cols
        self.count, self.last_line = 0, 1
        self._parts: list[HostBlock] = []

    def append(self, entries: NDArray[np.uint8], last_line: int) -> None:
        """The low bit of each entry counts."""
        self.count, self.last_line = self.count + len(entries), last_line
        size = 8 * self.count * limb_count(self.cols)
        self.source.require_memory(2 * size, "reading so many rows", last_line)
        self._parts.append(HostBlock.allocate(len(entries), self.cols))
        cpu.pack(self._parts[-1], entries)

    def finish(self) -> HostBlock:
        block = HostBlock.allocate(self.count, self.cols)
        if self._parts:
            np.concatenate([part.limbs for part in self._parts], out=block.limbs)
        return block


def text_bands(block: HostBlock) -> list[range]:
    """Bands of about a piece, at a byte an entry."""
    return bands(block.rows, PIECE_BYTES // block.cols) if block.cols else []


def require_countable(block: HostBlock, format: str) -> None:
    if block.rows and not block.cols:
        raise ValueError(f"the format {format} cannot hold {block.rows} rows of no columns")
