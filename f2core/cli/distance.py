"""Bound a code's distance by a search for a light word, or with --exact, prove it."""

import argparse
import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from f2core.algebra.matrix import Matrix, Vector
from f2core.algebra.stacking import hstack
from f2core.cli import files
from f2core.io import compression
from f2core.io.text.error_model import can_happen

if TYPE_CHECKING:
    from f2core.codes.distance.code import Code

TELLING_ROWS = 6
WORD_NAMES = {"word": "word", "x": "X operator", "z": "Z operator", "pauli": "operator"}
SEARCH_FLAGS = ("trials", "stop_at", "seed", "method")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    checks = (
        "the parity checks, a CSS code's X checks, Pauli strings, a .dem model or a .stim circuit"
    )
    parser.add_argument("h", metavar="H", help=f"{checks}, or - for standard input")
    parser.add_argument("hz", nargs="?", metavar="HZ", help="a CSS code's Z checks")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--classical", action="store_true", help="H holds parity checks")
    kinds.add_argument("--logicals", metavar="FILE", help="a word must meet one of these oddly")
    kinds.add_argument("--stabilizer", action="store_true", help="H holds Pauli checks [X|Z]")
    parser.add_argument("--gauge", action="store_true", help="the rows generate a gauge group")
    parser.add_argument("--seconds", type=float, help="how long (default for a search: 1 a side)")
    group = parser.add_argument_group("proving")
    group.add_argument("--exact", action="store_true", help="prove a lower bound too")
    group.add_argument("--checkpoint", metavar="FILE", help="to go on from; it implies --exact")
    group = parser.add_argument_group("searching", "Each limit holds for each side of a CSS code.")
    group.add_argument("--trials", type=int, metavar="N", help="the most information sets")
    group.add_argument("--stop-at", type=int, metavar="W", help="a weight that will do")
    group.add_argument("--seed", type=int, help="with --trials, it makes the result repeat")
    group.add_argument("--method", choices=("auto", "uniform"))
    files.add_reading(parser, ["h", "hz", "logicals"])


def run(options: argparse.Namespace) -> int:
    given = {name: value for name in SEARCH_FLAGS if (value := getattr(options, name)) is not None}
    if not (options.exact or options.checkpoint is not None):
        _search(options, given)
    elif given:
        raise ValueError(f"--{next(iter(given)).replace('_', '-')} is for a search, not a proof")
    else:
        _prove(options)
    return 0


def _search(options: argparse.Namespace, given: dict[str, Any]) -> None:
    from f2core.codes.distance import search

    chosen = search.search_options(options.seconds, **given)
    with _reading(options, search.sectors_for(chosen)) as (kind, code):
        searches = search.searches(code, chosen)
        try:
            for each in searches:
                each.run()
        finally:  # Ctrl-C still gives the best word so far
            found = sorted((each.best for each in searches if each.best), key=lambda b: -b.weight)
            words = {
                name: {**facts, "trials": best.trials, "seconds": round(best.seconds, 3)}
                for best in found
                for name, facts in _described(code, best.word, options).items()
            }
            if found:
                bound = f"distance at most {found[-1].weight}"
                bound += "" if len(found) == len(searches) else ", from one side only"
                _print(options, kind, bound, {"upper_bound": found[-1].weight}, words)


def _prove(options: argparse.Namespace) -> None:
    from f2core.codes.distance.problem import MOST_SECTORS
    from f2core.codes.distance.proof import Proof, bounds_text
    from f2core.codes.distance.search import time_limit

    seconds = time_limit(math.inf if options.seconds is None else options.seconds)
    with _reading(options, MOST_SECTORS) as (kind, code):
        proof = Proof(code, time.perf_counter(), seconds, options.checkpoint, None)
        try:
            proof.run()
        finally:  # Ctrl-C still gives the bounds so far
            if found := proof.found:
                bounds = {"lower_bound": found.lower, "upper_bound": found.upper}
                facts = {**bounds, "is_exact": found.is_exact, "seconds": round(found.seconds, 3)}
                summary = f"{bounds_text(found.lower, found.upper)}, after {found.seconds:.3g} s"
                _print(options, kind, summary, facts, _described(code, found.word, options))


