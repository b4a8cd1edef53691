"""The tables of figures are those that the benchmark's reports give."""

import re

import pytest

from ci import figures

each_page = pytest.mark.parametrize("page", figures.PAGES, ids=lambda page: page.name)


@each_page
def test_each_table_agrees_with_its_reports(page):
    text = page.read_text(encoding="utf-8")
    assert figures.PLACE.search(text)
    assert text == figures.with_figures(text), "run ci/figures.py"


@each_page
def test_no_other_table_has_a_figure(page):
    others = figures.PLACE.sub("", page.read_text(encoding="utf-8"))
    assert re.findall(r"^\|(?:.*\|)? [\d.,]+(?: \S+)? \|.*", others, re.MULTILINE) == []


def test_each_table_stands_once():
    text = "".join(page.read_text(encoding="utf-8") for page in figures.PAGES)
    assert sorted(figures.PLACE.findall(text)) == sorted(figures.tables())


@pytest.mark.parametrize("path", sorted(figures.REPORTS.glob("*.json")), ids=lambda path: path.stem)
def test_each_report_is_right_and_is_shown(path):
    assert all(result["correct"] for result in figures.report(path.stem)["results"])
    assert f"(benchmarks/{path.name})" in figures.PAGES[1].read_text(encoding="utf-8")


def test_a_figure_follows_its_report(monkeypatch):
    results = [
        {"case": "rank, tall", "size": size, "seconds": seconds, "first_seconds": 1, "tops": None}
        | {"notes": {"times_peer": 0.25}}
        for size, seconds in ((8, 0.0012345), (9, 12.345))
    ]
    monkeypatch.setattr(figures, "report", lambda _: {"results": results, "versions": {}})
    fields = {"reports": "any", "case": "{call}, *", "call": "rank", "value": "ms"}
    assert [figures.cell(fields | {"size": n}, []) for n in (8, 9, 10)] == ["1.23", "12,300", ""]
    assert figures.cell(fields | {"value": "times_peer", "inverse": True}, []) == "4"
