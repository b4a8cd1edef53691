"""DLPack tensors: from any producer on the host, and from PyTorch and CuPy on a GPU."""

import ctypes
import gc

import numpy as np
import pytest

import f2core
from f2core import Matrix
from support import assert_holds, bits, peak_bytes, product

VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "strided": lambda x: x[3::2, 5::3],
    "one column": lambda x: x[:, 7:8],
    "no rows": lambda x: x[:0],
    "no columns": lambda x: x[:, :0],
}
# Long enough that work on another stream would overtake it.
DELAY_CYCLES = 100_000_000


class Tensor:
    """Offers nothing but DLPack, in its first version."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


def values(rows=70, cols=331):
    return np.random.default_rng(5).integers(-100, 100, (rows, cols))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("view", [*VIEWS.values(), lambda x: x[::-1, ::-2]])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_host_tensors(view, dtype):
    array = view(values().astype(dtype))
    assert_holds(Matrix(Tensor(array)), array % 2)


def test_host_tensors_are_refused_as_arrays_are():
    with pytest.raises(ValueError, match=r"\(0, 1\) is 0.5"):
        Matrix(Tensor(np.array([[1, 0.5]])))
    with pytest.raises(TypeError, match="complex"):
        Matrix(Tensor(np.array([[1j]])))


def capsule_flags(capsule):
    """None for a capsule from before DLPack 1."""
    if "dltensor_versioned" not in repr(capsule):
        return None
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value


def test_a_capsule_has_the_version_asked_for_and_says_that_it_is_a_copy(device):
    matrix, is_copied = Matrix(bits(7, 131), device=device), 2
    assert capsule_flags(matrix.__dlpack__()) is None
    assert capsule_flags(matrix.__dlpack__(max_version=(0, 8), copy=True)) is None
    assert capsule_flags(matrix.__dlpack__(max_version=(1, 0))) == is_copied
    assert capsule_flags(matrix.__dlpack__(max_version=(2, 1), copy=True)) == is_copied


def test_a_capsule_frees_its_array_whether_it_is_used_or_not():
    matrix = Matrix.zeros(1000, 1000)

    def lend_many():
        for _ in range(20):
            matrix.__dlpack__(), matrix.__dlpack__(max_version=(1, 0)), np.from_dlpack(matrix)

    assert peak_bytes(lend_many) < 4 * 10**6


def test_export_to_the_host():
    matrix = Matrix(bits(70, 131)).T
    np.testing.assert_array_equal(np.from_dlpack(matrix), bits(70, 131).T, strict=True)
    with pytest.raises(BufferError, match="always a copy"):
        matrix.__dlpack__(copy=False)
    with pytest.raises(BufferError, match="is on cpu"):
        matrix.__dlpack__(dl_device=(2, 0))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float32", "float64"]
)
@pytest.mark.parametrize("place", ["cpu", "cuda:0"])
def test_from_pytorch(torch, dtype, place):
    tensor = torch.from_numpy(values()).to(getattr(torch, dtype)).to(place)
    for view in VIEWS.values():
        matrix = Matrix(view(tensor))
        assert matrix.device == place
        assert_holds(matrix, view(values() != 0 if dtype == "bool" else values() % 2))


@pytest.mark.gpu
def test_large_floats_broadcasts_and_gradients(torch):
    large = torch.tensor([[2.0**24 - 1, 2.0**24 + 2, -3e38, -7]], device="cuda", requires_grad=True)
    assert_holds(Matrix(large.expand(3, 4)), [[1, 0, 0, 1]] * 3)
    assert Matrix(large, device="cpu").device == "cpu"


@pytest.mark.gpu
@pytest.mark.parametrize("bad", [0.5, float("nan"), float("inf"), 1e-45])
def test_a_non_integer_is_refused_with_its_position(torch, bad):
    array = values().astype(np.float32)
    array[65, 300] = bad
    tensor = torch.from_numpy(array).cuda()
    for view, position in ((tensor, "65, 300"), (tensor.T, "300, 65")):
        with pytest.raises(ValueError, match=position):
            Matrix(view)
    with pytest.raises(TypeError, match="complex64"):
        Matrix(tensor.to(torch.complex64))
    with pytest.raises(ValueError, match="2-D"):
        Matrix(tensor[None])


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (70, 131), (33, 2056)])
def test_to_pytorch(torch, shape):
    matrix = Matrix(bits(*shape).T, device="cuda").T
    tensor = torch.from_dlpack(matrix)
    assert tensor.is_cuda
    np.testing.assert_array_equal(tensor.cpu().numpy(), bits(*shape), strict=True)
    tensor += 1
    assert_holds(matrix, bits(*shape))


@pytest.mark.gpu
def test_tensors_are_operands_everywhere(torch):
    a, b, v = bits(6, 9), bits(9, 4), bits(1, 9)[0]
    ta, tb, tv = (torch.from_numpy(x).cuda() for x in (a, b, v))
    assert f2core.matmul(ta, b).device == f2core.rref(ta)[0].device == "cuda:0"
    assert_holds(ta @ Matrix(tb), product(a, b))
    assert_holds(f2core.vstack([a, ta, tv]), np.vstack([a, a, v]))
    np.testing.assert_array_equal(Matrix(ta) @ tv, product(a, v))
    assert Matrix(ta) == ta


@pytest.mark.gpu
def test_cupy():
    cupy = pytest.importorskip("cupy")
    array = cupy.asarray(values())
    for view in [*VIEWS.values(), lambda x: x[::-1, ::-2]]:
        assert_holds(Matrix(view(array)), view(values() % 2))
    with cupy.cuda.Stream(non_blocking=True):
        result = cupy.from_dlpack(array @ Matrix(array.T)).get()
    np.testing.assert_array_equal(result, values() @ values().T % 2)


@pytest.mark.gpu
@pytest.mark.unsanitized
def test_packing_waits_for_the_producers_stream(torch):
    tensor = torch.zeros((300, 500), device="cuda")
    Matrix(tensor.fill_(0))  # loading a kernel would synchronise, and hide a race
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        matrix = Matrix(tensor.fill_(1))
        tensor.fill_(0)
    assert matrix.count_nonzero() == 300 * 500


@pytest.mark.gpu
@pytest.mark.unsanitized
def test_the_consumers_stream_waits_for_unpacking(torch):
    a = Matrix.random(32768, 32768, seed=1, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.from_dlpack(a[:64]).clone()
        corner = (a @ a @ a)[:64]
        copy = torch.from_dlpack(corner).clone()
        np.testing.assert_array_equal(copy.cpu().numpy(), corner.to_numpy())


@pytest.mark.gpu
@pytest.mark.unsanitized
def test_lent_memory_outlives_the_consumers_queued_work(torch):
    ones, zeros = (Matrix(np.full((512, 512), bit), device="cuda") for bit in (1, 0))
    pool = f2core.backends.gpu.get(0).device.pool
    gc.collect()
    before = pool.used_bytes()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(ones)
        tensor.clone()
        torch.cuda._sleep(DELAY_CYCLES)
        copy = tensor.clone()
        del tensor
        assert pool.used_bytes() == before
    reusing = [torch.from_dlpack(zeros) for _ in range(4)]
    torch.cuda.synchronize()
    assert copy.all()
    assert not reusing[0].any()


@pytest.mark.gpu
@pytest.mark.unsanitized
def test_a_tensor_of_over_four_billion_entries(torch):
    tensor = torch.zeros((65537, 65544), dtype=torch.uint8, device="cuda")
    tensor[-1, -2] = 1
    matrix = Matrix(tensor)
    assert (matrix.count_nonzero(), matrix[-1, -2]) == (1, 1)
    assert torch.equal(torch.from_dlpack(matrix)[-2:], tensor[-2:])
