"""The GF(2) product kernels, which the library itself knows only by their records."""

PAIRED, SINGLE, SHALLOW, NARROW = (
    f"product_wgmma_{kind}" for kind in ("paired", "single", "shallow", "narrow")
)
MMA_KERNELS = MMA, MMA_NARROW = "product_mma", "product_mma_narrow"
