"""Pauli strings, one a line, which are read as rows [x | z]."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from f2core.base.blocks import HostBlock
from f2core.io.source import Source
from f2core.io.text import growing, passages, titles

# Stim writes a phase as +, -, +i or -i. Without a sign, an i is a letter.
_PHASE = re.compile(rb"(?:[+-]|\xe2\x88\x92)(?:i(?=[IXYZ_.]))?")
_LETTERS = bytes.maketrans(b"_.ixyz", b"IIIXYZ")
_LINE = re.compile(rb"\W*+[IXYZ_][\dIXYZ_\W]*+", re.IGNORECASE)
_BYTES_A_CHARACTER = 128  # of a line that is split into letters
_STIM_CALL = re.compile(rb"(?:stim\.)?PauliString\(|\)")
# A word, and the spaces and marks of a list that follow it.
_TOKEN = re.compile(rb"([^\s,;\"'\[\]{}\x1a]+)([\s,;\"'\[\]{}\x1a]*)")


def is_likely(source: Source) -> bool:
    """Whether its first line is a Pauli string, and most of the next ones are."""
    lines = itertools.islice(passages.lines(source), titles.HEAD_LINES)
    are_strings = [bool(_LINE.fullmatch(_STIM_CALL.sub(b"", line.text))) for line in lines]
    return bool(are_strings) and are_strings[0] and 2 * sum(are_strings) > len(are_strings)


def read(source: Source) -> HostBlock:
    source.are_paulis, rows, first, count = True, growing.Rows(source), None, 0
    for number, line in _whole_lines(source):
        strings = []
        try:
            for string in _strings(line):
                strings.append(letters(string, first))
                first = first or strings[0]
        except ValueError as error:
            raise source.fault(str(error), number) from None
        if first and strings:
            keys, lengths = np.arange(len(strings)) + count, np.full(len(strings), 2 * len(first))
            rows.add(entries(strings).ravel(), keys, lengths, np.full(len(strings), number))
            count += len(strings)
    return rows.finish() if count else source.empty(1)


def _whole_lines(source: Source) -> Iterator[tuple[int, bytes]]:
    start = bytearray()
    for number, passage in passages.read(source):
        *lines, rest = passage.split(b"\n")
        for offset, line in enumerate(lines):
            yield number + offset, bytes(start + line)
            start.clear()
        start += rest
        source.require_memory(_BYTES_A_CHARACTER * len(start), "so long a line", number)


def _strings(line: bytes) -> list[bytes]:
    """Letters that stand alone make up one string. Longer runs are strings of their own."""
    tokens = _TOKEN.findall(_STIM_CALL.sub(b"", line))
    words = [word for word, _ in tokens]
    if re.search(rb"\d", line):
        raise ValueError("a Pauli string has a letter for every qubit, and no numbers")
    has_sign = bool(words) and _PHASE.fullmatch(words[0].removesuffix(b"i")) is not None
    if len(words) <= 1 + has_sign or all(
        len(_PHASE.sub(b"", word, 1)) <= 1 for word in words[has_sign:]
    ):
        return [b"".join(words)] * bool(words)
    if any(gap.isspace() for _, gap in tokens[:-1]):
        raise ValueError(
            "spaces may part one Pauli string or several: remove them, or put each on a line"
        )
    return words


def letters(string: bytes, first: bytes | None) -> bytes:
    """In capitals, and without the phase. It must be as long as the `first` string."""
    bare = string.strip()
    phase = _PHASE.match(bare)
    found = bare[phase.end() if phase else 0 :].translate(_LETTERS)
    if stray := found.translate(None, b"IXYZ"):
        raise ValueError(f"{stray.decode(errors='replace')[0]!r} is none of I, X, Y, Z, _ and .")
    if not found and bare:
        raise ValueError("a sign has no letters")
    if first is not None and len(found) != len(first):
        raise ValueError(f"it has {len(found)} qubits, and the first has {len(first)}")
    return found


def entries(rows: list[bytes]) -> NDArray[np.uint8]:
    """Of strings that `letters` gave."""
    table = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), len(rows[0]) if rows else 0)
    is_y = table == ord("Y")
    return np.hstack([is_y | (table == ord("X")), is_y | (table == ord("Z"))]).view(np.uint8)
