"""On a card with a watchdog, no launch of huge work passes 0.5 s by the planners' estimates."""

import math
import pickle

import pytest

from f2core.backends.gpu import methods
from f2core.backends.gpu.methods.sampling import STEP_INSTRUCTIONS
from f2core.backends.gpu.plan import float_planner, proof_planner, rates, search_planner
from f2core.backends.gpu.plan.planner import Grid
from f2core.backends.gpu.plan.segment_planner import LONGEST_SEGMENT
from f2core.backends.gpu.runtime import catalogue
from f2core.backends.operations.batch import Invert, Multiply, Rank, Rref, Solve, Transpose
from f2core.backends.operations.clusters import node_visits
from f2core.backends.operations.columns import ColumnRanks
from f2core.backends.operations.osd import Osd
from huge_work import WORK
from sandbox import ROOT
from simulator import CARDS, kernels
from support import run_python

pytestmark = pytest.mark.skipif(
    any("product_mma" not in kernels.records(card.capability) for card in CARDS.values())
    or bool(catalogue.build().left_out),
    reason="this build lacks the kernels of some cards",
)
LIMIT = 0.5
SMALL = CARDS["RTX5090"]._replace(multiprocessors=20, memory=8 << 30)
WATCHED = {
    "RTX 4090": (CARDS["RTX4090"], None),
    "RTX 5090": (CARDS["RTX5090"], None),
    "small Blackwell": (SMALL, None),
    "small Ampere on int8": (SMALL._replace(capability=(8, 6)), "int8"),
    "small Hopper": (CARDS["H100"]._replace(multiprocessors=20, watchdog=True), None),
}
UNWATCHED = {"no watchdog": (SMALL._replace(watchdog=False), None), "H100": (CARDS["H100"], None)}

# These pass once over operands that the card's memory holds.
ONE_PASS = """adopt_pivots and_limbs copy_columns copy_limbs count_differences count_ones
count_row_ones drop_dependent_columns
fill_constant fill_identity fill_random find_live_columns float_add_slices float_copy
gather_columns gather_rows gather_transposed lanczos_update nominate_rows pack_ scatter_rows
sgemm_split sparse_compress sparse_expand sparse_prune spread_products sum_left_leaves
sum_quarters sum_right_leaves sum_transposed_quarters transpose unpack_bytes unspread_products
sparse_rows_arrange xor_limbs"""
# One panel of 1024 columns, one small square, and a benchmark's fixed number of instructions.
FIXED_WORK = "eliminate_panel front_ lanczos_factors sparse_chain"


def waves(record, facts, c, slices=1):
    """Of tiles, one on each multiprocessor."""
    tiles = math.ceil(c.rows / record.tile_rows) * math.ceil(c.cols / record.tile_cols)
    return math.ceil(tiles * slices / facts.multiprocessors) * record.tile_rows * record.tile_cols


def product(record, facts, blocks, a, b, c, steps, slices, *_):
    rivals = kernels.records(facts.capability).values()
    slowness = record.cost / min(r.cost for r in rivals if r.name.startswith("product_"))
    volume = waves(record, facts, c, slices) * steps * record.tile_depth
    return slowness * volume * facts.multiprocessors / rates.product_rate(facts)


def sgemm(record, facts, blocks, a, b, c, alpha, beta, steps, slices, *_):
    volume = waves(record, facts, c, slices) * steps * record.tile_depth
    return record.cost * volume / rates.SLOWEST_SGEMM_RATE


def split_sgemm(record, facts, blocks, a, b, a_ranges, b_ranges, c, alpha, beta, steps, *_):
    volume = waves(record, facts, c) * steps * 32
    return (record.cost or float_planner.EXTREMES_COST) * volume / rates.SLOWEST_SGEMM_RATE


def sparse24(record, facts, blocks, a, c, bias, slice_bytes, entry_bytes, steps, slice_steps, *_):
    volume = waves(record, facts, c, math.ceil(steps / slice_steps)) * slice_steps * 64
    return record.cost * volume / rates.SLOWEST_SPARSE_RATE


def sparse_rows(record, facts, blocks, target, source, segments, *_):
    bits = segments * LONGEST_SEGMENT * 256 * math.ceil(target.cols / 256)
    return bits / rates.GATHERED_BITS_PER_SECOND / facts.multiprocessors


def seconds_of(facts, operation, members, **arguments):
    """Its other arguments do not count for the time."""
    others = dict.fromkeys(operation.__match_args__[1:])
    return methods.estimate(operation(members, **others | arguments), facts).seconds


