"""NIST's MatrixMarket format: lists of coordinates, or arrays in column-major order.

QDistRnd writes a stabilizer code as a complex list, whose real part is x and whose imaginary is z.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from f2core.base.blocks import Indices
from f2core.io.collecting import Collector
from f2core.io.ones import Ones, Stored
from f2core.io.source import Source
from f2core.io.text import passages, titles, triplets, words
from f2core.io.text.words import Words

_BANNER = re.compile(rb"^[ \t\"]*%+ *MatrixMarket\b(.*)", re.IGNORECASE | re.MULTILINE)
# QDistRnd's extension for codes over other fields.
_OTHER_FIELD = re.compile(rb"^[ \t]*%+ *Field: *(GF\((?!2(?:\^1)?\))[\d^]+\))", re.MULTILINE)
_BANNER_WORDS = (
    ("matrix",),
    ("coordinate", "array"),
    ("integer", "unsigned-integer", "real", "double", "pattern", "complex"),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)


class Banner(NamedTuple):
    line: int
    layout: str
    field: str
    symmetry: str


def has_banner(source: Source) -> bool:
    return _BANNER.search(passages.opening(source)) is not None


def read(source: Source) -> Stored:
    banner = _read_banner(source)
    for line in titles.head(source)[1][:1]:
        if line.number < banner.line:
            raise source.fault("numbers come before the banner", line.number)
    header = next((line for line in passages.lines(source) if line.number > banner.line), None)
    if header is None:
        raise source.fault("the file ends before its size line", banner.line)
    if banner.layout == "array":
        rows, cols = passages.sizes(source, header, 2, "rows columns")
    else:
        rows, cols, count = passages.sizes(source, header, 3, "rows columns entries")
    if banner.symmetry != "general" and rows != cols:
        raise source.fault(f"a {rows}x{cols} matrix cannot be {banner.symmetry}", header.number)
    is_array = banner.layout == "array"
    source.are_paulis = banner.field == "complex"
    matrix = Collector(source, rows, cols * (1 + source.are_paulis), header.number, dense=is_array)
    entries = _Array(matrix, banner) if is_array else _List(matrix, banner, count)

    done, last_line = 0, header.number
    for passage in words.read(source, header.number + 1):
        if isinstance(entries, _List):
            passage.require_width(entries.width, f"an entry has {entries.width} numbers")
        if (found := len(passage) // entries.width) > entries.count - done:
            excess = (entries.count - done) * entries.width
            raise passage.fault(excess, f"there are more entries than the {entries.count} promised")
        row, col = entries.ones(passage, done)
        matrix.flip(row, col)
        if banner.symmetry != "general":
            matrix.flip(col[row != col], row[row != col])
        done, last_line = done + found, int(passage.lines[-1])
    if done < entries.count:
        raise source.fault(f"the file ends after {done} of {entries.count} entries", last_line)
    return matrix.finish()


def write(ones: Ones) -> Iterator[tuple[int, bytes]]:
    yield 0, b"%%MatrixMarket matrix coordinate integer general\n"
    yield 0, b"%d %d %d\n" % (ones.rows, ones.cols, ones.count())
    yield from triplets.write(ones)


class _List:
    def __init__(self, matrix: Collector, banner: Banner, count: int) -> None:
        self.count, self.symmetry = count, banner.symmetry
        self.width = {"pattern": 2, "complex": 4}.get(banner.field, 3)
        self.shape = matrix.rows, matrix.cols // (2 if banner.field == "complex" else 1)
        self.triangle = 0  # the sign of row - col, once an entry has shown it

    def ones(self, passage: Words, done: int) -> tuple[Indices, Indices]:
        row, col = triplets.positions(passage, self.shape, self.width, len(passage.lines))
        if self.symmetry != "general" and (sides := np.sign(row - col)).any():
            self.triangle = self.triangle or int(sides[(sides != 0).argmax()])
            if (strays := np.flatnonzero(sides == -self.triangle)).size:
                cause = f"a {self.symmetry} file lists one triangle, and this one lists both"
                raise passage.fault(int(strays[0]) * self.width, cause)
        if self.width == 2:
            return row, col
        odd = passage.parities(slice(2, None, self.width)) == 1
        if self.width == 3:
            return row[odd], col[odd]
        has_z = passage.parities(slice(3, None, 4)) == 1
        return np.r_[row[odd], row[has_z]], np.r_[col[odd], self.shape[1] + col[has_z]]


class _Array:
    width = 1

    def __init__(self, matrix: Collector, banner: Banner) -> None:
        self.rows, self.count = matrix.rows, matrix.rows * matrix.cols
        self.column_ends: Indices | None = None
        if banner.symmetry != "general":
            longest = max(matrix.rows - (banner.symmetry == "skew-symmetric"), 0)
            self.column_ends = np.cumsum(np.arange(longest, 0, -1))
            self.count = longest * (longest + 1) // 2

    def ones(self, passage: Words, done: int) -> tuple[Indices, Indices]:
        places = done + np.flatnonzero(passage.parities())
        if self.column_ends is None:
            return places % self.rows, places // self.rows
        col = np.searchsorted(self.column_ends, places, side="right")
        return self.rows - (self.column_ends[col] - places), col


def _read_banner(source: Source) -> Banner:
    opening = passages.opening(source)
    found = _BANNER.search(opening)
    if found is None:
        raise source.fault("there is no %%MatrixMarket banner", 1)
    line = opening.count(b"\n", 0, found.start()) + 1
    said = found[1].translate(passages.TO_SPACES).decode(errors="replace").lower().split()
    if len(said) < len(_BANNER_WORDS):
        raise source.fault("the banner must give an object, a layout, a field and a symmetry", line)
    for word, known in zip(said, _BANNER_WORDS, strict=False):
        if word not in known:
            raise source.fault(f"the banner says {word!r}, not one of {', '.join(known)}", line)
    if said[1:3] == ["array", "pattern"]:
        raise source.fault("an array cannot be a pattern", line)
    if said[2] == "complex" and (said[1], said[3]) != ("coordinate", "general"):
        raise source.fault("a complex matrix is read only as QDistRnd's: coordinate, general", line)
    if other := _OTHER_FIELD.search(opening):
        where = opening.count(b"\n", 0, other.start()) + 1
        raise source.fault(f"the matrix is over {other[1].decode()}, not GF(2)", where)
    return Banner(line, *said[1:4])
