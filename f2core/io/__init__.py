"""Files: `load`, `save`, and products into files. Each format is a module of `text` or `binary`.

The formats are imported at first use, to keep `import f2core` quick.
"""

import os
from typing import Any

from f2core.algebra.matrix import Matrix, from_block, storage_of
from f2core.engine.storage import backend_for
from f2core.errors import EntryWarning, warn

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
    name: str | None = None,
    lift: int | None = None,
    base: int | None = None,
    mod2: bool = False,
) -> Matrix:
    """Read a matrix file, which may be compressed with gzip, bzip2 or xz. Entries are taken mod 2.

    Args:
        format: One of f2, alist, alist-rows-first, mtx, sms, npy, npz, mat, txt, csv, json, 01, b8,
            limbs, supports, hits, pairs, qc and dem. By default the content or the suffix tells.
            An alist file is taken to list columns first.
        cols: The width, which b8, limbs and lists of indices do not store. Other files must agree.
        mmap: Map an f2 file instead of copying it. Writes to the matrix never reach the file.
        header: Whether the first line of numbers in dense text is a header, where that is unclear.
        labels: Likewise, whether its first column numbers the rows.
        unzip_limit: The most bytes to unzip. By default 1 GiB, or 100 times the file if more.
        name: The variable of a MATLAB file, or the array of an npz file that holds several.
        lift: The side of a block, for a qc table that does not give it.
        base: 0 or 1, from which supports and pairs count. Needed unless the file shows it.
        mod2: Says that dense text is meant to have entries other than 0 and 1, which otherwise
            give an `EntryWarning`.
    """
    from f2core.io import formats

    file_name, backend = os.fsdecode(path), backend_for(device)
    layout = {"format": format, "cols": cols, "header": header, "labels": labels}
    hints = formats.checked_hints(
        **layout, name=name, lift=lift, base=base, mod2=mod2, mmap=mmap, unzip_limit=unzip_limit
    )
    with open(file_name, "rb") as file:
        loaded = formats.read(file, file_name, hints)
    if loaded.warning:
        warn(loaded.warning, EntryWarning)
    return from_block(loaded.block, backend.name)


def save(path: Path, a: Any, *, format: str | None = None) -> None:
    """Write a matrix, in the format that the suffix names unless one is given.

    A last suffix `.gz`, `.bz2` or `.xz` compresses it. The file is replaced in one step: a failure
    leaves the old one whole.
    """
    from f2core.io import atomic, formats

    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"save takes a path and then a matrix, not {type(path).__name__} first")
    name = os.fsdecode(path)
    chosen, matrix = formats.format_for(name, format), Matrix(a)
    block = storage_of(matrix).host_block()
    with atomic.replacing(name) as file:
        formats.write(file, name, block, chosen)
