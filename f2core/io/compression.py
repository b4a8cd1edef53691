"""gzip, bzip2 and xz, which may wrap a file of any format."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable
from typing import IO, Any, NamedTuple

# What the three raise for a stream that is damaged or cut short.
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
SIGNATURE_BYTES = 10


class Codec(NamedTuple):
    name: str
    signature: re.Pattern[bytes]
    reader: Callable[[IO[bytes]], Any]
    writer: Callable[[IO[bytes]], Any]


# Higher levels than these take many times as long on text of zeros and ones.
GZIP = Codec(
    "gzip",
    re.compile(rb"\x1f\x8b\x08"),
    lambda file: gzip.GzipFile(mode="rb", fileobj=file),
    lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),
)
BY_SUFFIX = {
    ".gz": GZIP,
    ".bz2": Codec(
        "bzip2",
        re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
        bz2.BZ2File,
        lambda file: bz2.BZ2File(file, "wb", compresslevel=4),
    ),
    ".xz": Codec(
        "xz",
        re.compile(rb"\xfd7zXZ\x00"),
        lzma.LZMAFile,
        lambda file: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
    ),
}


def of_content(opening: bytes) -> Codec | None:
    return next((codec for codec in BY_SUFFIX.values() if codec.signature.match(opening)), None)


def of_name(name: str) -> Codec | None:
    return next((codec for end, codec in BY_SUFFIX.items() if name.lower().endswith(end)), None)


def inner_suffix(name: str) -> str:
    """Without the dot, and under any suffix of compression: "csv" for "h.csv.xz"."""
    stem = name.rpartition(".")[0] if of_name(name) else name
    return os.path.splitext(stem.lower())[1][1:]
