import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import f2core
from belief_oracle import levels_of, random_checks, relay, tags_of
from ctrl_c import assert_interruptible
from f2core import Matrix
from f2core.backends.operations.propagation import Rules
from f2core.codes import Decoder, osd
from support import assert_holds, bits, corpus_folder, peak_bytes

RNG = np.random.default_rng(3)
H = random_checks(61, RNG.integers(1, 6, 157))
OBSERVABLES = bits(5, 157)
PRIORS = RNG.uniform(0.005, 0.08, 157)
SHORT = {"legs": 3, "first_iterations": 6, "iterations": 4}
METHODS = {"relay": SHORT, "bp-osd": {"iterations": 3}, "bp": {"iterations": 3}}


def draw(h, priors, count, seed=0):
    errors = (np.random.default_rng(seed).random((count, h.shape[1])) < priors).astype(np.uint8)
    return errors, syndromes_of(h, errors)


def syndromes_of(h, errors):
    return (h @ np.asarray(errors, int).T % 2).T


def llrs_of(priors):
    with np.errstate(divide="ignore"):
        return np.log(1 - priors) - np.log(priors)


def expected_course(h, syndrome, llrs, rules, seed=0):
    likely = (llrs < 0).astype(int)
    tags = tags_of(seed, h.shape[1])
    course = relay(
        h,
        (syndrome + h @ likely) % 2,
        levels_of(llrs, min(255 * rules.scaling // 2048 - 1, 192)),
        tags,
        rules,
    )
    return course._replace(guess=course.guess ^ likely)


def test_relay_follows_the_oracle_and_osd_solves_the_rest(route):
    options = {"solutions": 2, "first_memory": 0.25, "memory": (-0.25, 0.75), **SHORT}
    decoder = Decoder(H, PRIORS, OBSERVABLES, seed=77, **options)
    rules, (_, syndromes) = Rules(2, 3, 6, 4, 2047, 512, 512, 1024, 77), draw(H, PRIORS, 45)
    x, solved = decoder.decode(given := Matrix(syndromes, device=route))
    assert (x.device, solved.dtype, solved.all()) == (given.device, np.bool_, True)
    np.testing.assert_array_equal(syndromes_of(H, x.to_numpy()), syndromes)
    courses = [expected_course(H, s, llrs_of(PRIORS), rules, 77) for s in syndromes]
    converged = np.flatnonzero([course.solved for course in courses])
    assert 10 < len(converged) < 45
    assert_holds(x[converged], [courses[shot].guess for shot in converged])
    assert_holds(decoder.predict(given), syndromes_of(OBSERVABLES, x.to_numpy()))


@pytest.mark.parametrize("iterations", [1, 2, 5])
def test_min_sum_alone_keeps_its_last_guess(route, iterations):
    priors = np.where(np.arange(157) % 5, PRIORS, 1 - PRIORS)
    decoder = Decoder(H, priors, method="bp", iterations=iterations, scaling=0.75)
    rules, (_, syndromes) = Rules(1, 1, iterations, 1, 1537, 0, 0, 0, 0), draw(H, priors, 30)
    x, solved = decoder.decode(Matrix(syndromes, device=route))
    courses = [expected_course(H, s, llrs_of(priors), rules) for s in syndromes]
    assert solved.tolist() == [course.solved for course in courses]
    assert not solved.all()
    assert_holds(x, [course.guess for course in courses])


@pytest.mark.parametrize("order", [0, 5])
def test_osd_tries_columns_by_their_least_belief(route, order):
    decoder = Decoder(H, PRIORS, method="bp-osd", iterations=2, scaling=0.75, order=order)
    rules, (_, syndromes) = Rules(1, 1, 2, 1, 1537, 0, 0, 0, 0), draw(H, PRIORS, 20)
    courses = [expected_course(H, s, llrs_of(PRIORS), rules) for s in syndromes]
    left = np.flatnonzero([not course.solved for course in courses])
    beliefs, costs = [courses[shot].least_beliefs for shot in left], levels_of(llrs_of(PRIORS), 190)
    expected, _ = osd(H, syndromes[left], beliefs, order=order, costs=costs)
    assert len(left) > 5
    assert decoder.decode(Matrix(syndromes, device=route))[0][left].to("cpu") == expected


@pytest.mark.parametrize("method", METHODS)
def test_a_shot_does_not_depend_on_its_batch(route, method, monkeypatch):
    decoder, (_, syndromes) = Decoder(H, method=method, **METHODS[method]), draw(H, PRIORS, 40)
    llrs = RNG.normal(2, 2, (40, 157)) * 10.0 ** RNG.integers(-3, 4, (40, 1))
    with f2core.config(backend="cpu"):
        x, solved = decoder.decode(syndromes, llrs=llrs)
    monkeypatch.setattr("f2core.codes.decoding.solver.MOST_LEVELS", 157 * 17)
    monkeypatch.setattr("f2core.codes.decoding.solver.MOST_OSD_ENTRIES", 157 * 5)
    order = RNG.integers(0, 40, 37)
    again = decoder.decode(Matrix(syndromes[order], device=route), llrs=llrs[order])
    assert_holds(again[0], x.to_numpy()[order])
    assert again[1].tolist() == solved[order].tolist()
    alone, is_solved = decoder.decode(syndromes[7], llrs=llrs[7])
    assert (alone.tolist(), is_solved) == (x[7].tolist(), solved[7])
    assert (alone.dtype, type(is_solved)) == (np.uint8, bool)


def test_llrs_take_the_place_of_the_priors(route):
    priors = np.where(np.arange(157) % 7, PRIORS, 0.9)
    syndromes = Matrix(draw(H, priors, 25)[1], device=route)
    expected = Decoder(H, priors, **SHORT).decode(syndromes)[0]
    for llrs in llrs_of(priors), np.tile(llrs_of(priors), (25, 1)), 2.0**-40 * llrs_of(priors):
        assert Decoder(H, 0.7, **SHORT).decode(syndromes, llrs=llrs)[0] == expected


@pytest.mark.parametrize("method", METHODS)
def test_certain_priors_are_obeyed(route, method):
    priors = PRIORS.copy()
    priors[::4], priors[1::9], priors[2::11], priors[3::50] = 0, 1, 0.95, 0.5
    decoder, (_, syndromes) = (
        Decoder(H, priors, method=method, **METHODS[method]),
        draw(H, priors, 30),
    )
    x, solved = decoder.decode(Matrix(syndromes, device=route))
    x = x.to_numpy()
    assert not x[:, priors == 0].any()
    assert x[:, priors == 1].all()
    assert (syndromes_of(H, x) == syndromes).all(1).tolist() == solved.tolist()
    assert solved.all() or method == "bp"


@pytest.mark.parametrize("method", ["relay", "bp-osd"])
def test_just_the_reachable_syndromes_are_solved(route, method):
    """The last check is the sum of two others, and the fourth needs an impossible error."""
    h = [[1, 1, 0, 0, 0], [0, 1, 1, 0, 1], [1, 0, 1, 0, 1], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0]]
    every = np.array(list(itertools.product([0, 1], repeat=5)))
    decoder = Decoder(h, [0.1, 0.8, 0.1, 0, 1], method=method, **METHODS[method])
    x, solved = decoder.decode(Matrix(every, device=route))
    assert solved.tolist() == [sum(s[:3]) % 2 == 0 and not s[3:].any() for s in every]
    np.testing.assert_array_equal(syndromes_of(np.array(h), x.to_numpy()), every * solved[:, None])
    assert not x.to_numpy()[~solved].any()


def test_erasures_are_filled_in(route):
    h = random_checks(90, [3] * 180)
    words = f2core.null_space(h).to_numpy()
    words = bits(30, len(words)).astype(int) @ words % 2
    erased = RNG.random(words.shape) < 0.42
    found, solved = Decoder(h, **SHORT).decode_codewords(
        np.where(erased, 0, np.inf) * (1 - 2 * words)
    )
    assert solved.all()
    assert not syndromes_of(h, found.to_numpy()).any()
    assert (found.to_numpy() == words)[~erased].all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
def test_codewords_come_back_through_gaussian_noise(route, dtype):
    h = random_checks(200, [3] * 400)
    basis = f2core.null_space(h).to_numpy()
    words = bits(20, len(basis)).astype(int) @ basis % 2
    llrs = (8 * np.random.default_rng(1).normal(1 - 2 * words, 0.5)).astype(dtype)
    assert ((llrs < 0) != words).any(1).all()
    found, solved = Decoder(h, method="bp").decode_codewords(llrs)
    assert solved.all()
    assert_holds(found, words)
    word, is_solved = Decoder(h).decode_codewords(llrs[3].tolist())
    assert (word.tolist(), is_solved) == (words[3].tolist(), True)


@pytest.mark.parametrize("chance", [1e-300, 1e-6, 0.4999])
def test_the_size_of_one_prior_does_not_matter(chance):
    """A repetition code's decoder is exact, if its numbers neither overflow nor vanish."""
    h = np.eye(8, 9, dtype=int) + np.eye(8, 9, 1, dtype=int)
    errors = np.array([e for e in itertools.product([0, 1], repeat=9) if sum(e) < 5])
    assert_holds(Decoder(h, chance).decode(syndromes_of(h, errors))[0], errors)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("others", [0.5, 0.45, 0.4999999, 1e-20, 1e-300, 0])
def test_unrelated_columns_do_not_blur_a_choice(method, others):
    h = sparse.block_diag([np.ones((1, 2), int), sparse.eye_array(98, dtype=int)])
    syndrome = np.arange(99) == 0
    for pair in (1e-6, 1e-2), (1e-6, 1e-5), (0.2, 0.3):
        x, solved = Decoder(h, [*pair, *[others] * 98], method=method).decode(syndrome)
        if method != "bp" or pair[1] == 1e-2:  # scaled messages cannot settle the close ones
            assert (solved, np.flatnonzero(x).tolist()) == (True, [1])


@pytest.mark.parametrize("scaling", [0.5, 0.8, 1])
def test_a_confident_column_with_one_check_can_be_flipped(scaling):
    decoder = Decoder(np.eye(3, dtype=int), [0.3, 0.3, 1e-30], method="bp", scaling=scaling)
    assert decoder.decode([0, 0, 1])[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("share", "exact", "stand_ins"), [(0.55, np.inf, (50, 1e3, 1e30)), (0.55, 0, (1e-9, 0.01))]
)
def test_stand_ins_for_known_and_punctured_bits(share, exact, stand_ins):
    h, deviation = random_checks(300, [3] * (1200 if exact else 360)), 0.8 if exact else 0.6
    decoder, rng = Decoder(h, method="bp"), np.random.default_rng(2)
    llrs = 2 / deviation**2 * rng.normal(1, deviation, (200, h.shape[1]))
    chosen, failures = rng.random(h.shape[1]) < share, []
    for value in exact, *stand_ins:
        llrs[:, chosen] = value * (1 if exact else rng.choice([-1, 1], (200, chosen.sum())))
        failures.append(np.count_nonzero(decoder.decode_codewords(llrs)[0].count_nonzero(1)))
    assert max(failures) <= failures[0] + 15 < 100


def test_a_column_in_thousands_of_checks(route):
    h = sparse.hstack([np.ones((3000, 1), int), sparse.eye_array(3000, dtype=int)])
    errors = bits(4, 3001, density=0.02)
    errors[:, 0] = [0, 1, 1, 0]
    x, solved = Decoder(h, 1e-6, method="bp").decode(Matrix(syndromes_of(h, errors), device=route))
    assert solved.all()
    assert_holds(x, errors)


@pytest.mark.parametrize(("rows", "cols", "count"), [(0, 3, 2), (3, 0, 2), (0, 0, 2), (3, 4, 0)])
def test_empty_sides(route, rows, cols, count):
    decoder = Decoder(np.ones((rows, cols), int), 0.9, np.ones((2, cols), int), **SHORT)
    syndromes = Matrix.zeros(count, rows, device=route)
    for llrs in None, -np.ones((count, cols)):
        x, solved = decoder.decode(syndromes, llrs=llrs)
        assert_holds(x, np.ones((count, cols)))
        assert solved.tolist() == [True] * count
    assert_holds(decoder.predict(syndromes), np.full((count, 2), cols % 2))
    assert decoder.decode_codewords(np.ones((count, cols)))[0].shape == (count, cols)
    assert decoder.error_rate(shots=5, seed=0).shots == 5
    assert not Decoder(np.ones((3, 0), int)).decode([0, 1, 0])[1]
    assert Decoder(H, 0.1, np.ones((0, 157), int)).predict(np.zeros((2, 61), int)).shape == (2, 0)


def test_every_kind_of_matrix_gives_the_same_decoder(device):
    syndromes, dense = draw(H, PRIORS, 9)[1], H.toarray()
    expected = Decoder(H, PRIORS, **SHORT).decode(syndromes)[0]
    resident = Matrix(dense, device=device)
    for h in dense.tolist(), 3 * dense, dense == 1, H.tocoo(), resident, Matrix(dense.T).T:
        assert Decoder(h, PRIORS.tolist(), **SHORT).decode(syndromes == 1)[0] == expected
    decoder, priors = Decoder(resident, copied := PRIORS.copy(), **SHORT), PRIORS.copy()
    resident[:], copied[:] = 0, 1
    assert decoder.decode(sparse.csr_array(syndromes))[0] == expected
    assert (priors == PRIORS).all()


def test_a_sparse_matrix_stays_sparse():
    side = 10**6
    h = sparse.eye_array(side, side + 1, dtype=np.uint8) + sparse.eye_array(side, side + 1, k=1)
    syndrome = np.zeros(side, np.uint8)
    syndrome[[4, 6]] = 1
    assert np.flatnonzero(Decoder(h, 0.01).decode(syndrome)[0]).tolist() == [5, 6]


def test_predictions_do_not_store_the_corrections():
    decoder = Decoder(random_checks(20, [2] * 4000), 0.001, bits(1, 4000), method="bp")
    syndromes = Matrix.zeros(3000, 20)
    with f2core.config(threads=1):
        assert peak_bytes(lambda: decoder.predict(syndromes)) < 3000 * 4000 // 8 // 5


def test_threads_share_a_decoder(route):
    batches = [Matrix(draw(H, PRIORS, 12, seed)[1], device=route) for seed in range(6)]
    expected = [Decoder(H, PRIORS, **SHORT).decode(batch)[0] for batch in batches]
    decoder, backend = Decoder(H, PRIORS, **SHORT), f2core.base.settings.current().backend

    def decode(batch):
        with f2core.config(backend=backend):
            return decoder.decode(batch)[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(decode, batches)) == expected


@pytest.mark.parametrize("seed", [5, None, 2**70])
def test_pickles_and_copies(device, seed):
    decoder = Decoder(H, PRIORS, OBSERVABLES, seed=seed, solutions=2, **SHORT)
    syndromes = Matrix(draw(H, PRIORS, 30)[1], device=device)
    x, flips = decoder.decode(syndromes)[0], decoder.predict(syndromes)
    for twin in pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder):
        assert (twin.decode(syndromes)[0], twin.predict(syndromes)) == (x, flips)
    assert b"f2core.codes\nDecoder" in pickle.dumps(decoder, 2)


