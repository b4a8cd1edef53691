"""Numbers as people and programs write them, read exactly: nothing passes through a float."""

import re

INVALID = -1
HUGE = 1 << 62  # stands for any count of 19 digits or more
NOT_A_BIT = 2  # what `entry` adds to the parity of a number other than 0 and 1

# No quantifier gives back what it has taken, so a long word that is no number is refused at once.
_NUMERAL = re.compile(rb"([+-]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:[eEdD]([+-]?)(?=\d)0*+(\d{0,9}+))?")
_TRUTHS = {b"true": b"1", b"false": b"0"}


def is_number(word: bytes) -> bool:
    return word.lower() in _TRUTHS or _NUMERAL.fullmatch(word) is not None


def is_bit(word: bytes) -> bool:
    return entry(word) in (0, 1)


def entry(word: bytes) -> int:
    """Its parity, plus NOT_A_BIT unless it is 0 or 1."""
    whole = _whole_number(word)
    if whole is None:
        return INVALID
    negative, digits, zeros = whole
    if not digits:
        return 0
    is_one = (negative, digits, zeros) == (False, b"1", 0)
    return 1 if is_one else NOT_A_BIT + (0 if zeros else digits[-1] & 1)


def count(word: bytes) -> int:
    """The value of a size or an index."""
    whole = _whole_number(word)
    if whole is None or word.lower() in _TRUTHS:
        return INVALID
    negative, digits, zeros = whole
    if not digits:
        return 0
    if negative:
        return INVALID
    return int(digits + b"0" * zeros) if len(digits) + zeros < 19 else HUGE


def _whole_number(word: bytes) -> tuple[bool, bytes, int] | None:
    """(negative, significant digits, the zeros that follow them), or None for anything else."""
    parts = _NUMERAL.fullmatch(_TRUTHS.get(word.lower(), word))
    if parts is None:
        return None
    sign, whole, fraction, exponent_sign, exponent = parts.groups(b"")
    written = whole + fraction
    digits = written.rstrip(b"0")
    zeros = int(exponent_sign + (exponent or b"0")) - len(fraction) + len(written) - len(digits)
    return None if digits and zeros < 0 else (sign == b"-", digits.lstrip(b"0"), zeros)
