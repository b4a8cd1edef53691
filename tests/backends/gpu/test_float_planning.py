"""The planner of floating-point products, which needs no GPU."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from f2core.backends.gpu.plan.float_planner import (
    CALL_HOST_SECONDS,
    LAYER_HOST_SECONDS,
    LONGEST_SUM,
    TRANSPOSING,
    FloatPlanner,
    SgemmLayout,
)
from f2core.backends.protocol import DeviceFacts
from support import need_kernels

H100 = DeviceFacts("H100", (9, 0), 132, 80 << 30, 2048, 228 << 10)
RTX = DeviceFacts("RTX", (8, 9), 128, 24 << 30, 1536, 100 << 10)
ROW_MAJOR = SgemmLayout(False, True, True)


def planner_for(facts):
    return FloatPlanner(facts, need_kernels(facts.capability))


@pytest.mark.parametrize(
    ("facts", "size", "family", "clusters", "kernel"),
    [
        (H100, 8192, None, True, "wgmma_paired"),
        (H100, 8192, None, False, "wgmma_single"),
        (H100, 512, None, True, "wgmma_thin64"),
        (H100, 8192, "mma", True, "mma"),
        (H100, 8192, "int8", True, "mma"),
        (RTX, 8192, None, True, "mma"),
    ],
)
def test_the_sparse_kernel(facts, size, family, clusters, kernel):
    planner, name = planner_for(facts), f"sparse_{kernel}_float16_by_rows"
    plan = planner.sparse((size,) * 3, "float16_by_rows", family, clusters)
    assert plan.kernel == planner.records[name].name
    assert kernel == "mma" or plan.blocks <= facts.multiprocessors


def test_no_other_family_stands_in_for_a_missing_kernel():
    records = need_kernels(H100.capability)
    planner = FloatPlanner(H100, {n: r for n, r in records.items() if "sparse_mma" not in n})
    with pytest.raises(KeyError, match="sparse_mma"):
        planner.sparse((512,) * 3, "float16_by_rows", "mma", True)


sides = st.integers(1, 300) | st.integers(1, 50_000) | st.integers(1, 2**28)


@given(st.tuples(sides, sides, sides), st.builds(SgemmLayout, *[st.booleans()] * 3))
def test_sgemm_keeps_sums_short_and_temporaries_within_one_copy(shape, layout):
    (rows, depth, cols), plan = shape, planner_for(H100).sgemm(shape, layout)
    assert plan.kernel != TRANSPOSING or layout.a_by_rows
    assert 1 <= plan.pass_depth <= plan.slices * LONGEST_SUM
    padding = 256 * (plan.pass_depth == 1)  # a single line cannot be cut
    assert plan.temporary_bytes <= max(4 * depth * (rows + cols), 2**20) + padding


@pytest.mark.parametrize(
    ("shape", "kernel", "sliced"),
    [
        ((8192, 8192, 8192), "sgemm_large", False),
        ((256, 256, 256), TRANSPOSING, False),
        ((50_000, 4096, 8), TRANSPOSING, None),
        ((64, 10**6, 64), TRANSPOSING, True),
    ],
)
def test_sgemm_suits_its_tile_to_the_shape(shape, kernel, sliced):
    plan = planner_for(H100).sgemm(shape, ROW_MAJOR)
    assert plan.kernel == kernel
    assert sliced in (None, plan.slices > 1)


@pytest.mark.parametrize("family", ["wgmma", "mma"])
@pytest.mark.parametrize("batch", [1, 16, 64, 256])
@pytest.mark.parametrize("weight", [(14336, 4096), (4096, 14336), (28672, 8192)])
def test_a_thin_product_keeps_most_multiprocessors_reading(weight, batch, family):
    planner = planner_for(H100)
    plan = planner.sparse((*weight, batch), "float16_by_cols", family, True)
    assert plan.blocks >= 0.8 * H100.multiprocessors
    assert planner.records[plan.kernel].tile_cols <= max(batch, 16)


@given(st.tuples(sides, sides, sides), st.sampled_from(["wgmma", "mma"]))
def test_no_slice_of_a_sparse_product_is_empty(shape, family):
    plan, steps = (
        planner_for(H100).sparse(shape, "float16_by_cols", family, True),
        -(-shape[1] // 64),
    )
    assert (plan.slices - 1) * -(-steps // plan.slices) < steps


@given(st.tuples(sides, sides, sides))
def test_splitting_keeps_sums_short_and_temporaries_within_one_and_a_half_copies(shape):
    (rows, depth, cols), planner = shape, planner_for(H100)
    if plan := planner.tensor_sgemm(shape, None, planner.sgemm(shape, ROW_MAJOR)):
        assert plan.pass_depth <= LONGEST_SUM
        assert plan.temporary_bytes <= max(6 * depth * (rows + cols), 2**20)


@pytest.mark.parametrize(
    ("facts", "shape", "splits"),
    [
        (H100, (4096, 4096, 4096), True),
        (H100, (100, 100, 100), True),
        (H100, (64, 10**6, 64), False),
        (RTX, (4096, 4096, 4096), False),
    ],
)
def test_what_is_left_to_the_default_method(facts, shape, splits):
    planner = planner_for(facts)
    assert bool(planner.tensor_sgemm(shape, None, planner.sgemm(shape, ROW_MAJOR))) == splits


@pytest.mark.parametrize(
    ("shape", "in_layer", "in_call"),
    [
        ((4096, 4096, 16), True, True),
        ((4096, 14336, 16), False, True),
        ((8192, 28672, 16), False, False),
        ((4096, 4096, 17), False, False),
    ],
)
def test_a_cluster_adds_the_slices_only_of_a_brief_product(shape, in_layer, in_call):
    planner = planner_for(H100)
    plan = planner.sparse(shape, "float16_by_cols", None, True)
    assert plan.slices > 1
    limits = LAYER_HOST_SECONDS, CALL_HOST_SECONDS
    assert [planner.adds_slices(shape, plan, limit) for limit in limits] == [in_layer, in_call]
