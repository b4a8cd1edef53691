"""Other GF(2) libraries, used only if they are installed. Their products go unchecked."""

import contextlib
import ctypes
import ctypes.util
import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

from f2core.algebra.matrix import Matrix

Work = Callable[[], object]
_WordSource = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)

# Above this, getting a matrix into a Python peer takes far longer than the benchmark.
LARGEST_PYTHON_PEER_SIZE = 4096

_PYTHON_PEERS: dict[str, Callable[[Any, Matrix], Any]] = {
    "binar": lambda module, m: module.BitMatrix(m.to_numpy().astype(bool).tolist()),
    "bitgauss": lambda module, m: module.BitMatrix.from_list(m.to_numpy().astype(bool).tolist()),
    "galois": lambda module, m: module.GF2(m.to_numpy()),
}


@functools.cache
def _m4ri() -> ctypes.CDLL | None:
    """M4RI is under the GPL, so it is loaded here at run time and never linked."""
    try:
        library = ctypes.CDLL(ctypes.util.find_library("m4ri") or "libm4ri.so")
    except OSError:
        return None
    pointer, number = ctypes.c_void_p, ctypes.c_int
    library.mzd_init.argtypes, library.mzd_init.restype = [number, number], pointer
    library.mzd_randomize.argtypes = library.mzd_free.argtypes = [pointer]
    library.mzd_mul.argtypes = [pointer, pointer, pointer, number]
    library.mzd_copy.argtypes = [pointer, pointer]
    library.mzd_randomize_custom.argtypes = [pointer, _WordSource, pointer]
    library.mzd_echelonize_m4ri.argtypes = [pointer, number, number]
    library.mzd_echelonize_pluq.argtypes = [pointer, number]
    library.mzp_init.argtypes, library.mzp_init.restype = [number], pointer
    library.mzp_free.argtypes = [pointer]
    library.mzd_pluq.argtypes = [pointer, pointer, pointer, number]
    return library


def has_loaded_m4ri() -> bool:
    return _m4ri.cache_info().currsize > 0 and _m4ri() is not None


@contextlib.contextmanager
def m4ri_product(size: int) -> Iterator[Work | None]:
    """M4RI's Strassen product of random squares, with its own cut-off, into an existing result."""
    library = _m4ri()
    if library is None:
        yield None
        return
    c, a, b = (library.mzd_init(size, size) for _ in range(3))
    try:
        library.mzd_randomize(a)
        library.mzd_randomize(b)
        yield lambda: library.mzd_mul(c, a, b, 0)
    finally:
        for matrix in (a, b, c):
            library.mzd_free(matrix)


def python_products(a: Matrix, b: Matrix) -> Iterator[tuple[str, Work]]:
    for name, convert in _PYTHON_PEERS.items() if len(a) <= LARGEST_PYTHON_PEER_SIZE else ():
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        yield name, functools.partial(convert(module, a).__matmul__, convert(module, b))


@contextlib.contextmanager
def _fresh_copies(library: ctypes.CDLL, a: Matrix) -> Iterator[Work]:
    """Gives a function that copies `a` into one M4RI matrix again, and returns that."""
    original, work = (library.mzd_init(*a.shape) for _ in range(2))

    def refresh() -> object:
        library.mzd_copy(work, original)
        return work

    try:
        # Its structures differ between versions, so the limbs go in as a source of "random" words.
        limbs = iter(a.to_limbs().ravel().tolist())
        library.mzd_randomize_custom(original, _WordSource(lambda _: next(limbs)), None)
        yield refresh
    finally:
        library.mzd_free(original)
        library.mzd_free(work)


@contextlib.contextmanager
def m4ri_reductions(a: Matrix) -> Iterator[list[Work]]:
    """M4RI's two routines, each reducing a fresh copy of `a` and returning the rank."""
    library = _m4ri()
    if library is None:
        yield []
        return
    with _fresh_copies(library, a) as fresh:
        yield [
            lambda: library.mzd_echelonize_m4ri(fresh(), 1, 0),
            lambda: library.mzd_echelonize_pluq(fresh(), 1),
        ]


@contextlib.contextmanager
def m4ri_pluq(a: Matrix) -> Iterator[Work | None]:
    """M4RI's decomposition of a fresh copy of a host matrix, which returns the rank."""
    library = _m4ri()
    if library is None or a.device != "cpu":
        yield None
        return
    rows, columns = map(library.mzp_init, a.shape)
    try:
        with _fresh_copies(library, a) as fresh:
            yield lambda: library.mzd_pluq(fresh(), rows, columns, 0)
    finally:
        library.mzp_free(rows)
        library.mzp_free(columns)


def flint_polynomial(a: Matrix, name: str) -> Work | None:
    """FLINT's "charpoly" or "minpoly", through python-flint."""
    if not importlib.util.find_spec("flint"):
        return None
    matrix = importlib.import_module("flint").nmod_mat(a.to_numpy().tolist(), 2)
    method: Work = getattr(matrix, name)
    return method


def import_sage() -> Any:
    """The part of Sage that has its matrices and codes, or None if that is not installed."""
    try:
        return importlib.import_module("sage.all__sagemath_modules")
    except ImportError:
        return None
