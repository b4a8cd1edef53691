"""Each method of proof alone, against brute force. No search helps it, so a lost word shows."""

import dataclasses
import functools
import math

import numpy as np
import pytest
from small_codes import binary_problems

import f2core
from f2core import Matrix
from f2core.backends import cpu
from f2core.backends.cpu import graphs
from f2core.backends.gpu.plan import proof_planner
from f2core.backends.operations import clusters as walks
from f2core.backends.operations import sums
from f2core.backends.operations.exhaustive import Outcome
from f2core.codes import logical_operators
from f2core.codes.distance import cluster_tables, cycles, runners, symmetry
from f2core.codes.distance.clusters import ClusterProver
from f2core.codes.distance.code import binary_code
from f2core.codes.distance.information_sets import DisjointSetsProver, SpreadSetProver
from f2core.codes.distance.lifting import LiftingProver
from f2core.codes.distance.merged_checks import MergedChecksProver, with_merged_checks
from f2core.codes.distance.problem import Problem, host_block
from known_codes import bicycle_code, cyclic_checks
from support import bits

PROVERS = {
    "clusters": ClusterProver,
    "disjoint sets": lambda problem, _, wants_all: DisjointSetsProver(problem, wants_all),
    "spread set": SpreadSetProver,
}
problems = functools.cache(lambda seed, count: [*binary_problems(seed, count)])


def symmetry_of(problem):
    found = symmetry.Symmetry(problem)
    found.seek(10)
    return found


def least_weight(prover):
    upper = prover.problem.cols + 1
    while prover.lower < upper and prover.seconds_to_pass(prover.lower) < math.inf:
        if len(prover.tasks) == 0:
            prover.begin_step()
        upper = min([upper, *map(len, prover.advance(upper, 10, runners.run_here))])
    return min(upper, prover.lower)


def all_words(prover, generators, weight):
    found = []
    while prover.lower <= weight:
        if len(prover.tasks) == 0:
            prover.begin_step()
        found += prover.advance(weight + 1, 10, runners.run_here)
    images = graphs.orbits(np.array(found, np.int32).reshape(-1, weight), generators, 10**6)[1]
    return {sum(1 << column for column in word) for word in images.tolist()}


def faults(method, cases):
    """The cases in which it gives a wrong weight, or a wrong list of lightest words."""
    for number, (h, logicals, weight, words) in enumerate(cases):
        if method == "clusters" and weight > 7 and h.sum() > 4 * h.shape[1]:  # a huge tree
            continue
        problem = binary_code(h, logicals, 0).sides[0].sparse
        group = symmetry_of(problem)
        prover = PROVERS[method](problem, group, wants_all := number % 2 == 1)
        if method == "spread set" and len(group.generators) == 0:
            continue
        if wants_all:
            is_right = all_words(prover, group.generators, weight) == words
        else:
            is_right = least_weight(prover) == weight
        if not is_right:
            yield h, logicals


@pytest.mark.parametrize("method", PROVERS)
def test_against_brute_force(method):
    assert not [*faults(method, problems(1, 600))]


@pytest.mark.gpu
@pytest.mark.parametrize("method", PROVERS)
def test_against_brute_force_on_a_gpu(method, request):
    count = 12 if request.config.getoption("simulate") else 150
    assert not [*faults(method, problems(1, count))]


def changed(monkeypatch, owner, name, change):
    """`change` gets the result, and the arguments."""
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: change(real(*arguments), *arguments))


def with_least_degree(layout, least):
    layout.tables[2] = least
    return layout


def with_ranks(layout, step):
    header = walks.Header(*layout.tables[:12])
    layout.tables[header.ranks : header.tags] = step * np.arange(header.cols)
    return layout