def batch_multiply(record, facts, blocks, c, a, b, rows):
    return seconds_of(facts, Multiply, c.rows // rows, a=a, c=c)


def batch_transpose(record, facts, blocks, target, source):
    return seconds_of(facts, Transpose, source.rows // target.cols, a=source)


def batch_eliminate(record, facts, blocks, a, rows, goal, *_):
    return seconds_of(facts, (Rank, Rref, Solve, Invert)[goal], a.rows // rows, a=a)


def batch_columns(record, facts, blocks, columns, masks, *_):
    return seconds_of(facts, ColumnRanks, masks.rows, columns=columns, choices=masks)


def osd(record, facts, blocks, columns, syndromes, *others):
    return seconds_of(facts, Osd, syndromes.rows, columns=columns, order=others[5])


def held_search(record, facts, blocks, columns, checks, key, first_trial, trials, *others):
    return trials / search_planner.trial_rate(columns.cols, columns.rows, others[-1], record, facts)


def long_search(record, facts, blocks, columns, *_):
    return columns.rows * rates.SECONDS_PER_COLUMN


def pausing(record, facts, blocks, *arguments):
    return math.ceil(blocks / record.most_resident / facts.multiprocessors) * arguments[-1] / 1e9


def beliefs(record, facts, blocks, *arguments):
    return (
        math.ceil(blocks / (1024 // record.threads) / facts.multiprocessors) * arguments[-1] / 1e9
    )


def sample(record, facts, blocks, syndromes, results, checks, effects, hazards, cols, *_):
    """With half of the columns drawn."""
    return rates.instructions_seconds(syndromes.rows * cols / 2 * STEP_INSTRUCTIONS, facts)


def clusters(record, facts, blocks, tables, course, ring, words, shift, end, steps, *_):
    """Each column of that work meets three checks of six."""
    grid = Grid(record.name, blocks, record.threads, record.shared_bytes)
    return steps * proof_planner.step_seconds(node_visits(40, 3, 8), grid)


def sums(record, facts, blocks, rows, *others):
    counts = record.name == "codes_count_sums"
    first, end = others[4:6] if counts else others[5:7]
    return (end - first) * proof_planner.tile_seconds(rows.cols, counts, facts)


ESTIMATES = {  # by the starts of the kernels' names
    f"{ONE_PASS} {FIXED_WORK}": lambda *_: 0,
    "leaves_wgmma": lambda *_: math.inf,  # nothing cuts it, so it must not run
    "product_ upright_": product,
    "sgemm_large sgemm_medium sgemm_small sgemm_transposing": sgemm,
    "sgemm_tensor sgemm_extremes": split_sgemm,
    "sparse_mma sparse_wgmma": sparse24,
    "sparse_rows_product": sparse_rows,
    "batch_multiply": batch_multiply,
    "batch_transpose": batch_transpose,
    "batch_small_members batch_eliminate batch_large_members": batch_eliminate,
    "batch_columns_pausing codes_osd_pausing codes_long_search_pausing": pausing,
    "batch_columns_2048 batch_columns_8192": batch_columns,
    "codes_osd_2048 codes_osd_8192": osd,
    "codes_long_search_2048 codes_long_search_8192": long_search,
    "codes_search": held_search,
    "codes_held_beliefs codes_streamed_beliefs": beliefs,
    "codes_sample": sample,
    "codes_clusters": clusters,
    "codes_light_sums codes_count_sums": sums,
}


def estimate_for(kernel):
    found = [each for starts, each in ESTIMATES.items() if kernel.startswith((*starts.split(),))]
    assert len(found) == 1, f"say what bounds the time of {kernel}"
    return found[0]


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    path = tmp_path_factory.mktemp("launches") / "noted.pickle"
    path.write_bytes(pickle.dumps(WATCHED | UNWATCHED))
    run_python(
        f"""import pathlib, sys
sys.path.append({str(ROOT / "tests/helpers")!r})
import huge_work
huge_work.note_launches(pathlib.Path({str(path)!r}))"""
    )
    return pickle.loads(path.read_bytes())


def longest(launches, card, work):
    facts, _ = (WATCHED | UNWATCHED)[card]
    return max(
        (estimate_for(record.name)(record, facts, blocks, *arguments), record.name)
        for record, blocks, arguments in launches[card, work]
    )


@pytest.mark.parametrize("card", WATCHED)
@pytest.mark.parametrize("work", [work.__name__ for work in WORK])
def test_no_launch_is_long(launches, card, work):
    seconds, kernel = longest(launches, card, work)
    assert 0 < seconds <= LIMIT, kernel


@pytest.mark.parametrize("work", [work.__name__ for work in WORK])
def test_without_a_watchdog_the_same_work_is_not_cut(launches, work):
    """Some work is cut on every card, since it looks at the time or for Ctrl-C in between."""
    is_always_cut = work in ("held_search", "error_rates", "proofs")
    assert (longest(launches, "no watchdog", work)[0] > LIMIT) != is_always_cut


def test_every_kernel_has_an_estimate_that_some_work_tries(launches):
    built = {estimate_for(r.name) for cubin in catalogue.cubins() for r in cubin.records()}
    assert built == {estimate_for(r.name) for some in launches.values() for r, *_ in some}
