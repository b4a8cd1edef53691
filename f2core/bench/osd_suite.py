"""Ordered-statistics decoding: OSD-0 and the combination sweep, with the ordering of columns."""

import importlib.util
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.matrix import Matrix
from f2core.base import settings
from f2core.bench.measurement import Measurement, on_threads, time_calls
from f2core.codes import osd

DETECTORS, ERRORS, SHOTS = 936, 8784, 200  # as for 12 rounds of the code [[144,12,12]]
CASES = {0: "OSD-0", 7: "sweep of order 7"}
GPU_SHOTS = {0: 20_000, 7: 8400}  # by order
# For each package, its module with ldpc's interface, and how many shots it gets, by order.
PEERS = {
    "ldpc": ("ldpc", {0: 100, 7: 1}),
    "stabilizer_qec": ("stabilizer_qec.ldpc", {0: 50, 7: 10}),
}
# On the synthetic shots ldpc fills in. Its sweep is very slow, and so is OSD-0 on a later shot.
TOO_SLOW, MOST_SYNTHETIC_PEER_SHOTS = ("ldpc", 7, "synthetic"), 6
ARRAYS = "indptr", "indices", "priors", "syndromes", "llrs"


class Shots(NamedTuple):
    name: str
    h: Matrix
    syndromes: NDArray[Any]
    llrs: NDArray[np.float32]
    priors: NDArray[Any]


def run(files: Sequence[str], device: str) -> Iterator[Measurement]:
    """On the CPU, with one thread; on a GPU, resident. Files of other kinds are passed over."""
    measure = _on_cpu if device == "cpu" else _on_gpu
    with settings.config(backend="cpu"):
        problems = [_load(path) for path in files if _holds_shots(path)] or [_synthetic()]
        results = [measure(shots, order) for shots in problems for order in CASES]
    yield from results


def _holds_shots(path: str) -> bool:
    if Path(path).suffix != ".npz":
        return False
    with np.load(path) as data:
        return "syndromes" in data


def _load(path: str) -> Shots:
    """`indptr` and `indices` are those of h in CSR. Syndromes and LLRs have a row for each shot."""
    with np.load(path) as data:
        if missing := [name for name in ARRAYS if name not in data]:
            raise ValueError(f"{path} has shots, but lacks {', '.join(missing)}")
        indptr, indices, priors, syndromes, llrs = (data[name] for name in ARRAYS)
    h = Matrix.from_supports(np.split(indices, indptr[1:-1]), len(priors))
    return Shots(Path(path).stem, h, syndromes.astype(np.uint8), llrs.astype(np.float32), priors)


