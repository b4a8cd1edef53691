"""The table of formats, and the reading and writing of open files in any of them."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from f2core.base import progress
from f2core.base.blocks import HostBlock, bands
from f2core.interop import conversion
from f2core.io import advice, compression, detection
from f2core.io.binary import matlab, native, npy, npz, raw
from f2core.io.ones import Ones, Stored, ones_of
from f2core.io.source import Hints, Source, Undecided, spooled
from f2core.io.text import (
    alist,
    bit_lines,
    brackets,
    dense,
    error_model,
    index_lists,
    matrix_market,
    paulis,
    quasi_cyclic,
    sms,
)

BYTES_ZIPPED_AT_A_TIME = 1 << 18  # Ctrl-C waits for each call

Parts = Iterator[tuple[int, bytes]]  # (rows done, the next bytes)


class Format(NamedTuple):
    read: Callable[[Source], Stored]
    write: Callable[[HostBlock], Parts] | None = None
    option: str | None = None  # of those that suit only some formats
    is_binary: bool = False
    write_ones: Callable[[Ones], Parts] | None = None  # a sparse format's writer


class Loaded(NamedTuple):
    matrix: Stored  # packed, unless the hints ask for a sparse one
    format: str
    model: Any  # Stim's, if the file is a detector error model
    are_paulis: bool

    @property
    def block(self) -> HostBlock:
        return ones_of(self.matrix).packed()


def _raw(format: str) -> Format:
    return Format(partial(raw.read, format=format), partial(raw.write, format=format), None, True)


def _alist(*, rows_first: bool) -> Format:
    write = partial(alist.write, rows_first=rows_first)
    return Format(partial(alist.read, rows_first=rows_first), write_ones=write)


FORMATS = {
    "f2": Format(native.read, native.write, is_binary=True),
    "alist": _alist(rows_first=False),
    "alist-rows-first": _alist(rows_first=True),
    "mtx": Format(matrix_market.read, write_ones=matrix_market.write),
    "sms": Format(sms.read, write_ones=sms.write),
    "npy": Format(npy.read, npy.write, is_binary=True),
    "npz": Format(npz.read, option="name", is_binary=True, write_ones=npz.write),
    "mat": Format(matlab.read, option="name", is_binary=True, write_ones=matlab.write),
    "txt": Format(dense.read, partial(dense.write, separator=b" ")),
    "csv": Format(dense.read, partial(dense.write, separator=b",")),
    "json": Format(brackets.read_json),
    "01": Format(bit_lines.read, bit_lines.write),
    "b8": _raw("b8"),
    "limbs": _raw("limbs"),
    "supports": Format(
        index_lists.read_supports,
        option="base",
        write_ones=partial(index_lists.write_supports, with_note=True),
    ),
    "hits": Format(
        index_lists.read_hits,
        option="base",
        write_ones=partial(index_lists.write_supports, with_note=False),
    ),
    "pairs": Format(index_lists.read_pairs, None, "base"),
    "qc": Format(quasi_cyclic.read, None, "lift"),
    "dem": Format(error_model.read),
    "paulis": Format(paulis.read),
}
WRITERS = [name for name, format in FORMATS.items() if format.write or format.write_ones]


def require_known(format: str | None) -> None:
    if format is not None and format not in list(FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")


def checked_hints(**options: Any) -> Hints:
    hints = Hints(**options)
    require_known(hints.format)
    for option, value in (("header", hints.header), ("labels", hints.labels)):
        if not isinstance(value, bool | None):
            raise TypeError(f"{option} must be True, False or None, not {value!r}")
    if not isinstance(hints.name, str | None):
        raise TypeError(f"name must be a string, not {hints.name!r}")
    checks = {
        "cols": conversion.dimension,
        "lift": conversion.dimension,
        "base": conversion.natural_number,
        "unzip_limit": conversion.natural_number,
    }
    numbers: dict[str, Any] = {
        name: check(name, options[name])
        for name, check in checks.items()
        if options.get(name) is not None
    }
    hints = hints._replace(**numbers, mod2=bool(hints.mod2), mmap=bool(hints.mmap))
    if hints.lift == 0:
        raise ValueError("lift is the side of a block, and must be positive")
    if hints.base not in (None, 0, 1):
        raise ValueError(f"base must be 0 or 1, not {hints.base}")
    return hints


def format_for(path: str, format: str | None, option: str | None = "format=") -> str:
    """The format to save in."""
    require_known(format)
    suffix = compression.inner_suffix(path)
    chosen = "hits" if (format, suffix) == ("supports", "hits") else format
    chosen = chosen or suffix.replace("mmx", "mtx")
    if chosen in WRITERS:
        return chosen
    cause = f"the name {path!r} does not show a format"
    if chosen in FORMATS:
        cause = f"the format {chosen} is only read"
    otherwise = f"give {option} as" if option else "in"
    raise ValueError(f"{cause}: end the name in .f2, or {otherwise} one of {', '.join(WRITERS)}")


def is_sparse(format: str) -> bool:
    """Whether it is written with no need for a packed matrix."""
    return FORMATS[format].write_ones is not None


def is_plain_native(path: str, format: str) -> bool:
    return format == "f2" and not compression.of_name(path)


def read(file: IO[bytes], name: str, hints: Hints) -> Loaded:
    """The matrix from the file's position on."""
    in_place = file.seekable() and file.tell() == 0 and _is_regular(file)
    with contextlib.nullcontext(file) if in_place else spooled(file) as seekable:
        try:
            return _read(Source(seekable, name, hints), in_place)
        except Undecided as error:
            raise advice.settle(
                error, hints, lambda tried: _read(Source(seekable, name, tried), in_place)
            ) from None


