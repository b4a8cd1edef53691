"""Blocks that are mapped from files, and a watch on those files."""

import contextlib
import mmap
import os
from collections.abc import Callable
from typing import IO

import numpy as np

from f2core.base.blocks import HostBlock, limbs_per_row
from f2core.errors import FormatError


class _Pages(mmap.mmap):
    path: str | None = None


def map_rows(file: IO[bytes], offset: int, rows: int, cols: int) -> HostBlock:
    pages = _Pages(file.fileno(), 0, access=mmap.ACCESS_READ)
    if isinstance(file.name, str):
        pages.path = os.path.realpath(file.name)
    limbs = np.frombuffer(pages, np.uint64, rows * limbs_per_row(cols), offset)
    return HostBlock(limbs.reshape(rows, limbs_per_row(cols)), cols)


def watch(*blocks: object) -> Callable[[], None]:
    """A check that no file behind these blocks has been written in place since this call."""
    before: dict[str, os.stat_result] = {}
    for path in filter(None, map(_mapped_path, blocks)):
        with contextlib.suppress(FileNotFoundError):
            before[path] = os.stat(path)

    def require_unchanged() -> None:
        for path, old in before.items():
            with contextlib.suppress(FileNotFoundError):  # the map keeps a deleted file alive
                new = os.stat(path)
                if os.path.samestat(old, new) and old.st_mtime_ns != new.st_mtime_ns:
                    raise FormatError(f"{path}: it was changed while it was being multiplied")

    return require_unchanged


def _mapped_path(block: object) -> str | None:
    owner: object = block.limbs if isinstance(block, HostBlock) else None
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return owner.path if isinstance(owner, _Pages) else None
