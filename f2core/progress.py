"""Reports the progress of long work, as `config(progress=)` asks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from f2core import settings

DELAY_SECONDS = 0.5  # shorter work shows no bar
BAR = "{l_bar}{bar}| {elapsed}<{remaining}"


@contextmanager
def track(label: str, total: int) -> Iterator[Callable[[int], object] | None]:
    """Yield a function to call with the number of steps done, or None if nobody is watching."""
    wanted = settings.current().progress
    if callable(wanted):
        yield lambda done: wanted(label, done, total)
    elif wanted:
        from tqdm import tqdm

        interval = 0.1 if sys.stderr.isatty() else 5  # a log file keeps every redraw
        timing: dict[str, Any] = {"delay": DELAY_SECONDS, "mininterval": interval, "miniters": 0}
        with tqdm(desc=label, total=total, leave=False, bar_format=BAR, **timing) as bar:
            yield lambda done: bar.update(done - bar.n)
    else:
        yield None
