"""Tells the title lines at the top of a text file from its first numbers."""

import itertools
import re

from f2core.io.source import Source
from f2core.io.text import numerals
from f2core.io.text.passages import Line, lines

HEAD_LINES, HEAD_BYTES, LONGEST_TITLE = 64, 1 << 20, 256

_LETTERS = re.compile(r"[^\W\d_]{3}")
_BAD_VALUE = re.compile(rb"-?nan|-?inf|na|n/a|null|none|missing|\?|err:\d+|#.*", re.IGNORECASE)


def head(source: Source) -> tuple[list[Line], list[Line]]:
    """The title lines, and the first lines after them."""
    if source.head is None:
        found, size = [], 0
        for line in itertools.islice(lines(source), HEAD_LINES):
            found.append(line)
            size += len(line.text)
            if size > HEAD_BYTES and len(found) > 4:
                break
        titles = 0
        while titles < len(found) and is_title(found[titles], found[titles + 1 : titles + 2]):
            titles += 1
        source.head = found[:titles], found[titles:]
    return source.head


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
    mostly_bit_words = sum(map(numerals.is_bit, words)) > max(1, len(words) / 2)
    as_wide_as_next = bool(following) and len(following[0].words) == len(line.words)
    like_a_row = (as_wide_as_next or numerals.is_bit(words[0])) and 2 * len(names) <= len(words)
    if not names or mostly_bit_characters or mostly_bit_words or like_a_row:
        return False
    has_a_word = any(_LETTERS.search(name.decode(errors="replace")) for name in names)
    is_a_rule = not letters.strip(b"=-_*~")
    return has_a_word or is_a_rule or (letters[:1].isalpha() and 2 * len(names) >= len(words))


def is_value(word: bytes) -> bool:
    """A number, or a common way to write one that is missing or could not be computed."""
    return numerals.is_number(word) or _BAD_VALUE.fullmatch(word) is not None


def first_data_line(source: Source, first: list[Line]) -> int:
    """Past the header that the caller has announced, unless a title already stands for that."""
    return first[0].number + (bool(source.hints.header) and not head(source)[0])
