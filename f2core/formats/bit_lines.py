"""Stim's `01` format: a line a row, and a character an entry."""

from collections.abc import Iterator

import numpy as np

from f2core import cpu
from f2core.blocks import HostBlock
from f2core.formats import growing, text, titles
from f2core.formats.source import Source


def is_row(line: text.Line) -> bool:
    return len(line.words) == 1 and not line.words[0].strip(b"01")


def read(source: Source) -> HostBlock:
    if not any(titles.head(source)):
        return source.empty(1)
    first_line = titles.first_lines(source, "a matrix")[0].number + bool(source.hints.header)
    rows = growing.Rows(source, "bits")
    for number, piece in text.pieces(source, first_line):
        bare = piece.translate(text.TO_SPACES).replace(b" ", b"")
        bits = bare.replace(b"\n", b"")
        if stray := bits.translate(None, b"01"):
            line = number + bare.count(b"\n", 0, bare.index(stray[:1]))
            cure = {"header": [True]} if line == first_line and _is_size(source) else {}
            raise source.fault(f"{text.quoted(stray[:1])} is neither 0 nor 1", line, **cure)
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
    growing.require_countable(block, "01")
    for rows, cols in growing.text_tiles(block):
        characters = np.full(
            (len(rows), len(cols) + (cols.stop == block.cols)), ord("\n"), np.uint8
        )
        characters[:, : len(cols)] = cpu.unpack(block.window(rows, cols)) + ord("0")
        yield rows.stop, characters.tobytes()
