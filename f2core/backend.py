"""The few coarse operations that a backend offers. Everything else is built on these.

Arguments are already checked. Any block may be a window, and any dimension may be zero. A target
overlaps no other argument, except that `add` and `intersect` may write over an operand.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from f2core.blocks import Block, HostBlock, Indices

B = TypeVar("B", bound=Block)


class Backend(Protocol[B]):
    device: str

    def empty(self, rows: int, cols: int) -> B: ...

    def constant(self, rows: int, cols: int, bit: int) -> B: ...

    def identity(self, size: int) -> B: ...

    def random(self, rows: int, cols: int, key: int) -> B: ...

    def from_host(self, block: HostBlock) -> B:
        """The same bits on this device. On the host that is the block itself."""

    def to_host(self, block: B) -> HostBlock:
        """The same bits on the host, once they are ready. On the host that is the block itself."""

    def copy(self, target: B, source: B) -> None: ...

    def copy_columns(self, target: B, to: int, source: B, start: int, count: int) -> None:
        """Copy `count` columns, at any bit offsets."""

    def gather_rows(self, target: B, source: B, rows: Indices) -> None: ...

    def scatter_rows(self, target: B, source: B, rows: Indices) -> None:
        """Row i of `source` becomes row `rows[i]` of `target`. Of repeats, the last counts."""

    def transpose(self, target: B, source: B) -> None: ...

    def add(self, target: B, a: B, b: B) -> None: ...

    def intersect(self, target: B, a: B, b: B) -> None: ...

    def multiply(self, c: B, a: B, b: B, *, b_transposed: bool, accumulate: bool) -> None:
        """c = a @ b, or c += a @ b. With `b_transposed`, the argument holds the transpose of b."""

    def eliminate(self, block: B, *, reduce: bool) -> Indices:
        """The pivot columns. The block ends in reduced row echelon form, or else undefined."""

    def equal(self, a: B, b: B) -> bool: ...

    def count_ones(self, block: B) -> int: ...

    def count_row_ones(self, block: B) -> Indices: ...

    def synchronize(self) -> None:
        """Wait for the work that this thread has queued."""


class HostCopier(NamedTuple):
    """The CPU backend's copy, for a GPU backend, which may not import it."""

    copy: Callable[[HostBlock, HostBlock], None]
    threads: int


class HostProduct(NamedTuple):
    """c = a @ b, or c += a @ b, for a GPU to do. Any block may be a window, or mapped."""

    c: HostBlock
    a: HostBlock
    b: HostBlock
    b_transposed: bool
    accumulate: bool
    written: threading.Event  # set when c is about to change


def transposed(backend: Backend[B], block: B) -> B:
    result = backend.empty(block.cols, block.rows)
    backend.transpose(result, block)
    return result


def cloned(backend: Backend[B], block: B) -> B:
    result = backend.empty(block.rows, block.cols)
    backend.copy(result, block)
    return result
