"""What every text format shares: encodings, line ends, comments, titles and separators."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from f2core.formats import numerals
from f2core.formats.source import PIECE_BYTES, Source

# Separators, quotes and brackets all become spaces. The last is the end-of-file mark of DOS.
_SEPARATORS = b",;\t\f\v\"'[]\x1a"
TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
HEAD_LINES, OPENING_BYTES, LONGEST_TITLE = 64, 1 << 14, 256
# The arrays that describe a line's words take up to this many bytes for each of its own.
BYTES_PER_CHARACTER = 40

_LOOKALIKES = {0xA0: " ", 0x202F: " ", 0x2212: "-", 0xFEFF: "", 0x200B: ""}
# A spreadsheet's error values and a percentage are bad entries, and must not hide their row.
_COMMENT = re.compile(
    rb"(?:(?<!#)#(?!N/A|NV\b|NAME\?|[A-Z/0]+!|##+[,;][#\d])|(?<!\d)%|//|```)[^\n]*"
)
_FILLED_LINE = re.compile(rb"^[ %s]*[^\n %s].*" % (2 * (re.escape(_SEPARATORS),)), re.MULTILINE)
_LETTERS = re.compile(r"[^\W\d_]{3}")
_MISSING_VALUES = {b"nan", b"-nan", b"inf", b"-inf", b"na", b"n/a", b"null", b"none", b"?"}


class Line(NamedTuple):
    number: int
    text: bytes
    words: list[bytes]


def line_of(number: int, text: bytes) -> Line:
    return Line(number, text, text.translate(TO_SPACES).split())


def encoding_of(start: bytes) -> str:
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8"


def raw_pieces(source: Source) -> Iterator[tuple[int, bytes]]:
    """(first line number, whole lines that each end in a newline), in UTF-8."""
    characters = codecs.getincrementaldecoder(encoding_of(source.peek(2)))("replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    source.rewind()
    number, unfinished = 1, bytearray()
    while True:
        data = source.read(PIECE_BYTES)
        text = decoder.decode(data, final=not data)
        plain = (text if text.isascii() else text.translate(_LOOKALIKES)).encode()
        whole, newline, rest = plain.rpartition(b"\n")
        if newline:
            yield number, b"".join([unfinished, whole, newline])
            number += plain.count(b"\n")
            unfinished.clear()
        unfinished += rest
        source.require_memory(BYTES_PER_CHARACTER * len(unfinished), "so long a line", number)
        if not data:
            if unfinished:
                yield number, bytes(unfinished) + b"\n"
            return


def opening(source: Source) -> bytes:
    """The start of the text, with its comments."""
    found = b""
    for _, text in raw_pieces(source):
        found += text[:OPENING_BYTES]
        if len(found) >= OPENING_BYTES:
            break
    return found


def pieces(source: Source, first_line: int = 1) -> Iterator[tuple[int, bytes]]:
    """`raw_pieces` without comments, from `first_line` on."""
    for number, text in raw_pieces(source):
        if number < first_line:
            if number + text.count(b"\n") <= first_line:
                continue
            number, text = first_line, text.split(b"\n", first_line - number)[-1]
        has_comment = any(mark in text for mark in b"#%/`")
        yield number, _COMMENT.sub(b"", text) if has_comment else text


def lines(source: Source) -> Iterator[Line]:
    """The lines that hold a word. This is slow, and meant for the first few."""
    for number, text in pieces(source):
        position = 0
        for found in _FILLED_LINE.finditer(text) if text.translate(TO_SPACES).strip() else ():
            number += text.count(b"\n", position, found.start())
            position = found.start()
            yield line_of(number, found[0])


def head(source: Source) -> tuple[list[Line], list[Line]]:
    """The title lines, and the first lines after them."""
    found, size = [], 0
    for line in itertools.islice(lines(source), HEAD_LINES):
        found.append(line)
        size += len(line.text)
        if size > PIECE_BYTES and len(found) > 4:
            break
    titles = 0
    while titles < len(found) and is_title(found[titles], found[titles + 1 : titles + 2]):
        titles += 1
    return found[:titles], found[titles:]


def first_lines(source: Source, kind: str) -> list[Line]:
    """The first lines after any titles. There is at least one."""
    titles, found = head(source)
    if not found:
        where = titles[0].number if titles else 1
        raise source.fault(f"the file ends before any numbers of {kind}", where)
    return found


def is_title(line: Line, following: list[Line]) -> bool:
    """Text above a matrix. A damaged first row must not pass for one, since it would be lost."""
    words = line.words[:LONGEST_TITLE]
    names, letters = [word for word in words if not is_value(word)], b"".join(words)
    mostly_bit_characters = 4 * (letters.count(b"0") + letters.count(b"1")) >= 3 * len(letters)
    mostly_bit_words = sum(word in (b"0", b"1") for word in words) > max(1, len(words) / 2)
    as_wide_as_next = bool(following) and len(following[0].words) == len(line.words)
    half_numbers = 2 * len(names) <= len(words)
    if not names or mostly_bit_characters or mostly_bit_words or (as_wide_as_next and half_numbers):
        return False
    has_a_word = any(_LETTERS.search(name.decode(errors="replace")) for name in names)
    is_a_rule = not letters.strip(b"=-_*~")
    return has_a_word or is_a_rule or (letters[:1].isalpha() and 2 * len(names) >= len(words))


def is_value(word: bytes) -> bool:
    """A number, or a common way to write a missing one."""
    return numerals.is_number(word) or word.lower() in _MISSING_VALUES


def quoted(word: bytes) -> str:
    return repr(word[:24].decode(errors="replace") + ("..." if len(word) > 24 else ""))


def sizes(source: Source, line: Line, count: int, layout: str) -> list[int]:
    """The first `count` words of a header line, which `layout` describes."""
    values = [numerals.count(word) for word in line.words[:count]]
    if len(line.words) != len(layout.split()) or numerals.INVALID in values:
        raise source.fault(f"expected '{layout}', not {quoted(line.text.strip())}", line.number)
    return values
