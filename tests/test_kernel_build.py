"""The kernel build script: the stub only where nvcc is absent, and never to hide a failure."""

import sys

import pytest

from ci import build_kernels

needs_nvcc = pytest.mark.skipif(not build_kernels.find_nvcc(), reason="nvcc is not installed")


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    def build(body='extern "C" __global__ void nothing() {}', targets="sm_80 sm_90a"):
        (tmp_path / "kernels").mkdir(exist_ok=True)
        (tmp_path / "kernels" / "tiny.cu").write_text(f"// Architectures: {targets}\n{body}\n")
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "out"), "--sources", str(tmp_path)])
        status = build_kernels.main()
        files = sorted(p.name for p in (tmp_path / "out").iterdir() if p.suffix != ".inputs")
        return status, files, "".join(capsys.readouterr())

    return build


@needs_nvcc
def test_cubins_are_built_once_and_replaced_by_the_stub_on_request(build, monkeypatch):
    assert build()[:2] == (0, ["tiny.sm_80.cubin", "tiny.sm_90a.cubin"])
    assert "compiled" not in build()[2]
    monkeypatch.setenv("F2CORE_NVCC", "none")
    assert build()[:2] == (0, ["stub.ptx"])


@needs_nvcc
@pytest.mark.parametrize(
    ("fault", "cause"), [({"body": "not C++"}, "tiny.cu"), ({"targets": ""}, "Architectures")]
)
def test_a_bad_source_fails_the_build(build, fault, cause):
    status, files, output = build(**fault)
    assert (status, files) == (1, [])
    assert cause in output


@pytest.mark.parametrize("named", [True, False])
def test_an_nvcc_that_cannot_start_fails_the_build(build, tmp_path, monkeypatch, named):
    (tmp_path / "nvcc").write_text("no program")
    monkeypatch.setenv("F2CORE_NVCC", str(tmp_path / "nvcc") if named else "")
    monkeypatch.setenv("PATH", str(tmp_path))
    status, files, output = build()
    assert (status, files) == (1, [])
    assert "cannot start" in output


def test_no_nvcc_anywhere_gives_the_stub(build, monkeypatch):
    monkeypatch.delenv("F2CORE_NVCC", raising=False)
    monkeypatch.setattr(build_kernels.os.path, "lexists", lambda path: False)
    assert build()[:2] == (0, ["stub.ptx"])