def test_version_1_of_the_pickle():
    def as_bytes(*numbers, dtype="<i4"):
        return np.array(numbers, dtype).tobytes()

    def opened(*state):
        decoder = object.__new__(Decoder)
        decoder.__setstate__(state)
        return decoder

    h = 2, 3, as_bytes(1, 2, 1), as_bytes(0, 0, 1, 1)
    others = (1, 3, as_bytes(0, 0, 1), as_bytes(0)), as_bytes(0.001, 0.2, 0.3, dtype="<f8"), 9
    options = "bp", {"iterations": 7, "scaling": 1.0}
    assert opened(1, h, *others, *options).predict([1, 0]).tolist() == [1]
    assert opened(1, h, *others, *options).__getstate__() == (1, h, *others, *options)
    with pytest.raises(pickle.UnpicklingError, match="upgrade f2core"):
        opened(2)
    with pytest.raises(pickle.UnpicklingError, match="not a 2x3 matrix"):
        opened(1, (*h[:3], as_bytes(0, 0, 2, 1)), *others, *options)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"priors": 1.5}, ValueError, "column 0 is 1.5"),
        ({"priors": [0.1, np.nan, 0.1]}, ValueError, "column 1 is nan"),
        ({"priors": [0.1, 0.1, -2]}, ValueError, "column 2 is -2"),
        ({"priors": [0.1, 0.1]}, ValueError, "each of 3 columns"),
        ({"priors": ["a", "b", "c"]}, TypeError, "real numbers"),
        ({"observables": [[1, 0]]}, ValueError, "3 columns, and observables 2"),
        ({"observables": [1, 0, 1]}, ValueError, "observables must be a matrix"),
        ({"method": "osd"}, ValueError, "one of relay, bp-osd, bp"),
        ({"scaling": 0.5}, TypeError, "'relay' takes solutions"),
        ({"method": "bp", "order": 1}, TypeError, "not 'order'"),
        ({"method": "bp", "scaling": 0}, ValueError, "above 0"),
        ({"legs": 0}, ValueError, "legs must be at least 1"),
        ({"iterations": 1.5}, TypeError, "must be an integer"),
        ({"legs": 2**20, "iterations": 2**20}, ValueError, "iterations in all"),
        ({"memory": 0.3}, TypeError, "a pair"),
        ({"memory": (0.5, 0.1)}, ValueError, "in that order"),
        ({"first_memory": np.nan}, ValueError, "from -1 to 1"),
        ({"seed": -1}, ValueError, "seed"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Decoder([[1, 1, 0], [0, 1, 1]], **arguments)


def test_bad_shots_are_named(route, monkeypatch):
    monkeypatch.setattr("f2core.codes.decoding.solver.MOST_LEVELS", 6)
    decoder, syndromes = Decoder([[1, 1, 0], [0, 1, 1]]), Matrix.zeros(6, 2, device=route)
    llrs = np.ones((6, 3))
    llrs[3, 1] = llrs[5, 0] = np.nan
    for call, message in [
        (lambda: decoder.decode(syndromes, llrs=llrs), "shot 3 have a NaN"),
        (lambda: decoder.decode_codewords(llrs), "shot 3 have a NaN"),
        (lambda: decoder.decode(syndromes, llrs=llrs[:5]), r"\(6, 3\)"),
        (lambda: decoder.decode_codewords(llrs.T), r"\(shots, 3\)"),
        (lambda: decoder.decode_codewords([[1, 2, 3], [1, 2]]), "shot 1"),
        (lambda: decoder.decode([[0, 1], [1, 1], [1]]), "shot 2"),
        (lambda: decoder.decode(syndromes.T), r"\(shots, 2\)"),
        (lambda: decoder.decode(np.zeros((4, 1), np.uint8)), "from_packed"),
        (lambda: decoder.predict(syndromes), "with observables"),
        (lambda: decoder.error_rate(), "has none"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_tensors_on_a_gpu():
    torch = pytest.importorskip("torch")
    decoder, syndromes = Decoder(H, **SHORT), draw(H, PRIORS, 20)[1]
    llrs = RNG.normal(2, 2, (20, 157)).astype(np.float32)
    expected = decoder.decode(syndromes, llrs=llrs)[0]
    wide = torch.from_numpy(np.repeat(llrs, 2, 1)).cuda()
    for tensor in wide[:, ::2], wide[:, ::2].T.contiguous().T, wide[:, 1::2].double():
        x = decoder.decode(torch.from_numpy(syndromes).cuda(), llrs=tensor)[0]
        assert x.device == "cuda:0"
        assert x.to("cpu") == expected
    assert decoder.decode_codewords(wide[:, ::2])[0].to("cpu") == decoder.decode_codewords(llrs)[0]
    one = decoder.decode(torch.from_numpy(syndromes[3]).cuda(), llrs=wide[3, ::2])[0]
    assert one.tolist() == expected[3].tolist()


@pytest.mark.gpu
def test_what_a_gpu_refuses_stays_on_the_cpu(monkeypatch):
    syndromes = draw(H, PRIORS, 20)[1]
    decoder = Decoder(H, PRIORS, method="bp-osd", iterations=1)
    expected = decoder.decode(syndromes)[0]
    monkeypatch.setattr("f2core.backends.gpu.plan.batch_planner.LONGEST_BASIS_COLUMN", 60)
    assert decoder.decode(Matrix(syndromes, device="cuda"))[0].to("cpu") == expected
    monkeypatch.setattr("f2core.backends.gpu.plan.propagation_planner.MOST_DEGREE", 4)
    with pytest.raises(ValueError, match="at most 4: use the CPU"):
        decoder.decode(Matrix(syndromes, device="cuda"))
    with f2core.config(backend="auto"):
        assert decoder.decode(syndromes)[0] == expected


def test_a_published_code_near_its_threshold():
    h = f2core.load(corpus_folder() / "aff3ct_DVB-S2_64800x32400.alist", sparse=True)
    sigma = 0.83
    llrs = 2 / sigma**2 * np.random.default_rng(1).normal(1, sigma, (4, 64800))
    words, solved = Decoder(h, method="bp").decode_codewords(llrs)
    assert (solved.all(), words.count_nonzero()) == (True, 0)


def test_progress(route):
    reports, syndromes = [], Matrix(draw(H, PRIORS, 50)[1], device=route)
    with f2core.config(progress=lambda *report: reports.append(report)):
        Decoder(H, PRIORS, **SHORT).decode(syndromes, llrs=llrs_of(PRIORS))
    assert reports[-1] == ("decoding", 100, 100)


def test_ctrl_c_stops_one_endless_shot():
    setup = (
        "from f2core.codes import Decoder; d = Decoder([[1], [1]], method='bp', iterations=10**9)"
    )
    assert_interruptible(setup, "d.decode([0, 1])", "assert d.decode([1, 1])[1]")
