"""Floating-point work on one GPU. Arguments are already checked, and any side may be zero."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from f2core import dlpack
from f2core.float_blocks import FloatBlock
from f2core.gpu.card import Card
from f2core.gpu.float_planner import FloatPlanner
from f2core.gpu.floats import sgemm, sparse
from f2core.gpu.floats.call import Call


class FloatBackend:
    prune, compress = staticmethod(sparse.prune), staticmethod(sparse.compress)
    expand, multiply_sparse = staticmethod(sparse.expand), staticmethod(sparse.multiply)
    multiply_dense = staticmethod(sgemm.multiply)

    def __init__(self, card: Card) -> None:
        self.card, self.planner = card, FloatPlanner(card.facts, card.records)

    @contextlib.contextmanager
    def call(self, arrays: Iterable[Any] = ()) -> Iterator[Call]:
        """Work on `arrays`, in the order of their own libraries' streams."""
        with self.card as lane:
            call = Call(self.card, lane, self.planner, arrays)
            try:
                yield call
            finally:
                call.finish()

    def lend(self, block: FloatBlock, request: dlpack.Request) -> object:
        """A DLPack capsule of a contiguous block of ours, ready for the consumer's stream."""
        with self.card:
            block.owner.lend(request.stream)
        (rows, cols), device = block.shape, self.card.name
        return dlpack.lend(block.address, (rows, cols), block.dtype, device, block.owner, request)
