"""Lines of `row column value`, counted from 1, as MatrixMarket and SMS have them."""

from collections.abc import Iterator

import numpy as np

from f2core.base.blocks import Indices
from f2core.io.ones import Ones
from f2core.io.text import passages
from f2core.io.text.words import Words


def positions(
    words: Words, shape: tuple[int, int], width: int, lines: int
) -> tuple[Indices, Indices]:
    """The rows and columns, counted from 0, on the first `lines` lines of `width` words."""
    found = []
    for axis, (name, size) in enumerate(zip(("row", "column"), shape, strict=True)):
        indices = words.counts(slice(axis, lines * width, width))
        if (outside := np.flatnonzero((indices < 1) | (indices > size))).size:
            index = int(outside[0]) * width + axis
            raise words.fault(
                index, f"{name} {passages.quoted(words.word(index))} is not between 1 and {size}"
            )
        found.append(indices - 1)
    return found[0], found[1]


def write(ones: Ones) -> Iterator[tuple[int, bytes]]:
    for rows, cols in ones.batches():
        numbers = np.stack([rows + 1, cols + 1], axis=1).ravel().tolist()
        yield int(rows[-1]), b"%d %d 1\n" * len(rows) % tuple(numbers)
