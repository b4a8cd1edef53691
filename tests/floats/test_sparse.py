"""prune24 and Sparse24 on NumPy arrays, against Python's sort and exact integer products."""

import copy
import functools
import itertools
import logging
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import f2core
from ci.build_kernels import FLAGS
from ci.toolkit import run_nvcc
from f2core.backends import gpu
from f2core.backends.gpu.plan.rates import ASSUMED_FACTS
from f2core.backends.gpu.runtime import catalogue
from f2core.base import settings
from f2core.errors import CudaError
from f2core.floats import Sparse24, prune24
from sandbox import ROOT
from support import need_nvcc

DTYPES = [np.float16, bfloat16, np.float32]
each_dtype = pytest.mark.parametrize("dtype", DTYPES)
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda x: np.repeat(x[::-1], 2, axis=1)[::-1, ::2],
}


def group_size(dtype):
    return 2 if dtype == np.float32 else 4


def integers(rows, cols, seed=0):
    return np.random.default_rng([rows, cols, seed]).integers(-8, 9, (rows, cols))


@functools.lru_cache(1)
def sparse_integers(rows, cols, dtype):
    """With every pattern of non-zeros, those with fewer than half too."""
    size = group_size(dtype)
    groups = -(-cols // size)
    order = np.random.default_rng(1).random((rows, groups, size)).argsort(axis=2)
    return integers(rows, cols, 2) * (order < size // 2).reshape(rows, groups * size)[:, :cols]


def assert_same(actual, expected, dtype):
    assert (type(actual), actual.dtype, actual.shape) == (np.ndarray, dtype, expected.shape)
    np.testing.assert_array_equal(
        actual.astype(np.float32), expected.astype(dtype).astype(np.float32)
    )


def assert_multiplies(shape, dtype, layout, out_dtype=None):
    """Small integers, so that every sum is exact and only the last rounding is not."""
    rows, depth, cols = shape
    a, b = sparse_integers(rows, depth, dtype), integers(depth, cols)
    s, right = Sparse24(a.astype(dtype)), LAYOUTS[layout](b.astype(dtype))
    out = out_dtype and np.full((rows, cols), np.nan, out_dtype)
    result = s.matmul(right, out=out)
    assert out is None or result is out
    assert_same(result, a.astype(np.float32) @ b.astype(np.float32), out_dtype or dtype)


@pytest.fixture(
    params=["numpy", *(pytest.param(f, marks=pytest.mark.gpu) for f in ("wgmma", "mma"))]
)
def kernel(request):
    if request.param == "wgmma" and f2core.info()["gpus"][0]["capability"] != "9.0":
        pytest.skip("this card has no wgmma")
    with settings.override(gpu_kernel=None if request.param == "numpy" else request.param):
        yield request.param


@each_dtype
@pytest.mark.parametrize("cols", [0, 1, 2, 3, 4, 5, 131])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pruning_keeps_the_largest_and_the_first_of_equals(server, dtype, cols, layout):
    values, size = integers(37, cols), group_size(dtype)
    expected = np.zeros_like(values)
    for row in range(len(values)):
        for start in range(0, cols, size):
            ranked = sorted(
                range(start, min(start + size, cols)), key=lambda j: -abs(values[row, j])
            )
            expected[row, ranked[: size // 2]] = values[row, ranked[: size // 2]]
    a = LAYOUTS[layout](values.astype(dtype))
    assert_same(prune24(a), expected, dtype)
    assert_same(a, values, dtype)


def test_nan_and_infinity_are_the_largest(server):
    a = np.array([[9, np.nan, -np.inf, 8, 6e-8, 0, -0.0, 0]], np.float16)
    assert_same(prune24(a), a * np.array([0, 1, 1, 0, 1, 0, 0, 0], np.float16), np.float16)


@each_dtype
@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (1, 1), (63, 65), (130, 259)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_compression_keeps_every_entry_and_no_reference(server, dtype, shape, layout):
    values = sparse_integers(*shape, dtype)
    a = LAYOUTS[layout](values.astype(dtype))
    s = Sparse24(a)
    a[...] = s.to_dense()[...] = 7
    assert (s.shape, s.dtype, s.device) == (shape, dtype, "cpu" if server == "numpy" else "cuda:0")
    for twin in (s, copy.deepcopy(s), pickle.loads(pickle.dumps(s))):
        assert_same(twin.to_dense(), values, dtype)


def test_a_pickle_names_only_the_public_class():
    stored = pickle.dumps(Sparse24(np.eye(2, dtype=np.float16)), protocol=0)
    assert stored.startswith(b"cf2core.floats\nSparse24\n")
    assert stored.count(b"f2core") == 1


@each_dtype
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_first_group_that_is_too_dense_is_named(server, dtype, layout):
    a = sparse_integers(200, 303, dtype).astype(dtype)
    a[3, :8] = -0.0
    a[150, 4:8] = a[71, 200:204] = 1
    a[70, 300:] = 1, np.nan, 1
    with pytest.raises(ValueError, match="not 2:4 sparse at row 70, column 300"):
        Sparse24(LAYOUTS[layout](a))


@each_dtype
@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("shape", [(64, 64, 8), (333, 1000, 520), (257, 517, 131)])
def test_products(kernel, dtype, layout, shape, caplog):
    with caplog.at_level(logging.DEBUG, "f2core"):
        assert_multiplies(shape, dtype, layout)
        assert_multiplies(shape, dtype, layout, np.float32)
    assert ("NumPy" if kernel == "numpy" else f"sparse_{kernel}_") in caplog.text


sides = st.integers(0, 140) | st.sampled_from([255, 256, 257, 264])


@given(st.tuples(sides, sides, sides), st.sampled_from(DTYPES), st.sampled_from(list(LAYOUTS)))
def test_any_shape(kernel, shape, dtype, layout):
    assert_multiplies(shape, dtype, layout)


@pytest.mark.gpu
@each_dtype
@pytest.mark.parametrize(
    "variant",
    [
        *(f"wgmma_{tile}" for tile in ("paired", "single", "thin64", "thin16")),
        *("mma", "mma_thin64", "mma_thin16"),
    ],
)
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_each_kernel_with_several_tiles_a_block_and_slices(force_plan, dtype, variant, layout):
    device = gpu.get(0).device
    planner = gpu.get(0).floats.planner
    if "wgmma" in variant and device.facts.capability != (9, 0):
        pytest.skip("this card has no wgmma")
    assert device.records[f"sparse_{variant}_{np.dtype(dtype).name}_by_cols"]

    def plan(shape, form, *_, slices):
        record = device.records.get(f"sparse_{variant}_{form}")
        record = record or device.records[f"sparse_wgmma_thin64_{form}"]
        plan = planner.sparse_plan(shape, record, slices)
        return plan._replace(blocks=2) if record.takes_tensor_maps else plan

    shapes = {(1100, 1000, 776): 1, (70, 40, 1001): 1, (530, 1224, 72): 3, (300, 200, 3): 2}
    for shape, slices in shapes.items():
        force_plan("sparse", functools.partial(plan, slices=slices))
        assert_multiplies(shape, dtype, layout)
        assert_multiplies(shape, dtype, layout, np.float32)


@each_dtype
@pytest.mark.parametrize("batch", [1, 2, 8, 15, 16, 17, 40, 64, 65, 128, 200, 256])
def test_thin_products(kernel, dtype, batch):
    for layout in ("rows", "columns"):
        assert_multiplies((270, 4200, batch), dtype, layout)


@pytest.mark.gpu
def test_a_sliced_product_repeats_its_bits(caplog):
    generator = np.random.default_rng(1)
    a, b = (generator.standard_normal(shape).astype("f2") for shape in ((300, 9000), (9000, 5)))
    s = Sparse24(prune24(a))
    with caplog.at_level(logging.DEBUG, "f2core"):
        results = {s.matmul(b, np.empty((300, 5), np.float32)).tobytes() for _ in range(8)}
    assert len(results) == 1
    assert "float_add_slices" in caplog.text


@pytest.mark.gpu
@each_dtype
@pytest.mark.parametrize(("slices", "batch"), [(2, 16), (3, 1), (5, 9), (7, 15), (8, 4)])
def test_a_cluster_adds_slices_to_the_same_bits(
    force_plan, monkeypatch, caplog, dtype, slices, batch
):
    device, planner = gpu.get(0).device, gpu.get(0).floats.planner
    if device.facts.capability != (9, 0):
        pytest.skip("this card has no wgmma")
    record = device.records[f"sparse_wgmma_thin16_{np.dtype(dtype).name}_by_cols"]
    force_plan("sparse", lambda shape, *_: planner.sparse_plan(shape, record, slices))
    generator = np.random.default_rng(slices)
    a, b = (generator.standard_normal(s).astype(dtype) for s in ((301, 3000), (batch, 3000)))
    s, launch, clusters = Sparse24(prune24(a)), device.launch_prepared, []

    def multiply():
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "f2core"):
            results = s @ b.T, s.matmul(b.T, np.empty((301, batch), np.float32, order="F"))
        clusters.append("float_add_slices" not in caplog.text)
        return results

    def refuse_clusters(stream, launches, addresses):
        if launches[-1][0] == record.name:
            raise CudaError("refused")
        launch(stream, launches, addresses)

    assert_multiplies((301, 3000, batch), dtype, "columns")
    together = multiply()
    monkeypatch.setattr(device, "clusters_work", True)
    monkeypatch.setattr(device, "launch_prepared", refuse_clusters)
    apart = multiply()
    assert clusters == [True, False]
    assert [x.tobytes() for x in together] == [x.tobytes() for x in apart]


@pytest.mark.gpu
def test_a_kernel_that_the_build_left_out_is_named(monkeypatch):
    records = gpu.get(0).device.records
    for name in [name for name in records if name.startswith("sparse_mma_")]:
        monkeypatch.delitem(records, name)
    gpu.get(0).floats.recipe.cache_clear()
    old = catalogue.Build(nvcc=(12, 4), left_out={"sparse_mma": (12, 5)})
    monkeypatch.setattr(catalogue, "build", lambda: old)
    with settings.override(gpu_kernel="mma"):
        with pytest.raises(f2core.BackendUnavailableError, match=r"needs nvcc 12\.5"):
            assert_multiplies((7, 14, 23), np.float32, "rows")
        with f2core.config(backend="auto"), pytest.warns(RuntimeWarning, match=r"nvcc 12\.5"):
            assert_multiplies((7, 14, 23), np.float32, "rows")


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_the_smaller_tile_of_rtx_cards(monkeypatch, tmp_path):
    from f2core.backends.gpu.ops.floats import FloatBackend
    from f2core.backends.gpu.runtime.device import Device

    nvcc = need_nvcc((12, 5))
    backend, path = gpu.get(0), tmp_path / "rtx.cubin"
    cubin = catalogue.Cubin("sparse_mma", "sm_{}{}".format(*backend.device.facts.capability), path)
    flags = [*FLAGS, "-DF2CORE_AS_RTX_CARD", f"-arch={cubin.architecture}"]
    run_nvcc(nvcc, [*flags, "kernels/sparse_mma.cu", "-o", str(path)], ROOT / "cuda")
    assert max(record.shared_bytes for record in cubin.records()) <= 99 * 1024
    built = [
        other for other in catalogue.cubins() if other.source not in ("sparse_mma", "sparse_wgmma")
    ]
    monkeypatch.setattr(catalogue, "cubins", lambda: [*built, cubin])
    monkeypatch.setattr(backend, "floats", FloatBackend(Device(0, backend.device.facts)))
    for dtype, layout in itertools.product(DTYPES, ["rows", "columns"]):
        assert_multiplies((333, 1000, 520), dtype, layout)
        assert_multiplies((257, 517, 131), dtype, layout, np.float32)
        assert_multiplies((257, 4100, 56), dtype, layout)


@pytest.mark.gpu
@pytest.mark.real_gpu
@pytest.mark.unsanitized
@pytest.mark.parametrize("family", [None, "mma"])
def test_a_product_that_fills_the_card_many_times(family):
    with settings.override(gpu_kernel=family):
        assert_multiplies((4100, 2056, 6152), np.float16, "rows", np.float32)


@pytest.mark.parametrize(
    ("dtype", "bound"), [(np.float16, 1e-5), (bfloat16, 1e-5), (np.float32, 1e-3)]
)
def test_sums_are_kept_in_float32(kernel, dtype, bound):
    generator = np.random.default_rng(1)
    a, b = (generator.standard_normal(shape).astype(dtype) for shape in ((100, 4099), (4099, 70)))
    a = prune24(a)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    result = Sparse24(a).matmul(b, out=np.empty((100, 70), np.float32))
    assert np.linalg.norm(result - exact) < bound * np.linalg.norm(exact)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_nan_stays_in_its_row_or_column(kernel, layout):
    a, b = np.tile(np.float16([1, 2, 0, 0]), (70, 18))[:, :70], np.ones((70, 24), np.float16)
    a[69, 68], b[68, 23] = np.inf, np.nan
    expected = np.full((70, 24), 54.0)
    expected[69], expected[:, 23] = np.inf, np.nan
    assert_same(Sparse24(a) @ LAYOUTS[layout](b), expected, np.float16)


def test_bad_arguments_are_named_and_change_nothing(server):
    s, b = Sparse24(np.eye(4, dtype=np.float16)), np.ones((4, 4), np.float16)
    for error, message, attempt in (
        (TypeError, "float16 or bfloat16 or float32, not float64", lambda: Sparse24(np.eye(4))),
        (TypeError, "not int64", lambda: prune24([[1, 2]])),
        (TypeError, "Matrix over GF", lambda: s @ f2core.Matrix.identity(4)),
        (TypeError, "b must be float16, not float32", lambda: s @ b.astype(np.float32)),
        (TypeError, "out must be float16 or float32", lambda: s.matmul(b, b.astype(bfloat16))),
        (TypeError, "not Sparse24: use its to_dense", lambda: s @ s),
        (TypeError, "Sparse24", lambda: b @ s),
        (ValueError, r"b\[:, None\]", lambda: s @ b[0]),
        (ValueError, "must be 2-D", lambda: prune24(b[None])),
        (ValueError, "4 columns meet 3 rows", lambda: s @ b[:3]),
        (ValueError, "out has shape", lambda: s.matmul(b, b[:3].copy())),
        (ValueError, "out overlaps b", lambda: s.matmul(b, b.T)),
    ):
        with pytest.raises(error, match=message):
            attempt()
    assert (b == 1).all()


def test_the_other_byte_order(server):
    a, b = sparse_integers(9, 10, np.float16), integers(10, 3)
    assert_same(Sparse24(prune24(a.astype(">f2"))) @ b.astype(">f2"), a @ b, np.float16)


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_a_large_matrix_takes_nine_sixteenths():
    a = np.zeros((4096, 4096), np.float16)
    assert 0.5625 <= Sparse24(a).nbytes / a.nbytes < 0.564


@pytest.mark.gpu
def test_one_made_on_the_cpu_follows_a_later_backend(caplog):
    a, b = sparse_integers(70, 50, np.float16), integers(50, 9)
    with f2core.config(backend="cpu"):
        s = Sparse24(a.astype(np.float16))
    with caplog.at_level(logging.DEBUG, "f2core"):
        for _ in range(2):
            assert_same(s @ b.astype(np.float16), a @ b, np.float16)
    assert caplog.text.count("sparse_compress") == 1


@pytest.mark.gpu
def test_one_made_from_numpy_can_do_without_its_gpu():
    a, b = sparse_integers(70, 50, np.float16), integers(50, 9)
    s = Sparse24(a.astype(np.float16))
    with f2core.config(backend="cpu", device_memory=1):
        assert_same(s @ b.astype(np.float16), a @ b, np.float16)
    with f2core.config(backend="auto", device_memory=1), pytest.warns(RuntimeWarning) as warned:
        assert_same(s @ b.astype(np.float16), a @ b, np.float16)
    assert warned[0].filename == __file__


def test_a_gpu_failure_warns_and_numpy_takes_over(monkeypatch):
    class Failing:
        name, facts = "cuda:0", ASSUMED_FACTS
        floats = property(lambda self: self)

        def call(self, *arrays):
            raise CudaError("the card fell off the bus")

    monkeypatch.setattr(gpu, "get", lambda ordinal: Failing())
    monkeypatch.setattr(gpu, "known_unavailable", lambda ordinal: False)
    with f2core.config(backend="auto"), pytest.warns(RuntimeWarning, match="fell off"):
        assert_multiplies((9, 10, 11), np.float16, "rows")
    with f2core.config(backend="cuda"), pytest.raises(CudaError):
        prune24(np.eye(4, dtype=np.float16))
