"""Proven distances, lightest words and enumerators, against brute force and published figures."""

import math
import pickle
import time

import numpy as np
import pytest
import small_codes
from small_codes import as_ints, binary_problems

import f2core
from f2core import Matrix, codes
from f2core.codes import exact_distance, lightest_words, min_weight, weight_enumerator
from f2core.codes.distance import lightest, proof
from known_codes import bicycle_code, cyclic_checks, toric_code
from support import bits, product, textbook_rref

large = pytest.mark.real_gpu


@pytest.fixture
def cases(request):
    """How many of a hundred to try."""
    is_on_gpu = request.node.get_closest_marker("gpu")
    return 4 if request.config.getoption("simulate") else 25 if is_on_gpu else 100


@pytest.fixture
def poor_search(monkeypatch):
    """The upper bound starts at a heavy word, so that the provers must find a lightest one."""

    def offer_heavy_word(self, side, seconds):
        problem = side.compact
        words = f2core.null_space(problem.checks).to_numpy()
        if problem.logicals is not None:
            words = words[product(words, problem.logicals.to_numpy().T).any(1)]
        self._offer(problem.embed(words[words.sum(1).argmax()].nonzero()[0]))

    monkeypatch.setattr(proof.Proof, "_search", offer_heavy_word)


def rank(rows):
    return len(textbook_rref(np.array(rows, np.uint8))[1])


