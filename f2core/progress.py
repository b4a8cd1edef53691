"""Reports the progress of long work, as `config(progress=)` asks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from f2core import settings


@contextmanager
def track(label: str, total: int) -> Iterator[Callable[[int], object] | None]:
    """Yield a function to call with the number of steps done, or None if nobody is watching."""
    wanted = settings.current().progress
    if callable(wanted):
        yield lambda done: wanted(label, done, total)
    elif wanted:
        from tqdm import tqdm

        interval = 0.1 if sys.stderr.isatty() else 5  # a log file keeps every redraw
        with tqdm(desc=label, total=total, delay=0.5, leave=False, mininterval=interval) as bar:
            yield lambda done: bar.update(done - bar.n)
    else:
        yield None
