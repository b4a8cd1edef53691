"""Sparse matrices from topology and factoring, as SciPy arrays."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray


def from_supports(supports: NDArray[Any], cols: int) -> Any:
    """A row for each row of `supports`, which lists its columns. One listed twice cancels."""
    import scipy.sparse

    starts = np.arange(len(supports) + 1) * supports.shape[1]
    entries = np.ones(supports.size, np.uint8), supports.flatten(), starts
    matrix = scipy.sparse.csr_array(entries, shape=(len(supports), cols))
    matrix.sum_duplicates()
    matrix.data &= 1
    matrix.eliminate_zeros()
    return matrix


def boundary(faces: NDArray[Any]) -> Any:
    """Of simplices with ascending vertices. Their sides are numbered as they first appear."""
    size = faces.shape[1]
    digits = (int(faces.max()) + 1) ** np.arange(size - 1)
    sides = np.stack([np.delete(faces, omitted, axis=1) @ digits for omitted in range(size)], 1)
    _, firsts, which = np.unique(sides.ravel(), return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(firsts))
    return from_supports(numbers[which].reshape(faces.shape), len(firsts))


def torus(side: int) -> Any:
    """Triangles by edges: 2 side² by 3 side², of rank 2 side² - 1."""
    x, y, flip = np.indices((side, side, 2)).reshape(3, -1)
    corners = (x, y), (x + flip, y + 1 - flip), (x + 1, y + 1)
    return boundary(np.sort(np.stack([i % side * side + j % side for i, j in corners], 1)))


def chessboard(m: int, n: int, rooks: int) -> Any:
    """`chessboard(7, 7, 5)` is the 52920 x 29400 matrix known as ch7-7-b4."""
    rows = np.array(list(itertools.combinations(range(m), rooks)))
    cols = np.array(list(itertools.permutations(range(n), rooks)))
    return boundary((n * rows[:, None] + cols).reshape(-1, rooks))


def _filtration(values: NDArray[Any], sizes: NDArray[Any], faces: NDArray[Any]) -> Any:
    """Each cell in turn has so many of `faces`. They go in order of value, and then of size."""
    import scipy.sparse

    place = np.argsort(np.lexsort((sizes, values)))
    ones = np.ones(len(faces), np.uint8), (place[faces], place.repeat(sizes))
    return scipy.sparse.csc_array(ones, (len(place), len(place)))


def rips(count: int) -> Any:
    """The filtration of all the edges and triangles on random points of a sphere."""
    points = np.random.default_rng(0).normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    ascends = np.arange(count)[:, None] < np.arange(count)
    edges, triangles = np.argwhere(ascends), np.argwhere(ascends[:, :, None] & ascends)
    numbers = count - 1 + ascends.cumsum().reshape(count, count)
    sides = numbers[triangles[:, [0, 0, 1]], triangles[:, [1, 2, 2]]]
    values = np.r_[np.zeros(count), np.linalg.norm(np.diff(points[edges], axis=1), axis=2)[:, 0]]
    sizes = np.repeat([0, 2, 3], [count, len(edges), len(triangles)])
    return _filtration(np.r_[values, values[sides].max(1)], sizes, np.r_[edges.flat, sides.flat])


def cubical(picture: NDArray[Any]) -> Any:
    """The filtration of a periodic grid with these values at its vertices."""
    values = picture
    for axis in range(picture.ndim):  # puts a cell between each two, with the larger value
        values = np.maximum(values.repeat(2, axis), np.roll(values.repeat(2, axis), -1, axis))
    numbers = np.arange(values.size).reshape(values.shape)
    steps = itertools.product(range(values.ndim), (-1, 1))
    neighbours = np.stack([np.roll(numbers, step, axis) for axis, step in steps], -1)
    are_faces = np.moveaxis(np.indices(values.shape) % 2 == 1, 0, -1).repeat(2, -1)
    return _filtration(values.ravel(), are_faces.sum(-1).ravel(), neighbours[are_faces])


def sieve(rows: int, weight: int = 40, seed: int = 1) -> Any:
    """A factoring sieve's relations: small primes are common, and 200 rows are spare."""
    cols = rows - 200
    logarithms = np.random.default_rng(seed).random((rows, weight)) * np.log(cols / 30 + 1)
    primes = (30 * np.exp(logarithms) - 30).astype(np.int32)
    return from_supports(np.clip(primes, 0, cols - 1), cols)


def random(size: int, density: float, seed: int = 1) -> Any:
    import scipy.sparse

    rng = np.random.default_rng(seed)
    return scipy.sparse.csr_array((rng.random((size, size), np.float32) < density).view(np.uint8))


def shuffled(matrix: Any, seed: int = 1) -> Any:
    """With its rows and its columns in a random order."""
    rng = np.random.default_rng(seed)
    return matrix[rng.permutation(matrix.shape[0])][:, rng.permutation(matrix.shape[1])]
