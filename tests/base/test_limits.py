"""Memory limits and CPU quotas, in made-up trees of control groups."""

import sys

import pytest

from f2core.base import limits
from support import run_python

GIB = 1 << 30
NO_LIMIT_IN_VERSION_1 = 9223372036854771712


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def build(memberships, mounts, files):
        """`mounts` holds (the group shown, the folder, the version 1 controllers or None)."""
        lines = ["20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw"]
        for shown, folder, controllers in mounts:
            kind = f"cgroup cgroup rw,{controllers}" if controllers else "cgroup2 cgroup2 rw"
            lines.append(f"30 20 0:26 {shown} {tmp_path / folder} rw shared:4 master:2 - {kind}")
        tree = {**files, "cgroup": "\n".join(memberships), "mountinfo": "\n".join(lines)}
        for name, text in tree.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(limits, "PROCESS", tmp_path)
        return limits.memory_limit(), limits.cpu_limit()

    return build


def test_a_slurm_job_under_version_1(machine):
    job, step = "slurm/uid_7/job_42", "slurm/uid_7/job_42/step_0"
    memberships = [f"9:memory:/{step}", f"4:cpu,cpuacct:/{step}", "3:cpuset:/other", "0::/"]
    mounts = [("/", "mem", "memory"), ("/", "cpu", "cpu,cpuacct"), ("/", "set", "cpuset")]
    files = {
        f"mem/{step}/memory.limit_in_bytes": NO_LIMIT_IN_VERSION_1,
        f"mem/{job}/memory.limit_in_bytes": 3 * GIB,
        "mem/slurm/memory.limit_in_bytes": 200 * GIB,
        "mem/slurm/uid_7/job_43/memory.limit_in_bytes": GIB,
        f"cpu/{step}/cpu.cfs_quota_us": -1,
        f"cpu/{step}/cpu.cfs_period_us": 100000,
        f"cpu/{job}/cpu.cfs_quota_us": 125000,
        f"cpu/{job}/cpu.cfs_period_us": 50000,
        "set/other/cpu.cfs_quota_us": 1,
        "set/other/cpu.cfs_period_us": 1,
    }
    assert machine(memberships, mounts, files) == (3 * GIB, 3)


@pytest.mark.parametrize("strictest", ["", "pods", "pods/web"])
def test_the_least_limit_counts_under_version_2(machine, strictest):
    files = {"v2/pods/web/app/memory.max": "max", "v2/pods/web/app/cpu.max": "max 100000"}
    for group in ("", "pods", "pods/web"):
        files[f"v2/{group}/memory.max"] = GIB if group == strictest else 8 * GIB
        files[f"v2/{group}/cpu.max"] = "50000 100000" if group == strictest else "800000 100000"
    assert machine(["0::/pods/web/app"], [("/", "v2", None)], files) == (GIB, 1)


@pytest.mark.parametrize(
    ("group", "expected"), [("/docker/ab", 2 * GIB), ("/docker/ab/in", GIB), ("/", 2 * GIB)]
)
def test_a_container_sees_its_own_group_as_the_root(machine, group, expected):
    files = {"mem/memory.limit_in_bytes": 2 * GIB, "mem/in/memory.limit_in_bytes": GIB}
    found = machine([f"5:memory:{group}"], [("/docker/ab", "mem", "memory")], files)
    assert found == (expected, None)


def test_a_system_without_control_groups_has_no_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PROCESS", tmp_path)
    assert (limits.memory_limit(), limits.cpu_limit()) == (None, None)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_the_library_keeps_within_both_limits(machine, tmp_path):
    files = {"v2/job/memory.max": GIB, "v2/job/cpu.max": "100000 100000"}
    machine(["0::/job/step"], [("/", "v2", None)], files)
    program = f"""
        import pathlib, sys
        read = pathlib.Path.read_text
        def redirected(path, **options):
            inside = str(path).startswith("/proc/self/")
            return read(pathlib.Path({str(tmp_path)!r}, path.name) if inside else path, **options)
        pathlib.Path.read_text = redirected
        import f2core
        try:
            f2core.Matrix.zeros(2**17, 2**17)
        except MemoryError as error:
            print(str(error).split()[-1], f2core.backends.cpu.thread_count())
    """
    assert run_python(program, F2CORE_NUM_THREADS="") == f"{GIB} 1"
