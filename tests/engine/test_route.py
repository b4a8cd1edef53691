"""The choice of a route, which needs no GPU and no matrix."""

import math

import pytest

import f2core
from f2core import Matrix
from f2core.algebra.matrix import storage_of
from f2core.backends.gpu.plan.rates import ASSUMED_FACTS
from f2core.engine.elimination import Elimination
from f2core.engine.route import GpuState, Route, Work, choose

N = 8192
ROOMY, TIGHT = (GpuState(ASSUMED_FACTS, size) for size in (2**36, 2**23))
PRODUCT, POWER = Work("product", (N, N, N)), Work("power", (N, N, N), products=9)
ELIMINATION = Work("elimination", (N, 0, N))
MAPPED = PRODUCT._replace(is_oversized=True, is_pinnable=False)


@pytest.mark.parametrize("work", [PRODUCT, POWER, ELIMINATION])
def test_every_operation_has_the_same_routes(work):
    assert choose(work._replace(is_resident=True), 1, None).route is Route.RESIDENT
    assert choose(work, 1, None).route is Route.CPU
    assert choose(work, 1e-6, ROOMY).route is Route.CPU
    assert choose(work, 1, ROOMY).route is Route.THROUGH_GPU
    assert choose(work, 1, GpuState(ASSUMED_FACTS)).route is Route.THROUGH_GPU
    assert choose(work, 1, TIGHT).route is Route.STREAMED
    assert choose(work, 1, ROOMY._replace(may_hold_whole=False)).route is Route.STREAMED


@pytest.mark.parametrize("work", [PRODUCT, POWER, ELIMINATION])
def test_very_little_device_memory_is_used_only_on_demand(work):
    cramped = GpuState(ASSUMED_FACTS, 100_000)
    assert choose(work, 0.1, cramped).route is Route.CPU
    assert choose(work, math.inf, cramped).route is Route.STREAMED


def test_mapped_files_stream_or_go_in_pieces():
    assert choose(MAPPED, 1, ROOMY).route is Route.STREAMED
    assert choose(MAPPED, 1, None).route is Route.IN_PIECES
    assert choose(MAPPED._replace(operation="power"), 1, None).route is Route.IN_PIECES
    assert choose(MAPPED._replace(a_transposed=True), math.inf, ROOMY).route is Route.IN_PIECES


def test_a_tall_matrix_streams_by_rows_and_another_by_columns():
    tall, square = (choose(Work("elimination", (n, 0, N)), 9, TIGHT) for n in (9 * N, N))
    assert (tall.band_rows > 0, tall.block_cols, square.band_rows) == (True, 0, 0)
    assert 0 < square.block_cols < N


def test_a_slower_gpu_gets_less_work():
    slow = ROOMY._replace(facts=ASSUMED_FACTS._replace(capability=(12, 0), multiprocessors=30))
    assert [choose(PRODUCT, 0.01, gpu).route for gpu in (ROOMY, slow)] == [
        Route.THROUGH_GPU,
        Route.CPU,
    ]


def test_many_threads_do_not_keep_a_large_elimination_from_a_gpu():
    jobs = [Elimination(storage_of(Matrix.zeros(n, n)), True) for n in (256, 512, 4096, 8192)]
    with f2core.config(threads=16):
        routes = [choose(job.work, job.cpu_seconds(), ROOMY).route for job in jobs]
    assert routes == [Route.CPU] * 2 + [Route.THROUGH_GPU] * 2
