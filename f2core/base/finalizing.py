"""Lets Ctrl-C survive a finalizer."""

import _thread


class InterruptAgain:
    """What `__del__` returns after catching KeyboardInterrupt.

    Python prints and discards whatever a finalizer raises. It drops the returned object only after
    the finalizer has ended, so the interrupt that this repeats reaches the user's code.
    """

    __del__ = staticmethod(_thread.interrupt_main)
