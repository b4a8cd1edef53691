"""Print a matrix's shape, density and top left corner, and draw its pattern if asked."""

import argparse
import json
import sys

from f2core.algebra import picture
from f2core.algebra.matrix import storage_of
from f2core.cli import files
from f2core.io import atomic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_inputs(parser, file="the matrix")
    parser.add_argument(
        "-o", "--output", dest="png", metavar="PNG", help="write a picture, in which ones are dark"
    )


def run(options: argparse.Namespace) -> int:
    to_stdout = options.png == files.STANDARD_STREAM
    if options.png is not None and not (to_stdout or options.png.lower().endswith(".png")):
        raise ValueError(f"the picture is a PNG, so {options.png!r} must end in .png")
    if to_stdout and options.json:
        raise ValueError("--json and the picture both want standard output")
    with files.reading(options) as (matrix,):
        (rows, cols), ones = matrix.shape, matrix.count_nonzero()
        image = picture.png(storage_of(matrix)) if options.png else b""
    if to_stdout:
        sys.stdout.buffer.write(image)
        return 0
    if options.png:
        with atomic.replacing(options.png) as file:
            file.write(image)
    density, format = ones / max(rows * cols, 1), options.formats[0]
    if options.json:
        print(
            json.dumps({"shape": (rows, cols), "ones": ones, "density": density, "format": format})
        )
    else:
        print(
            f"shape    {rows} x {cols}\nones     {ones}\ndensity  {density:.4g}\nformat   {format}"
        )
        for line in repr(matrix).splitlines()[1:]:
            print(line)
    return 0
