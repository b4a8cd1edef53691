"""The floating-point calls on arrays of PyTorch, CuPy and JAX: in place, and in stream order."""

import contextlib
import gc
import importlib.util
import logging
import pickle

import numpy as np
import pytest

import f2core
from f2core.backends import gpu
from f2core.base import settings
from f2core.floats import DeviceArray, Sparse24, prune24, sgemm
from support import run_python

pytestmark = pytest.mark.gpu

# Long enough that work on another stream would overtake it.
DELAY_CYCLES = 100_000_000
VIEWS = {
    "whole": lambda x, rows, cols: x[:rows, :cols].contiguous(),
    "transposed": lambda x, rows, cols: x[:cols, :rows].contiguous().T,
    "window": lambda x, rows, cols: x[8 : 8 + rows, 8 : 8 + cols],
    "transposed window": lambda x, rows, cols: x.T[8 : 8 + rows, 8 : 8 + cols],
    "unaligned": lambda x, rows, cols: x[1 : 1 + rows, 3 : 3 + cols],
    "strided": lambda x, rows, cols: x[: 2 * rows : 2, : 3 * cols : 3],
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def integers(torch, dtype, seed, size=1024):
    values = np.random.default_rng(seed).integers(-8, 9, (size, size))
    return torch.from_numpy(values).to(getattr(torch, dtype)).cuda()


def exact(a, b):
    return a.cpu().double() @ b.cpu().double()


def assert_stores_only_in(torch, view, dtype, expected, store):
    surroundings = integers(torch, dtype, 3)
    wanted = surroundings.cpu()
    out = VIEWS[view](surroundings, *expected.shape)
    VIEWS[view](wanted, *expected.shape).copy_(expected)
    assert store(out) is out
    assert torch.equal(out.cpu(), expected.to(out.dtype))
    assert torch.equal(surroundings.cpu(), wanted)


@pytest.mark.parametrize("family", [None, "mma"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(136, 200, 264), (131, 203, 77), (1, 40, 1), (9, 1, 8)])
def test_sparse_products_of_views(torch, family, dtype, view, shape):
    rows, depth, cols = shape
    a = VIEWS[view](integers(torch, dtype, 1), rows, depth)
    a.copy_(torch.from_dlpack(prune24(a)))
    b, s = VIEWS[view](integers(torch, dtype, 2), depth, cols), Sparse24(a)
    assert torch.equal(torch.from_dlpack(s.to_dense()), a)
    with settings.override(gpu_kernel=family):
        assert torch.equal(torch.from_dlpack(s @ b).cpu(), exact(a, b).to(b.dtype))
        for out_dtype in {dtype, "float32"}:
            assert_stores_only_in(torch, view, out_dtype, exact(a, b), lambda out: s.matmul(b, out))


@pytest.mark.parametrize("left", VIEWS)
@pytest.mark.parametrize("right", VIEWS)
@pytest.mark.parametrize("shape", [(136, 200, 264), (131, 203, 77), (1, 40, 1), (9, 1, 8)])
def test_sgemm_of_views(torch, left, right, shape):
    rows, depth, cols = shape
    a = VIEWS[left](integers(torch, "float32", 1), rows, depth)
    b = VIEWS[right](integers(torch, "float32", 2), depth, cols)
    assert torch.equal(torch.from_dlpack(sgemm(a, b)).cpu().double(), exact(a, b))
    assert_stores_only_in(torch, left, "float32", exact(a, b), lambda out: sgemm(a, b, out=out))


@pytest.mark.parametrize("is_transposed", [False, True])
def test_broadcast_inputs(torch, is_transposed):
    a = torch.from_dlpack(prune24(integers(torch, "float32", 1, 72)))
    b = a[3].expand(72, 72).T if is_transposed else a[3].expand(72, 72)
    for result, expected in ((sgemm(b, b), exact(b, b)), (Sparse24(a) @ b, exact(a, b))):
        np.testing.assert_array_equal(result.to_numpy(), expected.numpy())


@pytest.mark.unsanitized
def test_calls_in_one_of_pytorchs_graphs(torch):
    a, b = integers(torch, "float32", 1, 600), torch.zeros(600, 600, device="cuda")
    pruned, graph = torch.from_dlpack(prune24(a)), torch.cuda.CUDAGraph()
    s, out, dropped = Sparse24(pruned), torch.empty_like(b), torch.from_dlpack(sgemm(a, a))
    with torch.cuda.graph(graph):
        del dropped
        dense = torch.from_dlpack(sgemm(a, prune24(b + 1), method="tensor"))
        s.matmul(b, out)
        thin = torch.from_dlpack(s @ b[:, 1:4])
        with pytest.raises(RuntimeError, match="cannot be captured"):
            Sparse24(pruned)
    del s
    f2core.release_memory()
    for seed in (2, 3):
        b.copy_(integers(torch, "float32", seed, 600))
        right = torch.from_dlpack(prune24(b + 1))
        graph.replay()
        assert torch.equal(dense.cpu().double(), exact(a, right))
        assert torch.equal(out.cpu().double(), exact(pruned, b))
        assert torch.equal(thin, out[:, 1:4])


@pytest.mark.unsanitized
def test_a_dropped_result_is_not_reused_while_a_stream_reads_it(torch, monkeypatch):
    monkeypatch.setattr("f2core.backends.gpu.runtime.returned_memory.MOST_BLOCKS", 0)
    a = integers(torch, "float32", 1, 256)
    result, negated = torch.from_dlpack(sgemm(a, a)), -a
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        result.clone()  # so that the next one need not wait for memory
        torch.cuda._sleep(DELAY_CYCLES)
        late = result.clone()
    del result
    others = [sgemm(a, negated) for _ in range(12)]
    torch.cuda.synchronize()
    assert torch.equal(late.cpu().double(), exact(a, a))
    assert torch.equal(torch.from_dlpack(others[0]), -late)


def test_a_negated_view_is_refused(torch):
    a = integers(torch, "float32", 1, 8)
    for view in (torch.complex(x, x).conj().imag for x in (a, a.cpu())):
        with pytest.raises(ValueError, match="resolve_neg"):
            sgemm(view, view)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_aligned_tensors_are_neither_moved_nor_copied(torch, caplog, monkeypatch, is_transposed):
    b = integers(torch, "bfloat16", 2)
    s = Sparse24(prune24(b))
    monkeypatch.setattr("f2core.backends.gpu.runtime.driver.upload", pytest.fail)
    monkeypatch.setattr("f2core.backends.gpu.runtime.driver.download", pytest.fail)
    with caplog.at_level(logging.DEBUG, "f2core"):
        result = s @ (b.T if is_transposed else b)
    (launch,) = (line for line in caplog.messages if not line.startswith("float_add_slices"))
    assert launch.startswith("sparse_")
    assert torch.from_dlpack(result).data_ptr() == torch.from_dlpack(result).data_ptr()


@pytest.mark.unsanitized
@pytest.mark.parametrize("size", [2048, 2049])
def test_sgemm_needs_no_more_than_one_copy_of_the_operands(torch, size):
    a, b, out = (integers(torch, "float32", seed, size) for seed in range(3))
    gc.collect()
    with f2core.config(device_memory=gpu.get(0).device.pool.used_bytes() + 8 * size**2):
        sgemm(a, b.T, out=out)
    assert torch.equal(out.cpu().double(), exact(a, b.T))


@pytest.mark.unsanitized
@pytest.mark.parametrize("own_stream", [False, True])
def test_work_lies_between_the_callers_earlier_and_later_work(torch, own_stream):
    a, b = integers(torch, "float32", 1, 4096), integers(torch, "float32", 2, 4096)
    expected, late = a[:64].double() @ b.double(), torch.zeros_like(b)
    sgemm(a, late)  # loading a kernel may wait for the whole card
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()) if own_stream else contextlib.nullcontext():
        torch.cuda._sleep(DELAY_CYCLES)
        late.copy_(b)
        result = sgemm(a, late)
        assert not torch.cuda.current_stream().query()
        late.fill_(float("nan"))
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(torch.from_dlpack(result)[:64].double(), expected)


