"""Files that could mean two matrices are refused, and load with the option that the error names."""

import concurrent.futures
import io
import struct
import warnings

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import f2core
from f2core import FormatError
from support import assert_holds

H = np.array([[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]])
WRITERS = {"npy": np.save, "npz": np.savez, "mat": lambda file, h: scipy.io.savemat(file, {"H": h})}


def as_bytes(write, value):
    write(file := io.BytesIO(), value)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "where", "expected"),
    [
        ("0 -1 2 5\n1 3 -1 0", "line 1: '-1'", [[0, 1, 0, 1], [1, 1, 1, 0]]),
        ("c,q0,q1\nA,1,1\nB,0,1\nTotal,1,2", "line 4: '2'", [[1, 1], [0, 1], [1, 0]]),
        ("[[0, 1],\n [1, 1e1]]", "line 2: '1e1'", [[0, 1], [1, 0]]),
        ("3 3 5\n1 1 1\n2 3 1\n", "line 1: '3'", [[1, 1, 1], [1, 1, 1], [0, 1, 1]]),
    ],
)
def test_text_with_other_entries_than_bits(load_text, text, where, expected):
    with pytest.raises(FormatError, match=f'{where}.*"qc".*"supports".*"pairs".*pass mod2=True$'):
        load_text(text)
    assert_holds(load_text(text, mod2=True), expected)


def test_a_format_that_would_read_such_text_is_named(load_text):
    with pytest.raises(FormatError, match=r'line 1: .*pass format="01" or mod2=True$'):
        load_text("1010 1101\n1111 1000\n")
    with pytest.raises(FormatError, match='pass format="alist" or '):
        load_text("2 2\n2 2\n2 1\n1 2\n1 2\n2 0\n1 0\n1 2")


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("array", [1.0 - 2 * H, np.packbits(H, axis=1), np.asfortranarray(3 * H)])
def test_arrays_with_other_entries_than_bits(load_text, format, array):
    data = as_bytes(WRITERS[format], array)
    with pytest.raises(FormatError, match=r"neither 0 nor 1 .*from_packed.*pass mod2=True$"):
        load_text(data, f"a.{format}")
    assert_holds(load_text(data, f"a.{format}", mod2=True), array % 2)


def test_sparse_files_stay_mod_2_but_repeated_truths_are_refused(load_text):
    for write in scipy.sparse.save_npz, WRITERS["mat"], scipy.io.mmwrite:
        assert_holds(load_text(as_bytes(write, scipy.sparse.csc_array(-3 * H))), H)
    twice = scipy.sparse.coo_array(([True, True], ([0, 0], [1, 1])))
    for sparse in False, True:
        with pytest.raises(FormatError, match="listed twice as True"):
            load_text(as_bytes(scipy.sparse.save_npz, twice), sparse=sparse)


def test_an_alist_that_comes_out_tall(tmp_path):
    f2core.save(path := tmp_path / "h.alist", H, format="alist-rows-first")
    with pytest.raises(FormatError, match=r'7x3 .* pass format="alist" or format="alist-rows-fi'):
        f2core.load(path)
    assert_holds(f2core.load(path, format="alist"), H.T)
    assert_holds(f2core.load(path, format="alist-rows-first"), H)
    f2core.save(path := tmp_path / "h.alist-rows-first", H.T)
    assert_holds(f2core.load(path), H.T)


def test_hits_need_their_width(tmp_path):
    f2core.save(path := tmp_path / "a.hits", entries := [[1, 0, 0, 0], [0, 1, 0, 0], [0] * 4])
    with pytest.raises(FormatError, match="give cols="):
        f2core.load(path)
    assert_holds(f2core.load(path, cols=4), entries)


@pytest.mark.parametrize(
    ("file", "text", "as_size", "as_indices"),
    [
        ("a.supports", "2 4\n0 1\n1 2 3", (2, 4), (3, 5)),
        ("a.supports", "Checks\n4 2\n0 1\n1 2\n", (2, 4), (3, 5)),
        ("a.supports", "3 9\n0 1\n1 2\n\n\n", (3, 9), (3, 10)),
        ("a.pairs", "3 9\n0 1\n1 2\n", (3, 9), (4, 10)),
    ],
)
def test_a_first_line_that_fits_as_the_size(load_text, file, text, as_size, as_indices):
    with pytest.raises(FormatError, match=r"pass header=True or header=False$"):
        load_text(text, file)
    assert load_text(text, file, header=True).shape == as_size
    assert load_text(text, file, header=True).to_supports()[0][-1] == 1
    assert load_text(text, file, header=False).shape == as_indices


