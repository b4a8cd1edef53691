"""The targets, as ci/targets.toml describes them, and the choice among them."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

try:
    import tomli as toml
except ImportError:
    import tomllib as toml  # type: ignore[no-redef]

MANIFEST = Path("ci/targets.toml")
SOURCES = {"tests": "test_*.py", "examples": "*.py"}
TIME_LIMITS = {"small": 60.0, "medium": 300.0, "large": 900.0, "enormous": 3600.0}


class UsageError(Exception):
    """The manifest or the options are wrong, so nothing runs."""


@dataclass(frozen=True)
class Target:
    name: str  # its path without ".py"
    size: str
    tags: tuple[str, ...]
    needs: str  # "none", ">=X.Y" or "==X.Y"

    @property
    def is_example(self) -> bool:
        return self.name.startswith("examples/")

    @property
    def uses_gpu(self) -> bool:
        """The tag marks test modules that need no GPU but have cases for one."""
        return self.needs != "none" or "gpu" in self.tags

    def matches(self, pattern: re.Pattern[str]) -> bool:
        words = self.name, Path(self.name).name, *self.tags
        return any(map(pattern.search, words))

    def shard(self, count: int) -> int:
        """From the name alone, so that filters and new targets move no target to another shard."""
        return zlib.crc32(self.name.encode()) % count


def load(root: Path) -> list[Target]:
    try:
        tables = toml.loads((root / MANIFEST).read_text())
    except (OSError, ValueError) as error:
        raise UsageError(f"{MANIFEST}: {error}") from None
    for folder, table in tables.items():
        if folder not in SOURCES or not isinstance(table, dict):
            raise UsageError(f"{MANIFEST}: {folder!r} is not one of the tables tests and examples")
    targets = []
    for folder, pattern in SOURCES.items():
        entries, paths = tables.get(folder, {}), (root / folder).rglob(pattern)
        found = {path.relative_to(root / folder).with_suffix("").as_posix() for path in paths}
        if unlisted := sorted(found - entries.keys()):
            raise UsageError(f"{MANIFEST} has no entry for {folder}/{unlisted[0]}.py")
        if missing := sorted(entries.keys() - found):
            raise UsageError(f"{MANIFEST} lists {folder}/{missing[0]}.py, which does not exist")
        targets += [_parse(f"{folder}/{stem}", entries[stem]) for stem in sorted(found)]
    return targets


def _parse(name: str, entry: Any) -> Target:
    def require(condition: object, rule: str) -> None:
        if not condition:
            raise UsageError(f"{MANIFEST}: the entry for {name} is malformed: {rule}")

    keys = {"size", "tags", "needs"}
    require(isinstance(entry, dict) and entry.keys() == keys, "it takes size, tags and needs")
    size, tags, needs = entry["size"], entry["tags"], entry["needs"]
    require(size in list(TIME_LIMITS), f"size is one of {', '.join(TIME_LIMITS)}")
    require(isinstance(tags, list) and all(isinstance(t, str) for t in tags), "tags are strings")
    require(re.fullmatch(r"none|[>=]=\d+\.\d", str(needs)), "needs is like none, >=8.0 or ==9.0")
    return Target(name, size, tuple(tags), needs)


def select(targets: list[Target], only: str | None, skip: str | None) -> list[Target]:
    """Raises if a filter leaves nothing, or `only` matches nothing."""
    for pattern, keep in ((only, True), (skip, False)):
        if pattern is None:
            continue
        try:
            compiled = re.compile(pattern)
        except re.error as error:
            raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
        targets = [target for target in targets if target.matches(compiled) == keep]
        if not targets:
            raise UsageError(f"the filter {pattern!r} leaves no target: see --list")
    return targets
