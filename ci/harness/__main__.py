import io
import signal
import sys

from ci.harness.session import main

# Targets run in sessions of their own, so the harness must live to stop them.
signal.signal(signal.SIGTERM, signal.default_int_handler)
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)
sys.exit(main())
