"""sgemm on NumPy arrays, against exact integer products and float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from f2core.backends.gpu.plan.float_planner import SgemmPlan
from f2core.floats import sgemm
from support import run_python


def unaligned(x):
    view = np.zeros(x.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(x.shape)
    view[...] = x
    return view


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    unaligned,
    lambda x: np.repeat(x[::-1], 2, axis=1)[::-1, ::2],
    lambda x: x.astype(">f4"),
]


def integers(rows, cols, seed=0):
    return (
        np.random.default_rng([rows, cols, seed]).integers(-8, 9, (rows, cols)).astype(np.float32)
    )


def assert_exact(shape, layouts, beta):
    rows, depth, cols = shape
    a, b, c = integers(rows, depth, 1), integers(depth, cols, 2), integers(rows, cols, 3)
    out = layouts[2](c.copy() if beta else np.full_like(c, np.nan))
    assert sgemm(layouts[0](a), layouts[1](b), alpha=-1.5, beta=beta, out=out) is out
    np.testing.assert_array_equal(out, -1.5 * (a.astype(np.int64) @ b.astype(np.int64)) + beta * c)


sides = st.integers(0, 70) | st.sampled_from([127, 128, 129, 132, 257])


@given(
    st.tuples(sides, sides, sides),
    st.tuples(*[st.sampled_from(LAYOUTS)] * 3),
    st.sampled_from([0, 1, 0.25]),
)
def test_any_shape_and_layout(server, shape, layouts, beta):
    assert_exact(shape, layouts, beta)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "kernel", [f"sgemm_{kind}" for kind in ("large", "medium", "small", "transposing")]
)
@pytest.mark.parametrize(("pass_depth", "slices"), [(1000, 1), (99, 1), (1000, 3), (140, 4)])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 0, 2), (260, 300, 392), (259, 301, 133)])
def test_every_kernel_and_plan(force_plan, kernel, pass_depth, slices, shape):
    force_plan("sgemm", lambda *_: SgemmPlan(0, kernel, pass_depth, slices, 0))
    for beta in (0, 2):
        assert_exact(shape, [np.ascontiguousarray] * 3, beta)


@pytest.mark.gpu
@pytest.mark.real_gpu
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "shape",
    [
        *((n, n, n) for n in (256, 512, 1024, 2048, 4096, 4097)),
        (5003, 1001, 4610),
        (1500, 40_001, 1700),
        (33, 1_000_003, 17),
        (20_000, 4100, 1),
        (1, 4100, 20_000),
    ],
)
def test_the_error_against_float64(shape):
    (rows, depth, cols), generator = shape, np.random.default_rng(1)
    a, b = (generator.standard_normal(size, np.float32) for size in ((rows, depth), (depth, cols)))
    result, exact = sgemm(a, b), a.astype(np.float64) @ b.astype(np.float64)
    assert result.dtype == np.float32
    assert np.linalg.norm(result - exact) < 3e-6 * np.linalg.norm(exact)


def test_a_long_sum_over_odd_strides_keeps_its_digits(server):
    ones = np.broadcast_to(np.float32(1), (1, 2**24 + 2**20))
    assert sgemm(ones, ones.T).item() == ones.size


def test_all_24_bits_of_an_input_count(server):
    a = 1 + integers(70, 70) * np.float32(2**-23)
    np.testing.assert_array_equal(sgemm(a, np.eye(70, dtype=np.float32)), a, strict=True)


@pytest.mark.parametrize("alpha", [1, -2])
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_nan_and_infinity_spread_as_in_numpy(server, alpha, layout):
    a, b = integers(67, 21), integers(21, 131)
    a[66, 20], a[5, 0], b[20, 130], b[3, 64] = np.inf, np.nan, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = alpha * (a[:, :, None].astype(np.float64) * b).sum(axis=1)
    np.testing.assert_array_equal(sgemm(layout(a), layout(b), alpha=alpha), expected)


def test_views_of_one_array_may_interleave(server):
    whole = integers(30, 90)
    expected = whole[:, :30] @ whole[:, 30:60]
    sgemm(whole[:, :30], whole[:, 30:60], out=whole[:, 60:])
    np.testing.assert_array_equal(whole[:, 60:], expected)


def test_bad_arguments_are_named_and_change_nothing(server):
    whole = np.ones((4, 9), np.float32)
    a, out = whole[:, :4], np.ones((4, 4), np.float32)
    folded = np.lib.stride_tricks.as_strided(out, (4, 4), (8, 4))
    endless = np.broadcast_to(np.float32(1), (4, 2**30))
    for error, message, attempt in (
        (TypeError, "a must be float32, not float64", lambda: sgemm(np.eye(4), a)),
        (TypeError, "out must be float32", lambda: sgemm(a, a, out=np.eye(4))),
        (TypeError, "out must be an array", lambda: sgemm(a, a, out=out.tolist())),
        (TypeError, "masked", lambda: sgemm(np.ma.array(a), a)),
        (TypeError, "alpha must be a real number", lambda: sgemm(a, a, alpha=1j)),
        (TypeError, "beta must be a real number", lambda: sgemm(a, a, beta=out[0], out=out)),
        (ValueError, "beta=2 needs out", lambda: sgemm(a, a, beta=2)),
        (ValueError, "b must be 2-D", lambda: sgemm(a, a[0])),
        (ValueError, "9 columns meet 4 rows", lambda: sgemm(whole, a)),
        (ValueError, "out has shape", lambda: sgemm(a, whole, out=out)),
        (ValueError, "out overlaps a", lambda: sgemm(a, out, out=whole[:, 3:7])),
        (ValueError, "out overlaps b", lambda: sgemm(a, out, out=out.T)),
        (ValueError, "out overlaps itself", lambda: sgemm(a, a, out=folded)),
        (ValueError, "out is read-only", lambda: sgemm(a, a, out=endless[:, :4])),
        (ValueError, "at most", lambda: sgemm(a, endless)),
    ):
        with pytest.raises(error, match=message):
            attempt()
    assert (whole == 1).all()
    assert (out == 1).all()


def test_with_no_gpu_numpy_serves_unless_the_backend_is_cuda():
    program = """
        import numpy as np, f2core
        a = np.full((1, 1), 3, np.float32)
        print(f2core.floats.sgemm(a, a).item())
        with f2core.config(backend="cuda"):
            try:
                f2core.floats.sgemm(a, a)
            except f2core.BackendUnavailableError:
                print("refused")
    """
    assert run_python(program, CUDA_VISIBLE_DEVICES="", F2CORE_BACKEND="auto").split() == [
        "9.0",
        "refused",
    ]


@pytest.mark.gpu
def test_short_device_memory_is_named_or_left_to_numpy():
    a = integers(300, 300)
    with f2core.config(device_memory=1):
        with pytest.raises(MemoryError, match="allows 1"):
            sgemm(a, a)
        with f2core.config(backend="auto"), pytest.warns(RuntimeWarning, match="allows 1"):
            np.testing.assert_array_equal(sgemm(a, a), a @ a)


@pytest.mark.parametrize("layout", LAYOUTS[:3])
def test_with_alpha_zero_the_operands_are_not_read(server, layout):
    a, b, c = np.full((5, 70), np.nan, "f4"), np.full((70, 9), np.inf, "f4"), integers(5, 9)
    np.testing.assert_array_equal(sgemm(layout(a), layout(b), alpha=0, beta=2, out=c.copy()), 2 * c)
    np.testing.assert_array_equal(sgemm(layout(a), layout(b), alpha=0), 0 * c)


def test_the_host_multiplies_in_tiles(monkeypatch):
    monkeypatch.setattr("f2core.floats.dense.HOST_TILE_VOLUME", 128**3)
    monkeypatch.setattr("f2core.floats.dense.HOST_TILE_ENTRIES", 130)
    assert_exact((301, 517, 259), LAYOUTS[1:4], 0.25)
