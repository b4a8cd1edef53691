"""Write the tables of figures into the README and the manual, from the benchmark's reports.

    python ci/figures.py

Each file docs/benchmarks/NAME.json is the output of `f2core bench --json`. tables.toml, beside
them, says what each table shows. A page marks its place with `<!-- figures: TABLE -->` and
`<!-- end -->`.
"""

import fnmatch
import functools
import json
import re
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
REPORTS = ROOT / "docs" / "benchmarks"
PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"
PLACE = re.compile(r"<!-- figures: (\S+) -->\n.*?<!-- end -->", re.DOTALL)
UNITS = {"s": 1, "ms": 1e3, "µs": 1e6}
MOST_NAMED_FILES = 3

Fields = dict[str, Any]


@functools.cache
def tables() -> Fields:
    return tomllib.loads((REPORTS / "tables.toml").read_text(encoding="utf-8"))


@functools.cache
def report(name: str) -> Fields:
    found: Fields = json.loads((REPORTS / f"{name}.json").read_text())
    return found


def cell(fields: Fields, used: list[str]) -> str:
    """Empty if no report has the case. The report that has it is added to `used`."""
    for name in fields["reports"].format(**fields).split():
        for result in report(name)["results"]:
            is_case = fnmatch.fnmatchcase(result["case"], fields["case"].format(**fields))
            if is_case and fields.get("size", result["size"]) == result["size"]:
                used.append(name)
                return shown(fields, result, report(name)["versions"])
    return ""


def shown(fields: Fields, result: Fields, versions: Fields) -> str:
    if fields["value"] == "peer":
        return str(fields["peer"].format(**versions))
    values = {unit: scale * result["seconds"] for unit, scale in UNITS.items()} | result["notes"]
    values |= {"tops": result["tops"], "first ms": 1e3 * result["first_seconds"]}
    if (value := values.get(fields["value"].format(**fields))) is None:
        return ""
    if "word" in fields:  # of a note such as "194 to our 176 in 4000"
        return str(value.split()[fields["word"]])
    if fields.get("inverse"):
        value = 1 / value
    if isinstance(value, str) or (isinstance(value, int) and value < 1000):
        return str(value)
    rounded = float(f"{value * fields.get('scale', 1):.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def source(name: str) -> str:
    found = report(name)
    suites = [*dict.fromkeys(result["suite"] for result in found["results"])]
    files = found["files"] if len(found["files"]) <= MOST_NAMED_FILES else ["codes/*.json"]
    words = ["f2core bench", *suites]
    words += ["--sizes", *map(str, found["sizes"])] if found["sizes"] else []
    words += ["--files", *files] if files else []
    machine = found["machine"]
    parts = [machine["gpu"] or f"{machine['cpu']} with {machine['isa']}"]
    parts += [f"{p} {version}" for p, version in found["versions"].items() if p != "f2core"]
    return f"[`{' '.join(words)}`](benchmarks/{name}.json) ({', '.join(parts)})"


def render(name: str) -> str:
    table, used = tables()[name], list[str]()
    columns = table["columns"]
    body = {
        label: [cell(table | row | column, used) for column in columns.values()]
        for label, row in table["rows"].items()
    }
    if not all(map(any, [*body.values(), *zip(*body.values(), strict=True)])):
        raise ValueError(f"a row or a column of the table {name} has no figure in its reports")
    lines = [[table["heading"], *columns], ["---"] * (1 + len(columns))]
    lines += [[label, *cells] for label, cells in body.items()]
    text = "".join(f"| {' | '.join(line)} |\n".replace("  ", " ") for line in lines)
    if table.get("has_sources", True):
        text += f"\n<sub>{'; '.join(map(source, dict.fromkeys(used)))}</sub>\n"
    return f"<!-- figures: {name} -->\n{text}<!-- end -->"


def with_figures(page: str) -> str:
    return PLACE.sub(lambda place: render(place[1]), page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_figures(path.read_text(encoding="utf-8")), encoding="utf-8")
