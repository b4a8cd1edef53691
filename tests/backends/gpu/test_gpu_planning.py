"""The catalogue and the planners, which need no GPU."""

import math
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from f2core import BackendUnavailableError
from f2core.backends.gpu.plan import (
    offload_planner,
    planner,
    product_planner,
    rates,
    strassen_planner,
)
from f2core.backends.gpu.plan.product_planner import ProductPlanner
from f2core.backends.gpu.plan.records import KernelRecord
from f2core.backends.gpu.runtime import catalogue
from f2core.backends.gpu.runtime.catalogue import Cubin
from f2core.backends.protocol import DeviceFacts
from f2core.base import settings
from kernel_names import MMA, MMA_KERNELS, MMA_NARROW, NARROW, PAIRED, SHALLOW, SINGLE
from support import need_kernels

H100 = DeviceFacts("H100", (9, 0), 132, 80 << 30, 2048, 228 << 10)
RTX = DeviceFacts("RTX", (8, 6), 84, 24 << 30, 1536, 100 << 10)
RECORDS = {
    name: KernelRecord(name, "", 384, 80 << 10, *shape, True, 1 + (name == MMA_NARROW), *rating)
    for name, shape, rating in (
        (SINGLE, (1, 128, 256, 1024), ("wgmma", 1.05)),
        (PAIRED, (2, 128, 256, 1024), ("wgmma", 1.0)),
        (SHALLOW, (1, 128, 256, 1024), ("wgmma", 0.87, 3, 1)),
        (NARROW, (1, 192, 128, 1024), ("wgmma", 1.6)),
        (MMA, (1, 128, 256, 512), ("mma", 2.0)),
        (MMA_NARROW, (1, 256, 64, 512), ("mma", 3.2)),
    )
}
sides = (
    st.integers(1, 3000) | st.integers(1, 300_000) | st.integers(1, product_planner.LONGEST_SIDE)
)
shapes = st.tuples(sides, sides, sides)
built = pytest.mark.usefixtures("built_for_hopper")


@pytest.fixture
def built_for_hopper():
    need_kernels((9, 0))


@given(shapes, st.sampled_from([None, "mma"]), st.booleans(), st.sampled_from([7, 114, 132]))
def test_a_plan_fits_the_card_and_covers_the_depth(shape, family, clusters, multiprocessors):
    facts = H100._replace(multiprocessors=multiprocessors)
    plan = ProductPlanner(facts, RECORDS).plan(shape, True, family, clusters)
    record = RECORDS[plan.kernel]
    assert 0 < plan.blocks <= multiprocessors * record.most_resident
    assert plan.blocks % record.cluster == 0
    slice_bits = record.tile_depth * plan.steps
    assert slice_bits * (plan.slices - 1) < shape[1] <= slice_bits * plan.slices
    assert plan.kernel != SHALLOW or plan.steps == 1
    assert clusters or record.cluster == 1
    assert (plan.kernel in MMA_KERNELS) == (family == "mma")


@pytest.mark.parametrize(
    ("shape", "kernel", "sliced"),
    [
        ((8192, 8192, 8192), PAIRED, False),
        ((16384, 16384, 16384), PAIRED, False),
        ((65536, 1024, 65536), SHALLOW, False),
        ((65536, 1025, 65536), PAIRED, False),
        ((131072, 131072, 64), NARROW, True),
        ((256, 2**22, 256), SINGLE, True),
    ],
)
def test_every_shape_fills_the_card(shape, kernel, sliced):
    plan = ProductPlanner(H100, RECORDS).plan(shape, True, None, True)
    assert (plan.kernel, plan.slices > 1) == (kernel, sliced)
    assert plan.blocks > 120