def test_a_size_line_is_held_against_the_rows(load_text):
    assert load_text("1 3\n0 1\n1 2\n0 3", "a.supports").shape == (4, 4)
    with pytest.raises(FormatError, match="line 1: this line is not the size"):
        load_text("3 4\n0 1\n1 2", "a.supports", header=True)


def test_other_text_that_is_no_list_of_supports(load_text):
    with pytest.raises(FormatError, match='rows of entries do: pass format="txt"'):
        load_text("1 0 1\n0 1 1", "a.supports", cols=3)
    with pytest.raises(FormatError, match="may say that the matrix is 2x4"):
        load_text("2 4\n\n0 1\n1 2 3", "a.supports")
    with pytest.raises(FormatError, match="line 2: this line is not the size"):
        load_text("Checks\n5 6\n0 1\n1 2 3", "a.supports", header=True)


def test_blank_lines_end_no_rows_of_supports_unless_f2core_wrote_them(load_text):
    assert load_text("0 1\n\n1 2\n\n\n", "a.supports").shape == (3, 3)
    assert load_text("# 3 columns, counted from 0\n0 1\n1 2\n\n\n", "a.supports").shape == (4, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ACGTA\nTTGCA\nGATCC\n", "line 1: 'ACGTA' is not a row of numbers$"),
        (" 1 . 1\n . 1 1\n", "line 1: '.' is not an integer: write 0 for a zero"),
        ("# n\n100\n# seed\n0\n# H\n0110\n1100\n", "line 2: '100' is neither 0 nor 1"),
        ("[1 0 1]\n[0 1 1]\nrank 2\n", "line 3: 'rank' is outside the brackets"),
        ("[1 0 1]\nrank 1\n", "line 2: 'rank' is outside the brackets"),
    ],
)
def test_the_first_bad_line_of_other_text_is_named(load_text, text, cause):
    with pytest.raises(FormatError, match=cause):
        load_text(text)


def test_an_error_model_under_another_name(load_text):
    pytest.importorskip("stim")
    with pytest.raises(FormatError, match=r'line 1: .* pass format="dem"$'):
        load_text("error(0.1) D0 L0\nerror(0.1) D0 D1\nerror(0.1) D1\n")


def matlab_object(name, kind):
    """As MATLAB stores a string or a table: its class, and a handle into a nameless variable."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def variable(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    def nameless(kind, code, count, data):
        return variable(
            kind, element(5, struct.pack("<ii", count, 1)), element(1, b""), element(code, data)
        )

    names = (element(1, text) for text in (name, b"MCOS", kind))
    handle = nameless(13, 6, 6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    return variable(17, *names, handle) + nameless(9, 2, 8, bytes(8))


@pytest.mark.parametrize("kind", [b"string", b"table"])
def test_a_matlab_file_that_also_holds_an_object(load_text, kind):
    plain, extra = as_bytes(WRITERS["mat"], H), matlab_object(b"note", kind)
    for data in plain + extra, plain[:128] + extra + plain[128:]:
        assert_holds(load_text(data, "a.mat"), H)
        assert_holds(load_text(data, "a.mat", name="H"), H)
        with pytest.raises(FormatError, match="'note' is not a matrix"):
            load_text(data, "a.mat", name="note")


@pytest.mark.parametrize("format", WRITERS)
def test_loading_never_touches_the_warning_filters(tmp_path, monkeypatch, format):
    (path := tmp_path / f"a.{format}").write_bytes(as_bytes(WRITERS[format], H))
    with monkeypatch.context() as patch, concurrent.futures.ThreadPoolExecutor(4) as pool:
        patch.setattr(warnings.catch_warnings, "__enter__", pytest.fail)
        assert all(matrix == H for matrix in pool.map(f2core.load, [path] * 16))
