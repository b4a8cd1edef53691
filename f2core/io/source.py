"""The bytes of a matrix file, unzipped if need be, and the errors that point into them."""

import contextlib
import importlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import IO, Any, NamedTuple, Protocol

from f2core.base import host_memory
from f2core.base.blocks import HostBlock, limbs_per_row
from f2core.errors import FormatError, TooLargeError
from f2core.interop import conversion
from f2core.io import compression

READ_BYTES = 1 << 20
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
    name: str | None = None
    lift: int | None = None
    base: int | None = None
    mod2: bool = False
    mmap: bool = False
    sparse: bool = False  # a sparse format may give a `SparseMatrix`
    unzip_limit: int | None = None


class Undecided(FormatError):
    """A refusal that another value of an option may cure. `advice` finds out which values do."""

    cures: dict[str, Sequence[Any]]  # each option's values
    is_fault: bool  # the cause stands even if no value works


class Source(io.BufferedIOBase):
    """A seekable binary file. Readers start with `rewind`, and read to the end."""

    def __init__(self, file: IO[bytes], name: str, hints: Hints) -> None:
        self.file, self.name, self.hints = file, name, hints
        self.stored_bytes = file.seek(0, os.SEEK_END)
        usual_limit = max(UNZIPPED_BYTES, UNZIPPED_RATIO * self.stored_bytes)
        self.unzip_limit = usual_limit if hints.unzip_limit is None else hints.unzip_limit
        self.report: Callable[[int], object] | None = None
        self.head: tuple[list[Any], list[Any]] | None = None  # what `titles.head` has found
        self.model: Any = None  # Stim's, once a detector error model has been read
        self.are_paulis = False  # the file itself says that its rows are [x | z]
        file.seek(0)
        self.codec = compression.of_content(file.read(compression.SIGNATURE_BYTES))

    @property
    def suffix(self) -> str:
        return compression.inner_suffix(self.name)

    @property
    def zipped(self) -> bool:
        return self.codec is not None

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """A text wrapper calls this when it is dropped, but the file is its opener's to close."""

    def rewind(self) -> None:
        self.file.seek(0)
        self._position = 0
        self._reader: Readable = self.codec.reader(self.file) if self.codec else self.file

    def peek(self, size: int) -> bytes:
        """The first bytes."""
        self.rewind()
        return self.read(size)

    def read(self, size: int | None = READ_BYTES, /) -> bytes:
        """Fewer than `size` bytes only at the end."""
        size = READ_BYTES if size is None else size
        try:
            data = self._reader.read(min(size, self.unzip_limit + 1) if self.zipped else size)
        except compression.DAMAGE as error:
            if self.codec is None or getattr(error, "errno", None):  # the disk's own
                raise
            cause = f"the {self.codec.name} stream is damaged or cut short: {error}"
            raise self.fault(cause) from None
        self._position += len(data)
        if self.zipped:
            self.require_unzippable(self._position)
        if self.report:
            self.report(self.file.tell())
        return data

    read1 = read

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
        while self.read(READ_BYTES):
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
        size = packed_bytes(rows, cols)
        if max(rows, cols) > conversion.LARGEST_DIMENSION:
            size = max(size, rows // 8, cols // 8)
        self.require_memory(size, f"a {rows}x{cols} matrix", line)

    def zeros(self, rows: int, cols: int, line: int | None = None) -> HostBlock:
        self.require_shape(rows, cols, line)
        return HostBlock.allocate(rows, cols, zeroed=True)

    def empty(self, line: int) -> HostBlock:
        """For a file with no entries, which cannot show its width."""
        if self.hints.cols is None:
            cause = "the file holds no entries; if it has no rows on purpose, give cols="
            raise self.fault(cause, line)
        return self.zeros(0, self.hints.cols)

    def choose_array(self, names: list[str], candidates: list[str]) -> str:
        """The array that the caller has named, or else the only one that may be a matrix."""
        wanted, listed = self.hints.name, ", ".join(map(repr, names)) or "nothing"
        if wanted in names or (wanted is None and len(candidates) == 1):
            return candidates[0] if wanted is None else wanted
        if wanted is not None:
            raise self.fault(f"it holds {listed}, and no {wanted!r}")
        raise self.fault(f"it holds {listed}, not one matrix", name=candidates)

    def library(self, module: str, title: str, purpose: str) -> ModuleType:
        return import_library(module, title, f"{self.name} is {purpose}, which")

    def fault(self, cause: str, line: int | None = None, **cure: Sequence[Any]) -> FormatError:
        """`cure` names options, and values of them that the error should advise if they work."""
        message = f"{self.name}{'' if line is None else f', line {line}'}: {cause}"
        if not cure:
            return FormatError(message)
        error = Undecided(message)
        error.cures, error.is_fault = cure, True
        return error

    def doubt(self, cause: str, line: int | None, **readings: Sequence[Any]) -> FormatError:
        """For a file with several readings. If none works, the first one's fault is the cause."""
        error = self.fault(cause, line, **readings)
        assert isinstance(error, Undecided)
        error.is_fault = False
        return error


def packed_bytes(rows: int, cols: int) -> int:
    return 8 * rows * limbs_per_row(cols)


def import_library(module: str, title: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"{purpose} needs {title}: pip install {title.lower()}"
        raise ModuleNotFoundError(message, name=module) from error


@contextlib.contextmanager
def spooled(reader: Readable) -> Iterator[IO[bytes]]:
    """A seekable copy of what `reader` gives, on disk if it is large."""
    with tempfile.SpooledTemporaryFile(64 * READ_BYTES) as copy:
        shutil.copyfileobj(reader, copy, READ_BYTES)
        copy.seek(0)
        yield copy