RULES_OFF = {
    "cover": (cluster_tables, "shares", lambda shares, _: 0 * shares),
    "degrees": (cluster_tables, "lay_out", lambda layout, *_: with_least_degree(layout, 0)),
    "relations": (
        cluster_tables,
        "_all_images",
        lambda ones, *_: type(ones)(*(a[:0] for a in ones)),
    ),
    "ties": (cluster_tables, "lay_out", lambda layout, *_: with_ranks(layout, 0)),
    "rivals": (cluster_tables, "_without_images", lambda found, seeds, _: (seeds, found[1][:0])),
    "marked roots": (
        cluster_tables,
        "_order",
        lambda found, problem, _: (*found[:2], problem.cols),
    ),
    "symmetry": (symmetry, "maps_words", lambda *_: False),
    "parity": None,
}


@pytest.mark.parametrize("rule", RULES_OFF)
def test_clusters_with_one_rule_off(rule, monkeypatch):
    if rule == "parity":
        monkeypatch.setattr(Problem, "is_even", False)
    else:
        changed(monkeypatch, *RULES_OFF[rule])
    assert not [*faults("clusters", problems(2 + [*RULES_OFF].index(rule), 180))]


def shortened(ones, *_):
    is_kept = np.diff(ones.rows, prepend=-1) == 0
    is_kept |= np.bincount(ones.rows)[ones.rows] == 1
    return type(ones)(ones.rows[is_kept], ones.columns[is_kept])


def without_last_root(found, *_):
    return *found[:2], found[2] - max(np.count_nonzero(found[1] == found[1][found[2] - 1]), 2)


TOO_GREEDY = {
    "cover": ("clusters", cluster_tables, "shares", lambda shares, _: shares + 1),
    "degrees": (
        "clusters",
        cluster_tables,
        "lay_out",
        lambda layout, *_: with_least_degree(layout, layout.tables[2] + 1),
    ),
    "relations": ("clusters", cluster_tables, "_all_images", shortened),
    "ties": ("clusters", cluster_tables, "lay_out", lambda layout, *_: with_ranks(layout, 1)),
    "rivals": (
        "clusters",
        cluster_tables,
        "_without_images",
        lambda found, *_: (found[0], found[1] - [0, 1, 0]),
    ),
    "symmetry": ("clusters", symmetry, "maps_words", lambda *_: True),
    "disjoint sets": (
        "disjoint sets",
        DisjointSetsProver,
        "_least_ones",
        lambda ones, *_: ones + 1,
    ),
    "spread set": ("spread set", SpreadSetProver, "_least_ones", lambda ones, *_: ones + 1),
}


@pytest.mark.parametrize("rule", TOO_GREEDY)
def test_a_rule_that_is_slightly_too_greedy_is_caught(rule, monkeypatch):
    method, *change = TOO_GREEDY[rule]
    changed(monkeypatch, *change)
    assert next(faults(method, problems(1, 600)), None)


