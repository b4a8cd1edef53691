"""Runs the code in the README and the manual, a page at a time."""

import contextlib
import importlib.util
import json
import os
import re
import subprocess
import sys

import pytest

import f2core
from sandbox import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language, text=""):
    found = [page for page in PAGES if any(text in block for block in blocks(page, language))]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore")
@pages_with("python")
def test_python(page, tmp_path):
    """As written. A page that shows a GPU must do without one too."""
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        for optional in re.findall(
            r"^(?:import|from) (galois|torch|distributed|stim|matplotlib)\b", code, re.MULTILINE
        ):
            pytest.importorskip(optional)
        with contextlib.chdir(tmp_path):
            exec(code, namespace)


@pages_with("sh", "\nf2core ")
def test_command_lines(page, tmp_path):
    if page.name == "decoding.md":
        pytest.importorskip("stim")
    define = f'f2core() {{ "{sys.executable}" -P -m f2core "$@"; }}\n'
    for script in blocks(page, "sh"):
        if "\nf2core " in script:
            subprocess.run(
                ["bash", "-eo", "pipefail", "-c", define + script], cwd=tmp_path, check=True
            )


def test_python_in_the_clone_says_why_it_cannot_import():
    """-S keeps an editable install from lending its extension to the source folder."""
    program = f"import sys; sys.path[:0] = {[str(ROOT), *sys.path]!r}; import f2core"
    found = subprocess.run([sys.executable, "-S", "-c", program], capture_output=True, text=True)
    assert "start Python in another folder" in found.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    names = [*f2core.__all__, *(name for name in vars(f2core.Matrix) if name[0] != "_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []


@pytest.mark.parametrize(("kind", "page"), [("Subspace", "algebra"), ("Factorization", "api")])
def test_every_public_member_is_documented(kind, page):
    manual = (ROOT / "docs" / f"{page}.md").read_text()
    names = [name for name in vars(getattr(f2core, kind)) if name[0] != "_"]
    assert [name for name in names if not re.search(rf"\.{name}\b", manual)] == []


def test_every_public_name_of_floats_is_documented():
    manual, floats = (ROOT / "docs" / "floats.md").read_text(), f2core.floats
    members = [name for kind in (floats.Sparse24, floats.DeviceArray) for name in vars(kind)]
    names = [name for name in (*floats.__all__, *members) if name[0] != "_"]
    names += floats.nn.__all__ if importlib.util.find_spec("torch") else []
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []


@pytest.mark.parametrize("package", ["batch", "codes", "sparse"])
def test_every_public_name_of_a_package_is_documented(package):
    pages, module = [package, *["decoding"] * (package == "codes")], getattr(f2core, package)
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    kinds = [kind for name in module.__all__ if isinstance(kind := getattr(module, name), type)]
    names = [
        name for name in (*module.__all__, *(n for k in kinds for n in vars(k))) if name[0] != "_"
    ]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []


def test_every_public_name_of_a_block_matrix_is_documented():
    pytest.importorskip("distributed")
    manual = (ROOT / "docs" / "large.md").read_text()
    names = [name for name in vars(f2core.distributed.BlockMatrix) if name[0] != "_"]
    assert [name for name in names if not re.search(rf"\.{name}\b", manual)] == []


@pytest.mark.slow
def test_the_plot_is_drawn_from_benchmark_output(tmp_path):
    pytest.importorskip("matplotlib")
    from ci import plot_benchmarks

    bench = [sys.executable, "-P", "-m", "f2core", "bench", "cpu-rref", "--json", "--sizes", "64"]
    report = subprocess.run(bench, capture_output=True, check=True).stdout
    results = json.loads(report)
    results["results"].append({**results["results"][0], "case": "product, 1 thread"})
    (tmp_path / "cpu.json").write_text(json.dumps(results))
    plot_benchmarks.main(os.fspath(tmp_path / "plot.svg"), os.fspath(tmp_path / "cpu.json"))
    assert (tmp_path / "plot.svg").read_text().count("f2core, one thread") == 2
