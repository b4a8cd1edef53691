"""The bytes of a matrix file, unzipped if need be, and the errors that point into them."""

import contextlib
import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, Protocol

from f2core import conversion, host_memory
from f2core.blocks import HostBlock, limb_count
from f2core.errors import FormatError, TooLargeError

PIECE_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b\x08"
# A zipped file may grow to the larger of these, unless `unzip_limit` says otherwise.
UNZIPPED_BYTES, UNZIPPED_RATIO = 1 << 30, 100


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Hints(NamedTuple):
    """What the caller of `load` said about the file."""

    format: str | None = None
    cols: int | None = None
    header: bool | None = None
    labels: bool | None = None
    mmap: bool = False
    unzip_limit: int | None = None


class Source:
    """A seekable binary file. Readers start with `rewind`, and read to the end."""

    def __init__(self, file: IO[bytes], name: str, hints: Hints) -> None:
        self.file, self.name, self.hints = file, name, hints
        self.stored_bytes = file.seek(0, os.SEEK_END)
        usual_limit = max(UNZIPPED_BYTES, UNZIPPED_RATIO * self.stored_bytes)
        self.unzip_limit = usual_limit if hints.unzip_limit is None else hints.unzip_limit
        self.report: Callable[[int], object] | None = None
        self.zipped = False
        self.zipped = self.peek(len(GZIP_MAGIC)) == GZIP_MAGIC

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def rewind(self) -> None:
        self.file.seek(0)
        self._position = 0
        self._stream = gzip.GzipFile(mode="rb", fileobj=self.file) if self.zipped else self.file

    def peek(self, size: int) -> bytes:
        """The first bytes."""
        self.rewind()
        return self.read(size)

    def read(self, size: int = PIECE_BYTES, /) -> bytes:
        """Fewer than `size` bytes only at the end."""
        try:
            data = self._stream.read(min(size, self.unzip_limit + 1) if self.zipped else size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.fault(f"the gzip stream is damaged or cut short: {error}") from None
        self._position += len(data)
        if self.zipped:
            self.require_unzippable(self._position)
        if self.report:
            self.report(self.file.tell())
        return data

    def read_exactly(self, size: int, part: str) -> bytes:
        data = self.read(size)
        if len(data) < size:
            raise self.fault(f"the file ends inside its {part}, after {self._position} bytes")
        return data

    def require_end(self) -> None:
        if self.read(1):
            raise self.fault(
                f"the file goes on after the matrix ends, at byte {self._position - 1}"
            )

    def require_remaining(self, size: int) -> None:
        """Refuse a header that promises more than there is, before anything is allocated."""
        if self.zipped:
            self.require_unzippable(self._position + size)
        elif (left := self.stored_bytes - self._position) < size:
            raise self.fault(f"the file is cut short: {size} bytes are promised, and {left} follow")

    def measure(self) -> int:
        """The unzipped size."""
        if not self.zipped:
            return self.stored_bytes
        self.rewind()
        while self.read(PIECE_BYTES):
            pass
        return self._position

    @contextlib.contextmanager
    def unzipped(self) -> Iterator[IO[bytes]]:
        """A file for readers that must seek."""
        self.rewind()
        with spooled(self) if self.zipped else contextlib.nullcontext(self.file) as file:
            yield file

    def require_unzippable(self, size: int) -> None:
        if size > self.unzip_limit:
            raise TooLargeError(
                f"{self.name}: it unzips to more than {self.unzip_limit} bytes; "
                "if you trust it, raise unzip_limit="
            )

    def require_memory(self, size: int, what: str, line: int | None = None) -> None:
        if size > host_memory.USABLE_BYTES:
            cause = (
                f"{what} needs {size} bytes, and this process may use {host_memory.USABLE_BYTES}"
            )
            raise TooLargeError(str(self.fault(cause, line)))

    def require_shape(self, rows: int, cols: int, line: int | None = None) -> None:
        if min(rows, cols) < 0:
            raise self.fault(f"the shape {(rows, cols)} is negative", line)
        size = 8 * rows * limb_count(cols)
        if max(rows, cols) > conversion.LARGEST_DIMENSION:
            size = max(size, rows // 8, cols // 8)
        self.require_memory(size, f"a {rows}x{cols} matrix", line)

    def zeros(self, rows: int, cols: int, line: int | None = None) -> HostBlock:
        self.require_shape(rows, cols, line)
        return HostBlock.allocate(rows, cols, zeroed=True)

    def fault(self, cause: str, line: int | None = None) -> FormatError:
        return FormatError(f"{self.name}{'' if line is None else f', line {line}'}: {cause}")


def suffix_of(name: str) -> str:
    """Without the dot, and under any `.gz`."""
    return os.path.splitext(name.lower().removesuffix(".gz"))[1][1:]


@contextlib.contextmanager
def spooled(stream: Readable) -> Iterator[IO[bytes]]:
    """A seekable copy of a stream, on disk if it is large."""
    with tempfile.SpooledTemporaryFile(64 * PIECE_BYTES) as copy:
        shutil.copyfileobj(stream, copy, PIECE_BYTES)
        copy.seek(0)
        yield copy
