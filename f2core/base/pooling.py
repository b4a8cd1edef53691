"""Whether freed memory is kept for reuse."""

import os

# With F2CORE_POOL=off every matrix is its own exact allocation, so memory checkers see overruns.
ENABLED = os.environ.get("F2CORE_POOL") != "off"
