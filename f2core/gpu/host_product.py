"""Chooses how a product of host matrices passes through the GPU."""

from collections.abc import Callable

from f2core import settings
from f2core.backend import HostCopier, HostProduct
from f2core.blocks import HostBlock
from f2core.gpu import banded_product, planner, stream_planner, tiled_product
from f2core.gpu.bus import open_bus
from f2core.gpu.card import Card, logger
from f2core.gpu.planner import Shape

# Below this, planning tiles and asking for the free memory take longer than they could save.
SMALLEST_PLANNED_BYTES = 512 << 20
# The driver copies unpinned memory with one thread, which is slow from about this size.
LARGEST_UNPINNED_BYTES = 16 << 20


def multiply(
    card: Card, job: HostProduct, copier: HostCopier, deadline: Callable[[], float]
) -> bool:
    """Whether it was done: tiles that would take more than `deadline()` seconds are declined."""
    c, a, b, b_transposed, accumulate, written = job
    shape = c.rows, a.cols, c.cols
    if 0 in shape:
        if not accumulate:
            c.limbs[...] = 0
        return True
    suits_bands, band_bytes = all(map(_suits_bands, (a, b, c))), _banded_bytes(card, shape)
    if suits_bands and band_bytes < SMALLEST_PLANNED_BYTES and not settings.current().device_memory:
        try:
            banded_product.multiply(card, job)
            return True
        except MemoryError:  # the card is all but full
            if written.is_set():
                raise
    with card.streaming, card:
        available = card.pool.dependable_bytes()
        plan = stream_planner.plan_tiles(shape, b_transposed, available, card.facts)
        fits_bands = suits_bands and band_bytes <= available
        if fits_bands and stream_planner.banded_seconds(shape, card.facts) <= plan.seconds:
            banded_product.multiply(card, job)
            return True
        if plan.device_bytes > available:
            raise card.pool.shortage(plan.device_bytes)
        if plan.seconds > deadline():
            return False
        logger.debug("product %s on %s: streamed in tiles of %s", shape, card.name, plan.tile)
        with open_bus(card, copier) as bus:
            bus.hold(a, b, c, pin=stream_planner.worth_pinning(plan, copier.threads))
            tiled_product.multiply(bus, plan, job)
    return True


def _suits_bands(block: HostBlock) -> bool:
    can_be_pinned = block.region is not None
    return block.limbs.flags.c_contiguous and (
        can_be_pinned or block.limbs.nbytes <= LARGEST_UNPINNED_BYTES
    )


def _banded_bytes(card: Card, shape: Shape) -> int:
    return stream_planner.banded_bytes(
        shape, planner.band_height(*shape, card.facts), banded_product.BANDS_IN_FLIGHT
    )
