"""How a matrix prints."""

from f2core.backends import cpu
from f2core.engine import indexing
from f2core.engine.storage import Storage
from f2core.errors import BackendUnavailableError, CudaError

CORNER_ROWS, CORNER_COLS = 8, 32


def describe(storage: Storage) -> str:
    """The shape, the device and the top left corner."""
    rows, cols = storage.shape
    heading = f"Matrix({rows}x{cols} over GF(2), device={storage.backend.name!r})"
    if rows == 0 or cols == 0:
        return heading
    corner = range(min(rows, CORNER_ROWS)), range(min(cols, CORNER_COLS))
    if storage.transposed:
        corner = corner[1], corner[0]
    try:
        block = indexing.read(storage.backend, storage.block, *corner)
        entries = cpu.unpack(Storage(storage.backend, block, storage.transposed).host_block())
    except (BackendUnavailableError, CudaError, MemoryError) as error:
        return f"{heading}\n(unreadable: {error})"
    more = " ..." if cols > CORNER_COLS else ""
    lines = [f"[{' '.join(map(str, row))}{more}]" for row in entries.tolist()]
    return "\n".join([heading, *lines, *(["..."] if rows > CORNER_ROWS else [])])
