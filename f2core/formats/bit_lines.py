"""Stim's `01` format: a line a row, and a character an entry."""

from collections.abc import Iterator

import numpy as np

from f2core import cpu
from f2core.blocks import HostBlock
from f2core.formats import growing, text, words
from f2core.formats.source import Source


def is_row(line: text.Line) -> bool:
    return len(line.words) == 1 and not line.words[0].strip(b"01")


def read(source: Source) -> HostBlock:
    if source.hints.cols is not None and next(text.lines(source), None) is None:
        return source.zeros(0, source.hints.cols)
    first = text.first_lines(source, "a matrix, and cols= is not given")[0]
    result = growing.Rows(source, len(b"".join(first.words)))
    for number, piece in text.pieces(source, first.number):
        bare = piece.translate(text.TO_SPACES).replace(b" ", b"")
        found = words.Words(source, number, bare)
        bits = bare.replace(b"\n", b"")
        if stray := bits.translate(None, b"01"):
            line = number + bare.count(b"\n", 0, bare.index(stray[:1]))
            raise source.fault(f"{text.quoted(stray[:1])} is neither 0 nor 1", line)
        lengths = found.ends - found.starts
        if (wrong := np.flatnonzero(lengths != result.cols)).size:
            cause = f"the first row has {result.cols} bits, but this line has {lengths[wrong[0]]}"
            raise found.fault(int(wrong[0]), cause)
        if bits:
            rows = np.frombuffer(bits, np.uint8).reshape(-1, result.cols)
            result.append(rows, int(found.lines[-1]))
    return result.finish()


def write(block: HostBlock) -> Iterator[tuple[int, bytes]]:
    growing.require_countable(block, "01")
    for band in growing.text_bands(block):
        characters = np.full((len(band), block.cols + 1), ord("\n"), np.uint8)
        characters[:, :-1] = cpu.unpack(block.row_window(band)) + ord("0")
        yield band.stop, characters.tobytes()
