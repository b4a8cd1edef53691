"""Chooses how a product of host matrices passes through the GPU."""

from collections.abc import Callable

from f2core import settings
from f2core.backend import HostCopier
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
    card: Card,
    copier: HostCopier,
    c: HostBlock,
    a: HostBlock,
    b: HostBlock,
    b_transposed: bool,
    accumulate: bool,
    before_writing: Callable[[], None],
) -> None:
    """Any block may be a window, or mapped. `before_writing` hears that c is about to change."""
    shape, job = (c.rows, a.cols, c.cols), (c, a, b, b_transposed, accumulate, before_writing)
    if 0 in shape:
        before_writing()
        if not accumulate:
            c.limbs[...] = 0
        return None
    suits_bands = all(map(_suits_bands, (a, b, c)))
    band_bytes = _banded_bytes(card, shape)
    is_small = band_bytes < SMALLEST_PLANNED_BYTES and settings.current().device_memory is None
    if suits_bands and is_small:
        return banded_product.multiply(card, *job)
    with card:
        available = card.pool.dependable_bytes()
    plan = stream_planner.plan_tiles(shape, b_transposed, available, card.facts)
    if (
        suits_bands
        and band_bytes <= available
        and stream_planner.banded_seconds(shape, card.facts) <= plan.seconds
    ):
        return banded_product.multiply(card, *job)
    logger.debug("product %s on %s: streamed in tiles of %s", shape, card.name, plan.tile)
    with open_bus(card, copier) as bus:
        bus.hold(a, b, c, pin=stream_planner.worth_pinning(plan, copier.threads))
        return tiled_product.multiply(bus, plan, *job)


def _suits_bands(block: HostBlock) -> bool:
    can_be_pinned = block.region is not None
    return block.limbs.flags.c_contiguous and (
        can_be_pinned or block.limbs.nbytes <= LARGEST_UNPINNED_BYTES
    )


def _banded_bytes(card: Card, shape: Shape) -> int:
    return stream_planner.banded_bytes(
        shape, planner.band_height(*shape, card.facts), banded_product.BANDS_IN_FLIGHT
    )
