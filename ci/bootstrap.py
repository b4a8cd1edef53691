"""Build f2core from this checkout, then run Python with the remaining arguments.

    bootstrap.py PURPOSE ARGUMENT...

PURPOSE is `run`, `test` or `lint`, and decides which packages are needed. For the first two, the
current Python serves if it has them all. The build then goes to `site` in the build folder, so
nothing is downloaded and that Python is not changed. Otherwise everything goes into a virtual
environment. Uses the standard library alone.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("f2core needs Python 3.11 or later: name one in the variable PYTHON")

import ctypes
import fcntl
import functools
import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sysconfig
import time
import tomllib
from pathlib import Path
from typing import IO, NoReturn

ROOT = Path(__file__).resolve().parent.parent
if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    sys.dont_write_bytecode = True  # the checkout may not be ours to write

from ci import folders  # noqa: E402
from ci.build_kernels import BuildError, find_nvcc, nvcc_version  # noqa: E402

STARTED = time.monotonic()
OUTSIDE, BUILD = folders.outside_build_dir(), folders.build_dir()
VENV = OUTSIDE / "venv" if OUTSIDE else ROOT / ".venv"
LOCK = ROOT / "ci" / "constraints.txt"
GROUPS = {"run": ["build"], "test": ["build", "test"], "lint": ["build", "test", "lint", "peers"]}
# NVIDIA publishes no older nvcc as a wheel.
NVCC_WHEELS, NVCC_WHEELS_MAJOR = "cuda-toolkit[nvcc,cccl]==13.0.*", 13
BUILD_INPUTS = ["f2core/**/*", "cuda/**/*", "stubs/*", "ci/build_kernels.py", "*.txt", "*.toml"]
BUILD_VARIABLES = ["F2CORE_NVCC", "CXX", "CXXFLAGS", "CMAKE_ARGS"]
FLAGS_THAT_NEED_NO_BUILD = {"--list", "--help", "-h"}


def requirements(purpose: str) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [item for name in GROUPS[purpose] for item in project["dependency-groups"][name]]
    return [*project["project"]["dependencies"], *groups]


@functools.cache
def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the NVIDIA driver runs, or None where there is no driver."""
    version = ctypes.c_int()
    try:
        status = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return None if status else divmod(version.value // 10, 100)


def is_met(requirement: str) -> bool:
    name, oldest = re.match(r"([\w-]+)(?:>=([\d.]+))?", requirement).groups()  # type: ignore[union-attr]
    # tomllib stands in for tomli, the cluster tests skip, and cuda-python has no code of its own.
    if name in ("tomli", "dask", "distributed", "cuda-python"):
        return True
    if name in ("cmake", "ninja") and shutil.which(name):
        return True
    if name == "cuda-bindings" and (
        driver_version() is None or os.environ.get("F2CORE_NVCC") == "none"
    ):
        return True
    try:
        return release(importlib.metadata.version(name)) >= release(oldest or "0")
    except importlib.metadata.PackageNotFoundError:
        return False


def release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def wants_nvcc_wheels(purpose: str) -> bool:
    """Kernels are worth a download where they can run, and in CI, which compiles them."""
    driver = driver_version()
    wanted = purpose == "lint" if driver is None else driver[0] >= NVCC_WHEELS_MAJOR
    return wanted and "F2CORE_NVCC" not in os.environ and find_nvcc() is None


def advice_on_nvcc() -> str | None:
    """What to install, where the build is about to leave a GPU without kernels that it can run."""
    driver, nvcc = driver_version(), find_nvcc()
    if driver is None or os.environ.get("F2CORE_NVCC") == "none":
        return None
    try:
        if nvcc and nvcc_version(nvcc)[0] <= driver[0]:
            return None
    except BuildError:  # the build reports this in full
        return None
    cuda = "{}.{}".format(*driver)
    return (
        f"f2core will use the CPU: this NVIDIA driver runs CUDA {cuda} at most, so install that "
        f"toolkit (`conda install -c conda-forge cuda-nvcc={cuda}`) and put its nvcc on the PATH"
    )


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
        # Few of their modules are ever used, so Python compiles them on import, if it may.
        lazily = [] if OUTSIDE else ["--no-compile"]
        pip_install(f"installing dependencies into {VENV}", *lazily, "--constraint", LOCK, *wanted)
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
    """CMake remembers the source folder, the compiler and its flags, so each choice has its own."""
    variables = [os.environ.get(name) for name in BUILD_VARIABLES[1:]]
    choice = repr([str(ROOT), sys.prefix, *variables])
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
    pip_install("building f2core", *options, "--disable-pip-version-check", *where, ROOT)
    stamp.write_text(state)


def lock_build_dir() -> IO[str]:
    """Shards may start side by side. The lock ends when the file is closed, or with an exec."""
    try:
        BUILD.mkdir(parents=True, exist_ok=True)
        lock = open(BUILD / "bootstrap.lock", "w")  # noqa: SIM115
    except OSError as error:
        sys.exit(f"cannot build in {BUILD} ({error.strerror}): name a folder in F2CORE_BUILD_DIR")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def become(python: str, *arguments: str) -> NoReturn:
    """Bazel's time limit covers the set-up too, so the next program gets what is left of it."""
    if (limit := os.environ.get("TEST_TIMEOUT", "")).isdecimal():
        os.environ["TEST_TIMEOUT"] = str(max(int(limit) - round(time.monotonic() - STARTED), 0))
    os.execv(python, [python, *arguments])


def set_up(purpose: str) -> Path | None:
    """Build, and return the folder that holds the build, unless the environment itself does."""
    in_venv = Path(sys.prefix).resolve() == VENV.resolve()
    with lock_build_dir():
        ready = purpose != "lint" and all(map(is_met, ["pip", *requirements(purpose)]))
        if not in_venv and (not ready or wants_nvcc_wheels(purpose)):
            if not (VENV / "bin" / "pip").exists():
                run_step(f"making {VENV}", sys.executable, "-m", "venv", VENV)
            become(str(VENV / "bin" / "python"), __file__, *sys.argv[1:])
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if in_venv:
            fill_venv(purpose)
        if advice := advice_on_nvcc():
            print(advice, file=sys.stderr, flush=True)
        site = None if in_venv else BUILD / "site"
        install(site)
    return site


def main() -> None:
    purpose, *arguments = sys.argv[1:]
    if OUTSIDE:
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    only_asks = purpose == "test" and FLAGS_THAT_NEED_NO_BUILD.intersection(arguments)
    site = None if only_asks else set_up(purpose)
    # The build comes first, since the source folder beside `ci` has no extension.
    paths = [site, ROOT, os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(str(p) for p in paths if p), PYTHONSAFEPATH="1")
    become(sys.executable, *arguments)


if __name__ == "__main__":
    main()
