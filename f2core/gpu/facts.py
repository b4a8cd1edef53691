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
    memory_pools: bool = True  # virtual GPUs may lack the driver's stream-ordered allocator
    driver: tuple[int, int] = (13, 0)  # the newest CUDA that its driver runs
