"""The harness catches a real out-of-bounds kernel, which passes without the sanitizer."""

import shutil

import pytest

from ci import build_kernels
from ci.harness.sanitizer import find_sanitizer
from f2core.backends import gpu
from sandbox import ROOT, Sandbox

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not find_sanitizer(), reason="compute-sanitizer is not installed"),
    pytest.mark.skipif(not build_kernels.find_nvcc(), reason="nvcc is not installed"),
]


def test_memcheck_catches_an_overrun(tmp_path):
    sources = shutil.copytree(ROOT / "tests/project/faulty", tmp_path / "faulty")
    build_kernels.compile_kernels(build_kernels.find_nvcc(), sources, tmp_path, report=False)
    major = gpu.get(0).device.facts.capability[0]
    cubin = str(tmp_path / f"overrun.sm_{major}0.cubin")
    sandbox = Sandbox(tmp_path)
    sandbox.add("overrun", (sources / "overrun.py").read_text(), needs=">=8.0")
    assert sandbox.run("--require-gpu", OVERRUN_CUBIN=cubin)[:2] == (0, {"overrun": "PASS"})
    status, statuses, output = sandbox.run("--memcheck", OVERRUN_CUBIN=cubin)
    assert (status, statuses) == (1, {"overrun": "FAIL"})
    assert "Invalid __global__ write of size 8" in output
