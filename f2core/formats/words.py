"""The numbers in a piece of text, read many at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from f2core.blocks import Indices
from f2core.errors import FormatError
from f2core.formats import numerals, text
from f2core.formats.source import Source

SPACE, NEWLINE, ZERO = b" \n0"
MOST_DIGITS = 18
EVERY = slice(None)


class Words:
    """`lines` and `widths` give the number and the word count of each line that has words."""

    def __init__(self, source: Source, first_line: int, piece: bytes) -> None:
        self.source = source
        self.text = b" " + piece.translate(text.TO_SPACES)
        self.characters = np.frombuffer(self.text, np.uint8)
        is_newline = self.characters == NEWLINE
        inside = (self.characters != SPACE) & ~is_newline
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        self.starts, self.ends = edges[::2], edges[1::2]
        widths = np.diff(np.searchsorted(self.starts, np.flatnonzero(is_newline)), prepend=0)
        filled = np.flatnonzero(widths)
        self.lines, self.widths = first_line + filled, widths[filled]
        self.plain = np.ones(len(self), bool)  # nothing but digits
        others = np.flatnonzero(inside & (self.characters - np.uint8(ZERO) > 9))
        self.plain[np.searchsorted(self.ends, others, side="right")] = False

    def __len__(self) -> int:
        return len(self.starts)

    def word(self, index: int) -> bytes:
        return self.text[self.starts[index] : self.ends[index]]

    def fault(self, index: int, cause: str) -> FormatError:
        line = self.lines[np.searchsorted(np.cumsum(self.widths), index, side="right")]
        return self.source.fault(cause, int(line))

    def require_width(self, width: int, rule: str) -> None:
        if (wrong := np.flatnonzero(self.widths != width)).size:
            line, found = int(self.lines[wrong[0]]), self.widths[wrong[0]]
            raise self.source.fault(f"{rule}, but this line has {found}", line)

    def parities(self, chosen: slice = EVERY) -> NDArray[np.uint8]:
        values = self.characters[self.ends[chosen] - 1] & np.uint8(1)
        slow = np.flatnonzero(~self.plain[chosen])
        values[slow] = self._one_by_one(numerals.parity, chosen, slow, "an integer")
        return values

    def counts(self, chosen: slice = EVERY) -> Indices:
        starts, ends = self.starts[chosen], self.ends[chosen]
        lengths, values = ends - starts, np.zeros(len(starts), np.int64)
        for place in range(min(int(lengths.max(initial=0)), MOST_DIGITS)):
            digits = self.characters[np.maximum(ends - 1 - place, starts)] & np.uint8(15)
            values += np.where(place < lengths, digits, 0).astype(np.int64) * 10**place
        slow = np.flatnonzero(~self.plain[chosen] | (lengths > MOST_DIGITS))
        values[slow] = self._one_by_one(numerals.count, chosen, slow, "a count or an index")
        return values

    def _one_by_one(
        self, read: Callable[[bytes], int], chosen: slice, slow: Indices, kind: str
    ) -> Indices:
        spans = map(slice, self.starts[chosen][slow].tolist(), self.ends[chosen][slow].tolist())
        values = np.fromiter(map(read, map(self.text.__getitem__, spans)), np.int64, len(slow))
        if (invalid := np.flatnonzero(values == numerals.INVALID)).size:
            index = range(len(self))[chosen][slow[invalid[0]]]
            raise self.fault(index, f"{text.quoted(self.word(index))} is not {kind}")
        return values


def read(source: Source, first_line: int) -> Iterator[Words]:
    """The file's words from a line on. No piece is empty."""
    return filter(len, (Words(source, *piece) for piece in text.pieces(source, first_line)))