def _read(source: Source, in_place: bool) -> Loaded:
    hints, format = source.hints, detection.choose(source)
    if hints.mmap and (format != "f2" or source.zipped or not in_place):
        raise ValueError(f"{source.name}: mmap=True needs an f2 file on disk, not compressed")
    for option in ("name", "lift", "base"):
        if getattr(hints, option) is not None and FORMATS[format].option != option:
            suited = [name for name in FORMATS if FORMATS[name].option == option and name != "hits"]
            cause = f"{option}= is for {' and '.join(suited)} files, and this is read as {format}"
            raise source.fault(cause, format=suited)
    if hints.labels and FORMATS[format].option in ("lift", "base"):
        raise source.fault(f"labels=True is for dense text, and this is read as {format}")
    with progress.track(f"reading {source.name}", source.stored_bytes) as source.report:
        matrix = FORMATS[format].read(source)
    if hints.cols not in (None, cols := ones_of(matrix).cols):
        raise source.fault(f"it has {cols} columns, not cols={hints.cols}")
    return Loaded(matrix, format, source.model, source.are_paulis)


def write(file: IO[bytes], name: str, matrix: Stored, format: str) -> None:
    chosen, ones = FORMATS[format], ones_of(matrix)
    if chosen.write_ones:
        write_parts(file, name, ones.rows, chosen.write_ones(ones))
    else:
        assert chosen.write is not None
        write_parts(file, name, ones.rows, chosen.write(ones.packed()))


def write_parts(file: IO[bytes], name: str, rows: int, parts: Parts) -> None:
    with contextlib.ExitStack() as stack:
        codec = compression.of_name(name)
        send = stack.enter_context(codec.writer(file)).write if codec else file.write
        report = stack.enter_context(progress.track(f"writing {name}", rows))
        for rows_done, data in parts:
            for part in bands(len(data), BYTES_ZIPPED_AT_A_TIME if codec else len(data)):
                send(memoryview(data)[part.start : part.stop])
            if report:
                report(rows_done)


def _is_regular(file: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False
