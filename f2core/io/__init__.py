"""Files: `load`, `save`, and products into files. Each format is a module of `text` or `binary`.

The formats are imported at first use, to keep `import f2core` quick.
"""

import os
from typing import Any, Literal, TypedDict, Unpack, overload

from f2core.algebra.internals import from_block, storage_of
from f2core.algebra.matrix import Matrix
from f2core.engine.storage import backend_for

Path = str | os.PathLike[str]


class _Options(TypedDict, total=False):
    format: str | None
    cols: int | None
    device: str | None
    mmap: bool
    header: bool | None
    labels: bool | None
    unzip_limit: int | None
    name: str | None
    lift: int | None
    base: int | None
    mod2: bool


@overload
def load(path: Path, *, sparse: Literal[False] = False, **options: Unpack[_Options]) -> Matrix: ...
@overload
def load(path: Path, *, sparse: bool, **options: Unpack[_Options]) -> Any: ...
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
    sparse: bool = False,
) -> Any:
    """The `Matrix` in the file at `path`, which may be compressed with gzip, bzip2 or xz.

    Args:
        format: One of f2, alist, alist-rows-first, mtx, sms, npy, npz, mat, txt, csv, json, 01, b8,
            limbs, supports, hits, pairs, qc, dem and paulis. By default the content or the suffix
            tells.
        cols: The width, which b8, limbs and hits need. Files that store it must agree.
        device: Where the matrix is to lie. By default that is the host.
        mmap: Map an f2 file instead of copying it. Writes to the matrix never reach the file.
        header: Whether the first line of numbers in a text file is a header, where that is unclear.
        labels: Likewise, whether its first column numbers the rows.
        unzip_limit: The most bytes to unzip. By default 1 GiB, or 100 times the file if more.
        name: The variable of a MATLAB file, or the array of an npz file that holds several.
        lift: The side of a block, for a qc table that does not give it.
        base: 0 or 1, from which supports and pairs count. Needed unless the file shows it.
        mod2: Take the entries of a dense file mod 2. Otherwise all but 0 and 1 are refused.
        sparse: Return a SciPy `csr_array` of `uint8` ones. A sparse format then takes memory for
            its ones and its rows, and none for its zeros.

    Raises:
        FormatError: If the file is damaged, or is ambiguous. The message says how to choose.
        ValueError: If an option is unknown, or does not suit the others.
        OSError: If the file cannot be read.
        ImportError: Without SciPy, for `sparse` or a mat file; without Stim, for a dem file.

    Example:
        >>> import f2core
        >>> f2core.save("h.alist", [[1, 1, 0], [0, 1, 1]])
        >>> f2core.load("h.alist")
        Matrix(2x3 over GF(2), device='cpu')
        [1 1 0]
        [0 1 1]
    """
    from f2core.io import formats, ones, source

    if sparse and mmap:
        raise ValueError("sparse=True builds a SciPy array, which cannot be mapped: drop mmap=True")
    if sparse and device not in (None, "cpu"):
        raise ValueError(f"sparse=True gives a SciPy array on the host, not on device={device!r}")
    scipy_sparse = source.import_library("scipy.sparse", "SciPy", "sparse=True") if sparse else None
    file_name, backend = os.fsdecode(path), backend_for(device)
    layout = {"format": format, "cols": cols, "header": header, "labels": labels}
    hints = formats.checked_hints(
        **layout, name=name, lift=lift, base=base, mod2=mod2, mmap=mmap, unzip_limit=unzip_limit
    )
    with open(file_name, "rb") as file:
        loaded = formats.read(file, file_name, hints._replace(sparse=bool(sparse)))
    if scipy_sparse:
        return ones.ones_of(loaded.matrix).to_csr(scipy_sparse)
    return from_block(loaded.block, backend.name)


def save(path: Path, a: Any, *, format: str | None = None) -> None:
    """Write the matrix `a` to `path`.

    A last suffix `.gz`, `.bz2` or `.xz` compresses it. The file is replaced in one step: a failure
    leaves the old one whole. A SciPy sparse array goes to a sparse format with no dense copy.

    Args:
        format: One of those of `load`. By default the suffix names it. "f2" is the fastest.

    Raises:
        ValueError: If the format is unknown, or cannot be written.
        OSError: If the file cannot be written.
        ImportError: Without SciPy, for a mat file.

    Example:
        >>> import f2core
        >>> from f2core import Matrix
        >>> f2core.save("a.f2", Matrix.identity(3))
        >>> f2core.load("a.f2").shape
        (3, 3)
    """
    from f2core.interop import sparse, sparse_matrices
    from f2core.io import atomic, formats, ones

    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"save takes a path and then a matrix, not {type(path).__name__} first")
    name = os.fsdecode(path)
    chosen = formats.format_for(name, format)
    stored: ones.Stored
    if formats.is_sparse(chosen) and sparse.is_sparse(a) and len(a.shape) == 2:
        stored = sparse_matrices.from_scipy(a)
    else:
        matrix = Matrix(a)  # while it lives, writes to `a` go to a copy
        stored = storage_of(matrix).host_block()
    with atomic.replacing(name) as file:
        formats.write(file, name, stored, chosen)
