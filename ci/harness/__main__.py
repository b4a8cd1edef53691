import io
import signal
import sys

from ci.harness.session import main

# Targets run in sessions of their own, so the harness must live to stop them.
for stop in (signal.SIGINT, signal.SIGTERM):
    signal.signal(stop, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
    signal.signal(signal.SIGHUP, signal.default_int_handler)
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)
sys.exit(main())
