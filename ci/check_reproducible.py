#!/usr/bin/env python3
"""Build the current commit in two different folders, and compare the wheels byte for byte."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from ci.bootstrap import build_folder  # noqa: E402

# As users install it. pip clones into a new folder under TMPDIR.
FROM_GIT = [f"git+{ROOT.as_uri()}"]


def from_checkout() -> list[str]:
    """Its build is usually there already, but serves only if nothing differs from the commit."""
    if subprocess.check_output(["git", "status", "--porcelain"], cwd=ROOT):
        return FROM_GIT
    return [f"--config-settings=build-dir={build_folder()}", str(ROOT)]


def build_wheel(folder: Path, source: list[str]) -> Path:
    folder.mkdir(parents=True)
    committed = subprocess.check_output(["git", "log", "-1", "--format=%ct"], cwd=ROOT, text=True)
    options = ["--quiet", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--wheel-dir=dist"]
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", *options, *source],
        cwd=folder,
        env={**os.environ, "SOURCE_DATE_EPOCH": committed.strip(), "TMPDIR": str(folder)},
        check=True,
    )
    return next(folder.glob("dist/*.whl"))


def digests(wheel: Path) -> dict[str, str]:
    """Of the wheel itself, and of each file in it."""
    with zipfile.ZipFile(wheel) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    contents[wheel.name] = wheel.read_bytes()
    return {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        first = digests(build_wheel(Path(scratch, "a"), from_checkout()))
        second = digests(build_wheel(Path(scratch, "b/deeper"), FROM_GIT))
    different = [name for name in first | second if first.get(name) != second.get(name)]
    for name, digest in first.items():
        if name.endswith((".cubin", ".ptx", ".so", ".whl")) and name not in different:
            print(f"identical  {digest[:16]}  {name}")
    for name in different:
        print(f"DIFFERENT  {name}")
    return int(bool(different))


if __name__ == "__main__":
    sys.exit(main())
