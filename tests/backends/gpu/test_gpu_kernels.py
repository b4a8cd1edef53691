"""Each product kernel under each kind of plan, and Strassen at every depth, at small sizes."""

import gc
import logging

import numpy as np
import pytest

import f2core
from f2core import Matrix
from f2core.backends import gpu
from f2core.backends.gpu.plan import strassen_planner
from f2core.backends.gpu.plan.product_planner import ProductPlan
from f2core.base import settings
from f2core.cli.bench.checks import is_resident_product
from kernel_names import MMA_KERNELS, NARROW, PAIRED, SHALLOW, SINGLE
from support import assert_holds, bits, product

pytestmark = pytest.mark.gpu


@pytest.fixture
def gpu_device():
    return gpu.get(0).device


@pytest.fixture(params=["wgmma", "mma"])
def family(request, gpu_device):
    if request.param == "wgmma" and SINGLE not in gpu_device.records:
        pytest.skip("this card has no wgmma")
    with settings.override(gpu_kernel=request.param):
        yield


@pytest.fixture
def strassen_log(monkeypatch, caplog):
    """Lowers the cut-off, and gives what Strassen has logged."""
    monkeypatch.setattr(strassen_planner, "SMALLEST_LEAF", 256)
    with caplog.at_level(logging.DEBUG, "f2core"):
        yield lambda: [line for line in caplog.messages if "Strassen" in line]


@pytest.mark.parametrize("kernel", [SINGLE, PAIRED, SHALLOW, NARROW, *MMA_KERNELS])
@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (333, 961, 65), (1001, 7000, 1283), (3001, 100, 2900)]
)
def test_every_kernel_and_plan(gpu_device, monkeypatch, kernel, slices, shape):
    if kernel not in gpu_device.records:
        pytest.skip("this card has no wgmma")
    rows, depth, cols = shape
    steps = -(-depth // (slices * gpu_device.records[kernel].tile_depth))
    if kernel == SHALLOW:
        steps, slices = 1, -(-depth // gpu_device.records[kernel].tile_depth)
    # So few blocks that each takes several tasks.
    monkeypatch.setattr(
        gpu_device.products, "plan", lambda *_: ProductPlan(kernel, 6, steps, slices, 3)
    )
    a, b, c = bits(rows, depth), bits(depth, cols), bits(rows, cols, 1)
    for accumulate in (False, True):
        out = f2core.matmul(a, b, out=Matrix(c, device="cuda"), accumulate=accumulate)
        assert_holds(out, product(a, b) ^ c * accumulate)


@pytest.mark.parametrize("kernel", [SINGLE, NARROW, *MMA_KERNELS])
@pytest.mark.parametrize("depth", [64512, 65536, 65537])
def test_counts_at_the_edge_of_sixteen_bits(gpu_device, monkeypatch, kernel, depth):
    if kernel not in gpu_device.records:
        pytest.skip("this card has no wgmma")
    steps = -(-depth // gpu_device.records[kernel].tile_depth)
    monkeypatch.setattr(gpu_device.products, "plan", lambda *_: ProductPlan(kernel, 1, steps, 1, 1))
    a, b = np.ones((9, depth), np.uint8), np.ones((depth, 70), np.uint8)
    a[1:, 5], b[7, 8::3] = bits(1, 8)[0], 0
    assert_holds(Matrix(a, device="cuda") @ Matrix(b, device="cuda"), product(a, b))


@pytest.mark.parametrize(
    ("shape", "levels"),
    [
        ((512, 2048, 768), 1),
        ((512, 2048, 1024), 1),
        ((701, 2111, 1025), 1),
        ((1024, 4096, 2048), 2),
        ((2047, 4097, 1100), 2),
        ((2048, 8192, 2048), 3),
        ((2500, 8300, 2305), 3),
    ],
)
def test_every_strassen_depth(family, strassen_log, shape, levels):
    rows, depth, cols = shape
    a, b, c = bits(rows, depth), bits(depth, cols), bits(rows, cols, 1)
    left, expected = Matrix(a, device="cuda"), product(a, b)
    for right in (Matrix(b, device="cuda"), Matrix(np.ascontiguousarray(b.T), device="cuda").T):
        for accumulate in (False, True):
            out = f2core.matmul(left, right, out=Matrix(c, device="cuda"), accumulate=accumulate)
            assert_holds(out, expected ^ c * accumulate)
    assert [f" {levels} Strassen levels" in line for line in strassen_log()] == [True] * 4


@pytest.mark.parametrize("is_transposed", [False, True])
def test_short_memory_costs_levels_and_not_the_product(gpu_device, strassen_log, is_transposed):
    a, b = bits(2100, 8300), bits(8300, 2305)
    left, out = Matrix(a, device="cuda"), Matrix.zeros(2100, 2305, device="cuda")
    right = Matrix(np.asfortranarray(b) if is_transposed else b, device="cuda")
    for spare in (3_000_000, 1_500_000, *[0] * is_transposed):
        gc.collect()
        out[:, :] = 1
        with f2core.config(device_memory=gpu_device.pool.used_bytes() + spare):
            f2core.matmul(left, right, out=out)
        assert_holds(out, product(a, b))
    assert len(strassen_log()) == 2
    assert not any("3 Strassen" in line for line in strassen_log())


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "shape",
    [(32768, 32768, 32768), (50_001, 49_999, 50_003), (100_001, 70_000, 3), (300, 2**21, 500)],
)
@pytest.mark.real_gpu
def test_large_products(family, shape):
    rows, depth, cols = shape
    a, b = (
        Matrix.random(rows, depth, 1, device="cuda"),
        Matrix.random(depth, cols, 2, device="cuda"),
    )
    c = a @ b
    assert is_resident_product(c, a, b)
    c[-1, -1] ^= 1
    assert not is_resident_product(c, a, b)
