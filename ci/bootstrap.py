"""Build f2core from this checkout, then run Python with the remaining arguments.

    bootstrap.py PURPOSE ARGUMENT...

PURPOSE is `run`, `test` or `lint`, and decides which packages are needed. For `test`, the current
Python serves if it has them all, and the build goes to build/site, so nothing is downloaded and
that Python is not changed. Otherwise everything goes into .venv. Uses the standard library alone.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("f2core needs Python 3.11 or later: name one in the variable PYTHON")

import ctypes.util
import fcntl
import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from ci.build_kernels import find_nvcc  # noqa: E402

VENV, BUILD, LOCK = ROOT / ".venv", ROOT / "build", ROOT / "ci" / "constraints.txt"
GROUPS = {"run": ["build"], "test": ["build", "test"], "lint": ["build", "test", "lint", "peers"]}
NVCC_WHEELS = "cuda-toolkit[nvcc,cccl]==13.0.*"
BUILD_INPUTS = ["f2core/**/*", "cuda/**/*", "stubs/*", "ci/build_kernels.py", "*.txt", "*.toml"]
BUILD_VARIABLES = ["F2CORE_NVCC", "CXX", "CXXFLAGS", "CMAKE_ARGS"]


def requirements(purpose: str) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [item for name in GROUPS[purpose] for item in project["dependency-groups"][name]]
    return [*project["project"]["dependencies"], *groups]


def has_nvidia_driver() -> bool:
    return os.path.exists("/dev/nvidiactl") or ctypes.util.find_library("cuda") is not None


def is_met(requirement: str) -> bool:
    name, oldest = re.match(r"([\w-]+)(?:>=([\d.]+))?", requirement).groups()  # type: ignore[union-attr]
    if name in ("tomli", "dask", "distributed"):  # tomllib stands in; the cluster tests skip
        return True
    if name in ("cmake", "ninja") and shutil.which(name):
        return True
    if name == "cuda-python":  # of its parts only this one is imported, and only with a driver
        if not has_nvidia_driver() or os.environ.get("F2CORE_NVCC") == "none":
            return True
        name = "cuda-bindings"
    try:
        return release(importlib.metadata.version(name)) >= release(oldest or "0")
    except importlib.metadata.PackageNotFoundError:
        return False


def release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def wants_nvcc_wheels(purpose: str) -> bool:
    """Kernels are worth a download where they can run, and in CI, which compiles them."""
    wanted = purpose == "lint" or has_nvidia_driver()
    return wanted and "F2CORE_NVCC" not in os.environ and find_nvcc() is None


def run_step(message: str, *command: str | Path) -> None:
    print(f"{message}...", file=sys.stderr, flush=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\nfailed: {message}")


def pip_install(message: str, *arguments: str | Path) -> None:
    run_step(message, sys.executable, "-m", "pip", "install", *arguments)


def is_current(stamp: Path, state: str) -> bool:
    return stamp.exists() and stamp.read_text() == state


def fill_venv(purpose: str) -> None:
    wanted = [*requirements(purpose), *([NVCC_WHEELS] if wants_nvcc_wheels(purpose) else [])]
    stamp, state = VENV / f"f2core-{purpose}.stamp", repr(wanted) + LOCK.read_text()
    if not is_current(stamp, state):
        options = ["--no-compile", "--constraint", str(LOCK)]  # few of their modules are ever used
        pip_install("installing dependencies into .venv", *options, *wanted)
        stamp.write_text(state)


def build_state() -> str:
    """A digest of everything that the installed package depends on."""
    variables = [os.environ.get(name) for name in BUILD_VARIABLES]
    digest = hashlib.sha256(repr((sys.executable, sys.version, find_nvcc(), variables)).encode())
    for path in sorted(path for pattern in BUILD_INPUTS for path in ROOT.glob(pattern)):
        if path.is_file() and path.suffix != ".pyc":
            digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()


def build_folder() -> Path:
    """CMake remembers the compiler and its flags, so each choice has a folder of its own."""
    choice = repr([sys.prefix, *(os.environ.get(name) for name in BUILD_VARIABLES[1:])])
    return BUILD / f"cmake-{hashlib.sha256(choice.encode()).hexdigest()[:8]}"


def install(site: Path | None) -> None:
    """Build into `site`, or as an editable install of the current environment."""
    stamp, state = (site or VENV) / "f2core-build.stamp", build_state()
    if is_current(stamp, state):
        return
    stamp.unlink(missing_ok=True)
    if site:
        shutil.rmtree(site, ignore_errors=True)
    options = ["--no-build-isolation", "--no-deps", f"--config-settings=build-dir={build_folder()}"]
    where = ["--target", str(site)] if site else ["--editable"]
    pip_install("building f2core", *options, *where, ROOT)
    stamp.write_text(state)


def main() -> None:
    purpose, *arguments = sys.argv[1:]
    in_venv = Path(sys.prefix).resolve() == VENV.resolve()
    BUILD.mkdir(exist_ok=True)
    # Shards may start side by side. The lock ends with the exec.
    with open(BUILD / "bootstrap.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ready = purpose == "test" and all(map(is_met, ["pip", *requirements(purpose)]))
        if not in_venv and (not ready or wants_nvcc_wheels(purpose)):
            if not (VENV / "bin" / "pip").exists():
                run_step("making .venv", sys.executable, "-m", "venv", VENV)
            python = str(VENV / "bin" / "python")
            os.execv(python, [python, __file__, *sys.argv[1:]])
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        site = None if in_venv else BUILD / "site"
        if in_venv:
            fill_venv(purpose)
        install(site)
    # The build comes first, since the source folder beside `ci` has no extension.
    paths = [site, ROOT, os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(str(p) for p in paths if p), PYTHONSAFEPATH="1")
    os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    main()
