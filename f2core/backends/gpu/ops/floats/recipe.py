"""A call's launches, worked out once for its layouts. Later calls only fill in their addresses."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from f2core.backends.gpu.plan import planner
from f2core.backends.gpu.plan.float_planner import LINE_BYTES, FloatPlanner, padded_pitch
from f2core.backends.gpu.runtime.arguments import Blank, FloatView
from f2core.backends.gpu.runtime.device import Device, Prepared
from f2core.base.float_blocks import CHUNK_BYTES, ENTRY_BYTES, STAND_IN_SPACING, FloatBlock

# Takes a recipe, the stand-ins of the call's blocks, and its options, and records the launches.
Operation = Callable[..., None]
# The codes of a pointer, a view and a tensor map: see cuda/common/kernel_record.cuh.
ADDRESSED_CODES = "PFT"


def view(block: FloatBlock) -> FloatView:
    return block.address, *block.shape, *block.strides


def has_aligned_rows(block: FloatBlock) -> bool:
    """Whether each row is a run of whole 16-byte chunks."""
    (pitch, step), row_bytes = block.strides, block.shape[1] * block.entry_bytes
    in_chunks = (block.address | pitch | row_bytes) % CHUNK_BYTES == 0
    return in_chunks and step == block.entry_bytes and pitch >= row_bytes


class Recipe:
    """Its launches take the address of each block, and then that of a workspace."""

    def __init__(
        self,
        device: Device,
        planner: FloatPlanner,
        blocks: Sequence[FloatBlock],
        family: str | None,
        clusters: bool,
        host_seconds: float,
    ) -> None:
        self.device, self.planner, self.family, self.clusters = device, planner, family, clusters
        self.host_seconds = host_seconds  # work shorter than this is bound by the host
        self.workspace_bytes = self._used = 0
        self.starts_with_clusters = False
        self._workspace = len(blocks) * STAND_IN_SPACING
        self._stand_ins = [*(block.address for block in blocks), self._workspace]
        self.launches: list[Prepared] = []

    def launch(self, kernel: str, blocks: int, *arguments: Any, cluster: int = 1) -> None:
        """A tensor map is given as its address, followed by its `MapLayout`."""
        blanks = []
        self.starts_with_clusters |= max(cluster, self.device.records[kernel].cluster) > 1
        for position, code in enumerate(self.device.records[kernel].signature):
            if code in ADDRESSED_CODES:
                address, *rest = [arguments[position]] if code == "P" else arguments[position]
                block = (address + STAND_IN_SPACING // 2) // STAND_IN_SPACING
                offset = address - self._stand_ins[block]
                blanks.append(Blank(position, block, offset, tuple(rest) if code == "T" else None))
        if blocks:
            prepared = self.device.prepare_launch(kernel, blocks, cluster, arguments, blanks)
            self.launches.append(prepared)

    def launch_over(self, kernel: str, cells: int, *arguments: Any) -> None:
        blocks = planner.striding_blocks(cells, self.device.records[kernel], self.device.facts)
        self.launch(kernel, blocks, *arguments)

    def reserve(self, size: int) -> int:
        """The address of a temporary."""
        start = planner.divide_up(self._used, LINE_BYTES) * LINE_BYTES
        self._used = start + size
        self.workspace_bytes = max(self.workspace_bytes, self._used)
        return self._workspace + start

    def allocate(self, shape: tuple[int, ...], dtype: str) -> FloatBlock:
        """A row-major temporary, whose rows start on whole chunks."""
        size = ENTRY_BYTES[dtype]
        pitch = padded_pitch(shape[1] * size)
        return FloatBlock(self.reserve(shape[0] * pitch), shape, (pitch, size), dtype, None)

    @contextlib.contextmanager
    def temporaries(self) -> Iterator[None]:
        """Later temporaries take the place of those that are made within this."""
        used = self._used
        yield
        self._used = used

    def copy(self, target: FloatBlock, source: FloatBlock) -> None:
        """Where the source is the smaller, the target gets zeros."""
        kernel, (rows, cols) = f"float_copy_{target.entry_bytes}", target.shape
        blocks = planner.tile_blocks(rows, cols, self.device.records[kernel])
        self.launch(kernel, blocks, view(target), view(source))

    def with_aligned_rows(self, block: FloatBlock) -> FloatBlock:
        """The block itself, or a copy whose rows are filled up to whole chunks with zeros."""
        (rows, cols), size = block.shape, block.entry_bytes
        if rows == 1:  # so its pitch means nothing
            block = block._replace(strides=(cols * size, block.strides[1]))
        if has_aligned_rows(block):
            return block
        copy = self.allocate(block.shape, block.dtype)
        self.copy(copy._replace(shape=(rows, copy.strides[0] // size)), block)
        return copy

    def add_slices(
        self, c: FloatBlock, slices: FloatBlock, addend: FloatBlock, alpha: float, beta: float
    ) -> None:
        """c = alpha * sum + beta * addend, for slices that lie one above another in a temporary."""
        kernel, (rows, cols) = f"float_add_slices_{c.dtype}", c.shape
        runs = planner.tile_blocks(rows, cols, self.device.records[kernel])
        self.launch_over(kernel, runs, view(c), view(slices), view(addend), alpha, beta)
