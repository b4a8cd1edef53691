"""sgemm(method="tensor"), against exact integer products and float64."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core.backends import gpu
from f2core.backends.gpu.plan.float_planner import TensorPlan
from f2core.base import settings
from f2core.floats import sgemm

LAYOUTS = [np.ascontiguousarray, np.asfortranarray]
FLOAT32 = np.finfo(np.float32)


def has_the_kernel():
    return "sgemm_tensor" in gpu.get(0).device.records


@pytest.fixture
def in_passes_and_bands(force_plan):
    """Even where the planner would leave a product to the default kernel."""
    if not has_the_kernel():
        pytest.skip("this card has no wgmma")
    plan = TensorPlan("sgemm_tensor", 160, 256, 0)
    force_plan("tensor_sgemm", lambda shape, *_: plan if shape[1] else None)


def integers(rows, cols, seed, most=8):
    values = np.random.default_rng([rows, cols, seed]).integers(-most, most + 1, (rows, cols))
    return values.astype(np.float32)


def normal(rows, cols, seed):
    return np.random.default_rng([rows, cols, seed]).standard_normal((rows, cols), np.float32)


def worst_error(result, a, b):
    """Of any entry, beside the sum of its terms' sizes, so that small rows count too."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    return (abs(result - a @ b) / (abs(a) @ abs(b))).max()


sides = st.integers(0, 70) | st.sampled_from([127, 128, 129, 257, 400, 515])


@pytest.mark.gpu
@given(
    st.tuples(sides, sides, sides),
    st.tuples(*[st.sampled_from(LAYOUTS)] * 3),
    st.sampled_from([0, 1, 0.25]),
)
def test_any_shape_and_layout(in_passes_and_bands, shape, layouts, beta):
    rows, depth, cols = shape
    a, b, c = integers(rows, depth, 1, 1000), integers(depth, cols, 2), integers(rows, cols, 3)
    out = layouts[2](c.copy() if beta else np.full_like(c, np.nan))
    sgemm(layouts[0](a), layouts[1](b), alpha=-1.5, beta=beta, out=out, method="tensor")
    np.testing.assert_array_equal(out, -1.5 * (a.astype(np.int64) @ b.astype(np.int64)) + beta * c)


@pytest.mark.gpu
def test_all_24_bits_of_each_operand_count(in_passes_and_bands):
    a, identity = normal(150, 150, 1), np.eye(150, dtype=np.float32)
    np.testing.assert_array_equal(sgemm(a, identity, method="tensor"), a)
    np.testing.assert_array_equal(sgemm(identity, a, method="tensor"), a)


@pytest.mark.gpu
def test_the_product_of_the_middle_parts_counts(in_passes_and_bands):
    a, b = integers(140, 1, 1, 4095), integers(1, 150, 2, 4095)
    np.testing.assert_array_equal(sgemm(a, b, method="tensor"), a * b)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("left", "right"),
    [(1, 1), (1e37, 1e-37), (1e-41, 1e30), (1e20, 1e-39), (1e-33, 1e5), (1e18, 1e18), (1e-18,) * 2],
)
def test_huge_tiny_and_subnormal_entries_keep_their_accuracy(in_passes_and_bands, left, right):
    a, b = normal(300, 200, 1), normal(200, 270, 2)
    a[140:] *= np.float32(left)
    b *= np.float32(right)
    a[:140] /= np.float32(max(right, 1e-30))
    assert worst_error(sgemm(a, b, method="tensor"), a, b) < 4e-7


@pytest.mark.gpu
def test_the_largest_and_smallest_numbers_come_through(in_passes_and_bands):
    a = np.diag(np.resize([FLOAT32.max, -FLOAT32.max, 1], 300)).astype(np.float32)
    a[200:] = np.sign(a[200:]) * FLOAT32.smallest_subnormal * 3
    np.testing.assert_array_equal(sgemm(a, np.eye(300, dtype=np.float32), method="tensor"), a)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", LAYOUTS)
def test_nan_and_infinity_spread_as_in_numpy(in_passes_and_bands, layout):
    a, b, c = integers(400, 171, 1), integers(171, 390, 2), integers(400, 390, 3)
    a[399, 170], a[5, 0], b[170, 130], b[3, 389] = np.inf, np.nan, -np.inf, np.inf
    with np.errstate(invalid="ignore"):
        expected = c - 2 * sum(np.outer(*pair) for pair in zip(a.T, b, strict=True))
    sgemm(layout(a), layout(b), alpha=-2, beta=1, out=c, method="tensor")
    np.testing.assert_array_equal(c, expected)


@pytest.mark.gpu
@pytest.mark.real_gpu
@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(2048, 2048, 2048), (3001, 1001, 2610), (1500, 20_001, 1700)])
@pytest.mark.parametrize("kind", ["normal", "positive", "scaled"])
def test_it_is_as_accurate_as_the_default(shape, kind):
    rows, depth, cols = shape
    a, b = normal(rows, depth, 1), normal(depth, cols, 2)
    a, b = (abs(a), abs(b)) if kind == "positive" else (a, b)
    a *= np.logspace(-10, 10, rows, dtype=np.float32)[:, None] if kind == "scaled" else 1
    tensor, fma = (sgemm(a, b, method=method)[::29] for method in ("tensor", "fma"))
    assert worst_error(tensor, a[::29], b) <= worst_error(fma, a[::29], b)


@pytest.mark.gpu
@pytest.mark.parametrize("family", [None, "mma"])
def test_without_the_kernel_the_default_serves(family, caplog):
    a, b = integers(700, 500, 1), integers(500, 600, 2)
    with settings.override(gpu_kernel=family), caplog.at_level(logging.DEBUG, "f2core"):
        np.testing.assert_array_equal(sgemm(a, b, method="tensor"), a.astype(np.float64) @ b)
    assert ("sgemm_tensor" in caplog.text) == (family is None and has_the_kernel())


@pytest.mark.gpu
def test_temporaries_take_one_and_a_half_times_the_operands():
    a, b = integers(1024, 512, 1), integers(512, 1024, 2)
    used = gpu.get(0).device.pool.used_bytes()
    with f2core.config(device_memory=used + 5 * a.nbytes + 4 * 1024**2):
        np.testing.assert_array_equal(sgemm(a, b, method="tensor"), a.astype(np.float64) @ b)


def test_numpy_takes_either_method_and_no_other():
    a = integers(5, 7, 1)
    np.testing.assert_array_equal(sgemm(a, a.T, method="tensor"), a.astype(np.float64) @ a.T)
    with pytest.raises(ValueError, match="one of fma, tensor, not 'tf32'"):
        sgemm(a, a.T, method="tf32")
