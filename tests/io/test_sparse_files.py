"""`load(sparse=True)`, `save` of SciPy's arrays, and the commands that keep a matrix sparse."""

import csv
import hashlib
import json
import sys

import numpy as np
import pytest

import f2core
from f2core import FormatError, Matrix
from f2core.bench import command_suite, measurement
from f2core.cli import main
from f2core.io import formats
from support import bits, corpus_folder, peak_bytes, run_python, textbook_rref

scipy_sparse, scipy_io = pytest.importorskip("scipy.sparse"), pytest.importorskip("scipy.io")

SPARSE = ["alist", "alist-rows-first", "mtx", "sms", "npz", "mat", "supports", "hits"]
BANNER = "%%MatrixMarket matrix coordinate integer general\n"
MEGABYTE = 10**6


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def written(name, text):
    with open(name, "w") as file:
        file.write(text)
    return name


def content(name):
    """Without the date that opens a MATLAB file."""
    with open(name, "rb") as file:
        data = file.read()
    return data[116:] if data.startswith(b"MATLAB") else data


def at(shape, positions):
    return scipy_sparse.coo_array((np.ones(len(positions)), np.transpose(positions)), shape)


def assert_ones(loaded, shape, positions):
    """Listing them in order also shows that the array is canonical."""
    assert (type(loaded), loaded.dtype, loaded.shape) == (scipy_sparse.csr_array, np.uint8, shape)
    assert (loaded.data == 1).all()
    stored = loaded.tocoo()
    found = zip(stored.row.tolist(), stored.col.tolist(), strict=True)
    assert list(found) == sorted(map(tuple, positions))


def assert_entries(loaded, entries):
    assert_ones(loaded, np.shape(entries), np.argwhere(entries).tolist())


def untidy(entries, seed):
    """The same mod 2, but shuffled, with repeats, stored zeros and negative values."""
    random = np.random.default_rng(seed)
    ones, pairs = np.argwhere(entries), np.argwhere(random.random(entries.shape) < 0.05)
    values = np.repeat([-3, 1, 5, 0, 2], [len(ones), *[len(pairs)] * 4])
    order = random.permutation(len(values))
    positions = np.vstack([ones, *[pairs] * 4])
    return scipy_sparse.coo_array((values[order], positions[order].T), entries.shape)


@pytest.mark.parametrize("format", formats.WRITERS)
def test_every_format_saves_the_same_bytes_and_loads_back(format, monkeypatch):
    monkeypatch.setattr("f2core.io.ones.ONES_AT_A_TIME", 7)
    monkeypatch.setattr("f2core.io.text.alist.NUMBERS_AT_A_TIME", 20)
    cases = [(9, 70, 0.5), (40, 33, 0.02), (3, 5, 0), (1, 1, 1)]
    for seed, (rows, cols, density) in enumerate(
        cases + [(0, 4, 0), (4, 0, 0)] * (format in SPARSE)
    ):
        entries = bits(rows, cols, seed, density)
        given = untidy(entries, seed)
        before = [part.copy() for part in (given.row, given.col, given.data)]
        f2core.save("sparse", given, format=format)
        f2core.save("dense", entries, format=format)
        assert content("sparse") == content("dense")
        assert all(map(np.array_equal, before, (given.row, given.col, given.data)))
        assert_entries(f2core.load("sparse", format=format, cols=cols, sparse=True), entries)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_scipy_agrees_both_ways(layout):
    entries = bits(12, 18, density=0.2)
    given = untidy(entries, 1).asformat(layout)
    scipy_sparse.save_npz("a.npz", given)
    scipy_io.mmwrite("a.mtx", given)
    scipy_io.savemat("a.mat", {"H": given.astype(float)})
    readers = {
        "a.npz": scipy_sparse.load_npz,
        "a.mtx": lambda name: scipy_io.mmread(name, spmatrix=False),
        "a.mat": lambda name: scipy_io.loadmat(name, spmatrix=False)["H"],
    }
    for name, read in readers.items():
        assert_entries(f2core.load(name, sparse=True), entries)
        f2core.save(name, given)
        np.testing.assert_array_equal(scipy_sparse.coo_array(read(name)).toarray(), entries)