@contextmanager
def _reading(options: argparse.Namespace, sectors: int) -> "Iterator[tuple[str, Code]]":
    """What kind of code the files hold, and that code."""
    from f2core.codes import error_models
    from f2core.codes.distance.code import binary_code

    if options.hz is not None and (options.classical or options.stabilizer or options.logicals):
        raise ValueError("--classical, --logicals and --stabilizer are for one file of checks")
    if options.gauge and (options.classical or options.logicals):
        raise ValueError("--gauge is for a quantum code")
    if compression.inner_suffix(options.h) == "stim" and not options.format:
        _require_alone(options, "circuit")
        with files.running(options):
            h, observables, _ = error_models.dem_matrices(error_models.as_model(options.h))
            yield "circuit", binary_code(h, observables, sectors)
    else:
        with files.reading(options) as matrices:
            yield _code_in(matrices, options, sectors)


def _code_in(
    matrices: list[Matrix], options: argparse.Namespace, sectors: int
) -> "tuple[str, Code]":
    from f2core.codes.distance.code import binary_code, quantum_code

    h, other = matrices[0], matrices[1] if len(matrices) == 2 else None
    if any(model is not None for model in options.models):
        _require_alone(options, kind := "detector error model")
        return kind, binary_code(h, _observables(options.h, options.models[0]), sectors)
    if options.are_paulis and other is not None:
        raise ValueError("a file of Pauli operators is a whole code: put all its rows in one file")
    if options.hz is not None:
        return "CSS subsystem code" if options.gauge else "CSS code", quantum_code(
            h, other, options.gauge
        )
    if options.gauge or options.stabilizer or (options.are_paulis and not options.classical):
        return "subsystem code" if options.gauge else "stabilizer code", quantum_code(
            h, None, options.gauge
        )
    if other is not None:
        return "code with logicals", binary_code(h, other, sectors)
    if not options.classical and len(h) and h.shape[1] > 1:
        _refuse_paulis(options.h, h)
    return "classical code", binary_code(h, None, sectors)


def _require_alone(options: argparse.Namespace, kind: str) -> None:
    if any((options.hz, options.logicals, options.classical, options.stabilizer, options.gauge)):
        raise ValueError(f"a {kind} is a whole code: give it alone, with no flag for its kind")


def _refuse_paulis(path: str, h: Matrix) -> None:
    from f2core.codes.paulis import all_commute

    doubt = f"{path} may be a classical code, or a stabilizer code, since its rows commute"
    if h.shape[1] % 2:
        # A few rows may commute by chance, as those of the Hamming code do.
        is_telling = len(h) >= TELLING_ROWS or not h[:, -1].any()
        if is_telling and all_commute(h[:, :-1]):
            raise ValueError(
                f"{doubt} as Pauli operators [X|Z|sign]: pass --classical, "
                "or drop the last column and pass --stabilizer"
            )
    elif all_commute(h):
        raise ValueError(f"{doubt} as Pauli operators [X|Z]: pass --classical or --stabilizer")
    elif all_commute(hstack([h[:, ::2], h[:, 1::2]])):
        raise ValueError(
            f"{doubt} as Pauli operators with each qubit's X beside its Z: pass --classical, "
            "or order the columns as [X|Z] and pass --stabilizer"
        )


def _observables(path: str, model: Any) -> Matrix:
    """With a column for each error, as the model was loaded."""
    flipped = [
        [target.val for target in error.targets_copy() if target.is_logical_observable_id()]
        for error in filter(can_happen, model.flattened())
    ]
    if not (flipped and model.num_observables):
        lacking = "observables" if flipped else "errors that can happen"
        raise ValueError(f"{path} has no {lacking}, and so no distance")
    return Matrix.from_supports(flipped, model.num_observables).T


def _described(
    code: "Code", word: Vector, options: argparse.Namespace
) -> dict[str, dict[str, Any]]:
    """The word's facts, under the name of its kind."""
    from f2core.codes.paulis import to_paulis

    parts = word.reshape(1 + code.is_quantum, -1)
    columns = parts.sum(0).nonzero()[0].tolist()
    facts = {"weight": len(columns), "columns": columns}
    if not code.is_quantum:
        return {"word": facts}
    if options.hz is not None:
        return {"x" if parts[0].any() else "z": facts}
    return {"pauli": {**facts, "paulis": to_paulis(word)[0]}}


def _print(
    options: argparse.Namespace,
    kind: str,
    summary: str,
    bounds: dict[str, Any],
    words: dict[str, dict[str, Any]],
) -> None:
    if options.json:
        print(json.dumps({"kind": kind, **bounds, **dict(sorted(words.items()))}))
        return
    print(f"{kind}: {summary}")
    for name, facts in sorted(words.items()):
        effort = (
            ", after {trials} trials in {seconds} s".format(**facts) if "trials" in facts else ""
        )
        place = f"{facts['paulis']}, on qubits" if name == "pauli" else "in columns"
        print(f"{WORD_NAMES[name]} of weight {facts['weight']}{effort}, {place}", *facts["columns"])
