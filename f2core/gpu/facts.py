"""What planners know about a card."""

from typing import NamedTuple


class DeviceFacts(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    memory: int
    threads: int  # that one multiprocessor holds
    shared_bytes: int  # likewise
    clock_khz: int = 0  # the highest
