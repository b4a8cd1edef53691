"""The SMS format of LinBox and SpaSM: `rows cols M`, then triplets, then `0 0 0`."""

from collections.abc import Iterator

import numpy as np

from f2core.io.collecting import Collector
from f2core.io.ones import Ones, Stored
from f2core.io.source import Source
from f2core.io.text import passages, titles, triplets, words


def is_header(line: passages.Line) -> bool:
    return len(line.words) == 3 and line.words[2].upper() in (b"M", b"I", b"R", b"P")


def read(source: Source) -> Stored:
    header = titles.first_lines(source, "an SMS matrix")[0]
    rows, cols = passages.sizes(source, header, 2, "rows columns M")
    matrix = Collector(source, rows, cols, header.number)
    last_line, closed = header.number, False
    for passage in words.read(source, header.number + 1):
        passage.require_width(3, "an SMS entry has 3 numbers")
        closings = np.flatnonzero(passage.counts(slice(0, None, 3)) == 0)
        entries = int(closings[0]) if closings.size else len(passage.lines)
        if closings.size and passage.counts(slice(3 * entries, 3 * entries + 3)).any():
            raise passage.fault(3 * entries, "SMS counts rows and columns from 1")
        if closed or entries + 1 < len(passage.lines):
            raise passage.fault(
                0 if closed else 3 * entries + 3, "entries follow the closing 0 0 0"
            )
        row, col = triplets.positions(passage, (matrix.rows, matrix.cols), 3, entries)
        odd = passage.parities(slice(2, 3 * entries, 3)) == 1
        matrix.flip(row[odd], col[odd])
        last_line, closed = int(passage.lines[-1]), bool(closings.size)
    if not closed:
        raise source.fault("the file ends before its closing 0 0 0", last_line)
    return matrix.finish()


def write(ones: Ones) -> Iterator[tuple[int, bytes]]:
    yield 0, b"%d %d M\n" % (ones.rows, ones.cols)
    yield from triplets.write(ones)
    yield ones.rows, b"0 0 0\n"
