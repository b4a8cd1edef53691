"""The pivots that reduce a sparse matrix to a dense core: a thin layer over `native/sparse/`."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from f2core.backends.cpu import Engine, _engine, tracked_engine
from f2core.base import host_memory
from f2core.base.blocks import HostBlock, Indices
from f2core.base.sparse_rows import SparseRows

FEWEST_TRACKED_ONES = 1 << 16  # fewer take no noticeable time, and report no progress


@contextlib.contextmanager
def tracked(label: str, a: SparseRows) -> Iterator[Engine]:
    if len(a.columns) < FEWEST_TRACKED_ONES:
        yield _engine()
    else:
        with tracked_engine(label) as engine:
            yield engine


class LinesLeft(NamedTuple):
    """The rows, or the columns, that have no sparse pivot. Both lists ascend."""

    core: Indices
    zero: Indices


class SparsePivots:
    """`native/sparse/reduction.hpp` says what each method does."""

    def __init__(self, a: SparseRows, native: Engine.Reduction) -> None:
        self._a, self._native = a, native  # the native object reads the arrays of `a`
        self.count, self.merges = native.pivots, native.merges
        self.core_shape = native.core_rows, native.core_cols
        self.is_transpose_quicker = native.is_transpose_quicker

    def rows_left(self) -> LinesLeft:
        return LinesLeft(*_engine().lines_left(self._native, False))

    def columns_left(self) -> LinesLeft:
        return LinesLeft(*_engine().lines_left(self._native, True))

    def form_core(self, as_transpose: bool) -> HostBlock:
        shape = self.core_shape[::-1] if as_transpose else self.core_shape
        core = HostBlock.allocate(*shape)
        with tracked("dense core", self._a) as engine:
            engine.form_core(self._native, core.limbs, as_transpose)
        return core

    def apply_merges(self, b: HostBlock) -> None:
        _engine().apply_merges(self._native, b.limbs, b.cols)

    def substitute(self, x: HostBlock, b: HostBlock | None = None) -> None:
        _engine().substitute(self._native, x.limbs, b.limbs if b else x.limbs[:0], x.cols)

    def add_core_equations(self, sums: HostBlock, x: HostBlock) -> None:
        _engine().add_core_equations(self._native, sums.limbs, x.limbs, x.cols)


def find(
    a: SparseRows, most_core_bits: float, dense_rate: float, *, for_rank_only: bool = False
) -> SparsePivots | None:
    """None if the core would be too large. `dense_rate` is in bit products a nanosecond."""
    most_bytes = host_memory.USABLE_BYTES // 2
    with tracked("sparse elimination", a) as engine:
        native = engine.reduce_sparse(*a, most_core_bits, dense_rate, most_bytes, not for_rank_only)
    return None if native is None else SparsePivots(a, native)
