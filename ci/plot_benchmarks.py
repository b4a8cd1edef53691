"""Draw the manual's plot from the output of `f2core bench --json`.

python ci/plot_benchmarks.py docs/performance.svg docs/benchmarks/{gpu,gpu-rref*,cpu}.json
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# For each panel, the legend's name for each case that it shows.
PANELS = {
    "Product": {
        "resident, back to back": "f2core",
        "peer: PyTorch int8, resident": "PyTorch int8",
        "product, 1 thread": "f2core, one thread",
        "peer: M4RI": "M4RI",
        "peer: galois": "galois",
    },
    "Reduced row echelon form": {
        "rref, full rank": "f2core",
        "rref, full rank, 1 thread": "f2core, one thread",
        "peer: M4RI, full rank": "M4RI",
    },
}


def curves(reports: list[Path], cases: dict[str, str]) -> dict[str, dict[int, float]]:
    """Milliseconds by size, under each legend entry."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for report in (json.loads(path.read_text()) for path in reports):
        for result in report["results"]:
            if not result["correct"]:
                raise ValueError(f"{result['case']} gave a wrong result")
            if result["case"] in cases and result["size"]:
                on_gpu, machine = result["suite"].startswith("gpu"), report["machine"]
                label = f"{cases[result['case']]} ({machine['gpu' if on_gpu else 'cpu']})"
                found[label][result["size"]] = 1e3 * result["seconds"]
    return found


def main(output: str, *reports: str) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "f2core"})
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for axes, (title, cases) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        found = curves([Path(report) for report in reports], cases)
        for label, points in found.items():
            style = "o-" if label.startswith("f2core") else "s--"
            axes.loglog(*zip(*sorted(points.items()), strict=True), style, label=label)
        sizes = sorted({size for points in found.values() for size in points})
        axes.set(title=title, xlabel="n", ylabel="median ms")
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
