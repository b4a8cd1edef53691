"""Tells a file's format from its content. Its suffix counts only where the content cannot tell."""

import re
import zlib

from f2core.errors import FormatError
from f2core.formats import alist, bit_lines, matrix_market, native, npy, npz, raw, sms, text
from f2core.formats.source import Source

OPENING_BYTES = 1 << 12
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19\x1b-\x1f]")


def settle_zipping(source: Source) -> None:
    """Raw rows may begin with any bytes, gzip's among them."""
    is_raw = (source.hints.format or source.suffix) in raw.WORD_BYTES
    if source.zipped and is_raw and not source.name.lower().endswith(".gz"):
        source.file.seek(0)
        try:
            unzipper = zlib.decompressobj(zlib.MAX_WBITS | 16)
            source.zipped = bool(unzipper.decompress(source.file.read(1 << 16), 1)) or unzipper.eof
        except zlib.error:
            source.zipped = False


def detect(source: Source) -> str:
    opening = source.peek(OPENING_BYTES)
    if opening.startswith(native.MAGIC):
        return "f2"
    if opening.startswith(npy.MAGIC):
        return "npy"
    if source.suffix in raw.WORD_BYTES:
        return source.suffix
    if opening.startswith(npz.MAGICS):
        return "npz"
    is_binary = text.encoding_of(opening) == "utf-8" and _NOT_TEXT.search(opening)
    if source.suffix in ("f2", "npy", "npz") and (is_binary or len(opening) < len(native.MAGIC)):
        return source.suffix  # damaged, and its reader says how
    return _detect_raw(source) if is_binary else _detect_text(source)


def _detect_raw(source: Source) -> str:
    cols = source.hints.cols
    if not cols:
        raise source.fault(
            "it is binary, in no format that names itself: for packed rows, give cols= and "
            'format="b8" or format="limbs"'
        )
    size, widths = source.measure(), {raw.row_size(cols, name) for name in raw.WORD_BYTES}
    fitting = [name for name in raw.WORD_BYTES if size % raw.row_size(cols, name) == 0]
    if len(fitting) == 2 and len(widths) == 2:
        raise source.fault(
            'its rows may be padded to bytes or to 64 bits: pass format="b8" or format="limbs"'
        )
    return fitting[-1] if fitting else "b8"


def _detect_text(source: Source) -> str:
    if matrix_market.has_banner(source):
        return "mtx"
    first = text.head(source)[1]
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
    if widths[:2] != [2, 2] or all(set(line.words) <= {b"0", b"1"} for line in first):
        return "txt"
    if set(widths) != {2}:
        return "alist"
    if source.suffix != "csv" and _is_alist(source):
        raise source.fault(
            'it reads both as an alist and as two columns: pass format="alist" or format="txt"',
            first[0].number,
        )
    return "txt"


def _is_alist(source: Source) -> bool:
    try:
        alist.read(source, rows_first=False)
    except FormatError:
        return False
    return True
