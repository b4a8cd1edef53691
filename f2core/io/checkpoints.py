"""What every checkpoint has: a kind, a version, the digest of its job, and a checksum."""

import contextlib
import hashlib
import os
import struct
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from f2core.base.blocks import bands
from f2core.errors import FormatError
from f2core.io import atomic

_HEADER = struct.Struct("<8sQ32s")  # magic, version, the job's digest
DIGEST_BYTES, CHUNK_BYTES = 32, 1 << 24  # Ctrl-C waits for each chunk
# Writing takes at most the first share of the time, and a kill loses about the second.
WRITING_SHARE, LOST_SHARE, LONGEST_WAIT_SECONDS = 0.05, 0.1, 600

Arrays = Iterable[NDArray[Any]]


class Kind(NamedTuple):
    magic: bytes
    version: int
    # For messages: what writes such a file, and what one for another job belongs to.
    writer: str
    stranger: str


class CheckpointFile:
    def __init__(self, path: str, kind: Kind, job: Arrays) -> None:
        if not path or atomic.is_pipe_or_device(path):
            raise ValueError(f"a checkpoint must be an ordinary file, and {path!r} cannot be one")
        self.path, self._kind, self._job = path, kind, _digest(job)
        self._start = self._due = time.monotonic()

    def read(self) -> NDArray[np.uint8] | None:
        """The bytes of the arrays that were written. None if there is no file, or an empty one."""
        try:
            with open(self.path, "rb") as file:
                header = file.read(_HEADER.size)
                if not header:
                    return None
                self._check_kind(header)
                rest = np.fromfile(file, np.uint8)
        except FileNotFoundError:
            return None
        body, stored = rest[:-DIGEST_BYTES], rest[-DIGEST_BYTES:].tobytes()
        if _digest([np.frombuffer(header, np.uint8), body]) != stored:
            raise FormatError(f"{self.path}: the checkpoint is damaged: delete it to start again")
        if _HEADER.unpack(header)[2] != self._job:
            raise FormatError(
                f"{self.path}: it is the checkpoint of {self._kind.stranger}: "
                "delete it, or choose another path"
            )
        return body

    def write(self, arrays: Arrays) -> None:
        header = _HEADER.pack(self._kind.magic, self._kind.version, self._job)
        whole = [np.frombuffer(header, np.uint8), *arrays]
        with atomic.replacing(self.path) as file:
            for chunk in _chunks(whole):
                file.write(chunk)
            file.write(_digest(whole))

    def write_if_due(self, fetch: Callable[[], Arrays]) -> None:
        if (before := time.monotonic()) < self._due:
            return
        self.write(fetch())
        now = time.monotonic()
        lost = min(LOST_SHARE * (now - self._start), LONGEST_WAIT_SECONDS)
        self._due = now + max((now - before) / WRITING_SHARE, lost)

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.realpath(self.path))  # which is where a symbolic link has sent it
        atomic.remove_parts(self.path)

    def _check_kind(self, header: bytes) -> None:
        magic, newest, writer, _ = self._kind
        if not header.startswith(magic):
            raise FormatError(
                f"{self.path}: it is not a checkpoint of {writer}: choose another path"
            )
        if (version := _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))[1]) > newest:
            raise FormatError(
                f"{self.path}: it has format version {version}, and this release of f2core reads "
                f"version {newest}: upgrade f2core, unless the file is damaged"
            )


def _chunks(arrays: Arrays) -> Iterable[memoryview]:
    for array in arrays:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        yield from (data[chunk.start : chunk.stop] for chunk in bands(len(data), CHUNK_BYTES))


def _digest(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for chunk in _chunks(arrays):
        digest.update(chunk)
    return digest.digest()
