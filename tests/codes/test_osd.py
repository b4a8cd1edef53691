import itertools
import math

import numpy as np
import pytest
from scipy import sparse

import f2core
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.codes import osd
from support import (
    assert_holds,
    bits,
    corpus_folder,
    of_rank,
    peak_bytes,
    product,
)

large = pytest.mark.real_gpu


def as_number(entries):
    return int.from_bytes(np.packbits(entries, bitorder="little").tobytes(), "little")


def ones_of(number):
    while number:
        yield (number & -number).bit_length() - 1
        number &= number - 1


def oracle(columns, syndrome, llrs, costs, order):
    """The columns of the solution, or None. Vectors are Python's integers."""
    basis, pivots, free = {}, [], []

    def reduce(vector):
        """What remains, and the places among the pivots of those that were taken away."""
        places = 0
        while (top := vector.bit_length()) in basis:
            vector, places = vector ^ basis[top][0], places ^ basis[top][1]
        return vector, places

    for column in sorted(range(len(columns)), key=lambda j: (llrs[j], j)):
        rest, places = reduce(columns[column])
        if rest:
            basis[rest.bit_length()] = rest, places | 1 << len(pivots)
        (pivots if rest else free).append(column)
    if reduce(syndrome)[0]:
        return None
    choices = [()]
    if order:
        choices += [(column,) for column in free] + list(itertools.combinations(free[:order], 2))
    candidates = []
    for choice in choices:
        target, cost = syndrome, 0.0
        for column in choice:
            target ^= columns[column]
        support = [pivots[place] for place in ones_of(reduce(target)[1])] + list(choice)
        for column in support:  # `sum` would compensate for rounding
            cost += costs[column]
        candidates.append((cost, support))
    numbers = [pair for pair in candidates if not math.isnan(pair[0])]
    return min(numbers or candidates[:1], key=lambda pair: pair[0])[1]


def expected(h, syndromes, llrs, order=0, costs=None):
    x, solved = np.zeros((len(syndromes), h.shape[1]), np.uint8), []
    columns = [as_number(column) for column in h.T]
    llrs, costs = (np.broadcast_to(a, x.shape) for a in (llrs, llrs if costs is None else costs))
    for shot, syndrome in enumerate(syndromes):
        scores = llrs[shot].tolist(), costs[shot].tolist()
        support = oracle(columns, as_number(syndrome), *scores, order)
        x[shot, support or []] = 1
        solved.append(support is not None)
    return x, solved


def check(route, h, syndromes, llrs, order=0, costs=None):
    matrix = Matrix(h, device=route)
    x, solved = osd(matrix, syndromes, llrs, order=order, costs=costs)
    wanted, reachable = expected(h, syndromes, llrs, order, costs)
    assert x.device == matrix.device
    assert solved.dtype == np.bool_
    assert solved.tolist() == reachable
    assert_holds(x, wanted)
    return wanted, reachable


def problem(rows, cols, count, ones=3):
    """A sparse matrix, syndromes, and LLRs that lean towards the errors."""
    generator = np.random.default_rng([rows, cols, count])
    h = bits(rows, cols, density=min(0.5, ones / rows))
    errors = bits(count, cols, 1, min(0.3, 0.1 * rows / cols + 0.01))
    return h, product(errors, h.T), generator.normal(4, 2, errors.shape) - 4 * errors


@pytest.mark.parametrize("order", [0, 1, 5])
@pytest.mark.parametrize(
    ("rows", "cols"),
    [
        (1, 1),
        (1, 9),
        (9, 1),
        (20, 64),
        (64, 65),
        (65, 140),
        (70, 30),
        (130, 300),
        (200, 330),
        (270, 600),
    ],
)
def test_it_follows_the_definition(route, rows, cols, order):
    check(route, *problem(rows, cols, 3), order)


@large
@pytest.mark.parametrize("order", [0, 3])
@pytest.mark.parametrize(("rows", "cols"), [(40, 20_000), (1025, 1500), (2049, 2600), (8192, 700)])
def test_large_matrices(route, rows, cols, order):
    check(route, *problem(rows, cols, 2), order)


def test_more_rows_than_a_gpu_takes():
    check("cpu", *problem(8193, 70, 2), 1)


@pytest.mark.gpu
def test_a_gpu_says_when_it_has_too_many_rows():
    with pytest.raises(ValueError, match=r"8193 rows.*use the CPU"):
        osd(bits(8193, 5), bits(1, 8193), np.ones(5))


@large
@pytest.mark.parametrize("order", [0, 3])
def test_many_shots_in_chunks(route, order, monkeypatch):
    monkeypatch.setattr("f2core.backends.operations.osd.Osd.chunk_bytes", 1 << 22)
    check(route, *problem(8, 20, 5000), order)


