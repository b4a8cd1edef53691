"""The limits that containers and batch jobs put on this process, through Linux control groups.

A limit on a group binds all the groups within it, so the least limit on the way to the root counts.
A machine may use version 1 for some controllers and version 2 for the others.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path

PROCESS = Path("/proc/self")


def memory_limit() -> int | None:
    """In bytes."""

    def version_1(group: Path) -> int:
        return int((group / "memory.limit_in_bytes").read_text())

    def version_2(group: Path) -> int:
        return int((group / "memory.max").read_text())

    return _least("memory", version_1, version_2)


def cpu_limit() -> int | None:
    """The quota of CPU time, rounded up to whole CPUs."""

    def cpus(quota: str, period: str) -> int:
        return math.ceil(int(quota) / int(period))

    def version_1(group: Path) -> int:
        return cpus(*((group / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period")))

    def version_2(group: Path) -> int:
        return cpus(*(group / "cpu.max").read_text().split())

    return _least("cpu", version_1, version_2)


def _least(controller: str, *readers: Callable[[Path], int]) -> int | None:
    """A group with no limit has no file for it, or says "max" or -1 there."""
    limits = []
    for version, group in _groups(controller):
        with contextlib.suppress(OSError, ValueError):
            limits.append(readers[version - 1](group))
    return min((limit for limit in limits if limit > 0), default=None)


def _groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and the folder of this process's group, and of each visible group above it."""
    try:
        memberships, mounts = (
            (PROCESS / name).read_text(errors="surrogateescape").splitlines()
            for name in ("cgroup", "mountinfo")
        )
    except OSError:  # not Linux
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if controllers and controller not in controllers.split(","):
            continue
        version = 1 if controllers else 2
        for fields in (line.split(" ") for line in mounts):
            (shown, folder), (kind, _, options) = fields[3:5], fields[-3:]
            in_version_1 = kind == "cgroup" and controller in options.split(",")
            if in_version_1 if version == 1 else kind == "cgroup2":
                # A container's mount shows only the part of the tree from its own group down.
                inside = Path(group).is_relative_to(shown)
                path = Path(group).relative_to(shown) if inside else Path()
                yield from ((version, folder / level) for level in (path, *path.parents))