@pytest.mark.parametrize(("facts", "narrow_blocks"), [(H100, 2 * 132), (RTX, 84)])
def test_a_card_without_wgmma_gets_mma_in_as_many_blocks_as_fit(facts, narrow_blocks):
    plan = ProductPlanner(facts, {name: RECORDS[name] for name in MMA_KERNELS}).plan
    square, thin = (plan((2**17, 2**17, cols), True, None, True) for cols in (2**17, 64))
    assert (square.kernel, square.blocks) == (MMA, facts.multiprocessors)
    assert (thin.kernel, thin.blocks) == (MMA_NARROW, narrow_blocks)


@given(
    st.tuples(*[st.integers(1, 400_000)] * 3), st.booleans(), st.integers(0, 2**37), st.booleans()
)
def test_strassen_keeps_to_its_memory_and_peels_little(shape, is_transposed, available, flatten):
    limit = strassen_planner.workspace_limit(shape, available)
    pieces = strassen_planner.fit_strassen(shape, is_transposed, limit, flatten)
    rows, depth, cols = shape
    assert sum(math.prod(map(len, ranges)) for ranges, _ in pieces) in (0, math.prod(shape))
    for ranges, plan in pieces:
        assert plan.workspace_bytes <= min(
            available, 1.5 * (rows * (depth + cols) + depth * cols) / 8
        )
        for side, core, granule in zip(map(len, ranges), plan.core, (256, 1024, 256), strict=True):
            assert side / 2 < core <= side
            assert plan.levels == 0 or core % (granule << plan.levels) == 0


