"""The options that commands on matrix files share, and their input and output."""

import argparse
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from f2core import pieces, settings
from f2core.errors import FormatError
from f2core.formats import native, save, streams
from f2core.formats.source import Hints
from f2core.matrix import Matrix, from_block, storage_of

STANDARD_STREAM = "-"
_ANSWERS = {"yes": True, "no": False, "auto": None}
# The library's messages name arguments, which are flags here.
_FLAGS = {
    r'format="([\w-]+)"': r"--format \1",
    r"(header|labels)=True": r"--\1 yes",
    r"(header|labels)=False": r"--\1 no",
    r"cols=(\d+)": r"--cols \1",
    r"cols=": "--cols",
    r"unzip_limit=": "--unzip-limit",
}


def add_inputs(parser: argparse.ArgumentParser, **inputs: str) -> None:
    """A file argument for each keyword, with its value as the help."""
    for name, meaning in inputs.items():
        parser.add_argument(name, metavar=name.upper(), help=f"{meaning}, or - for standard input")
    parser.set_defaults(inputs=list(inputs))
    note = "Give each of the first four once for both files, or twice; 'auto' skips a file."
    group = parser.add_argument_group("reading", note if len(inputs) > 1 else None)
    group.add_argument(
        "--format",
        action="append",
        choices=[*streams.FORMATS, "auto"],
        metavar="FORMAT",
        help=f"one of {', '.join(streams.FORMATS)} (default: told from the content)",
    )
    group.add_argument(
        "--cols", action="append", type=_width, metavar="N", help="the width of b8 or limbs rows"
    )
    for flag, meaning in (
        ("--header", "line is a header"),
        ("--labels", "column numbers the rows"),
    ):
        group.add_argument(
            flag,
            action="append",
            choices=list(_ANSWERS),
            help=f"whether dense text's first {meaning}, where that is unclear",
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
        choices=list(streams.FORMATS),
        metavar="FORMAT",
        help="the result's format (default: by the suffix, and txt on standard output)",
    )


@contextlib.contextmanager
def reading(options: argparse.Namespace, *, map_large: bool = False) -> Iterator[list[Matrix]]:
    """The input matrices, under the settings that were asked for. Sets `options.formats`."""
    paths = [getattr(options, name) for name in options.inputs]
    if paths.count(STANDARD_STREAM) > 1:
        raise ValueError("only one matrix can come from standard input")
    if "output" in options:
        _check_output(options)
    said = [_for_each(options, flag, len(paths)) for flag in ("format", "cols", "header", "labels")]
    progress = sys.stderr.isatty() if options.progress is None else options.progress
    with settings.config(backend=options.backend, threads=options.threads, progress=progress):
        found = [
            _read(path, Hints(*own)._replace(unzip_limit=options.unzip_limit), map_large)
            for path, *own in zip(paths, *said, strict=True)
        ]
        options.formats = [format for _, format in found]
        yield [matrix for matrix, _ in found]


def deliver(options: argparse.Namespace, result: Matrix, **facts: Any) -> None:
    """Save the result or print it. With --json, print its shape and `facts`."""
    if not is_printed(options):
        save(options.output, result, format=options.to)
        report(options, result, **facts, output=options.output)
    elif options.json:
        report(options, result, **facts, entries=[row.tolist() for row in result])
    else:
        with settings.config(progress=False if sys.stdout.isatty() else None):
            block = storage_of(result).host_block()
            streams.write(sys.stdout.buffer, "the result", block, options.to or "txt")


def report(options: argparse.Namespace, result: Matrix, **facts: Any) -> None:
    if options.json:
        print(json.dumps({"shape": result.shape, **facts}))


def is_printed(options: argparse.Namespace) -> bool:
    return options.output in (None, STANDARD_STREAM)


def _check_output(options: argparse.Namespace) -> None:
    """Before the work, which may be long."""
    if is_printed(options):
        if options.json and options.to:
            raise ValueError("--json and --to both want standard output: add -o FILE")
        if options.to in ("f2", "npy", "npz", "b8", "limbs") and sys.stdout.isatty():
            raise ValueError(f"{options.to} is binary, and would garble the terminal: add -o FILE")
        return
    streams.format_for(options.output, options.to, "--to")
    if os.path.isdir(options.output):
        raise ValueError(f"{options.output} is a folder")
    if not os.path.isdir(folder := os.path.dirname(options.output) or os.curdir):
        raise ValueError(f"there is no folder {folder}")


def _read(path: str, hints: Hints, map_large: bool) -> tuple[Matrix, str]:
    try:
        if path == STANDARD_STREAM:
            block, format = streams.read(sys.stdin.buffer, "standard input", hints)
        else:
            is_large = map_large and os.path.getsize(path) > pieces.PIECE_BYTES
            mapped = is_large and hints.format in (None, "f2") and native.is_mappable(path)
            with open(path, "rb") as file:
                block, format = streams.read(file, path, hints._replace(mmap=mapped))
    except FormatError as error:
        name = path if str(error).startswith(path) else ""
        cause = str(error).removeprefix(name)
        for argument, flag in _FLAGS.items():
            cause = re.sub(argument, flag, cause)
        raise FormatError(name + cause) from None
    return from_block(block), format


def _for_each(options: argparse.Namespace, flag: str, files: int) -> list[Any]:
    given = [_ANSWERS.get(value, value) for value in getattr(options, flag) or ["auto"]]
    if len(given) > files:
        raise ValueError(f"--{flag} is given {len(given)} times, more than there are files")
    return given * (files // len(given))


def _width(text: str) -> int | str:
    return text if text == "auto" else _count(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
