"""Runs a backend's elimination where it belongs."""

from f2core import cpu, dispatch, gpu_elimination
from f2core.backend import cloned
from f2core.blocks import Indices, limb_count
from f2core.dispatch import logger
from f2core.errors import SingularMatrixError
from f2core.storage import Storage


def eliminate(source: Storage, *, reduce: bool) -> tuple[Storage, Indices]:
    """The reduced row echelon form and the pivot columns. Without `reduce`, only the latter count.

    `source` is the caller's to give up: if nothing shares its block, that is overwritten.
    """
    if source.backend is cpu.BACKEND:
        if card := dispatch.choose_gpu_for_elimination(*source.shape):
            try:
                if outcome := gpu_elimination.eliminate(card, source, reduce):
                    return outcome
            except dispatch.GPU_FAILURES as error:
                dispatch.fall_back(error)
        logger.debug("elimination of %s on cpu: %s", source.shape, cpu.instruction_set())
    work = source if source.writable else source.private_copy()
    return work, work.backend.eliminate(work.block, reduce=reduce)


def inverse(a: Storage) -> Storage:
    """Reduces [a | I]. `a` is upright and square."""
    backend, size = a.backend, a.block.rows
    split = 64 * limb_count(size)  # so that both halves are windows
    both = backend.constant(size, split + size, 0)
    backend.copy(both.column_window(0, size), a.block)
    backend.copy(both.column_window(split, split + size), backend.identity(size))
    reduced, pivots = eliminate(Storage(backend, both), reduce=True)
    if (rank := int((pivots < size).sum())) < size:
        raise SingularMatrixError(f"the {size}x{size} matrix has rank {rank}, so it has no inverse")
    return Storage(backend, cloned(backend, reduced.block.column_window(split, split + size)))