@pytest.mark.parametrize("size", [50_001, 65535, 100_000, 131071, 131073, 250_000])
def test_the_pieces_at_the_edges_keep_to_the_memory_too(size):
    for limit in range(size**2 // 80, size**2 // 4, size**2 // 200):
        for ranges, plan in strassen_planner.fit_strassen((size,) * 3, False, limit):
            assert plan == strassen_planner.plan_strassen(
                tuple(map(len, ranges)), plan.levels, False
            )
            assert plan.workspace_bytes <= limit


def test_less_memory_gives_fewer_levels(monkeypatch):
    monkeypatch.setattr(strassen_planner, "SMALLEST_LEAF", 12_000)
    fits = [strassen_planner.fit_strassen((2**17,) * 3, False, 2**n) for n in (33, 31, 29, 20)]
    assert [pieces and pieces[0].plan.levels for pieces in fits] == [3, 2, 1, []]


def test_only_a_huge_product_with_room_flattens_its_last_levels():
    def plan(size, share):
        (piece,) = strassen_planner.fit_strassen((size,) * 3, False, share * 3 * size**2 // 8, True)
        return piece.plan.levels, piece.plan.is_flat

    cases = (2**15, 1.5), (2**16, 1.5), (2**16, 1.2), (2**17, 1.5)
    assert [plan(*case) for case in cases] == [(1, False), (3, True), (2, False), (4, True)]


def test_a_large_elimination_goes_by_blocks_that_suit_strassen_while_memory_lasts():
    size = 2**17
    width = planner.block_width(size, size)
    band = planner.update_bands(size, width, size - width, H100)[0]
    assert strassen_planner.strassen_levels((size, width, len(band))) > 0
    assert 0 < planner.block_width(size, size, 2**30) < width
    assert planner.block_width(size, size, 2**28) == 0
    assert planner.block_width(size, 9000) == planner.block_width(9000, size) == 0


@given(st.integers(1, 2**21), st.floats(0, 1), st.integers(2**20, 2**37))
def test_a_front_is_whole_panels_and_leaves_room(side, share_left, available):
    rest = max(int(side * share_left), 1)
    width = planner.front_width(side, rest, 2 * rest, available)
    assert width % 1024 == 0
    assert width <= min(side / 8, rest / 4)
    assert 3 * width**2 / 8 <= available


def test_only_a_large_matrix_has_fronts():
    widths = [planner.front_width(side, side, side) for side in (65535, 65536, 131071, 131072)]
    assert widths == [0, 8192, 8192, 16384]


def test_a_slower_card_gets_shorter_bands():
    fast, slow = (planner.band_height(2**18, 2**18, 2**18, facts) for facts in (H100, RTX))
    assert 0 < slow < fast


@given(shapes, st.booleans(), st.integers(2**16, 2**37))
def test_streamed_tiles_fit_and_are_cut_between_limbs(shape, is_transposed, available):
    plan = offload_planner.plan_tiles(shape, is_transposed, available, H100)
    rows, depth, cols = plan.tile
    sizes = rows * depth, depth * cols, rows * cols
    assert (
        sum(n * bits / 8 for n, bits in zip(plan.slots, sizes, strict=True))
        <= plan.device_bytes
        <= available
    )
    assert all(
        side == whole or side % 128 == 0 < side < whole
        for side, whole in zip(plan.tile, shape, strict=True)
    )


@pytest.mark.parametrize(("size", "gibibytes"), [(2**18, 8), (2**19, 70), (2**20, 130)])
def test_a_huge_product_hides_its_transfers_and_gains_from_strassen(size, gibibytes):
    plan = offload_planner.plan_tiles((size,) * 3, False, gibibytes << 30, H100)
    assert plan.moved_bytes / rates.BUS_BYTES_PER_SECOND < 0.8 * plan.seconds
    assert strassen_planner.strassen_levels(plan.tile) >= 2


@given(st.integers(1, 10**7), st.integers(1, 10**7), st.integers(0, 2**37))
def test_a_streamed_elimination_has_room_for_four_blocks(rows, cols, available):
    width = offload_planner.streamed_width(rows, cols, available)
    assert width == cols or (0 < width < cols and width % 128 == 0)
    assert width <= 128 or 4 * rows * width / 8 <= available


@given(st.integers(0, 10**6))
def test_rows_are_padded_for_the_copy_engine_and_little_more(cols):
    pitch, limbs = planner.row_pitch(cols), -(-cols // 64)
    assert pitch % 2 == 0
    assert limbs <= pitch <= limbs * 1.25 + 1


def test_a_new_kernel_needs_only_its_record():
    novel = RECORDS[MMA]._replace(name="product_novel", cost=1.5)
    plan = ProductPlanner(RTX, {MMA: RECORDS[MMA], novel.name: novel}).plan
    assert plan((9000, 9000, 9000), True, None, True).kernel == novel.name


def test_grids():
    record = KernelRecord("any", "", 256, 0, 1, 512, 512, 0, False, 1)
    assert planner.striding_blocks(257, record, H100) == 2
    assert planner.striding_blocks(2**40, record, H100) == 132 * 8
    assert planner.striding_blocks(2**40, record, RTX) == 84 * 6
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
    assert (paired.signature, paired.cluster) == ("TTViiii", 2)
    assert (paired.family, paired.cost, paired.takes_tensor_maps) == ("wgmma", 1, True)
    assert kernels[SHALLOW][0][-2:] == RECORDS[SHALLOW][-2:]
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
def test_every_card_has_every_kernel_within_its_shared_memory(capability):
    need_kernels((10, 0) if capability == (10, 3) else capability)
    assert catalogue.why_unusable(H100._replace(capability=capability)) is None
    kernels = catalogue.kernels_for(capability)
    absent = "wgmma|sgemm_split|sgemm_tensor" + "|int8" * (capability[0] < 9)
    assert set(kernels) == {k for k in catalogue.kernels_for((9, 0)) if not re.search(absent, k)}
    limit = 163 if capability == (8, 0) or capability[0] == 10 else 99
    assert max(record.shared_bytes for record, _ in kernels.values()) <= limit * 1024
    assert max(kernels[name][0].shared_bytes for name in MMA_KERNELS) <= 99 * 1024


def planner_for(capability):
    return ProductPlanner(H100, need_kernels(capability))


@pytest.mark.parametrize(
    ("capability", "family"),
    [((8, 9), "mma"), ((9, 0), "wgmma"), ((10, 0), "int8"), ((12, 0), "int8")],
)
def test_each_card_has_its_own_default_kernel(capability, family):
    products = planner_for(capability)
    assert products.plan((9000,) * 3, True, None, True).kernel.startswith(f"product_{family}")
    assert products.plan((5, 9000, 9000), False, None, True).kernel == f"upright_{family}".replace(
        "wg", ""
    )


@pytest.mark.parametrize(
    ("shape", "is_upright"),
    [
        ((1024, 1024, 1024), True),
        ((64, 2**17, 2**17), True),
        ((4096, 4096, 4096), False),
        ((2048, 2**17, 2**17), False),
        ((2**17, 2**17, 64), False),
    ],
)
def test_only_small_products_and_few_rows_read_b_as_it_lies(shape, is_upright):
    plan = planner_for((9, 0)).plan(shape, False, None, True)
    assert (plan.transposing_blocks == 0) == plan.kernel.startswith("upright") == is_upright


def test_a_stub_build_says_how_to_get_kernels(monkeypatch):
    monkeypatch.setattr(catalogue, "cubins", list)
    monkeypatch.setattr(catalogue, "build", lambda: catalogue.Build(nvcc=(13, 0), cards=[]))
    assert "made for no card" in catalogue.why_unusable(H100)
    monkeypatch.setattr(catalogue, "build", catalogue.Build)
    assert "cuda-toolkit[nvcc" in catalogue.why_unusable(H100)
    assert "cuda-nvcc=12.8" in catalogue.why_unusable(H100._replace(driver=(12, 4)))
    assert catalogue.kernels_for((9, 0)) == {}


@pytest.mark.parametrize("capability", [(8, 7), (10, 1), (11, 0)])
def test_a_jetson_gets_no_kernel_and_the_reason(capability):
    assert catalogue.kernels_for(capability) == {}
    assert "Jetson" in catalogue.why_unusable(H100._replace(capability=capability))


@built
def test_a_driver_older_than_the_build_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr(catalogue, "build", lambda: catalogue.Build(nvcc=(13, 0)))
    reason = catalogue.why_unusable(H100._replace(driver=(12, 2)))
    assert ("cuda-nvcc=12.8" in reason, "\n" in reason) == (True, False)
    assert "driver 525" in catalogue.why_unusable(H100._replace(driver=(11, 8)))
    monkeypatch.setattr(catalogue, "build", lambda: catalogue.Build(nvcc=(12, 8)))
    assert catalogue.why_unusable(H100._replace(driver=(12, 2))) is None


@pytest.mark.parametrize("cards", [None, []])
def test_a_card_that_is_newer_than_the_compiler_is_told_what_to_install(monkeypatch, cards):
    monkeypatch.setattr(catalogue, "build", lambda: catalogue.Build(nvcc=(12, 4), cards=cards))
    reason = catalogue.why_unusable(H100._replace(capability=(12, 0), driver=(13, 0)))
    assert re.search(r"needs nvcc 12\.8 .* built with 12\.4: run `pip install", reason)


def test_a_build_for_another_card_says_how_to_build_again(monkeypatch):
    monkeypatch.setattr(catalogue, "cubins", lambda: [Cubin(MMA, "sm_89", Path())])
    monkeypatch.setattr(catalogue, "build", lambda: catalogue.Build((12, 8), cards=[[8, 9]]))
    with settings.override(gpu_kernel=None):
        assert re.search("built for sm_89: .*F2CORE_CUDA_ARCHS", catalogue.why_unusable(RTX))


def test_a_kernel_that_an_old_nvcc_left_out_says_so(monkeypatch):
    old = catalogue.Build(nvcc=(12, 4), left_out={"sparse_mma": (12, 5)})
    monkeypatch.setattr(catalogue, "build", lambda: old)
    with pytest.raises(BackendUnavailableError, match=r"needs nvcc 12\.5 .* built with 12\.4"):
        catalogue.Records()["sparse_mma_float16_by_rows"]
    with pytest.raises(KeyError):
        catalogue.Records()["misspelt"]
