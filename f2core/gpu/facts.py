"""What planners know about a card."""

from typing import NamedTuple


class DeviceFacts(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    l2_bytes: int
    memory: int
