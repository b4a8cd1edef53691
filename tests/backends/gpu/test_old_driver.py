"""The driver module and the set-up, against a stand-in for the driver of CUDA 12.0."""

import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sandbox import ROOT
from support import run_python

pytest.importorskip("cuda.bindings")
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("c++"), reason="needs Linux and a C++ compiler"
)
OLDEST = 12000


@pytest.fixture(scope="module")
def old_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    flags = ["-shared", "-fPIC", f"-DDRIVER_VERSION={OLDEST}", "-Wl,-soname,libcuda.so.1"]
    source = ROOT / "tests/backends/gpu/old_driver.cpp"
    subprocess.run(["c++", *flags, source, "-o", folder / "libcuda.so.1"], check=True)
    # Once it is loaded, it serves everyone who asks for that name.
    return f"import ctypes; ctypes.CDLL({str(folder / 'libcuda.so.1')!r})\n"


def test_every_call_is_one_that_the_oldest_driver_has(old_driver):
    output = run_python(
        old_driver + "from f2core.backends.gpu.runtime import driver; driver.initialize()"
    )
    asked = re.findall(r"asked (\w+) (\d+)", output)
    offered = {name for name, version in asked if int(version) <= OLDEST}
    used = set(
        re.findall(
            r"\bcu\.(cu[A-Z]\w+)", (ROOT / "f2core/backends/gpu/runtime/driver.py").read_text()
        )
    )
    assert len(used) > 30
    assert not used - offered


def test_timing_ordering_and_tensor_maps_work_on_it(old_driver):
    program = """from f2core.backends.gpu.runtime import driver
driver.initialize()
driver.wait_for_context()
driver.prompt_implicit_wait()
maps = [driver.swizzled_byte_map(256 * i, (128, 8, 128, 128, 8)) for i in range(1, 50)]
print(driver.version(), driver.seconds_between(500, 2000))"""
    assert run_python(old_driver + program).splitlines()[-1] == "(12, 0) 1.5"


@pytest.mark.parametrize(("status", "calls"), [(0, ["free 64"]), (2, ["synchronize"])])
def test_a_full_card_can_still_be_waited_for(monkeypatch, status, calls):
    from f2core.backends.gpu.runtime import driver

    made = []
    bindings = SimpleNamespace(
        cuMemAlloc=lambda size: (status, 64),
        cuMemFree=lambda address: (made.append(f"free {address}"),),
        cuCtxSynchronize=lambda: (made.append("synchronize"),),
    )
    monkeypatch.setattr(driver, "cu", bindings)
    driver.prompt_implicit_wait()
    driver.wait_for_context()
    assert made == [*calls, "synchronize"]


def test_a_blocking_streams_capture_ties_up_the_legacy_stream(monkeypatch):
    from f2core.backends.gpu.runtime import driver

    implicit = driver.cu.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
    monkeypatch.setattr(driver.cu, "cuStreamIsCapturing", lambda stream: (implicit, None))
    assert driver.is_capturing(1)


def test_the_set_up_reads_its_version_and_its_cards(old_driver):
    program = f"import sys; sys.path.append({str(ROOT)!r}); from ci import toolkit\n"
    output = run_python(old_driver + program + "print(tuple(toolkit.find_driver()))")
    assert output == "((12, 0), [(12, 0)])"
