"""An example that seems to succeed, while its kernel writes just past a pooled matrix."""

import os
from pathlib import Path

from f2core.backends import gpu
from f2core.backends.gpu.runtime import driver
from f2core.backends.gpu.runtime.arguments import parameter_types

backend = gpu.get(0)
block = backend.constant(3, 128, 0)
with backend.device as streams:
    module = driver.load_module(Path(os.environ["OVERRUN_CUBIN"]).read_bytes())
    driver.launch(
        driver.launch_config(1, 1, 0, streams.compute.handle, start_early=False),
        driver.load_function(module, "overrun", 0),
        (block.address, block.total_limbs),
        parameter_types("Pq"),
    )
    streams.drain()
print("overrun: done")
