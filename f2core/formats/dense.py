"""Dense text and CSV: a line a row. `layout` works out what surrounds the entries."""

import re
from collections.abc import Iterator

import numpy as np

from f2core import cpu
from f2core.blocks import HostBlock
from f2core.formats import growing, layout, text, words
from f2core.formats.source import Source

# No line of entries can say that a matrix is 0 by 3.
_EMPTY_NOTE = re.compile(rb"# an empty matrix of shape (0|\d{1,18}(?= x 0\n)) x (\d{1,18})\n")


def read(source: Source) -> HostBlock:
    titles, first = text.head(source)
    if not (titles or first):
        return _read_empty(source)
    plan = layout.Layout(source, titles + first)
    result = growing.Rows(source, plan.cols)
    for number, piece in text.pieces(source, plan.first_line):
        found = words.Words(source, number, plan.entries_of(number, piece))
        if len(found):
            entries = found.parities()
            _refuse_runs_of_bits(found)
            found.require_width(plan.cols, f"the first row has {plan.cols} entries")
            result.append(entries.reshape(-1, plan.cols), int(found.lines[-1]))
    plan.require_rows(result.count, result.last_line)
    return result.finish()


def write(block: HostBlock, separator: bytes) -> Iterator[tuple[int, bytes]]:
    if not (block.rows and block.cols):
        yield 0, b"# an empty matrix of shape %d x %d\n" % (block.rows, block.cols)
        return
    for band in growing.text_bands(block):
        characters = np.full((len(band), 2 * block.cols), ord(separator), np.uint8)
        characters[:, ::2] = cpu.unpack(block.row_window(band)) + ord("0")
        characters[:, -1] = ord("\n")
        yield band.stop, characters.tobytes()


def _read_empty(source: Source) -> HostBlock:
    if note := _EMPTY_NOTE.match(text.opening(source)):
        return source.zeros(int(note[1]), int(note[2]), 1)
    if source.hints.cols is None:
        raise source.fault("the file holds no entries; if it has no rows on purpose, give cols=", 1)
    return source.zeros(0, source.hints.cols)


def _refuse_runs_of_bits(found: words.Words) -> None:
    """Read as a number, 0110 would lose three of its four entries."""
    long = np.flatnonzero(found.plain & (found.ends - found.starts > 1))
    for index in long[found.characters[found.starts[long]] == words.ZERO].tolist():
        if not found.word(index).strip(b"01"):
            cause = f"{text.quoted(found.word(index))} looks like a run of bits"
            raise found.fault(index, f'{cause}: separate the entries, or pass format="01"')
