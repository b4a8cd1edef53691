"""Compile cuda/kernels/*.cu to one cubin per architecture, or emit the stub if nvcc is absent.

The package build calls this, so it uses the standard library alone. Each kernel file names its
targets in a line such as `// Architectures: sm_80 sm_90`. A file with a line such as
`// Needs: CUDA 12.5` is left out by an older nvcc.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUB = ROOT / "stubs" / "stub.ptx"
FLAGS = ["--cubin", "-O3", "-std=c++17", "--Werror=all-warnings", "-I."]
OPTIONAL_ARCHITECTURES = ("sm_100", "sm_120")
OLDEST_NVCC = 12, 0
# ptxas reports a loss of half the speed as mere information: C7510, C7515 and their kind.
SERIALIZED_WGMMA = re.compile(r"^.*wgmma.* serialized.*$", re.MULTILINE)


class BuildError(Exception):
    """The kernels cannot be built. Never a reason to emit the stub."""


def find_nvcc() -> str | None:
    """The compiler to use, or None when there is none or the stub was asked for."""
    if named := os.environ.get("F2CORE_NVCC"):
        return None if named == "none" else named
    homes = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))]
    # pip's isolated build hides the installed packages from sys.path, but not from sys.prefix.
    wheels = [
        *Path(sys.prefix).glob("lib/python*/site-packages/nvidia/cu[0-9]*"),
        *(home for entry in sys.path for home in Path(entry).glob("nvidia/cu[0-9]*")),
    ]
    folders = [
        *map(Path, os.get_exec_path()),
        *(home / "bin" for home in [*homes, *wheels, Path("/usr/local/cuda")]),
    ]
    # Not shutil.which: an nvcc that cannot be started is there, and must fail the build.
    return next((str(f / "nvcc") for f in folders if os.path.lexists(f / "nvcc")), None)


def run_nvcc(nvcc: str, arguments: list[str], folder: Path) -> str:
    program = os.path.abspath(nvcc) if os.sep in nvcc else nvcc
    try:
        done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"cannot start {nvcc}: {error}") from error
    if done.returncode:
        raise BuildError(f"{nvcc} {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def nvcc_version(nvcc: str) -> tuple[int, int]:
    found = re.search(r"release (\d+)\.(\d+)", run_nvcc(nvcc, ["--version"], ROOT))
    if found is None:
        raise BuildError(f"{nvcc} --version names no release")
    return int(found[1]), int(found[2])


def oldest_nvcc(source: Path) -> tuple[int, int]:
    line = re.search(r"^// Needs: CUDA (\d+)\.(\d+)$", source.read_text(), re.MULTILINE)
    return (int(line[1]), int(line[2])) if line else OLDEST_NVCC


def architectures(source: Path) -> list[str]:
    line = re.search(r"^// Architectures:((?: sm_\d+a?)+)$", source.read_text(), re.MULTILINE)
    if line is None:
        raise BuildError(f"{source} has no line like '// Architectures: sm_80 sm_90'")
    return line[1].split()


def compile_kernels(
    nvcc: str, sources: Path, output: Path, *, report: bool, only: list[str] | None = None
) -> set[Path]:
    """Bring every cubin up to date, and return the files that belong in `output`."""
    if (version := nvcc_version(nvcc)) < OLDEST_NVCC:
        wording = "{} is from CUDA {}.{}, and the kernels need {}.{} or later"
        raise BuildError(wording.format(nvcc, *version, *OLDEST_NVCC))
    shared_inputs = hashlib.sha256(repr((run_nvcc(nvcc, ["--version"], sources), FLAGS)).encode())
    for header in sorted([*sources.rglob("*.cuh"), *sources.rglob("*.h")]):
        shared_inputs.update(header.read_bytes())

    def compile_one(source: Path, architecture: str) -> tuple[Path, Path]:
        cubin = output / f"{source.stem}.{architecture}.cubin"
        stamp = cubin.with_suffix(".inputs")
        inputs = hashlib.sha256(shared_inputs.digest() + source.read_bytes()).hexdigest()
        if report or not (cubin.exists() and stamp.exists() and stamp.read_text() == inputs):
            stamp.unlink(missing_ok=True)
            target = f"-gencode=arch={architecture.replace('sm', 'compute')},code={architecture}"
            extra = ["--resource-usage"] if report else []
            # A relative source path keeps the checkout's location out of the cubin.
            arguments = [*FLAGS, *extra, target, str(source.relative_to(sources)), "-o", str(cubin)]
            messages = run_nvcc(nvcc, arguments, sources)
            if serialized := SERIALIZED_WGMMA.findall(messages):
                cubin.unlink()
                raise BuildError("\n".join([f"{cubin.name} would be slow:", *serialized]))
            print(f"compiled {cubin.name}\n{messages}", end="")
            stamp.write_text(inputs)
        return cubin, stamp

    needs = {source: oldest_nvcc(source) for source in sorted(sources.glob("kernels/*.cu"))}
    left_out = {source.stem: oldest for source, oldest in needs.items() if oldest > version}
    jobs = [(s, a) for s in needs if s.stem not in left_out for a in architectures(s)]
    # Blackwell came with CUDA 12.8. An older nvcc builds the rest, and those cards get the CPU.
    known = run_nvcc(nvcc, ["--list-gpu-code"], sources).split()
    jobs = [(s, a) for s, a in jobs if a in known or a not in OPTIONAL_ARCHITECTURES]
    jobs = [(s, a) for s, a in jobs if only is None or a in only]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = {path for paths in pool.map(lambda job: compile_one(*job), jobs) for path in paths}
    # With this the library can say why a kernel is missing, or that the driver is too old.
    (output / "build.json").write_text(json.dumps({"nvcc": version, "left_out": left_out}))
    return built | {output / "build.json"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder that this script owns")
    parser.add_argument("--sources", type=Path, default=ROOT / "cuda")
    parser.add_argument("--report", action="store_true", help="print registers and spills")
    parser.add_argument("--only", nargs="+", metavar="sm_XY", help="build these architectures")
    options = parser.parse_args()
    output: Path = options.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    try:
        if nvcc := find_nvcc():
            sources, only = options.sources.resolve(), options.only
            wanted = compile_kernels(nvcc, sources, output, report=options.report, only=only)
        else:
            print("no nvcc: emitting the stub, so this build runs on the CPU only")
            wanted = {Path(shutil.copyfile(STUB, output / STUB.name))}
    except BuildError as error:
        print(f"error: {error}\nSet F2CORE_NVCC=none to build for the CPU only.", file=sys.stderr)
        return 1
    for leftover in set(output.iterdir()) - wanted:
        if leftover.suffix in (".cubin", ".inputs", ".json", ".ptx"):
            leftover.unlink()
    return 0


if __name__ == "__main__":
    sys.exit(main())
