"""A product whose result goes to a file, and that goes on where an earlier run stopped."""

import errno
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from f2core import cpu, formats, host_memory, pieces, products, progress
from f2core.blocks import HostBlock, bands, limb_count
from f2core.dispatch import logger
from f2core.formats import atomic, native, streams, unfinished
from f2core.interop import packed
from f2core.matrix import Matrix, from_block, storage_of, wrap
from f2core.storage import Storage

# A band is what a kill can cost. But each halving of it costs a Strassen level, and one more pass
# over the right operand.
BANDS_WANTED = 4
FEWEST_ROWS, MOST_ROWS = 1 << 13, 1 << 16
SMALLEST_VOLUME = 1 << 39
BAND_BYTES = host_memory.USABLE_BYTES // 4
HASHED_BYTES = 1 << 24  # at a time. Part of the unfinished file's format.


def band_height(rows: int, depth: int, cols: int) -> int:
    height = min(-(-rows // BANDS_WANTED), MOST_ROWS)
    height = max(height, FEWEST_ROWS, SMALLEST_VOLUME // max(depth * cols, 1))
    height = min(height, BAND_BYTES // max(8 * limb_count(cols), 1))
    return 64 * max(limb_count(height), 1)


def multiply(
    path: str,
    a: Matrix,
    b: Matrix,
    *,
    accumulate: bool = False,
    format: str | None = None,
    on_resume: Callable[[int], object] = lambda rows: None,
) -> Matrix:
    """Save a @ b, or add it to the file's matrix. `on_resume` hears how many rows were kept."""
    left, right = storage_of(a).share(), storage_of(b).share()
    rows, cols = shape = products.check_operands(left, right)
    chosen = streams.format_for(path, format, None)
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    addend = _load_addend(path, shape) if accumulate else None
    height = band_height(*left.shape, cols)
    if height >= rows or not cols or a.device != "cpu" or atomic.is_stream(path):
        result = a @ b
        if addend is not None:
            result += wrap(addend).to(a.device)
        formats.save(path, result, format=chosen)
        return result

    job = _digest([left, right, *filter(None, [addend])])
    with unfinished.resuming(path, shape, job) as file:
        if file.rows_done:
            logger.info("%s goes on from row %d of %d", path, file.rows_done, rows)
            on_resume(file.rows_done)
        with progress.in_stages("product", rows, file.rows_done) as stage:
            for top in range(file.rows_done, rows, height):
                band = range(top, min(top + height, rows))
                with stage(len(band)):
                    file.append(_band_of_product(band, left, right, addend))
        result = from_block(file.mapped())
        if streams.is_plain_native(path, chosen):
            file.become(os.path.realpath(path))
        else:
            formats.save(path, result, format=chosen)
            os.unlink(file.path)
    return result


def _load_addend(path: str, shape: tuple[int, int]) -> Storage:
    addend = formats.load(path, cols=shape[1], mmap=native.is_mappable(path))
    if addend.shape != shape:
        raise ValueError(f"the product has shape {shape}, but {path} has shape {addend.shape}")
    return storage_of(addend)


def _band_of_product(band: range, a: Storage, b: Storage, addend: Storage | None) -> HostBlock:
    depth, cols = b.shape
    if addend is None:
        result = Storage(cpu.BACKEND, HostBlock.allocate(len(band), cols))
    else:
        result = pieces.window(addend, band, range(cols)).private_copy()
    left = pieces.window(a, band, range(depth))
    products.multiply_in_pieces(result, left, b, accumulate=addend is not None)
    block: HostBlock = result.block
    return block


def _digest(operands: list[Storage]) -> bytes:
    """Of the bits, since a file's name and date do not show that it is the same."""
    digest = hashlib.sha256()
    with ThreadPoolExecutor(cpu.thread_count()) as pool:
        for operand in operands:
            digest.update("{} {} {:d}\n".format(*operand.shape, operand.transposed).encode())
            data = packed.as_buffer(operand.block)
            parts = (data[part.start : part.stop] for part in bands(len(data), HASHED_BYTES))
            try:
                for hashed in pool.map(hashlib.sha256, parts):
                    digest.update(hashed.digest())
            except BaseException:
                pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the rest
                raise
    return digest.digest()
