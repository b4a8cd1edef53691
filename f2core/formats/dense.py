"""Dense text and CSV: a line a row. `layout` works out what surrounds the entries."""

import re
from collections.abc import Iterator

import numpy as np

from f2core import cpu
from f2core.blocks import HostBlock
from f2core.formats import brackets, growing, layout, text, titles, words
from f2core.formats.source import Source

# No line of entries can say that a matrix is 0 by 3.
_EMPTY_NOTE = re.compile(rb"# an empty matrix of shape (0|\d{1,18}(?= x 0\n)) x (\d{1,18})\n")


def read(source: Source) -> HostBlock:
    if first_line := brackets.opening_line(source):
        return brackets.read(source, first_line)
    above, first = titles.head(source)
    if not (above or first):
        note = _EMPTY_NOTE.match(text.opening(source))
        return source.zeros(int(note[1]), int(note[2]), 1) if note else source.empty(1)
    plan, rows = layout.Layout(source, above + first), growing.Rows(source)
    for number, piece in text.pieces(source, plan.first_line):
        found = words.Words(source, number, plan.entries_of(number, piece))
        rows.add_words(found, np.repeat(found.lines, found.widths), None)
    block = rows.finish()
    plan.require_rows(block, rows.last_line)
    return block


def write(block: HostBlock, separator: bytes) -> Iterator[tuple[int, bytes]]:
    if not (block.rows and block.cols):
        yield 0, b"# an empty matrix of shape %d x %d\n" % (block.rows, block.cols)
    for rows, cols in growing.text_tiles(block):
        characters = np.full((len(rows), 2 * len(cols)), ord(separator), np.uint8)
        characters[:, ::2] = cpu.unpack(block.window(rows, cols)) + ord("0")
        if cols.stop == block.cols:
            characters[:, -1] = ord("\n")
        yield rows.stop, characters.tobytes()
