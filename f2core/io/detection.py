"""Tells a file's format: by its signature, then its suffix, and last the shape of its text."""

import re

from f2core.errors import FormatError
from f2core.io import compression, foreign
from f2core.io.binary import matlab, native, npy, npz, raw
from f2core.io.source import Source
from f2core.io.text import bit_lines, brackets, matrix_market, passages, paulis, sms, titles

OPENING_BYTES = 1 << 12
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19\x1b-\x1f]")
_SIGNATURES = {native.MAGIC: "f2", npy.MAGIC: "npy", matlab.MAGIC: "mat"}
# No file is taken for one of these from its numbers.
_KNOWN_BY_SUFFIX = ("alist-rows-first", "dem", "hits", "json", "pairs", "paulis", "qc", "supports")
_NEVER_RAW = ("01", "alist", "csv", "mat", "mtx", "sms")


def choose(source: Source) -> str:
    """The format to read the file in. Raises if it is of a kind that cannot be read."""
    named = source.hints.format
    is_raw = (named or source.suffix) in raw.WORD_BYTES
    if is_raw:
        _settle_compression(source)
    native.refuse_unfinished(source)
    opening = source.peek(OPENING_BYTES)
    if not (is_raw and named):  # raw rows may begin with any bytes
        foreign.refuse_by_signature(source, opening)
    if named:
        return "hits" if (named, source.suffix) == ("supports", "hits") else named
    for signature, format in _SIGNATURES.items():
        if opening.startswith(signature):
            return format
    if is_raw:
        return source.suffix
    is_text = not _NOT_TEXT.search(passages.opening(source))
    foreign.refuse_by_suffix(source, is_text=is_text)
    if opening.startswith(npz.MAGICS):
        return "npz"
    if source.suffix in ("f2", "npy", "npz") and (not is_text or len(opening) < len(native.MAGIC)):
        return source.suffix  # damaged, and its reader says how
    if is_text:
        return _detect_text(source)
    damaged = source.suffix.replace("mmx", "mtx")  # its reader says how
    if damaged in (*_NEVER_RAW, *_KNOWN_BY_SUFFIX):
        return damaged
    raise source.fault(
        "it is binary, in no format that names itself: for packed rows, give cols= and "
        'format="b8" or format="limbs"'
    )


def _settle_compression(source: Source) -> None:
    """Raw rows may begin with gzip's three bytes, and only unzipping can tell."""
    if source.codec is compression.GZIP and not compression.of_name(source.name):
        try:
            source.peek(1)
        except FormatError:
            source.codec = None


def _detect_text(source: Source) -> str:
    if matrix_market.has_banner(source):
        return "mtx"
    if source.suffix in _KNOWN_BY_SUFFIX:
        return source.suffix
    if paulis.is_likely(source):
        return "paulis"
    first = titles.head(source)[1]
    if not first:
        return "txt"
    widths = [len(line.words) for line in first]
    if sms.is_header(first[0]):
        return "sms"
    # Read as dense text, such a file with a damaged header would give a wrong matrix.
    if source.suffix in ("mtx", "mmx", "sms") and widths[0] <= 3:
        return "sms" if source.suffix == "sms" else "mtx"
    if source.suffix == "alist" and widths[0] <= 2:
        return "alist"
    shortest_run = min(len(line.words[0]) if bit_lines.is_row(line) else 0 for line in first[:2])
    if shortest_run > 1 or (source.suffix == "01" and widths[0] == 1):
        return "01"
    all_bits = all(set(line.words) <= {b"0", b"1"} for line in first)
    is_alist = widths[:2] == [2, 2] and set(widths) != {2} and not all_bits
    return "alist" if is_alist and not brackets.opening_line(source) else "txt"
