"""Every kind of GPU work, at sizes that suit a card of 8 GiB. It is for simulator/dry_run.py."""

import math
import pickle
import threading

import numpy as np

import f2core
from f2core import Matrix, codes
from f2core.backends.gpu.plan import offload_planner
from f2core.backends.operations.clusters import GrowClusters
from f2core.backends.operations.exhaustive import Outcome
from f2core.backends.operations.sampling import Sample
from f2core.backends.operations.search import FindWords, SearchOptions, WordProblem
from f2core.backends.operations.sums import CountSums, FindLightSums, RowSums
from f2core.backends.protocol import HostCopier, HostProduct
from f2core.base import settings
from f2core.base.blocks import HostBlock
from f2core.base.sparse_rows import SparseRows
from f2core.batch import MatrixBatch, column_ranks
from f2core.codes.distance import cluster_tables
from f2core.codes.distance.code import binary_code
from f2core.engine.operations import run_batch
from simulator import dry_run


def resident(rows, cols):
    return Matrix.random(rows, cols, device="cuda")


def on_host(rows, cols):
    """Its rows are all one row."""
    return HostBlock.allocate(1, cols, zeroed=True).first_row_repeated(rows)


def plain_products(backend):
    for rows, depth, cols in (5999, 150_000, 150_000), (2000, 8_000_000, 2000), (50, 2**30 + 9, 1):
        if rows * depth < backend.facts.memory:
            resident(rows, depth) @ resident(cols, depth).T
    resident(200, 160_000) @ resident(160_000, 160_000)


def strassen_products(backend):
    side = 47_999 if backend.facts.memory <= 8 << 30 else 131_072
    resident(side, side) @ resident(side, side)


def streamed_product(backend):
    shape, copier = (23_999,) * 3, HostCopier(lambda target, source: None, 64)
    job = HostProduct(*(on_host(*shape[:2]) for _ in range(3)), False, False, threading.Event())
    plan = offload_planner.plan_tiles(shape, False, 1 << 32, backend.facts)
    backend.multiply_in_tiles(job, plan._replace(tile=shape), copier)


def eliminations(backend):
    for shape in (70_000, 70_000), (4096, 6_000_000):
        backend.eliminate(backend.empty(*shape), reduce=True)


def batches(backend):
    members = MatrixBatch.random(9000, 1280, 1280, device="cuda")
    members @ members
    MatrixBatch.random(30_000, 1024, 512, device="cuda").T.rank()


def chosen_columns(backend):
    column_ranks(resident(4000, 500_000), resident(9000, 500_000))


def decoding(backend):
    """The error model of a distance-17 surface code's circuit is about this large."""
    codes.osd(resident(4900, 90_000), resident(9000, 4900), np.ones(90_000), order=7)


def error_rates(backend):
    """For each kernel of belief propagation. In the last graph, half of the columns are drawn."""
    for rows, cols in (500, 5000), (2000, 70_000), (30_000, 60_000):
        h = Matrix.from_supports(np.arange(3 * cols).reshape(cols, 3) % rows, rows).T
        graph = (decoder := codes.Decoder(h, 0.5, h[:1], method="bp"))._solver.graph
        decoder.predict(resident(100_000, rows))
    hazards, targets = decoder._experiment().hazards, (backend.empty(200_000, rows) for _ in "ab")
    run_batch(Sample(200_000, graph, graph.checks, hazards, 0, range(200_000), *targets), backend)


def search(backend, rows, cols, trials):
    problem = WordProblem(on_host(rows, cols), on_host(rows, cols), on_host(0, cols))
    backend.run(FindWords(problem, SearchOptions(math.inf, trials, -1, 0, False), lambda *_: None))


def held_search(backend):
    search(backend, 300, 1024, 50_000)


def long_search(backend):
    search(backend, 500, 200_000, 10_000)


def proofs(backend):
    """For each kernel of an exhaustive search. The first code's walkers fit shared memory."""
    for cols in 600, 4000:
        with f2core.config(backend="cpu"):
            supports = np.arange(3 * cols).reshape(cols, 3) % (cols // 2 + 1)
            problem = (
                binary_code(Matrix.from_supports(supports, cols // 2 + 1).T, None).sides[0].sparse
            )
            base = cluster_tables.skeleton(problem, np.empty((0, cols), np.int32))
            layout = cluster_tables.lay_out(problem, base, {}, True)
        tasks = layout.tasks(40, False).repeat(10, 0)
        backend.run(GrowClusters(tasks, 0, 1e15, Outcome(), layout.tables, 40, False, False))
    for cols in 64, 4096:
        sums = RowSums.of_any_size(HostBlock.allocate(50, cols, zeroed=True))
        task = sums.all_tasks(), 0, sums.tiles, Outcome(), sums
        backend.run(CountSums(*task))
        backend.run(FindLightSums(*task, HostBlock.allocate(50, 0), 5, 3, False))


def sparse_product(backend):
    rows, cols = 200_000, 65_536
    a = SparseRows(500 * np.arange(rows + 1), np.zeros(500 * rows, np.int32), rows)
    backend.sparse_product(a)(backend.empty(rows, cols), backend.empty(rows, cols))


def float_products(backend, operation, dtype, shapes, *options):
    for rows, depth, cols in shapes:
        with backend.floats.call() as call:
            sides = (rows, cols), (rows, depth), (depth, cols)
            call.run(operation, [call.allocate(shape, dtype) for shape in sides], *options)


def sgemm(backend, method="fma"):
    shapes = [(20_000,) * 3, (1000, 500_000, 1000), (100_000, 8000, 4000)]
    if backend.facts.memory > 1 << 36:
        shapes.append((100_000, 8192, 100_000))
    float_products(backend, backend.floats.multiply_dense, "float32", shapes, 1.0, 0.0, method)


def tensor_sgemm(backend):
    sgemm(backend, "tensor")


def sparse24(backend):
    shapes = (30_000,) * 3, (200_000, 16_000, 1024), (128, 12_000_000, 128)
    float_products(backend, backend.floats.multiply_sparse24, "float16", shapes)


WORK = [
    plain_products,
    strassen_products,
    streamed_product,
    eliminations,
    batches,
    chosen_columns,
    decoding,
    error_rates,
    held_search,
    long_search,
    proofs,
    sparse_product,
    sgemm,
    tensor_sgemm,
    sparse24,
]


def note_launches(path):
    """The file has cards, each with a kernel family. It gets the launches, by card and by work."""
    dry_run.install()
    noted = {}
    for card, (facts, family) in pickle.loads(path.read_bytes()).items():
        backend = dry_run.change_card(facts)
        for work in WORK:
            with f2core.config(backend="cuda"), settings.override(gpu_kernel=family):
                work(backend)
            noted[card, work.__name__], dry_run.launches = dry_run.launches, []
    path.write_bytes(pickle.dumps(noted))