@pytest.mark.parametrize("order", [0, 4])
def test_dense_dependent_rows_and_unreachable_syndromes(route, order):
    h = of_rank(70, 100, 40)
    syndromes = product(bits(6, 100), h.T)
    syndromes[1], syndromes[3], syndromes[4] = bits(1, 70, 1), 0, bits(1, 70, 2)
    llrs = np.random.default_rng(0).normal(size=(6, 100))
    _, solved = check(route, h, syndromes, llrs, order)
    assert solved == [True, False, True, True, False, True]


VALUES = {
    "equal": [2],
    "ties": [1, 2, 3],
    "zeros": [-0.0, 0.0, 0.0, -0.0, 1],
    "negative": [-3, -1, -0.5, 0.25, 2],
    "infinite": [1, 2, 3, 4, np.inf],
    "both infinities": [-np.inf, -1, 1, 2, 3, 4, np.inf, np.inf],
    "only infinities": [-np.inf, np.inf],
    "rounding": [0.1, 0.2, 0.3, 0.7],
    "cancelling": [-1e17, 1e17, 1, 3, 8, 1e-3],
    "subnormal": [-1e-45, 0, 1e-45, 3e-45],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("values", VALUES)
def test_special_values(route, values, dtype):
    h, syndromes, llrs = problem(12, 40, 12)
    special = np.random.default_rng(1).choice(VALUES[values], llrs.shape).astype(dtype)
    check(route, h, syndromes, special)
    check(route, h, syndromes, special, 6)
    check(route, h, syndromes, llrs, 6, special)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("values", VALUES)
def test_special_values_across_batches_of_columns(route, values, dtype):
    """Most columns are zero, so a shot goes far down the order."""
    h = bits(12, 1200, density=0.4) * bits(1, 1200, density=0.02)
    llrs = np.random.default_rng(2).choice(VALUES[values], (3, 1200)).astype(dtype)
    check(route, h, product(bits(3, 1200), h.T), llrs)


@large
@pytest.mark.parametrize("values", [[0.1, 0.2, 0.3], [1e16, 1, 2, 3], [-1e308, 1e308, 9e307, 1]])
def test_the_order_of_a_sum_decides_close_calls(route, values):
    h, syndromes, llrs = problem(10, 24, 400)
    check(route, h, syndromes, llrs, 5, np.random.default_rng(3).choice(values, llrs.shape))


def test_doubles_are_not_rounded_to_floats(route):
    x, _ = osd(Matrix([[1, 1]], device=route), [[1]], [1 + 2e-16, 1])
    assert_holds(x, [[0, 1]])


@pytest.mark.parametrize(
    ("order", "answer"), [(0, [0, 1, 2, 3]), (1, [2, 3, 4]), (2, [4, 5]), (10**30, [4, 5])]
)
def test_each_order_finds_what_the_one_before_cannot(route, order, answer):
    h = Matrix.from_supports([[0, 4], [1, 4], [2, 5], [3, 5]], 6).to(route)
    x, _ = osd(h, [[1, 1, 1, 1]], np.ones(6), order=order)
    assert np.flatnonzero(x.to_numpy()).tolist() == answer


LAYOUTS = {
    "shared": lambda a: a[0],
    "broadcast": lambda a: np.broadcast_to(a[0].astype(np.float32), a.shape),
    "spaced rows": lambda a: np.hstack([a, a])[:, 3 : 3 + a.shape[1]],
    "reversed rows": lambda a: a[::-1],
    "reversed columns": lambda a: a[:, ::-1],
    "column-major": np.asfortranarray,
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "big-endian": lambda a: a.astype(">f4"),
    "float16": lambda a: a.astype(np.float16),
    "integers": lambda a: a.astype(np.int8),
    "lists": lambda a: a.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_llrs_and_costs(route, layout):
    h, syndromes, llrs = problem(12, 40, 4)
    check(route, h, syndromes, LAYOUTS[layout](llrs))
    check(route, h, syndromes, llrs, 3, LAYOUTS[layout](llrs**2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_llrs_are_not_copied(dtype):
    h, syndromes, llrs = problem(10, 4000, 200)
    matrix, llrs = Matrix(h), llrs.astype(dtype)
    llrs.flags.writeable = False
    for view in (llrs, llrs[::-1], llrs[0]):
        assert peak_bytes(lambda view=view: osd(matrix, syndromes, view)) < llrs.nbytes / 8


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize(
    ("rows", "cols", "count"), [(0, 5, 2), (3, 0, 2), (3, 5, 0), (0, 0, 2), (3, 5, 2)]
)
def test_empty_and_zero_matrices(route, rows, cols, count, order):
    syndromes = np.zeros((count, rows), np.uint8)
    syndromes[1:, :1] = 1
    check(route, np.zeros((rows, cols), np.uint8), syndromes, np.arange(cols) - 2.5, order)


@pytest.mark.parametrize("order", [0, 3])
def test_threads_and_sparse_input_change_nothing(order):
    h, syndromes, llrs = problem(100, 400, 300)
    with f2core.config(threads=1):
        alone, _ = osd(h, syndromes, llrs, order=order)
    with f2core.config(threads=4):
        assert osd(sparse.csr_array(h), Matrix(syndromes), llrs, order=order)[0] == alone


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize(("column", "nan"), [(0, np.nan), (1, -np.nan), (599, np.nan)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_nan_names_its_shot(route, order, column, nan, dtype):
    h, syndromes, llrs = problem(6, 600, 4)
    spoilt, matrix = llrs.astype(dtype), Matrix(h, device=route)
    spoilt[2:, column], syndromes[2] = nan, 0  # even a shot that needs no column
    with pytest.raises(ValueError, match="the llrs of shot 2 have a NaN"):
        osd(matrix, syndromes, spoilt, order=order)
    with pytest.raises(ValueError, match="the costs of shot 2 have a NaN"):
        osd(matrix, syndromes, llrs, order=order, costs=spoilt)


def test_one_syndrome_gives_an_array_and_a_bool(route):
    h, llrs = Matrix([[1, 1, 0], [0, 1, 1], [1, 0, 1]], device=route), [1.0, 3.0, 2.0]
    for syndrome, expected in ([1, 1, 0], ([1, 0, 1], True)), ([1, 0, 0], ([0, 0, 0], False)):
        x, solved = osd(h, syndrome, llrs)
        assert (x.tolist(), solved, x.dtype, type(solved)) == (*expected, np.uint8, bool)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"order": -1}, ValueError, "order"),
        ({"order": 1.5}, TypeError, "order"),
        ({"syndromes": [1, 0, 1]}, ValueError, r"or \(2,\) for one, not \(3,\)"),
        ({"syndromes": np.ones((4, 3), int)}, ValueError, "syndromes needs a row of 2 entries"),
        ({"llrs": np.ones((3, 3))}, ValueError, r"llrs needs 3 entries for each of 4 shots"),
        ({"llrs": 1.0}, ValueError, r"or \(3,\) for all, not \(\)"),
        ({"llrs": [[1, 2, 3], [1, 2]] * 2}, ValueError, r"llrs of shot 1 have shape \(2,\)"),
        ({"llrs": np.ones(3, complex)}, TypeError, "llrs must be real numbers, not complex128"),
        ({"llrs": np.ones(3, bool)}, TypeError, "llrs must be real numbers, not bool"),
        ({"llrs": Matrix.zeros(4, 3)}, TypeError, "of real numbers, not Matrix"),
        ({"llrs": None}, TypeError, "llrs must be a dense array of real numbers, not NoneType"),
        ({"costs": sparse.csr_array(np.ones((4, 3)))}, TypeError, "costs must be a dense array"),
        ({"syndromes": [[1, 0], [1]] * 2}, ValueError, r"syndromes of shot 1 have shape \(1,\)"),
        ({"syndromes": [np.ones(2), np.ones(3)] * 2}, ValueError, "syndromes of shot 1"),
        ({"costs": np.ones(4)}, ValueError, "costs needs 3 entries"),
        ({"costs": [1, np.nan, 1]}, ValueError, "the costs of shot 0 have a NaN"),
    ],
)
def test_wrong_arguments(change, error, message):
    arguments = {"h": bits(2, 3), "syndromes": bits(4, 2), "llrs": np.ones((4, 3))}
    with pytest.raises(error, match=message):
        osd(**arguments | change)


@pytest.mark.parametrize(
    ("shape", "count", "order"), [((2500, 3000), 1000, 0), ((200, 20_000), 1, 20_000)]
)
def test_ctrl_c(shape, count, order):
    setup = f"import f2core.codes; h = Matrix.random(*{shape})"
    work = f"f2core.codes.osd(h, Matrix.random({count}, len(h)), range({shape[1]}), order={order})"
    assert_interruptible(setup, work)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch


@pytest.mark.gpu
@large
class TestTensors:
    @pytest.mark.parametrize("order", [0, 4])
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize("layout", ["plain", "strided", "column-major", "shared", "expanded"])
    def test_they_are_read_in_place(self, torch, layout, dtype, order):
        h, syndromes, llrs = problem(70, 300, 9)
        plain = torch.from_numpy(llrs.astype(dtype)).cuda()
        tensor = {
            "plain": plain,
            "strided": plain.repeat(2, 3)[1::2, 2::3],
            "column-major": plain.T.contiguous().T,
            "shared": plain[1],
            "expanded": plain[1].expand(9, -1),
        }[layout]
        matrix, values = Matrix(h, device="cuda"), tensor.cpu().numpy()
        x, _ = osd(matrix, syndromes, tensor, order=order)
        assert_holds(x, expected(h, syndromes, values, order)[0])
        x, _ = osd(matrix, syndromes, llrs**2, order=order, costs=tensor)
        assert_holds(x, expected(h, syndromes, llrs**2, order, values)[0])

    def test_errors(self, torch):
        h, syndromes, llrs = problem(6, 600, 4)
        matrix, good = Matrix(h, device="cuda"), torch.from_numpy(llrs).cuda()
        spoilt = good.clone()
        spoilt[2, 599] = math.nan
        with pytest.raises(ValueError, match="the llrs of shot 2 have a NaN"):
            osd(matrix, syndromes, spoilt)
        with pytest.raises(ValueError, match="the llrs or costs of shot 2 have a NaN"):
            osd(matrix, syndromes, good, order=2, costs=spoilt)
        with pytest.raises(TypeError, match="must be float32 or float64, not float16"):
            osd(matrix, syndromes, good.half())
        with pytest.raises(ValueError, match="llrs needs 600 entries for each of 4 shots"):
            osd(matrix, syndromes, good[:3])
        with pytest.raises(ValueError, match=r"cuda:0.*cpu|cpu.*cuda:0"):
            osd(Matrix(h), syndromes, good)


def gross_shots():
    path = corpus_folder().parent / "workloads" / "gross_shots.npz"
    if not path.exists():
        pytest.skip(f"there is no {path.name} beside the corpus")
    data = np.load(path)
    h = sparse.csr_matrix(
        (np.ones(len(data["indices"]), np.uint8), data["indices"], data["indptr"])
    )
    return h, data["syndromes"], data["llrs"].astype(np.float32), data["priors"]


@large
@pytest.mark.parametrize("order", [0, 7])
def test_shots_of_a_circuit(route, order):
    h, syndromes, llrs, _ = gross_shots()
    x, solved = osd(Matrix(h, device=route), syndromes, llrs, order=order)
    x = x.to_numpy()
    assert solved.all()
    np.testing.assert_array_equal(x @ h.T % 2, syndromes)
    np.testing.assert_array_equal(x[:1], expected(h.toarray(), syndromes[:1], llrs[:1], order)[0])


def ldpc_answers(h, syndromes, priors, method, order):
    """Its solutions and its LLRs, where belief propagation failed."""
    decoder = pytest.importorskip("ldpc").BpOsdDecoder(
        sparse.csr_matrix(h),
        error_channel=priors.tolist(),
        max_iter=3,
        bp_method="minimum_sum",
        ms_scaling_factor=0.625,
        osd_method=method,
        osd_order=order,
    )
    answers = []
    for syndrome in syndromes:
        x = decoder.decode(syndrome)
        if syndrome.any() and not decoder.converge:
            answers.append((syndrome, x.copy(), decoder.log_prob_ratios.copy()))
    assert len(answers) > len(syndromes) / 2
    return map(np.array, zip(*answers, strict=True))


def noisy_shots():
    h, priors = bits(60, 200, density=0.07), np.random.default_rng(4).uniform(0.01, 0.1, 200)
    return h, product(bits(60, 200, 1, 0.06), h.T), priors


@large
@pytest.mark.parametrize("source", ["random", "circuit"])
def test_osd_0_equals_ldpc(route, source):
    if source == "circuit":
        h, syndromes, _, priors = gross_shots()
    else:
        h, syndromes, priors = noisy_shots()
    syndromes, theirs, llrs = ldpc_answers(h, syndromes[:40], priors, "osd_0", 0)
    assert_holds(osd(Matrix(h, device=route), syndromes, llrs)[0], theirs)


@large
@pytest.mark.parametrize("order", [1, 7, 30])
def test_the_sweep_reaches_the_cost_of_ldpc(route, order):
    h, syndromes, priors = noisy_shots()
    syndromes, theirs, llrs = ldpc_answers(h, syndromes, priors, "osd_cs", order)
    matrix, costs = Matrix(h, device=route), -np.log(priors)
    ours = osd(matrix, syndromes, llrs, order=order, costs=costs)[0].to_numpy()
    np.testing.assert_allclose(ours @ costs, theirs @ costs, rtol=1e-12)
    assert (ours @ costs).sum() < (osd(matrix, syndromes, llrs)[0].to_numpy() @ costs).sum()


@pytest.mark.parametrize("first", [np.inf, -np.inf, 1e16, 10**30])
def test_huge_scores_in_a_list_act_as_in_an_array(first):
    h, llrs = bits(3, 7, 1), [first, 1, 2, 3, 4, 5, 6]
    expected = osd(h, h.T[:1], np.array(llrs, float), order=2)[0]
    assert osd(h, h.T[:1], llrs, order=2, costs=[llrs])[0] == expected
