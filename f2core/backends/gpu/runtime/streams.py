"""Contexts, streams and events, with waits that Ctrl-C can interrupt."""

import contextlib
import sys
import time
import traceback
from collections.abc import Callable

from f2core.backends.gpu.runtime import driver, process
from f2core.base.finalizing import InterruptAgain

# A sleep lasts at least 50 microseconds, so short waits spin. Longer ones sleep for a small share
# of the time waited so far, which bounds the time lost.
SPIN_SECONDS = 2e-3
SLEEP_SHARE = 0.02
LONGEST_SLEEP_SECONDS = 5e-3


class Current:
    """Within `with`, a context is current. The previous one is restored afterwards."""

    __slots__ = ("_context",)

    def __init__(self, context: driver.Handle) -> None:
        self._context = context

    def __enter__(self) -> None:
        driver.push_context(self._context)

    def __exit__(self, *failure: object) -> None:
        driver.pop_context()


class Event:
    """The point that a stream's queue had reached when this was made."""

    __slots__ = ("handle",)

    def __init__(self, stream: "Stream", *, timed: bool = False) -> None:
        self.handle = None
        self.handle = driver.record_event(stream.handle, timed=timed)

    def wait(self) -> None:
        start = time.perf_counter()
        while not driver.event_done(self.handle):
            waited = time.perf_counter() - start
            if waited > SPIN_SECONDS:
                time.sleep(min(waited * SLEEP_SHARE, LONGEST_SLEEP_SECONDS))
        driver.wait_for_event(self.handle)  # the pool sheds its excess only in such a call

    def __del__(self, finalizing: Callable[[], bool] = sys.is_finalizing) -> object:
        try:
            if not finalizing() and not process.forked and self.handle is not None:
                driver.destroy_event(self.handle)
        except KeyboardInterrupt:
            return InterruptAgain()
        return None


class Stream:
    """One of ours, or with a handle, another library's.

    That library may destroy a foreign stream or capture a graph on it, so we queue work there only
    during a call from it.
    """

    __slots__ = ("context", "handle", "is_foreign", "number")

    def __init__(self, context: driver.Handle, handle: driver.Handle = None) -> None:
        self.context, self.handle = context, handle or driver.create_stream()
        self.number, self.is_foreign = int(self.handle), handle is not None

    def follow(self, other: "Stream") -> None:
        """Make later work here wait for all that `other` has queued so far."""
        with Current(self.context):
            self.wait_for(Event(other))

    def wait_for(self, event: Event) -> None:
        """Make later work here wait. The host does not."""
        driver.stream_wait(self.handle, event.handle)

    def wait(self) -> None:
        Event(self).wait()


class StreamSet:
    """The streams that one or more threads queue their work on."""

    def __init__(self, context: driver.Handle) -> None:
        self.compute, self.upload, self.download = (Stream(context) for _ in range(3))

    def abandon(self, error: BaseException) -> None:
        """Drain, and empty the failed work's frames: a notebook keeps its last traceback."""
        self.drain()
        traceback.clear_frames(error.__traceback__)

    def drain(self) -> None:
        """Block, even after an error or Ctrl-C, until no transfer can touch host memory."""
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                for stream in (self.upload, self.compute, self.download):
                    driver.drain_stream(stream.handle)
                return