def _synthetic() -> Shots:
    """Errors flip a few nearby detectors, and the LLRs single most of them out."""
    generator = np.random.default_rng(1)
    supports = [
        (error * DETECTORS // ERRORS + generator.choice(144, weight, replace=False)) % DETECTORS
        for error, weight in enumerate(generator.choice([2, 3, 3, 3, 4, 6], ERRORS))
    ]
    columns, priors = (
        Matrix.from_supports(supports, DETECTORS),
        generator.uniform(1, 7, ERRORS) / 1e3,
    )
    errors = generator.random((SHOTS, ERRORS)) < priors
    llrs = generator.normal(np.where(errors, -3, 20), 5)
    syndromes = (Matrix(errors) @ columns).to_numpy()
    return Shots("synthetic", columns.T.copy(), syndromes, llrs.astype(np.float32), priors)


def _on_cpu(shots: Shots, order: int) -> Measurement:
    syndromes, count = Matrix(shots.syndromes), len(shots.syndromes)
    call = on_threads(1, lambda: osd(shots.h, syndromes, shots.llrs, order=order))
    most = MOST_SYNTHETIC_PEER_SHOTS if shots.name == "synthetic" else count
    peers = {
        name: _Peer(module, shots, order, min(counts[order], most))
        for name, (module, counts) in PEERS.items()
        if importlib.util.find_spec(name) and shots.syndromes.any()
        if (name, order, shots.name) != TOO_SLOW
    }
    ours, *others = time_calls(call, *(c for p in peers.values() for c in (p.decode, p.propagate)))
    notes: dict[str, float | str] = {"ms_a_shot": round(1e3 * ours.seconds / count, 4)}
    correct = _is_right(shots, order, *ours.result)
    for (name, peer), whole, part in zip(peers.items(), others[::2], others[1::2], strict=True):
        theirs = (whole.seconds - part.seconds) / len(peer.syndromes)
        notes[f"{name}_ms_a_shot"] = round(1e3 * theirs, 2)
        notes[f"speedup_over_{name}"] = round(theirs * count / ours.seconds, 1)
        correct = correct and peer.agrees(whole.result)
    return Measurement(f"{CASES[order]}, {shots.name}", count, *ours[:2], correct, None, notes)


def _on_gpu(shots: Shots, order: int) -> Measurement:
    count = GPU_SHOTS[order]
    repeated = np.arange(count) % len(shots.syndromes)
    h, syndromes = shots.h.to("cuda"), Matrix(shots.syndromes[repeated], device="cuda")
    torch: Any = importlib.util.find_spec("torch") and importlib.import_module("torch")
    has_tensors = bool(torch and torch.cuda.is_available())
    llrs = (torch.from_numpy(shots.llrs).cuda() if has_tensors else shots.llrs)[repeated]
    (ours,) = time_calls(lambda: osd(h, syndromes, llrs, order=order))  # it waits for `solved`
    notes: dict[str, float | str] = {
        "shots_a_second": round(count / ours.seconds),
        "llrs": "resident" if has_tensors else "on the host",
    }
    x, solved = osd(shots.h, shots.syndromes, shots.llrs, order=order)
    correct = _is_right(shots, order, x, solved) and ours.result[0].to("cpu") == x[repeated]
    correct = correct and bool(ours.result[1].all())
    return Measurement(f"{CASES[order]}, {shots.name}", count, *ours[:2], correct, None, notes)


def _is_right(shots: Shots, order: int, x: Matrix, solved: NDArray[np.bool_]) -> bool:
    """Every syndrome is met, and the sweep costs no more than OSD-0."""
    if not (solved.all() and x @ shots.h.T == Matrix(shots.syndromes)):
        return False
    if order == 0:
        return True
    ours, plain = (
        shots.llrs.sum(1, np.float64, where=answer.to_numpy() == 1)
        for answer in (x, osd(shots.h, shots.syndromes, shots.llrs)[0])
    )
    return bool(np.all((ours <= plain) | np.isclose(ours, plain)))


class _Peer:
    """A peer on the first few shots. Its OSD takes LLRs only from its own belief propagation.

    So a shot gets priors in the order of its LLRs, and one round too faint to change that order.
    """

    def __init__(self, module: str, shots: Shots, order: int, count: int) -> None:
        chosen = np.flatnonzero(shots.syndromes.any(1))[:count]
        self.h, self.order = shots.h, order
        self.syndromes, self.llrs = shots.syndromes[chosen], shots.llrs[chosen]
        places = self.llrs.argsort(1, kind="stable").argsort(1)
        self.priors = np.geomspace(0.4, 1e-4, self.h.shape[1])[places].tolist()
        ldpc: Any = importlib.import_module(module)
        options: dict[str, Any] = {"error_rate": 0.1, "max_iter": 1, "ms_scaling_factor": 1e-12}
        options["bp_method"] = "minimum_sum"  # the default ignores the scaling
        h, method = self.h.to_numpy(), "osd_cs" if order else "osd_0"
        self.with_osd = ldpc.BpOsdDecoder(h, osd_method=method, osd_order=order, **options)
        self.without_osd = ldpc.BpDecoder(h, **options)

    def decode(self) -> list[NDArray[Any]]:
        return self._answers(self.with_osd)

    def propagate(self) -> list[NDArray[Any]]:
        return self._answers(self.without_osd)

    def agrees(self, theirs: list[NDArray[Any]]) -> bool:
        costs = -np.log(self.priors)
        ours = osd(self.h, self.syndromes, self.llrs, order=self.order, costs=costs)[0].to_numpy()
        if self.order == 0:
            return np.array_equal(ours, theirs)
        return np.allclose((costs * ours).sum(1), (costs * theirs).sum(1), rtol=1e-12)

    def _answers(self, decoder: Any) -> list[NDArray[Any]]:
        answers = []
        for syndrome, priors in zip(self.syndromes, self.priors, strict=True):
            decoder.update_channel_probs(priors)
            answers.append(decoder.decode(syndrome))
        return answers
