"""The catalogue and the planners, which need no GPU."""

import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from f2core import settings
from f2core.gpu import catalogue, planner, product_planner
from f2core.gpu.catalogue import Cubin, KernelRecord
from f2core.gpu.facts import DeviceFacts
from f2core.gpu.product_planner import MMA, NARROW, PAIRED, SINGLE, ProductPlanner

H100 = DeviceFacts("H100", (9, 0), 132, 50 << 20, 80 << 30)
RECORDS = {
    name: KernelRecord(name, "", 384, 0, *shape, True)
    for name, *shape in (
        (SINGLE, 1, 128, 256, 1024),
        (PAIRED, 2, 128, 256, 1024),
        (NARROW, 1, 192, 128, 1024),
        (MMA, 1, 128, 256, 512),
    )
}
sides = (
    st.integers(1, 3000) | st.integers(1, 300_000) | st.integers(1, product_planner.LONGEST_SIDE)
)
shapes = st.tuples(sides, sides, sides)
built = pytest.mark.skipif(catalogue.is_stub(), reason="this is a stub build")


@given(shapes, st.sampled_from([None, "mma"]), st.booleans(), st.sampled_from([7, 114, 132]))
def test_a_plan_fits_the_card_and_covers_the_depth(shape, family, clusters, multiprocessors):
    facts = H100._replace(multiprocessors=multiprocessors)
    plan = ProductPlanner(facts, RECORDS).plan(shape, family, clusters)
    record = RECORDS[plan.kernel]
    assert 0 < plan.blocks <= multiprocessors
    assert plan.blocks % record.cluster == 0
    slice_bits = record.tile_depth * plan.steps
    assert slice_bits * (plan.slices - 1) < shape[1] <= slice_bits * plan.slices
    assert clusters or record.cluster == 1
    assert (plan.kernel == MMA) == (family == "mma")


@pytest.mark.parametrize(
    ("shape", "kernel", "sliced"),
    [
        ((8192, 8192, 8192), PAIRED, False),
        ((16384, 16384, 16384), PAIRED, False),
        ((131072, 131072, 64), NARROW, True),
        ((256, 2**22, 256), SINGLE, True),
    ],
)
def test_every_shape_fills_the_card(shape, kernel, sliced):
    plan = ProductPlanner(H100, RECORDS).plan(shape, None, True)
    assert (plan.kernel, plan.slices > 1) == (kernel, sliced)
    assert plan.blocks > 120


def test_a_card_without_wgmma_gets_mma():
    assert ProductPlanner(H100, {MMA: RECORDS[MMA]}).plan((99, 99, 99), None, True).kernel == MMA


@given(st.tuples(*[st.integers(1, 10**6)] * 3), st.booleans(), st.integers(0, 2**37))
def test_strassen_keeps_to_its_memory_and_peels_little(shape, turned, available):
    limit = product_planner.workspace_limit(shape, available)
    piece, plan = product_planner.fit_strassen(shape, turned, limit)
    if plan is not None:
        rows, depth, cols = shape
        assert plan.workspace_bytes <= min(
            available, 1.5 * (rows * (depth + cols) + depth * cols) / 8
        )
        for whole, side, core, granule in zip(
            shape, piece, plan.core, (256, 1024, 256), strict=True
        ):
            assert side / 2 < core <= side <= whole
            assert core % (granule << plan.levels) == 0


@pytest.mark.parametrize("size", [50_001, 65535, 100_000, 131071, 131073, 250_000])
def test_the_pieces_at_the_edges_keep_to_the_memory_too(size):
    for limit in range(size**2 // 80, size**2 // 4, size**2 // 2000):
        piece, plan = product_planner.fit_strassen((size,) * 3, False, limit)
        sides = [{min(side, size - start) for start in range(0, size, side)} for side in piece]
        for part in itertools.product(*sides) if plan else []:
            levels = product_planner.strassen_levels(part)
            assert product_planner.plan_strassen(part, levels, False).workspace_bytes <= limit


def test_less_memory_gives_fewer_levels(monkeypatch):
    monkeypatch.setattr(product_planner, "SMALLEST_LEAF", 12_000)
    plans = [product_planner.fit_strassen((2**17,) * 3, False, 2**n)[1] for n in (33, 31, 29, 20)]
    assert [plan and plan.levels for plan in plans] == [3, 2, 1, None]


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
    paired, _ = kernels[PAIRED]
    assert (paired.signature, paired.cluster) == ("TTViiiii", 2)
    assert 99 * 1024 < paired.shared_bytes <= 227 * 1024
    assert kernels["copy_columns"][0].signature == "VqVqq"


@built
def test_an_unsupported_card_or_kernel_has_a_reason():
    assert catalogue.why_unusable(H100) is None
    assert "capability 7.5" in catalogue.why_unusable(H100._replace(capability=(7, 5)))
    with settings.override(gpu_kernel="wgmma"):
        assert "F2CORE_GPU_KERNEL" in catalogue.why_unusable(H100._replace(capability=(8, 0)))


@built
@pytest.mark.parametrize("capability", [(8, 0), (8, 6), (8, 9), (10, 0), (10, 3), (12, 0)])
def test_every_card_has_every_kernel_within_an_rtx_cards_shared_memory(capability):
    if capability[0] > 9 and "sm_100" not in catalogue.built_architectures()[MMA]:
        pytest.skip("this nvcc predates Blackwell")
    assert catalogue.why_unusable(H100._replace(capability=capability)) is None
    kernels = catalogue.kernels_for(capability)
    assert set(kernels) == {name for name in catalogue.kernels_for((9, 0)) if "wgmma" not in name}
    assert max(record.shared_bytes for record, _ in kernels.values()) <= 99 * 1024


def test_a_stub_build_says_how_to_get_kernels(monkeypatch):
    monkeypatch.setattr(catalogue, "cubins", list)
    assert "cuda-toolkit[nvcc" in catalogue.why_unusable(H100)
    assert catalogue.kernels_for((9, 0)) == {}
