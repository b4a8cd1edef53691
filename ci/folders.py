"""Where the set-up and the smoke test write. Uses the standard library alone."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def outside_build_dir() -> Path | None:
    """The folder that the environment names for the build, which keeps the checkout untouched."""
    if named := os.environ.get("F2CORE_BUILD_DIR"):
        return Path(named).resolve()
    if scratch := os.environ.get("TEST_TMPDIR"):
        return Path(scratch, "f2core-build").resolve()
    return None


def build_dir(root: Path = ROOT) -> Path:
    return outside_build_dir() or root / "build"


def log_dir(root: Path) -> Path:
    """Where the logs of targets stay after a run."""
    bazel = os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR") or os.environ.get("TEST_TMPDIR")
    return (Path(bazel).resolve() if bazel else build_dir(root)) / "smoketest-logs"
