"""The float32 product beside cuBLAS."""

from collections.abc import Iterator, Sequence

from f2core.backends import gpu
from f2core.cli.bench import float_operands, memory
from f2core.cli.bench.float_operands import Reference, as_users_get_it, race, to_gpu
from f2core.cli.bench.measurement import Measurement, ratio
from f2core.floats import sgemm

SIZES = (512, 1024, 2048, 4096, 4097, 8192)
ERROR_BOUND, PEER_ERROR_BOUND = 3e-6, 1e-5


def run(sizes: Sequence[int] | None) -> Iterator[Measurement]:
    if torch := float_operands.pytorch():
        torch.backends.cuda.matmul.allow_tf32 = False
    for size in sizes or SIZES:
        yield from _at_size(size, with_peer=bool(torch))


def peak_flops() -> float:
    facts = gpu.get(0).device.facts
    lanes = 64 if facts.capability == (8, 0) else 128
    return 2e3 * lanes * facts.multiprocessors * facts.clock_khz


def _at_size(size: int, with_peer: bool) -> Iterator[Measurement]:
    host = float_operands.normal(size), float_operands.normal(size)
    (a, b), reference = map(to_gpu, host), Reference(*host)
    calls = {"ours": as_users_get_it(lambda: sgemm(a, b))}
    timings = race({**calls, "cuBLAS": lambda: a @ b} if with_peer else calls)
    ours = timings["ours"]
    notes = {"share_of_peak": round(2 * size**3 / ours.seconds / peak_flops(), 2)}
    if with_peer:
        notes["times_cublas"] = ratio(timings["cuBLAS"], ours)
    if peak := memory.peak_bytes(calls["ours"], "cuda:0"):
        notes["operand_copies"] = round((peak - host[0].nbytes) / (2 * host[0].nbytes), 2)
    yield reference.judge("sgemm", ours, ERROR_BOUND, **notes)
    if with_peer:
        yield reference.judge("peer: cuBLAS, TF32 off", timings["cuBLAS"], PEER_ERROR_BOUND)