FAR = 2**40
WRITTEN_BY_HAND = {
    "a.mtx": (f"{BANNER}3 {FAR} 4\n3 {FAR} 7\n1 2 1\n1 2 1\n2 2 0\n", (3, FAR), [(2, FAR - 1)]),
    "b.mtx": (
        BANNER.replace("general", "symmetric") + "999999 999999 2\n999999 1 1\n2 2 1\n",
        (999999, 999999),
        [(999998, 0), (0, 999998), (1, 1)],
    ),
    "c.mtx": (
        BANNER.replace("coordinate", "array") + "2 2\n0\n1\n2\n3\n",
        (2, 2),
        [(1, 0), (1, 1)],
    ),
    "a.sms": (f"2 {FAR} M\n2 {FAR} -1\n1 1 2\n0 0 0\n", (2, FAR), [(1, FAR - 1)]),
    "a.supports": (f"{FAR} 0 5 5\n\n", (1, FAR + 1), [(0, 0), (0, FAR)]),
    "a.hits": (f"\n{FAR},1\n", (2, FAR + 1), [(1, 1), (1, FAR)]),
    "a.pairs": (f"0 3\n4 {FAR}\n1 1\n1 1\n", (5, FAR + 1), [(0, 3), (4, FAR)]),
    "a.qc": ("2 1 3\n-1 1\n", (3, 6), [(0, 4), (1, 5), (2, 3)]),
    "a.json": ("[[0, 1], [1, 0]]", (2, 2), [(0, 1), (1, 0)]),
    "a.dem": (
        f"repeat {FAR} {{\nerror(0.1) L0\n}}\nerror(0.1) D0 D2 ^ D0\n",
        (3, FAR + 1),
        [(2, FAR)],
    ),
}


@pytest.mark.parametrize("name", WRITTEN_BY_HAND)
def test_small_files_with_far_columns(name):
    if name == "a.dem":
        pytest.importorskip("stim")
    text, shape, positions = WRITTEN_BY_HAND[name]
    cols = shape[1] if name == "a.hits" else None
    assert_ones(f2core.load(written(name, text), cols=cols, sparse=True), shape, positions)


@pytest.mark.parametrize("format", SPARSE)
def test_a_matrix_far_too_large_to_be_dense(format):
    """An alist has a line for each row and column, so it gets fewer: 250 MB if it were dense."""
    rows, cols = shape = (40_000, 50_000) if "alist" in format else (5_000_000, 7_000_000)
    positions = [(0, cols - 1), (77, 5), (78, 6), (rows - 1, 0)]
    if format in ("supports", "hits", "npz"):  # these too, but their width is free
        rows, cols = shape = 100_000, 2**35
        positions = [(0, cols - 1), (77, 5), (rows - 1, 0)]

    def there_and_back():
        f2core.save("a", at(shape, positions), format=format)
        assert_ones(f2core.load("a", format=format, cols=cols, sparse=True), shape, positions)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("f2core.base.host_memory.USABLE_BYTES", 200 * MEGABYTE)
        assert peak_bytes(there_and_back) < 150 * MEGABYTE


def test_a_list_is_given_up_once_it_outgrows_the_packed_matrix(monkeypatch):
    monkeypatch.setattr("f2core.io.collecting.ALWAYS_LISTED", 1000)
    monkeypatch.setattr("f2core.io.text.passages.PASSAGE_CHARACTERS", 2000)
    name = written("a.pairs", "0 1\n2 2\n" + "0 1\n" * 30_000)
    assert_ones(f2core.load(name, sparse=True), (3, 3), [(0, 1), (2, 2)])
    assert peak_bytes(lambda: f2core.load(name, sparse=True)) < 0.4 * MEGABYTE


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mtx", f"{BANNER}{10**15} {10**15} 0\n"),
        ("a.mtx", f"{BANNER}1 {10**30} 0\n"),
        ("a.mtx", BANNER.replace("coordinate", "array") + f"{10**7} {10**7}\n1\n"),
        ("a.sms", f"{10**15} 1000 M\n0 0 0\n"),
        ("a.alist", f"{10**15} {10**15}\n1 1\n"),
        ("a.pairs", f"{10**15} 0\n"),
        ("a.qc", f"9000 1 {10**7}\n" + "0 " * 9000),
        ("a.dem", f"repeat {10**15} {{\nerror(0.1) D0\n}}\n"),
    ],
    ids=range(8),
)
def test_absurd_sizes_are_refused_at_once(name, text):
    if name == "a.dem":
        pytest.importorskip("stim")
    with pytest.raises(FormatError, match=r"needs \d+ bytes") as caught:
        f2core.load(written(name, text), sparse=True)
    assert isinstance(caught.value, MemoryError)


@pytest.mark.parametrize("format", ["alist", "npz", "supports"])
def test_too_many_rows_to_list(format):
    with pytest.raises(MemoryError, match=f"{10**15} rows"):
        f2core.save("a", at((10**15, 2), [(10**15 - 1, 1)]), format=format)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.mtx", f"{BANNER}2 2 1\n3 1 1\n", {}),
        ("a.mtx", f"{BANNER}2 2 1\n1 1 0.5\n", {}),
        ("a.mtx", f"{BANNER}2 2 1\n1 1 1\n", {"cols": 3}),
        ("a.sms", "2 2 M\n1 1 1\n", {}),
        ("a.alist", "2 1\n1 1\n1 0\n1\n1\n0\n2\n", {}),
        ("a.supports", "1 2\n", {}),
        ("a.hits", "1,9\n", {"cols": 4}),
    ],
    ids=range(7),
)
def test_errors_are_those_of_dense_loading(name, text, options):
    messages = set()
    for sparse in (False, True):
        with pytest.raises(FormatError) as caught:
            f2core.load(written(name, text), sparse=sparse, **options)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_bad_arguments(monkeypatch):
    f2core.save("a.f2", [[1]])
    for option in ({"mmap": True}, {"device": "cuda"}):
        with pytest.raises(ValueError, match=f"sparse=True.*{next(iter(option))}="):
            f2core.load("a.f2", sparse=True, **option)
    with pytest.raises(ValueError, match=r"\(0, 1\)"):
        f2core.save("a.mtx", scipy_sparse.csr_array([[1, 0.5]]))
    with pytest.raises(ValueError, match="2-D"):
        f2core.save("a.mtx", scipy_sparse.coo_array([1, 0]))
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        f2core.load("a.f2", sparse=True)


