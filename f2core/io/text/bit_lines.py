"""Stim's `01` format: a line a row, and a character an entry."""

import re
from collections.abc import Iterator

import numpy as np

from f2core.backends import cpu
from f2core.base.blocks import HostBlock
from f2core.io import writing
from f2core.io.source import Source
from f2core.io.text import growing, passages, titles

_ROWS_ON_ONE_LINE = re.compile(rb"[01]{2}[\"'\]] *+, *+[\"'\[][01]")


def is_row(line: passages.Line) -> bool:
    return len(line.words) == 1 and not line.words[0].strip(b"01")


def read(source: Source) -> HostBlock:
    if not any(titles.head(source)):
        return source.empty(1)
    first_line = titles.first_data_line(source, titles.first_lines(source, "a matrix"))
    rows = growing.Rows(source, "bits")
    for number, passage in passages.read(source, first_line):
        if several := _ROWS_ON_ONE_LINE.search(passage):
            line = number + passage.count(b"\n", 0, several.start())
            raise source.fault("this line holds a list of rows: put each on a line", line)
        bare = passage.translate(passages.TO_SPACES).replace(b" ", b"")
        bits = bare.replace(b"\n", b"")
        if stray := bits.translate(None, b"01"):
            line = number + bare.count(b"\n", 0, bare.index(stray[:1]))
            cure = {"header": [True]} if line == first_line and _is_size(source) else {}
            raise source.fault(f"{passages.quoted(stray[:1])} is neither 0 nor 1", line, **cure)
        if bits:
            ends = np.flatnonzero(np.frombuffer(bare + b"\n", np.uint8) == ord("\n"))
            lengths = np.diff(ends, prepend=-1) - 1
            filled = np.flatnonzero(lengths)
            rows.add(
                np.frombuffer(bits, np.uint8), number + filled, lengths[filled], number + filled
            )
    block = rows.finish()
    return block if block.rows else source.empty(first_line)


def _is_size(source: Source) -> bool:
    """Whether the first line is a few counts, and so not a damaged row of bits."""
    first = titles.head(source)[1][0]
    return len(first.words) <= 2 and all(word.isdigit() and len(word) < 8 for word in first.words)


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    writing.require_countable(block, "01")
    for rows, cols in writing.in_file_order(block):
        characters = np.full(
            (len(rows), len(cols) + (cols.stop == block.cols)), ord("\n"), np.uint8
        )
        characters[:, : len(cols)] = cpu.unpack(block.window(rows, cols)) + ord("0")
        yield rows.stop, characters.tobytes()
