"""Reading matrices from files."""

import os

from f2core.formats import alist
from f2core.matrix import Matrix
from f2core.storage import backend_for

FORMATS = ("alist", "alist-rows-first")


def load(
    path: str | os.PathLike[str], *, format: str | None = None, device: str | None = None
) -> Matrix:
    """Read an alist file.

    MacKay's order, with columns first, is the default. Some programs write rows first, and nothing
    in the file says so: for those, pass format="alist-rows-first".
    """
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    target = backend_for(device).device
    with open(path, "rb") as file:
        matrix = alist.read(file.read(), os.fsdecode(path), rows_first=format == "alist-rows-first")
    return matrix.to(target)