@pytest.mark.parametrize("folder", ["data", "more-files"])
def test_public_files_give_their_hash_and_rank(folder):
    folder = corpus_folder() if folder == "data" else corpus_folder().parent / folder
    if not folder.is_dir():
        pytest.skip("there is no folder more-files beside F2CORE_CORPUS")
    for entry in csv.DictReader((folder / "manifest.csv").read_text().splitlines()):
        format, shape = entry["format"], (int(entry["rows"]), int(entry["cols"]))
        if folder.name == "more-files" and format in ("txt", "gf4-txt", "decodingchallenge"):
            continue  # these have private headers, or another field
        if entry["file"] == "qdistrnd_n5k1.mtx":
            continue  # its hash is of each x beside its z, and test_paulis reads it
        if format == "dem":
            pytest.importorskip("stim")
        options = {"index-pairs": {"format": "pairs"}, "mat": {"name": "H"}}.get(format, {})
        options = {"format": "alist"} if entry["file"].startswith("lcs") else options
        loaded = f2core.load(folder / entry["file"], cols=shape[1], sparse=True, **options)
        digest = hashlib.sha256()
        for top in range(0, shape[0], 1024):
            digest.update(Matrix(loaded[top : top + 1024]).to_packed(bitorder="little"))
        found = loaded.shape, loaded.nnz, digest.hexdigest(), f2core.rank(loaded)
        wanted = shape, int(entry["nnz_mod2"]), entry["sha256_packbits"], int(entry["rank_gf2"])
        assert found == wanted, entry["file"]


@pytest.mark.parametrize("format", ["alist", "mtx", "npz"])
def test_commands_agree_with_the_dense_route(run, format):
    entries = bits(30, 45, density=0.05)
    f2core.save(f"a.{format}", entries)
    f2core.save("a.f2", entries)
    assert run(f"rank a.{format}") == f"{len(textbook_rref(entries)[1])}\n"
    for options in ("", "--transpose --to sms", "--to alist", "--json"):
        assert run(f"convert a.{format} {options}") == run(f"convert a.f2 {options}")
    for command in ("rank --json", "nullspace", "nullspace --left", "show"):
        assert run(f"{command} a.{format}").replace(format, "f2") == run(f"{command} a.f2")


def test_commands_on_a_huge_matrix(run):
    ones = "1 1 1\n1 7000000 1\n5000000 1 1\n5000000 7000000 1\n9 2 1\n"
    written("a.mtx", f"{BANNER}5000000 7000000 5\n{ones}")
    assert json.loads(run("rank --json a.mtx")) == {"shape": [5_000_000, 7_000_000], "rank": 2}
    shown = run("show a.mtx").splitlines()
    assert shown[:2] == ["shape    5000000 x 7000000", "ones     5"]
    assert (shown[4], shown[-1]) == (f"[1{' 0' * 31} ...]", "...")
    run("convert a.mtx --transpose -o t.sms")
    turned = "1 1 1\n1 5000000 1\n2 9 1\n7000000 1 1\n7000000 5000000 1\n"
    assert content("t.sms").decode() == f"7000000 5000000 M\n{turned}0 0 0\n"


def test_null_spaces_of_a_path_too_long_to_be_dense(run, monkeypatch):
    monkeypatch.setattr("f2core.base.host_memory.USABLE_BYTES", 100 * MEGABYTE)
    edges = 40_000
    f2core.save(
        "a.npz",
        scipy_sparse.eye_array(edges, edges + 1) + scipy_sparse.eye_array(edges, edges + 1, k=1),
    )
    assert run("nullspace a.npz --to 01") == "1" * (edges + 1) + "\n"
    assert run("nullspace a.npz --left --to 01") == ""


def test_rank_imports_neither_scipy_nor_the_benchmarks():
    f2core.save("a.npz", bits(3, 4, density=1))
    program = """
        import sys
        from f2core.cli import main
        main(["rank", "a.npz"])
        print({"scipy", "f2core.bench"} & set(sys.modules))
    """
    assert run_python(program).split() == ["1", "set()"]


def test_bench_of_the_command(monkeypatch):
    def once_each(*calls):
        return [measurement.Timing(1, 1, call()) for call in calls]

    monkeypatch.setattr(command_suite, "time_calls", once_each)
    f2core.save("a.alist", bits(3, 4))
    (result,) = command_suite.run(["a.alist"])
    assert (result.case, result.correct) == ("f2core rank a.alist", True)
