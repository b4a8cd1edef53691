"""`load` and `save`. The formats are imported at first use, to keep `import f2core` quick."""

import os
from typing import Any

from f2core.matrix import Matrix, from_block, storage_of
from f2core.storage import backend_for

Path = str | os.PathLike[str]


def load(
    path: Path,
    *,
    format: str | None = None,
    cols: int | None = None,
    device: str | None = None,
    mmap: bool = False,
    header: bool | None = None,
    labels: bool | None = None,
    unzip_limit: int | None = None,
) -> Matrix:
    """Read a matrix file, gzipped or not. Entries are taken mod 2.

    Args:
        format: One of f2, alist, alist-rows-first, mtx, sms, npy, npz, txt, csv, 01, b8 and limbs.
            By default the content tells. An alist file is taken to list columns first.
        cols: The width, which b8 and limbs do not store. Other files must agree with it.
        mmap: Map an f2 file instead of copying it. Writes to the matrix never reach the file.
        header: Whether the first line of numbers in dense text is a header, where that is unclear.
        labels: Likewise, whether its first column numbers the rows.
        unzip_limit: The most bytes to unzip. By default 1 GiB, or 100 times the file if more.
    """
    from f2core.formats import streams

    name, backend = os.fsdecode(path), backend_for(device)
    hints = streams.checked_hints(format, cols, header, labels, mmap, unzip_limit)
    with open(name, "rb") as file:
        return from_block(streams.read(file, name, hints)[0], backend.device)


def save(path: Path, a: Any, *, format: str | None = None) -> None:
    """Write a matrix, in the format that the suffix names unless one is given. `.gz` adds gzip.

    The file is replaced in one step: a failure leaves the old one whole.
    """
    from f2core.formats import atomic, streams

    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"save takes a path and then a matrix, not {type(path).__name__} first")
    name = os.fsdecode(path)
    chosen, matrix = streams.format_for(name, format), Matrix(a)
    block = storage_of(matrix).host_block()
    with atomic.replacing(name) as file:
        streams.write(file, name, block, chosen)
