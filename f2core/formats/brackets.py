"""Dense text whose rows are marked by brackets, so that line ends do not matter.

    matrix = "[" row* "]"                  NumPy, JSON, Python, GAP; with braces, Mathematica and C
           | row+                          Sage, Magma
           | "[" entries (";" entries)* "]"    MATLAB and Julia, where a line end acts as ";" too
    row    = "[" entries "]"

A call or an assignment may stand around it, as in `h = array([[1, 0]], dtype=uint8)`.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from f2core.blocks import HostBlock, Indices
from f2core.formats import growing, text, titles
from f2core.formats.source import Source
from f2core.formats.words import NEWLINE, Words

OPEN, CLOSE, SEMICOLON = b"[];"

_PREFIX = rb'[ \t"]*+(?:[\w.]++ *+:?= *+)?+(?:[\w.]++\((?:GF\(2\), *+)?+)?+'
# A title such as "[7, 4] Hamming code" has a word after its bracket, and "H = [I | P]" one inside.
_OPENING = re.compile(
    _PREFIX + rb"""(?=[\[{][\s\[{"']*+(?:[-+.\d\]}]|true|false|$))(?!.*[\]}][ -]*+[a-z])""",
    re.IGNORECASE,
)
# The end of a call with its keywords, and the rules that Sage draws between blocks.
_DECORATION = re.compile(rb"\b[a-z]++=[^\[\]\n]*|\)(?=[ ;,]*$)|\[-++(?:\+-*+)*+\]", re.MULTILINE)
_EMPTY_CELL = re.compile(rb'[\[,][ \t"]*+,')
_PLAIN = bytes.maketrans(b"{}|", b"[] ")


def opening_line(source: Source) -> int | None:
    """The line on which the brackets start, if the file's numbers lie within brackets."""
    # A first row with a call before it may pass for a title, so the titles are searched too.
    last = next((line.number for line in titles.head(source)[1]), None)
    for first, piece in itertools.islice(text.pieces(source), titles.HEAD_LINES):
        for number, line in enumerate(piece.split(b"\n", titles.HEAD_LINES)[:-1] or [piece], first):
            if _OPENING.match(line[: text.OPENING_BYTES]):
                return number
            if number == last:
                return None
    return None


def read_json(source: Source) -> HostBlock:
    start = text.opening(source).lstrip()[:1]
    first_line = 1 if start == b"[" else opening_line(source)
    if first_line is None or start == b"{":
        raise source.fault("it is not a JSON list of rows, such as [[1, 0], [0, 1]]", 1)
    return read(source, first_line, is_json=True)


def read(source: Source, first_line: int, *, is_json: bool = False) -> HostBlock:
    reader = _Reader(source, first_line, is_json)
    for number, piece in _pieces(source, first_line):
        reader.add(Words(source, number, piece), piece)
    return reader.finish()


def _pieces(source: Source, first_line: int) -> Iterator[tuple[int, bytes]]:
    for index, (number, piece) in enumerate(text.pieces(source, first_line)):
        piece = re.sub(_PREFIX, b"", piece, count=1) if index == 0 else piece
        piece = piece.translate(_PLAIN)
        has_decoration = b"=" in piece or b")" in piece or b"[-" in piece
        yield number, _DECORATION.sub(b"", piece) if has_decoration else piece


class _Reader:
    def __init__(self, source: Source, first_line: int, is_json: bool) -> None:
        self.source, self.rows, self.line = source, growing.Rows(source), first_line
        self.depth = self.marks = self.outer_pairs = 0
        self.first_key = self.last_key = -1
        pairs, self.row_depth, breaks = self._survey(first_line)
        self.is_matlab = pairs == 1 and not is_json
        if self.is_matlab and breaks:
            raise source.fault(
                "this may be one long row, or a row a line: put brackets around each row, "
                "or end each with a semicolon",
                first_line,
            )

    def _survey(self, first_line: int) -> tuple[int, int, bool]:
        """Whether there is one pair of brackets or more, how deep the first row lies, and whether
        line ends alone divide the entries of a pair that opens on a line with some."""
        pairs, semicolons, start = 0, False, b""
        lines: set[int] = set()
        for number, piece in _pieces(self.source, first_line):
            start = (start + piece.translate(None, b" \t\n"))[:8]
            pairs, semicolons = pairs + piece.count(b"["), semicolons or b";" in piece
            if pairs > 1 and len(start) == 8:
                break
            lines.update(Words(self.source, number, piece).lines[: 2 * (len(lines) < 2)].tolist())
        breaks = first_line in lines and len(lines) > 1 and not semicolons
        return pairs, min(len(start) - len(start.lstrip(b"[")), 2), breaks

    def add(self, words: Words, piece: bytes) -> None:
        characters = np.frombuffer(b" " + piece, np.uint8)  # in step with the words' own text
        opens = characters == OPEN
        depths = self.depth + np.cumsum(opens.view(np.int8) - (characters == CLOSE), dtype=np.int32)
        outer = self.outer_pairs + np.cumsum(opens & (depths == 1), dtype=np.int32)
        faults = {
            "this ] closes nothing": depths < 0,
            "the brackets nest deeper than rows in a matrix": depths > self.row_depth,
            "a second matrix follows the first": (outer > 1) & (self.row_depth == 2),
        }
        for cause, wrong in faults.items():
            if wrong.any():
                raise words.fault_at(int(wrong.argmax()), cause)
        for empty in _EMPTY_CELL.finditer(piece):
            if depths[empty.end()] == self.row_depth:
                raise words.fault_at(empty.end(), "a cell is empty: write 0 for a zero")
        if (cut := piece.find(b"...")) >= 0:
            raise words.fault_at(cut + 1, "the printout is cut short by '...': save it whole")
        if (outside := np.flatnonzero(depths[words.starts] != self.row_depth)).size:
            word = text.quoted(words.word(outside[0]))
            raise words.fault(int(outside[0]), f"{word} is outside the brackets of a row")

        marks = opens & (depths == self.row_depth)
        if self.is_matlab:
            marks = (characters == SEMICOLON) | (characters == NEWLINE)
        keys = self.marks + np.cumsum(marks)[words.starts]
        self.rows.add_words(words, keys, self._entries_among(keys))
        self.depth, self.outer_pairs = int(depths[-1]), min(int(outer[-1]), 2)
        self.marks += int(np.count_nonzero(marks))
        self.line = int(words.lines[-1]) if len(words) else self.line

    def _entries_among(self, keys: Indices) -> NDArray[np.bool_] | None:
        """All the words, but for a header and labels that the caller has announced."""
        hints = self.source.hints
        if not (len(keys) and (hints.header or hints.labels)):
            return None
        self.first_key = int(keys[0]) if self.first_key < 0 else self.first_key
        starts_row, self.last_key = np.diff(keys, prepend=self.last_key) != 0, int(keys[-1])
        in_header = (keys == self.first_key) & bool(hints.header)
        return np.asarray(~(in_header | starts_row & bool(hints.labels)), bool)

    def finish(self) -> HostBlock:
        if self.depth:
            raise self.source.fault("the file ends before its brackets close", self.line)
        block = self.rows.finish()
        if self.is_matlab and block.rows:
            return block
        rows = self.marks - bool(self.source.hints.header and self.marks)
        if block.rows == 0 and self.row_depth == 1 and self.marks <= 1 + self.is_matlab * rows:
            return self.source.empty(self.line)
        if block.rows == 0:
            return self.source.zeros(rows, 0)
        if block.rows != rows:
            raise self.source.fault(f"{rows - block.rows} of its {rows} rows are empty", self.line)
        return block
