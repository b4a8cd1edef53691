"""Takes a host matrix through a GPU's elimination: whole, by bands of rows, or by columns."""

import contextlib
from typing import TYPE_CHECKING

from f2core import cpu, dispatch, pieces, progress
from f2core.blocks import HostBlock, Indices, bands
from f2core.storage import Storage

if TYPE_CHECKING:
    from f2core.gpu.resident import GpuBackend

TALL_RATIO = 4

Outcome = tuple[Storage, Indices]


def eliminate(card: "GpuBackend", source: Storage, reduce: bool) -> Outcome | None:
    """None if the GPU has so little memory that the CPU is sooner. `source` stays as it is."""
    rows, cols = source.shape
    room = card.rows_with_room(rows, cols)
    if room == rows or cols == 0:
        with contextlib.suppress(MemoryError):
            return _eliminate_whole(card, source, reduce)
    if rows >= TALL_RATIO * max(cols, 64):
        return _fold_rows(card, source, reduce, max(2 * cols, room // 4, 64))
    result = HostBlock.allocate(rows, cols, zeroed=True) if reduce else None
    deadline = dispatch.elimination_deadline(rows, cols)
    found = card.eliminate_host(cpu.copier(), source.upright().block, result, deadline)
    return None if found is None else (Storage(cpu.BACKEND, result) if result else source, found)


def _eliminate_whole(card: "GpuBackend", source: Storage, reduce: bool) -> Outcome:
    work = source.to(card).upright()
    pivots = card.eliminate(work.block, reduce=reduce)
    return work.to(cpu.BACKEND) if reduce else source, pivots


def _fold_rows(card: "GpuBackend", source: Storage, reduce: bool, height: int) -> Outcome | None:
    """Reduces each band together with a basis of those before it, which is short beside them."""
    (rows, cols), backend = source.shape, cpu.BACKEND
    basis = backend.empty(0, cols)
    with progress.in_stages("elimination", rows) as stage:
        for band in bands(rows, height - height % 64):
            both = backend.empty(basis.rows + len(band), cols)
            backend.copy(both.row_window(range(basis.rows)), basis)
            below = pieces.window(source, band, range(cols)).upright().block
            backend.copy(both.row_window(range(basis.rows, both.rows)), below)
            with stage(len(band)):
                outcome = eliminate(card, Storage(backend, both), True)
            if outcome is None:
                return None
            reduced, pivots = outcome
            basis = reduced.block.row_window(range(len(pivots)))
            if len(pivots) == cols:
                break
    if not reduce:
        return source, pivots
    result = backend.constant(rows, cols, 0)
    backend.copy(result.row_window(range(basis.rows)), basis)
    return Storage(backend, result), pivots
