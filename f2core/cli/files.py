"""The options that commands on matrix files share, and their input and output."""

import argparse
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from f2core.algebra.internals import from_block, storage_of
from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.base.sparse_rows import SparseMatrix
from f2core.engine import pieces
from f2core.errors import FormatError
from f2core.io import atomic, formats
from f2core.io.binary import native
from f2core.io.source import Hints

STANDARD_STREAM = "-"
_ANSWERS = {"yes": True, "no": False, "auto": None}
# The library's messages name arguments, which are flags here.
_FLAGS = {
    r'(format|name)="([^"]*)"': r"--\1 \2",
    r"(header|labels)=True": r"--\1 yes",
    r"(header|labels)=False": r"--\1 no",
    r"mod2=True": "--mod2",
    r"\b(cols|lift|base)=(\d+)": r"--\1 \2",
    r"\b(cols|lift|base|name)=": r"--\1",
    r"unzip_limit=": "--unzip-limit",
}
_FOR_EACH_FILE = ("format", "cols", "header", "labels", "name", "lift", "base")


def add_inputs(parser: argparse.ArgumentParser, optional: str = "", **inputs: str) -> None:
    """A file argument for each keyword, with its value as the help. One may be optional."""
    for name, meaning in inputs.items():
        parser.add_argument(
            name,
            nargs="?" if name == optional else None,
            metavar=name.upper(),
            help=f"{meaning}, or - for standard input",
        )
    add_reading(parser, list(inputs))


def add_reading(parser: argparse.ArgumentParser, inputs: list[str]) -> None:
    """The options for reading the files in these arguments, and for running."""
    parser.set_defaults(inputs=inputs)
    note = "Give each of the first seven once for both files, or twice; 'auto' skips a file."
    group = parser.add_argument_group("reading", note if len(inputs) > 1 else None)
    group.add_argument(
        "--format",
        action="append",
        choices=[*formats.FORMATS, "auto"],
        metavar="FORMAT",
        help=f"one of {', '.join(formats.FORMATS)} (default: told from the content or the suffix)",
    )
    group.add_argument(
        "--cols",
        action="append",
        type=_count_or_auto,
        metavar="N",
        help="the width, if it is not stored",
    )
    for flag, meaning in (
        ("--header", "line is a header"),
        ("--labels", "column numbers the rows"),
    ):
        group.add_argument(
            flag,
            action="append",
            choices=list(_ANSWERS),
            help=f"whether a text file's first {meaning}, where that is unclear",
        )
    group.add_argument("--name", action="append", help="the variable or array in a mat or npz file")
    for flag, metavar, meaning in (
        ("--lift", "Z", "the side of a block in a bare qc table"),
        ("--base", "0|1", "what supports and pairs count from"),
    ):
        group.add_argument(
            flag, action="append", type=_count_or_auto, metavar=metavar, help=meaning
        )
    group.add_argument(
        "--mod2", action="store_true", help="allow a dense file other entries than 0 and 1"
    )
    group.add_argument(
        "--unzip-limit", type=_count, metavar="BYTES", help="the most to unzip from one file"
    )
    group = parser.add_argument_group("running")
    group.add_argument("--backend", choices=settings.BACKENDS, help="where to compute")
    group.add_argument("--threads", type=_count, metavar="N", help="the most CPU threads to use")
    group.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a bar during long work (default: on a terminal)",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="where to save the result; its suffix names the format (default: standard output)",
    )
    parser.add_argument(
        "--to",
        choices=formats.WRITERS,
        metavar="FORMAT",
        help="the result's format (default: by the suffix, and txt on standard output)",
    )


def running(options: argparse.Namespace) -> contextlib.AbstractContextManager[object]:
    progress = sys.stderr.isatty() if options.progress is None else options.progress
    return settings.config(backend=options.backend, threads=options.threads, progress=progress)


@contextlib.contextmanager
def reading(options: argparse.Namespace, *, map_large: bool = False) -> Iterator[list[Matrix]]:
    """The input matrices, under the settings that were asked for.

    Sets `options.formats`, `options.are_paulis`, and `options.models`, which has Stim's model of
    each dem file.
    """
    with _loading(options, map_large=map_large, sparse=False) as found:
        yield [from_block(loaded.block) for loaded in found]


