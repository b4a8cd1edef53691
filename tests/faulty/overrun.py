"""An example that seems to succeed, while its kernel writes just past a pooled matrix."""

import os
from pathlib import Path

from f2core import gpu
from f2core.gpu import driver

backend = gpu.backend(0)
block = backend.constant(3, 128, 0)
with backend.card as lane:
    module = driver.load_module(Path(os.environ["OVERRUN_CUBIN"]).read_bytes())
    driver.launch(
        driver.launch_config(1, 1, 0, lane.compute.handle, start_early=False),
        driver.load_function(module, "overrun", 0),
        (block.address, block.limbs),
        driver.parameter_types("Pq"),
    )
    lane.drain()
print("overrun: done")