def swap(rows):
    return np.roll(rows, rows.shape[-1] // 2, -1)


def as_table(hx, hz):
    return np.block([[hx, np.zeros_like(hx)], [np.zeros_like(hz), hz]])


def assert_logical(word, table, weight):
    """It is outside the group, and commutes with the group's centre."""
    clashes = product(table, swap(table).T)
    assert rank(np.c_[clashes, product(table, swap(word))]) == rank(clashes)
    assert rank([*table, word]) == rank(table) + 1
    assert word.reshape(2, -1).any(0).sum() == weight


@pytest.mark.usefixtures("poor_search")
def test_binary_codes(route, cases):
    for h, logicals, weight, words in binary_problems(20, 2 * cases):
        found = min_weight(checks := Matrix(h, device=route), logicals)
        assert (found.lower, found.upper, found.is_exact) == (weight, weight, True)
        assert as_ints([found.word])[0] in words
        listed = lightest_words(checks, logicals)
        assert (listed.device, {*listed.to_ints()}) == (checks.device, words)
        assert listed.to_supports() == sorted(listed.to_supports())
        assert len(listed) == len(words)


@pytest.mark.usefixtures("poor_search")
def test_css_codes_in_two_matrices_and_in_one(route, cases):
    rng = np.random.default_rng(3)
    for _ in range(cases):
        hx, hz = (small_codes.untidy(rng, h) for h in small_codes.css_checks(rng))
        kernels = [small_codes.as_rows(small_codes.kernel(h), h.shape[1]) for h in (hx, hz)]
        if max(map(len, kernels)) > 16 or not product(kernels[0], kernels[1].T).any():
            continue
        weight = min(
            small_codes.lightest(*pair)[0] for pair in ((hz, kernels[0]), (hx, kernels[1]))
        )
        table = as_table(hx, hz)
        for given in (Matrix(hx, device=route), hz), (Matrix(table, device=route),):
            found = exact_distance(*given)
            assert found.lower == found.upper == weight
            assert_logical(found.word, table, weight)


@pytest.mark.usefixtures("poor_search")
@pytest.mark.parametrize("gauge", [False, True])
def test_stabilizer_and_subsystem_codes(route, gauge, cases):
    rng, weights = np.random.default_rng(5), set()
    for _ in range(cases):
        qubits, gauge_qubits = rng.integers(5, 9), gauge * rng.integers(0, 3)
        logical_qubits = rng.choice([1, 1, 1, 2])
        table = small_codes.pauli_table(
            rng, qubits, qubits - gauge_qubits - logical_qubits, gauge_qubits
        )
        weights.add(weight := small_codes.dressed_distance(table))
        found = exact_distance(given := Matrix(table, device=route), gauge=gauge)
        bound = codes.distance_bound(given, gauge=gauge, trials=100, seed=1)
        assert found.lower == found.upper == bound.weight == weight
        assert_logical(found.word, table, weight), assert_logical(bound.word, table, weight)
        lx, lz = (rows.to_numpy() for rows in codes.logical_operators(given, gauge=gauge))
        pairs = product(np.r_[lx, lz], swap(np.r_[lz, lx]).T)
        assert np.array_equal(pairs, np.eye(2 * logical_qubits))
        assert not product(np.r_[lx, lz], swap(table).T).any()
    assert cases < 100 or weights >= {1, 2}


def test_css_subsystem_codes():
    rng = np.random.default_rng(6)
    for _ in range(40):
        gx, gz = (bits(rng.integers(2, 6), 8, rng.integers(1000), 0.4) for _ in "xz")
        if (weight := small_codes.dressed_distance(table := as_table(gx, gz))) is None:
            with pytest.raises(ValueError, match="no logical qubit"):
                exact_distance(gx, gz, gauge=True)
            continue
        found, bound = (
            exact_distance(gx, gz, gauge=True),
            codes.distance_bound(gx, gz, gauge=True, trials=50),
        )
        assert found.lower == found.upper == bound.weight == weight
        assert_logical(found.word, table, weight), assert_logical(bound.word, table, weight)
        lx, lz = (rows.to_numpy() for rows in codes.logical_operators(gx, gz, gauge=True))
        assert np.array_equal(product(lx, lz.T), np.eye(len(lx)))
        assert not np.r_[product(gz, lx.T), product(gx, lz.T)].any()


def rotated(table, seed, kinds=6):
    """Each qubit's X, Y and Z trade places at random, which keeps every weight."""
    x, z = np.split(table, 2, 1)
    turns = np.random.default_rng(seed).integers(kinds, size=x.shape[1])
    x, z = np.where(turns & 1, z, x), np.where(turns & 1, x, z)
    return np.c_[x ^ z * (turns // 2 == 1), z ^ x * (turns // 2 == 2)].astype(np.uint8)


@pytest.mark.usefixtures("poor_search")
def test_published_distances(device):
    def shifts(string):
        return codes.from_paulis([string[i:] + string[:i] for i in range(len(string))]).to(device)

    hx, hz = (h.to_numpy() for h in bicycle_code("144-12-12"))
    assert exact_distance(shifts("XZZXI")).lower == 3
    assert exact_distance(shifts("ZIXXIZIIIIIII")).lower == 5
    assert exact_distance(Matrix(hx, device=device), hz).lower == 12
    assert exact_distance(Matrix(rotated(as_table(hx, hz), 1), device=device)).lower == 12
    assert exact_distance(*toric_code(17, 23)).lower == 17
    assert exact_distance(rotated(as_table(*toric_code(15, 13)), 2)).lower == 13
    assert min_weight(Matrix(cyclic_checks(47, 0x8C76EF), device=device)).lower == 11


@large
def test_the_lightest_logicals_of_the_gross_code(device):
    hx, hz = (h.to(device) for h in bicycle_code("144-12-12"))
    words = lightest_words(hz, lz := codes.logical_operators(hx, hz)[1]).to_numpy()
    assert (len(np.unique(words, axis=0)), {*words.sum(1)}) == (1884, {12})
    assert not product(words, hz.to_numpy().T).any()
    assert product(words, lz.to_numpy().T).any(1).all()
    found = exact_distance(*(h.to(device) for h in bicycle_code("288-12-18")))
    assert (found.lower, repr(found)[:26]) == (18, "<distance exactly 18, afte")
    assert pickle.loads(pickle.dumps(found)).upper == 18


def test_only_one_of_two_equivalent_sides_is_proven():
    hx, hz = bicycle_code("288-12-18")
    for other, sides in (hz, 1), (hz[2:], 2):
        code = f2core.codes.distance.code.quantum_code(hx, other, False)
        work = proof.Proof(code, time.perf_counter(), 60, None, None)
        assert (work.run().upper >= 18, len(work._sides)) == (True, sides)


def test_circuits_with_both_kinds_of_detector():
    stim = pytest.importorskip("stim")
    for task, distance, wanted in (
        ("surface_code:rotated_memory_z", 7, 7),
        ("color_code:memory_xyz", 5, 3),
    ):
        noise = {"after_clifford_depolarization": 0.01, "before_measure_flip_probability": 0.01}
        circuit = stim.Circuit.generated(task, distance=distance, rounds=4, **noise)
        h, observables, _ = codes.dem_matrices(circuit.detector_error_model())
        found = min_weight(h, observables)
        assert (
            found.lower
            == wanted
            == codes.low_weight(h, observables, stop_at=wanted, seconds=9).weight
        )
        assert ((h @ found.word).any(), (observables @ found.word).any()) == (False, True)


@pytest.mark.parametrize(
    ("rows", "cols"), [(0, 0), (0, 5), (3, 1), (9, 9), (4, 17), (50, 62), (120, 131), (290, 303)]
)
def test_enumerators(route, rows, cols):
    h = bits(rows, cols, cols)
    h[-1:] = h[:1]
    basis = small_codes.as_rows(small_codes.kernel(h), cols)
    words = product(
        (np.arange(2 ** len(basis))[:, None] >> np.arange(len(basis)) & 1).astype(np.uint8), basis
    )
    wanted = np.bincount(words.sum(1, np.int64), minlength=cols + 1).tolist()
    assert weight_enumerator(Matrix(h, device=route)) == wanted


def test_enumerators_of_many_words(device):
    counts = weight_enumerator(Matrix(cyclic_checks(47, 0x8C76EF), device=device))
    assert (counts[11], counts[12], counts[15], sum(counts)) == (4324, 12972, 178365, 2**24)
    counts = weight_enumerator(Matrix(cyclic_checks(1023, 0b10000001001), device=device))
    assert (counts[:4], sum(counts)) == ([1, 0, 0, math.comb(1023, 2) // 3], 2**1013)
    assert {type(count) for count in counts} == {int}
    for dimension in 61, 500:
        with pytest.raises(ValueError, match=f"dimension {dimension}, .* more than a day"):
            weight_enumerator(Matrix.random(dimension, 2 * dimension + 40, 1, device=device))


def test_a_long_code_with_one_word_takes_few_steps():
    ring, steps = Matrix.from_supports([[i, i + 1] for i in range(1999)], 2000), []
    assert min_weight(ring).lower == 2000
    with f2core.config(progress=lambda label, *_: steps.append(label)):
        assert lightest_words(ring).count_nonzero() == 2000
    assert sum(label.startswith("words of") for label in steps) < 200


def test_bad_input(monkeypatch):
    steane = cyclic_checks(7, 0b1011)
    for call, error, cause in (
        (lambda: min_weight(np.eye(3, dtype=int)), ValueError, "no such word"),
        (lambda: lightest_words(steane, steane), ValueError, "no such word"),
        (lambda: min_weight(steane, [1, 0]), ValueError, "7 columns, and logicals 2"),
        (lambda: min_weight(steane, seconds=-1), ValueError, "seconds must be 0 or more"),
        (lambda: min_weight(steane, seconds="1"), TypeError, "seconds must be a number"),
        (lambda: min_weight(steane, client="tcp"), TypeError, "Dask client"),
        (lambda: exact_distance(steane), ValueError, "even number of columns"),
        (lambda: exact_distance([[1, 0], [0, 1]]), ValueError, "rows 0 and 1 do not commute"),
        (lambda: exact_distance(["XZ", "ZX"]), TypeError, "from_paulis"),
        (lambda: exact_distance([[1, 0]]), ValueError, "no logical qubit"),
        (lambda: exact_distance(steane, steane, gauge="no"), TypeError, "gauge must be True"),
    ):
        with pytest.raises(error, match=cause):
            call()
    monkeypatch.setattr(lightest.host_memory, "USABLE_BYTES", 10**6)
    with pytest.raises(MemoryError, match="too many words of weight 2"):
        lightest_words(np.ones((1, 200), np.uint8))