@contextlib.contextmanager
def reading_one(options: argparse.Namespace, *, sparse: bool) -> Iterator[Matrix | SparseMatrix]:
    """Likewise, for the only input. With `sparse`, a sparse format is not made dense."""
    with _loading(options, map_large=False, sparse=sparse) as (loaded,):
        yield loaded.matrix if isinstance(loaded.matrix, SparseMatrix) else from_block(loaded.block)


@contextlib.contextmanager
def _loading(
    options: argparse.Namespace, *, map_large: bool, sparse: bool
) -> Iterator[list[formats.Loaded]]:
    paths = [path for name in options.inputs if (path := getattr(options, name)) is not None]
    if paths.count(STANDARD_STREAM) > 1:
        raise ValueError("only one matrix can come from standard input")
    if "output" in options:
        _check_output(options)
    said = {flag: _for_each(options, flag, len(paths)) for flag in _FOR_EACH_FILE}
    common = {"mod2": options.mod2, "unzip_limit": options.unzip_limit, "sparse": sparse}
    hints = [
        formats.checked_hints(**{flag: values[index] for flag, values in said.items()}, **common)
        for index in range(len(paths))
    ]
    with running(options):
        found = [_read(path, own, map_large) for path, own in zip(paths, hints, strict=True)]
        options.models = [loaded.model for loaded in found]
        options.are_paulis = any(loaded.are_paulis for loaded in found)
        options.formats = [loaded.format for loaded in found]
        yield found


def deliver(options: argparse.Namespace, result: Matrix | SparseMatrix, **facts: Any) -> None:
    """Save the result or print it. With --json, print its shape and `facts`."""
    if is_printed(options) and options.json:
        report(options, result, **facts, entries=[row.tolist() for row in Matrix(result)])
        return
    stored = result if isinstance(result, SparseMatrix) else storage_of(result).host_block()
    if is_printed(options):
        with settings.config(progress=False if sys.stdout.isatty() else None):
            formats.write(sys.stdout.buffer, "the result", stored, output_format(options))
    else:
        with atomic.replacing(options.output) as file:
            formats.write(file, options.output, stored, output_format(options))
        report(options, result, **facts, output=options.output)


def output_format(options: argparse.Namespace) -> str:
    if is_printed(options):
        return options.to or "txt"
    return formats.format_for(options.output, options.to, "--to")


def report(options: argparse.Namespace, result: Matrix | SparseMatrix, **facts: Any) -> None:
    if options.json:
        print(json.dumps({"shape": result.shape, **facts}))


def is_printed(options: argparse.Namespace) -> bool:
    return options.output in (None, STANDARD_STREAM)


def _check_output(options: argparse.Namespace) -> None:
    """Before the work, which may be long."""
    if is_printed(options):
        if options.json and options.to:
            raise ValueError("--json and --to both want standard output: add -o FILE")
        if options.to and formats.FORMATS[options.to].is_binary and sys.stdout.isatty():
            raise ValueError(f"{options.to} is binary, and would garble the terminal: add -o FILE")
        return
    output_format(options)
    if os.path.isdir(options.output):
        raise ValueError(f"{options.output} is a folder")
    if not os.path.isdir(folder := os.path.dirname(options.output) or os.curdir):
        raise ValueError(f"there is no folder {folder}")


def _read(path: str, hints: Hints, map_large: bool) -> formats.Loaded:
    try:
        if path == STANDARD_STREAM:
            return formats.read(sys.stdin.buffer, "standard input", hints)
        is_large = map_large and os.path.getsize(path) > pieces.PIECE_BYTES
        mapped = is_large and hints.format in (None, "f2") and native.is_mappable(path)
        with open(path, "rb") as file:
            return formats.read(file, path, hints._replace(mmap=mapped))
    except FormatError as error:
        raise FormatError(_with_flags(str(error), path)) from None


def _with_flags(message: str, path: str) -> str:
    name = path if message.startswith(path) else ""
    cause = message.removeprefix(name)
    for argument, flag in _FLAGS.items():
        cause = re.sub(argument, flag, cause)
    return name + cause


def _for_each(options: argparse.Namespace, flag: str, files: int) -> list[Any]:
    meanings = _ANSWERS if flag in ("header", "labels") else {"auto": None}
    given = [meanings.get(value, value) for value in getattr(options, flag) or ["auto"]]
    if len(given) > files:
        raise ValueError(f"--{flag} is given {len(given)} times, more than there are files")
    return given * (files // len(given))


def _count_or_auto(text: str) -> int | str:
    return text if text == "auto" else _count(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
