"""Pickles open in every later release, and on machines without the GPU that made them."""

import base64
import pickle

import numpy as np
import pytest

import f2core
from f2core import Matrix
from support import assert_holds, bits, run_python

# Never regenerate these: they stand for what users have stored.
VERSION_1 = {
    "matrix": (
        "gAJjZjJjb3JlCk1hdHJpeApxACmBcQEoSwFLAktBWAMAAABjcHVxAmNfY29kZWNzCmVuY29kZQpxA1ggAAAABQAA"
        "AAAAAAABAAAAAAAAAAYAAAAAAAAAAAAAAAAAAABxBFgGAAAAbGF0aW4xcQWGcQZScQd0cQhiLg=="
    ),
    "on cuda:99": (
        "gAJjZjJjb3JlCk1hdHJpeApxACmBcQEoSwFLAktBWAcAAABjdWRhOjk5cQJjX2NvZGVjcwplbmNvZGUKcQNYIAAA"
        "AAUAAAAAAAAAAQAAAAAAAAAGAAAAAAAAAAAAAAAAAAAAcQRYBgAAAGxhdGluMXEFhnEGUnEHdHEIYi4="
    ),
    "factorization": (
        "gASVGAEAAAAAAACMCWZ1bmN0b29sc5SMB3BhcnRpYWyUk5SMBmYyY29yZZSMBmZhY3RvcpSTlIWUUpQoaAUpfZSM"
        "DGNvbHVtbl9vcmRlcpRdlChLQEs/Sz5LPUs8SztLOks5SzhLN0s2SzVLNEszSzJLMUswSy9LLkstSyxLK0sqSylL"
        "KEsnSyZLJUskSyNLIkshSyBLH0seSx1LHEsbSxpLGUsYSxdLFksVSxRLE0sSSxFLEEsPSw5LDUsMSwtLCksJSwhL"
        "B0sGSwVLBEsDSwJLAUsAZXNOdJRiaAOMBk1hdHJpeJSTlCmBlChLAUsCS0GMA2NwdZRDIAUAAAAAAAAAAQAAAAAA"
        "AAAGAAAAAAAAAAAAAAAAAAAAlHSUYoWUUpQu"
    ),
}
STORED = [[1, 0, 1, *[0] * 61, 1], [0, 1, 1, *[0] * 62]]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 0), (70, 131)])
def test_round_trip(device, protocol, shape):
    entries = bits(*shape)
    original = Matrix(entries.T, device=device).T
    restored = pickle.loads(pickle.dumps(original, protocol))
    assert restored.device == original.device
    assert_holds(restored, entries)
    restored += original
    assert_holds(original, entries)


def test_version_1_opens():
    assert_holds(pickle.loads(base64.b64decode(VERSION_1["matrix"])), STORED)
    factored = pickle.loads(base64.b64decode(VERSION_1["factorization"]))
    assert factored.pivots.tolist() == [64, 2]


def test_a_missing_gpu_gives_a_host_matrix():
    restored = pickle.loads(base64.b64decode(VERSION_1["on cuda:99"]))
    assert restored.device == "cpu"
    assert_holds(restored, STORED)


@pytest.mark.gpu
@pytest.mark.unsanitized
def test_a_gpu_matrix_opens_where_no_gpu_is_visible():
    stored = pickle.dumps(Matrix(STORED, device="cuda"))
    program = f"import pickle; m = pickle.loads({stored!r}); print(m.device, m.to_ints())"
    assert run_python(program, CUDA_VISIBLE_DEVICES="") == f"cpu {[5 + 2**64, 6]}"


def test_out_of_band_buffers_are_neither_copied_nor_changed():
    matrix, buffers = Matrix(bits(9, 200)), []
    stream = pickle.dumps(matrix, 5, buffer_callback=buffers.append)
    assert np.shares_memory(np.frombuffer(buffers[0], np.uint8), matrix.to_limbs())
    matrix[:, :] = 1
    assert_holds(pickle.loads(stream, buffers=buffers), bits(9, 200))


def test_no_private_name_is_stored():
    for value in (Matrix(STORED), f2core.factor(STORED), f2core.SingularMatrixError("x")):
        assert b"f2core." not in pickle.dumps(value)


@pytest.mark.parametrize(
    ("state", "cause"), [((2, "new"), "version 2.*upgrade"), ((1, 2, 3, "cpu", b"1"), "not a 2x3")]
)
def test_other_states_are_refused(state, cause):
    with pytest.raises(pickle.UnpicklingError, match=cause):
        Matrix.__new__(Matrix).__setstate__(state)