@pytest.mark.unsanitized
def test_a_result_that_was_changed_through_dlpack_is_read_afterwards(torch):
    a = integers(torch, "float32", 1)
    result = sgemm(a, a)
    with torch.cuda.stream(torch.cuda.Stream()):
        shared = torch.from_dlpack(result)
        torch.cuda._sleep(DELAY_CYCLES)
        shared.fill_(2)
    assert (sgemm(result, result).to_numpy() == 4 * len(a)).all()


def test_a_device_array(torch):
    a = integers(torch, "bfloat16", 1)[:5, :7].requires_grad_()
    result = prune24(a)
    assert (type(result), result.shape, result.dtype.name) == (DeviceArray, (5, 7), "bfloat16")
    assert repr(result) == "DeviceArray(shape=(5, 7), dtype=bfloat16, device='cuda:0')"
    np.testing.assert_array_equal(result.to_numpy(), prune24(a.cpu()))
    torch.from_dlpack(result.__dlpack__(copy=True)).zero_()
    kept, values = torch.from_dlpack(result), np.asarray(result, np.float32)
    with pytest.raises(TypeError, match="to_numpy"):
        pickle.dumps(result)
    del result
    prune24(-a)
    np.testing.assert_array_equal(kept.float().cpu().numpy(), values)
    assert values.any()
    assert torch.from_dlpack(prune24(a[:0])).shape == (0, 7)


