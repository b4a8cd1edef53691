"""Reads and writes open files, in any format. Each format is a module of this package."""

import contextlib
import gzip
import os
import stat
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from f2core import conversion, progress
from f2core.blocks import HostBlock
from f2core.formats import (
    alist,
    bit_lines,
    dense,
    detection,
    matrix_market,
    native,
    npy,
    npz,
    raw,
    sms,
)
from f2core.formats.source import Hints, Source, spooled, suffix_of

GZIP_LEVEL = 4  # higher ones take many times as long on text of zeros and ones


class Format(NamedTuple):
    read: Callable[[Source], HostBlock]
    write: Callable[[HostBlock], Iterator[tuple[int, bytes]]]  # (rows done, the next bytes)


FORMATS = {
    "f2": Format(native.read, native.write),
    "alist": Format(partial(alist.read, rows_first=False), partial(alist.write, rows_first=False)),
    "alist-rows-first": Format(
        partial(alist.read, rows_first=True), partial(alist.write, rows_first=True)
    ),
    "mtx": Format(matrix_market.read, matrix_market.write),
    "sms": Format(sms.read, sms.write),
    "npy": Format(npy.read, npy.write),
    "npz": Format(npz.read, npz.write),
    "txt": Format(dense.read, partial(dense.write, separator=b" ")),
    "csv": Format(dense.read, partial(dense.write, separator=b",")),
    "01": Format(bit_lines.read, bit_lines.write),
    "b8": Format(partial(raw.read, format="b8"), partial(raw.write, format="b8")),
    "limbs": Format(partial(raw.read, format="limbs"), partial(raw.write, format="limbs")),
}


def require_known(format: str | None) -> None:
    if format is not None and format not in list(FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")


def checked_hints(
    format: str | None,
    cols: int | None,
    header: bool | None,
    labels: bool | None,
    mmap: bool,
    unzip_limit: int | None,
) -> Hints:
    require_known(format)
    for option, value in (("header", header), ("labels", labels)):
        if not isinstance(value, bool | None):
            raise TypeError(f"{option} must be True, False or None, not {value!r}")
    return Hints(
        format,
        None if cols is None else conversion.dimension("cols", cols),
        header,
        labels,
        bool(mmap),
        None if unzip_limit is None else conversion.natural_number("unzip_limit", unzip_limit),
    )


def format_for(path: str, format: str | None, option: str | None = "format=") -> str:
    """The format to save in."""
    require_known(format)
    chosen = format or suffix_of(path).replace("mmx", "mtx")
    if chosen not in FORMATS:
        otherwise = f"give {option} as" if option else "in"
        raise ValueError(
            f"the name {path!r} does not show a format: end it in .f2, or {otherwise} "
            f"one of {', '.join(FORMATS)}"
        )
    return chosen


def is_plain_native(path: str, format: str) -> bool:
    return format == "f2" and not _asks_for_gzip(path)


def read(file: IO[bytes], name: str, hints: Hints) -> tuple[HostBlock, str]:
    """The matrix from the file's position on, and its format."""
    require_known(hints.format)
    in_place = file.seekable() and file.tell() == 0 and _is_regular(file)
    with contextlib.nullcontext(file) if in_place else spooled(file) as seekable:
        source = Source(seekable, name, hints)
        detection.settle_zipping(source)
        native.refuse_unfinished(source)
        format = hints.format or detection.detect(source)
        if hints.mmap and (format != "f2" or source.zipped or not in_place):
            raise ValueError(f"{name}: mmap=True needs an f2 file on disk, without gzip")
        with progress.track(f"reading {name}", source.stored_bytes) as source.report:
            block = FORMATS[format].read(source)
    if hints.cols not in (None, block.cols):
        raise source.fault(f"it has {block.cols} columns, not cols={hints.cols}")
    return block, format


def write(file: IO[bytes], name: str, block: HostBlock, format: str) -> None:
    write_parts(file, name, block.rows, FORMATS[format].write(block))


def write_parts(file: IO[bytes], name: str, rows: int, parts: Iterator[tuple[int, bytes]]) -> None:
    with contextlib.ExitStack() as stack:
        send = file.write
        if _asks_for_gzip(name):
            send = stack.enter_context(gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)).write
        report = stack.enter_context(progress.track(f"writing {name}", rows))
        for rows_done, data in parts:
            send(data)
            if report:
                report(rows_done)


def _asks_for_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def _is_regular(file: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False