def test_too_few_roots_and_a_wrong_parity_are_caught(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(f2core.codes.distance.clusters, "LONGEST_RELATION", 0)
        assert not [*faults("clusters", problems(1, 200))]
        changed(patch, cluster_tables, "_order", without_last_root)
        assert next(faults("clusters", problems(1, 600)), None)
    monkeypatch.setattr(Problem, "is_even", True)
    assert next(faults("disjoint sets", problems(1, 600)), None)


def test_cycles_sectors_and_merged_checks():
    tried = dict.fromkeys(["cycles", "sectors", "merged"], 0)
    for h, logicals, weight, _ in problems(1, 600):
        sides = [side.sparse for side in binary_code(h, logicals).sides]
        if len(sides) > 1 or sides[0].cols < h.shape[1]:
            assert min(least_weight(DisjointSetsProver(side, False)) for side in sides) == weight
            tried["sectors"] += 1
        if len(sides) == 1 and cycles.is_graph(sides[0]):
            assert least_weight(cycles.CycleProver(sides[0], False)) == weight
            tried["cycles"] += 1
        if len(sides) == 1 and (merged := with_merged_checks(sides[0])):
            relaxed = MergedChecksProver(*merged)
            relaxed.symmetry.seek(10)
            assert (lower := least_weight(relaxed)) <= weight
            assert least_weight(LiftingProver(sides[0], relaxed)) == min(lower + 1, weight)
            tried["merged"] += 1
    assert min(tried.values()) > 30


def planted(cols, weight, seed):
    """Each column meets three checks, and the word is a cubic graph on checks of its own choice."""
    rng = np.random.default_rng(seed)
    rows = 3 * cols // 4
    h = np.zeros((rows, cols), np.uint8)
    for column in h.T:
        column[rng.choice(rows, 3, replace=False)] = 1
    word, checks = (
        rng.choice(cols, weight, replace=False),
        rng.choice(rows, 2 * weight, replace=False),
    )
    h[:, word], places = 0, np.arange(weight)
    h[checks[places], word] = h[checks[places - 1 + weight * (places == 0)], word] = 1
    h[checks[weight + places % (weight // 2)], word] = 1
    logical = np.zeros((1, cols), np.uint8)
    logical[0, word[seed]] = 1
    return h, logical, sum(1 << int(column) for column in word)


@pytest.mark.parametrize(("cols", "weight"), [(900, 12), (5000, 10)])
def test_a_word_that_is_planted_in_a_long_sparse_code(device, cols, weight):
    """On a GPU, the second code's walkers do not fit shared memory."""
    h, logical, word = planted(cols, weight, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f2core.codes.distance.clusters, "LONGEST_RELATION", 0)
        problem = binary_code(h, logical, 0).sides[0].sparse
        group = symmetry.Symmetry(problem)
        assert all_words(ClusterProver(problem, group, True), group.generators, weight) == {word}


@pytest.mark.parametrize(("dimension", "cols"), [(40, 100), (70, 190), (30, 700), (24, 4000)])
def test_a_word_that_is_planted_in_a_dense_code(device, dimension, cols):
    generator, word = bits(dimension, cols, cols), np.zeros(cols, np.uint8)
    word[np.random.default_rng(cols).choice(cols, 7, replace=False)] = 1
    generator[0] = word
    problem = binary_code(f2core.null_space(generator), None).sides[0].sparse
    found = all_words(DisjointSetsProver(problem, True), np.empty((0, cols), np.int32), 7)
    assert found == {sum(1 << int(column) for column in word.nonzero()[0])}


@pytest.mark.parametrize("cols", [0, 37, 128, 150, 700])
def test_every_sum_of_some_rows_is_weighed_once(device, cols, monkeypatch):
    """The lists of five rows among 52 are longer than a tile, and the sums overflow their room."""
    rows, terms = bits(52 if cols else 9, cols, 5), 5
    monkeypatch.setattr(sums, "ROOM", 50)
    listed = sums.RowSums.of_size(host_block(Matrix(rows)), terms)
    bound = {0: 0, 37: 7, 128: 43, 150: 52, 700: 301}[cols]
    task = listed.all_tasks(), math.inf, 1, Outcome(), listed
    tags = host_block(Matrix.identity(70)[: len(rows), ::-1][:, :69])
    found = runners.run_here(sums.FindLightSums(*task, tags, terms, bound, True)).found
    counts = runners.run_here(sums.CountSums(*task)).found
    assert counts.sum() == math.comb(len(rows), terms)
    assert len({*map(frozenset, found.tolist())}) == len(found) == counts[: bound + 1].sum() > 50
    found_weights = (rows[found].sum(1) % 2).sum(1)
    assert np.array_equal(np.bincount(found_weights, minlength=bound + 1), counts[: bound + 1])


@pytest.mark.parametrize("isa", cpu.instruction_sets())
def test_each_instruction_set_weighs_alike(isa):
    for cols in 50, 100, 200:
        generator = bits(11, cols, cols)
        words = (np.arange(2048)[:, None] >> np.arange(11) & 1) @ generator % 2
        with f2core.base.settings.override(isa=isa):
            h = f2core.null_space(generator)
            assert (
                f2core.codes.weight_enumerator(h)
                == np.bincount(words.sum(1), minlength=cols + 1).tolist()
            )
            prover = DisjointSetsProver(binary_code(h, None).sides[0].sparse, False)
            assert least_weight(prover) == words[1:].sum(1).min()


def gross_code_step(weight):
    hx, hz = bicycle_code("144-12-12")
    with f2core.config(backend="cpu"):
        problem = binary_code(hz, logical_operators(hx, hz)[1]).sides[0].sparse
    relations = {6: np.array(hx.to_supports(), np.int32)}
    layout = cluster_tables.lay_out(
        problem, cluster_tables.skeleton(problem, symmetry_of(problem).generators), relations, False
    )
    return layout, layout.tasks(weight, False)


@pytest.mark.parametrize("in_shared_memory", [True, False])
def test_the_tree_is_the_same_however_its_tasks_are_cut(device, in_shared_memory, monkeypatch):
    """Checkpoints hold places in this tree. If the count changes, so must their version."""
    monkeypatch.setattr(proof_planner, "FEWEST_WALKERS", 2 if in_shared_memory else 99)
    monkeypatch.setattr(walks, "MOST_WORDS", 5)
    monkeypatch.setattr(walks, "STEPS_WHILE_IDLE", 30)
    (layout, tasks), nodes, words = gross_code_step(12), 0, []
    with f2core.config(threads=3 if in_shared_memory else 1):
        while len(tasks):
            op = walks.GrowClusters(tasks, 0, 1, Outcome(), layout.tables, 12, False, True)
            outcomes = [
                runners.run_here(dataclasses.replace(op, tasks=part, outcome=Outcome()))
                for part in op.divided(tasks, 2)
            ]
            tasks = np.concatenate([outcome.tasks for outcome in outcomes])
            nodes += sum(outcome.work for outcome in outcomes)
            words += [frozenset(row[1:]) for outcome in outcomes for row in outcome.found.tolist()]
    assert (nodes, len(words), len({*words})) == (6360, 22, 22)


def test_a_walkers_memory_is_what_the_host_thinks():
    layout, tasks = gross_code_step(13)
    op = walks.GrowClusters(tasks, 0, 1, Outcome(), layout.tables, 13, False, True)
    assert op.workspace_bytes(4) == cpu.Engine("portable", 1).cluster_bytes(layout.tables, 13)


@pytest.mark.parametrize("name", ["144-12-12", "288-12-18", "682-20-22"])
def test_symmetries_are_found_in_any_order_of_the_columns(name):
    hx, hz = (m[:, np.random.default_rng(4).permutation(m.shape[1])] for m in bicycle_code(name))
    lx, lz = logical_operators(hx, hz)
    x, z = (binary_code(*pair).sides[0].sparse for pair in ((hz, lz), (hx[::-1], lx)))
    generators = symmetry_of(x).generators
    assert np.bincount(symmetry.orbit_labels(generators)).max() >= hx.shape[1] // 2
    for images in generators:
        assert {*hz[:, images].to_ints()} == {*hz.to_ints()}
        assert f2core.rank(f2core.vstack([hx, hx[:, images]])) == f2core.rank(hx)
    assert symmetry.are_equivalent(x, z, symmetry.Effort(x), 10)
    one = binary_code(hx, lx[:1]).sides[0].sparse
    assert len(symmetry_of(one).generators) < len(generators)


def test_words_whose_weights_are_multiples_of_four():
    golay = np.c_[cyclic_checks(23, 0b110001110101), np.zeros(11, np.uint8)]
    prover = DisjointSetsProver(
        binary_code(np.r_[golay, np.ones((1, 24), np.uint8)], None).sides[0].sparse, False
    )
    bounds = []
    for _ in range(3):
        prover.begin_step()
        prover.advance(8, 10, runners.run_here)
        bounds.append(prover.lower)
    assert bounds == [4, 4, 8]
