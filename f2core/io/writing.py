"""What the writers of several formats share."""

from collections.abc import Iterator

from f2core.base.blocks import HostBlock, tiles

ENTRIES_AT_A_TIME = 1 << 20


def in_file_order(block: HostBlock) -> Iterator[tuple[range, range]]:
    """The rows and columns of parts that are small enough to unpack, in row-major order."""
    return tiles(block.rows, block.cols, ENTRIES_AT_A_TIME)


def require_countable(block: HostBlock, format: str) -> None:
    if block.rows and not block.cols:
        raise ValueError(f"the format {format} cannot hold {block.rows} rows of no columns")
