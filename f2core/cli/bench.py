"""Time f2core, beside the peers that are installed. Results are checked."""

import argparse
import dataclasses
import json
import os
import sys

from f2core import bench
from f2core.bench import versions
from f2core.bench.measurement import Measurement

COLUMNS = "{:<12} {:<34} {:>7} {:>11} {:>11} {:>9}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"any of {', '.join(bench.SUITES)} (default: the GPU's two, or else the CPU's)",
    )
    parser.add_argument(
        "--sizes",
        type=int,
        nargs="+",
        metavar="N",
        help="sides of the matrices, shots to decode, or dimensions to enumerate",
    )
    parser.add_argument(
        "--files",
        nargs="+",
        default=[],
        metavar="FILE",
        help="matrices for rref, cpu-sparse and files; codes for distance, proofs and codewords; "
        "shots for osd; Stim's circuits or models for decode and proofs",
    )


def run(options: argparse.Namespace) -> int:
    for name in options.suites:
        if name not in bench.SUITES:
            raise ValueError(f"there is no suite {name!r}: choose from {', '.join(bench.SUITES)}")
    if options.sizes and min(options.sizes) < 1:
        raise ValueError(f"sizes must be positive, not {min(options.sizes)}")
    for path in options.files:
        os.stat(path)  # now, rather than after the suites
    machine, start_up = bench.describe_machine(options.suites)
    suites = options.suites or (bench.GPU_SUITES if machine["gpu"] else bench.CPU_SUITES)
    table = sys.stderr if options.json else sys.stdout
    print("; ".join(f"{key}: {value or 'none'}" for key, value in machine.items()), file=table)
    heading = "suite", "case", "n", "median ms", "first ms", "TOPS", "notes"
    print(COLUMNS.format(*heading), file=table)
    results = []
    for suite, result in bench.run_suites(suites, options.sizes, options.files, start_up):
        print(_format(suite, result), file=table, flush=True)
        results.append({"suite": suite, **dataclasses.asdict(result), "tops": result.tops})
    used = versions.of_those_used()
    print("; ".join(f"{package} {version}" for package, version in used.items()), file=table)
    if options.json:
        given = {"sizes": options.sizes, "files": [os.path.basename(p) for p in options.files]}
        report = {"machine": machine, "versions": used, **given, "results": results}
        print(json.dumps(report, indent=2))
    if not all(result["correct"] for result in results):
        print("f2core bench: a result was WRONG", file=sys.stderr)
        return 1
    return 0


def _format(suite: str, result: Measurement) -> str:
    notes = [f"{name} {value}" for name, value in result.notes.items()]
    tops = result.tops
    return COLUMNS.format(
        suite,
        result.case,
        result.size or "",
        f"{1e3 * result.seconds:.4f}",
        f"{1e3 * result.first_seconds:.3f}",
        "" if tops is None else f"{tops:,.0f}" if tops >= 100 else f"{tops:.2f}",
        ", ".join(notes if result.correct else ["WRONG RESULT", *notes]),
    ).rstrip()
