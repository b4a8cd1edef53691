"""The catalogue and the planners, which need no GPU."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from f2core import settings
from f2core.gpu import catalogue, planner
from f2core.gpu.catalogue import Cubin, KernelRecord
from f2core.gpu.facts import DeviceFacts

H100 = DeviceFacts("H100", (9, 0), 132, 50 << 20, 80 << 30)
RECORDS = {
    name: KernelRecord(name, "TTViii", 384, 0, cluster, 128, 256, 1024, True)
    for name, cluster in ((planner.SINGLE, 1), (planner.PAIRED, 2))
}
sides = st.integers(1, 3000) | st.integers(1, planner.LONGEST_SIDE)
built = pytest.mark.skipif(catalogue.is_stub(), reason="this is a stub build")


@given(sides, sides, sides, st.booleans(), st.sampled_from([7, 114, 132]))
def test_a_plan_fits_the_card_and_covers_the_depth(rows, depth, cols, clusters, multiprocessors):
    facts = H100._replace(multiprocessors=multiprocessors)
    plan = planner.plan_product(rows, depth, cols, facts, RECORDS, clusters=clusters)
    assert 0 < plan.blocks <= multiprocessors
    assert plan.blocks % RECORDS[plan.kernel].cluster == 0
    assert 1024 * (plan.steps - 1) < depth <= 1024 * plan.steps
    assert clusters or plan.kernel == planner.SINGLE


def test_large_products_fill_the_card_with_pairs():
    plan = planner.plan_product(8192, 8192, 8192, H100, RECORDS, clusters=True)
    assert (plan.kernel, plan.blocks) == (planner.PAIRED, 132)


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.integers(0, 10**6))
def test_bands_cover_the_rows_once(rows, depth, cols):
    bands = planner.plan_bands(rows, depth, cols)
    assert [band.start for band in bands] + [rows] == [0] + [band.stop for band in bands]
    assert all(0 < len(band) <= len(bands[0]) for band in bands)


@given(st.integers(0, 10**6))
def test_rows_are_padded_for_the_copy_engine_and_little_more(cols):
    pitch, limbs = planner.row_pitch(cols), -(-cols // 64)
    assert pitch % 2 == 0
    assert limbs <= pitch <= limbs * 1.25 + 1


def test_grids():
    record = KernelRecord("any", "", 256, 0, 1, 512, 512, 0, False)
    assert planner.streaming_blocks(257, record, H100) == 2
    assert planner.streaming_blocks(2**40, record, H100) == 132 * 8
    assert planner.tile_blocks(513, 1025, record) == 6


@pytest.mark.parametrize(
    ("architecture", "runs"),
    [("sm_80", [(8, 0), (8, 9)]), ("sm_90a", [(9, 0)]), ("sm_120", [(12, 0)])],
)
def test_which_cards_a_cubin_runs_on(architecture, runs):
    cards = [(7, 5), (8, 0), (8, 9), (9, 0), (10, 0), (12, 0)]
    assert [card for card in cards if Cubin("any", architecture, Path()).runs_on(card)] == runs


@built
def test_launch_facts_are_read_from_the_built_kernels():
    kernels = catalogue.kernels_for((9, 0))
    paired, _ = kernels[planner.PAIRED]
    assert (paired.signature, paired.cluster) == ("TTViii", 2)
    assert 99 * 1024 < paired.shared_bytes <= 227 * 1024
    assert kernels["copy_columns"][0].signature == "VqVqq"


@built
def test_an_unsupported_card_or_kernel_has_a_reason():
    assert catalogue.why_unusable(H100) is None
    assert "capability 7.5" in catalogue.why_unusable(H100._replace(capability=(7, 5)))
    with settings.override(gpu_kernel="mma"):
        assert "F2CORE_GPU_KERNEL" in catalogue.why_unusable(H100)


def test_a_stub_build_says_how_to_get_kernels(monkeypatch):
    monkeypatch.setattr(catalogue, "cubins", list)
    assert "cuda-toolkit[nvcc" in catalogue.why_unusable(H100)
    assert catalogue.kernels_for((9, 0)) == {}
