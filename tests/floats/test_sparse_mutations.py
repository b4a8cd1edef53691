"""The oracle in examples/sparse_mma_ordered_float.py must notice a header that is wrong."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from f2core import floats
from sandbox import ROOT

pytestmark = pytest.mark.gpu

OPERANDS = 'F2CORE_SPARSE_##size("r", {}), F2CORE_SPARSE_##size("r", {})'
MUTATIONS = {
    "swapped A and B": (OPERANDS.format("a", "b"), OPERANDS.format("b", "a")),
    "hard-wired selector": ('"n"(kSelector)', '"n"(0)'),
    "metadata of the next group": ('"r"(metadata)', '"r"(__shfl_xor_sync(~0u, metadata, 4))'),
    "metadata of the next lane": ('"r"(metadata)', '"r"(__shfl_xor_sync(~0u, metadata, 1))'),
    "metadata of the other row": ('"r"(metadata)', '"r"(metadata >> 16 | metadata << 16)'),
}


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_the_oracle_catches_it_in_every_form(tmp_path, mutation):
    header, (right, wrong) = "f2core/sparse_mma.cuh", MUTATIONS[mutation]
    source = Path(floats.get_include(), header).read_text()
    assert source.count(right) == 1
    (tmp_path / "f2core").mkdir()
    (tmp_path / header).write_text(source.replace(right, wrong))

    command = [sys.executable, ROOT / "examples/sparse_mma_ordered_float.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.stdout.startswith("skipping:"):
        pytest.skip(done.stdout)
    verdicts = re.findall(r"selector (\d): (\d+) of", done.stdout)
    assert (done.returncode, len(verdicts)) == (1, 24), done.stderr
    for selector, errors in verdicts:
        assert (errors == "0") == (mutation == "hard-wired selector" and selector == "0")