def test_a_sparse_matrix_from_either_side_takes_operands_from_either(torch):
    a, b = (
        torch.from_dlpack(prune24(integers(torch, "float16", 1, 70))),
        integers(torch, "float16", 2, 70),
    )
    for s in (Sparse24(a), Sparse24(a.cpu().numpy()), pickle.loads(pickle.dumps(Sparse24(a)))):
        for result in ((s @ b).to_numpy(), s @ b.cpu().numpy()):
            np.testing.assert_array_equal(result, exact(a, b).numpy())


def test_bad_tensors_are_named_and_change_nothing(torch):
    a = torch.ones(8, 8, device="cuda")
    for error, message, attempt in (
        (TypeError, "b must be float32, not float64", lambda: sgemm(a, a.double())),
        (ValueError, "must be 2-D", lambda: prune24(a[0])),
        (ValueError, "a on cuda:0, b on cpu", lambda: sgemm(a, a.cpu())),
        (ValueError, "out overlaps a", lambda: sgemm(a[:4], a.clone(), out=a[3:7])),
        (ValueError, "out overlaps itself", lambda: sgemm(a, a, out=a[0].clone().expand(8, 8))),
        (ValueError, "gradient", lambda: sgemm(a, a, out=a.clone().requires_grad_())),
        (ValueError, "row 0, column 0", lambda: Sparse24(a)),
    ):
        with pytest.raises(error, match=message):
            attempt()
    assert (a == 1).all()


@pytest.mark.parametrize("own_stream", [False, True])
def test_cupy(own_stream):
    cupy = pytest.importorskip("cupy")
    values = np.random.default_rng(1).integers(-8, 9, (70, 132)).astype(np.float32)
    with cupy.cuda.Stream(non_blocking=True) if own_stream else contextlib.nullcontext():
        a = cupy.asarray(values)
        dense = cupy.from_dlpack(sgemm(a[::-1], a.T)).get()
        sparse = cupy.from_dlpack(Sparse24(prune24(a)) @ a[:, ::-1].T).get()
    np.testing.assert_array_equal(dense, values[::-1] @ values.T)
    np.testing.assert_array_equal(sparse, prune24(values) @ values[:, ::-1].T)


@pytest.mark.unsanitized
def test_jax():
    if not importlib.util.find_spec("jax_plugins"):
        pytest.skip("JAX with CUDA is not installed")
    program = """
        import jax.numpy as jnp, numpy as np
        from f2core.floats import sgemm
        values = np.arange(15, dtype=np.float32).reshape(3, 5)
        a = jnp.asarray(values)
        result = jnp.from_dlpack(sgemm(a, jnp.asarray(values.T)))
        assert (np.asarray(result) == values @ values.T).all()
        try:
            sgemm(a, jnp.asarray(values.T), out=jnp.asarray(values[:, :3]))
        except ValueError as error:
            print(error)
    """
    assert run_python(program, XLA_PYTHON_CLIENT_PREALLOCATE="false") == "out is read-only"


def test_calls_that_share_a_shape_keep_their_own_data_and_layout(torch):
    weights = torch.from_dlpack(prune24(integers(torch, "float16", 0)[:40, :64].contiguous()))
    sparse = Sparse24(weights)
    for seed, view in enumerate([*VIEWS.values()] * 2):
        a, b = (view(integers(torch, "float32", seed + i, 256), 64, 64) for i in (1, 99))
        x = view(integers(torch, "float16", seed, 256), 64, 24)
        assert torch.equal(torch.from_dlpack(sgemm(a, b, alpha=3)), 3 * (a @ b))
        wanted = weights.double() @ x.double()
        assert torch.equal(torch.from_dlpack(sparse @ x).double(), wanted.half().double())
    with pytest.raises(ValueError, match="64"):
        sgemm(a, b[:5])
