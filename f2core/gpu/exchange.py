"""Packs other libraries' GPU arrays, and unpacks into arrays for them, in stream order."""

from typing import Any

from f2core import dlpack
from f2core.gpu import planner, transfer
from f2core.gpu.card import Card, reading
from f2core.gpu.memory import DeviceBlock

NO_POSITION = 2**64 - 1


def pack(card: Card, producer: Any) -> tuple[DeviceBlock, bool]:
    """A 2-D tensor, or a 1-D one as a row, and whether the block holds its transpose.

    This waits for the kernel, so that the tensor may be changed or freed at once, on any stream.
    """
    with card as lane:
        stream = lane.compute
        tensor = dlpack.Borrowed(producer, int(stream.handle))
        kernel = "pack_integer" if tensor.family in ("int", "uint") else f"pack_{tensor.dtype}"
        if kernel not in card.records:
            raise TypeError(f"matrix entries must be integers, not {tensor.dtype}")
        shape, strides = (1, *tensor.shape)[-2:], (0, *tensor.strides)[-2:]
        turned = min(shape) >= 64 and abs(strides[0]) < abs(strides[1])  # for coalesced reads
        rows, cols = shape[::-1] if turned else shape
        block, first_invalid = card.allocate(stream, rows, cols), card.allocate(stream, 1, 64)
        card.write(stream, "fill_constant", first_invalid, NO_POSITION)
        warps = planner.tile_blocks(rows, cols, card.records[kernel])
        source = tensor.address, *(strides[::-1] if turned else strides)
        try:
            threads = warps * planner.WARP_THREADS
            card.stream_over(stream, kernel, threads, block.view(), *source, first_invalid.address)
            position = int(transfer.download(card, first_invalid).limbs.item())
        except BaseException:
            lane.drain()
            raise
    if position != NO_POSITION:
        entry = divmod(position, cols)[:: -1 if turned else 1]
        raise ValueError(f"entry {entry} of the tensor is not an integer")
    return block, turned


def lend_entries(card: Card, block: DeviceBlock, request: dlpack.Request) -> object:
    """A DLPack capsule of new `uint8` entries, ready for work on the consumer's stream."""
    with card as lane:
        stream = lane.compute
        entries = card.allocate_bytes(stream, block.rows * block.cols)
        cells = block.rows * planner.divide_up(block.cols, 8)
        card.stream_over(stream, "unpack_bytes", cells, entries.address, reading(stream, block))
        entries.lend(request.stream)
    shape = block.rows, block.cols
    return dlpack.lend(entries.address, shape, "uint8", card.name, entries, request)
