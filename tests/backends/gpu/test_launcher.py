"""What launcher.cpp hands to the driver, whose functions are Python callbacks here."""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, c_int, c_uint32, c_uint64, c_void_p, string_at
from types import SimpleNamespace

import pytest

from f2core.backends.gpu.runtime import _launcher
from f2core.backends.gpu.runtime.arguments import Blank

OVERLAP, CLUSTER, POLICY = 6, 4, 5  # CUlaunchAttributeID
LAYOUT = 200, 7, 256, 128, 8
ARGUMENTS = 0, (0, 3, 5, -20, 4), None, -9, 1.5
BLANKS = [Blank(0, 2, 16, None), Blank(1, 0, -32, None), Blank(2, 1, 64, LAYOUT)]


@pytest.fixture
def driver():
    seen = SimpleNamespace(contexts=0, launches=[], map_status=0)

    @CFUNCTYPE(c_int, c_void_p)
    def push(context):
        seen.contexts += 1
        return 0

    @CFUNCTYPE(c_int, c_void_p)
    def pop(context):
        seen.contexts -= 1
        return 0

    @CFUNCTYPE(c_int, c_void_p, c_int, c_int, c_uint64, *[POINTER(c_uint64)] * 2, POINTER(c_uint32))
    def encode(target, kind, rank, address, sides, pitch, box):
        fields = struct.pack("6Q", address, *sides[:2], pitch[0], *box[:2])
        ctypes.memmove(target, fields, len(fields))
        return seen.map_status

    @CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_void_p))
    def launch(config, function, places):
        blocks, *_, stream, attributes, count = struct.unpack("7IQQI", string_at(config, 52))
        options = dict(
            struct.unpack("i4xi", string_at(attributes + 72 * i, 12)) for i in range(count)
        )
        values = [
            struct.unpack(form, string_at(place, struct.calcsize(form)))
            for form, place in zip(("Q", "5q", "6Q", "i", "f"), places[:5], strict=True)
        ]
        seen.launches.append((seen.contexts, stream, blocks, options, values))
        return 0

    seen.callbacks = push, launch, pop, encode
    *calls, encoder = (ctypes.cast(callback, c_void_p).value for callback in seen.callbacks)
    kernel = _launcher.Launcher(*calls, 1, 2, "PFTif", 128, 0, OVERLAP)
    seen.prepare = lambda *rest: _launcher.PreparedLaunch(kernel, encoder, 12, *rest).launch
    return seen


@pytest.mark.parametrize(
    ("cluster", "options"), [(1, {OVERLAP: 1}), (3, {OVERLAP: 1, CLUSTER: 3, POLICY: 2})]
)
def test_each_launch_gets_its_own_addresses(driver, cluster, options):
    launch = driver.prepare(cluster, ARGUMENTS, BLANKS)
    for stream, (a, b, c) in (77, (1000, 2**47, 3000)), (1, (5000, 6000, 2**40)):
        assert launch(stream, (a, b, c)) == 0
        values = [(c + 16,), (a - 32, 3, 5, -20, 4), (b + 64, *LAYOUT), (-9,), (1.5,)]
        assert driver.launches.pop() == (1, stream, 12, options, values)
    assert driver.contexts == 0


def test_a_refused_tensor_map_launches_nothing(driver):
    driver.map_status = 201
    assert driver.prepare(1, ARGUMENTS, BLANKS)(1, (1000, 2000, 3000)) == 201
    assert (driver.launches, driver.contexts) == ([], 0)


def test_missing_arguments_and_addresses_are_refused(driver):
    with pytest.raises(TypeError, match="takes 5 arguments"):
        driver.prepare(1, ARGUMENTS[:4], BLANKS)
    with pytest.raises(TypeError, match="argument 2"):
        driver.prepare(1, ARGUMENTS, BLANKS[:2])
    with pytest.raises(TypeError, match="address 2"):
        driver.prepare(1, ARGUMENTS, BLANKS)(1, (1000, 2000))
    assert driver.launches == []
