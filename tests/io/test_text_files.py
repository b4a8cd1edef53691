"""Text files as people save them, and as they get damaged."""

import functools
import io
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import f2core
from support import assert_holds, bits

H = [[1, 1, 0], [0, 1, 1]]
ALIST = "3 2\n2 2\n1 2 1\n2 2\n1 0\n1 2\n2 0\n1 2\n2 3\n"
BANNER = "%%MatrixMarket matrix coordinate integer general\n"
MTX = BANNER + "2 3 4\n1 1 1\n1 2 1\n2 2 1\n2 3 1\n"
ARRAY = "%%MatrixMarket matrix array real general\n2 3\n1\n0\n1\n1\n0\n1\n"
SMS = "2 3 M\n1 1 1\n1 2 1\n2 2 1\n2 3 1\n0 0 0\n"
SAMPLES = [ALIST, ALIST.replace(" 0", ""), MTX, ARRAY, SMS, "1 1 0\n0 1 1\n", "110\n011\n"]
HABITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ", "),
    "semicolons": lambda text: text.replace(" ", ";").replace("\n", ";\n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "comments": lambda text: "# 7 7\n" + text.replace("\n", " # 5\n% 1 2\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Checks of the (3, 1) code\n=====\n" + text,
    "latin-1 title": lambda text: ("Matrice de contrôle\n" + text).encode("latin-1"),
    "no final newline": lambda text: text.rstrip(),
    "dos": lambda text: text + "\x1a",
}


@pytest.fixture
def load(load_text):
    """These tests are of the entries' parities. test_two_readings.py has the refusals."""
    return functools.partial(load_text, mod2=True)


@pytest.mark.parametrize("habit", HABITS)
def test_habits_change_nothing(load, habit):
    for sample in SAMPLES:
        assert_holds(load(HABITS[habit](sample)), H)


@pytest.mark.parametrize(
    "text",
    [
        "1.0e+00 1.000000000000000000e+00 0.0\n-0 +1 1.\n",
        "TRUE,true,FALSE\nFalse,True,TRUE\n",
        "9007199254740993 -1 2\n1e400 123456789012345678901234567 10e-1\n",
        "a,b,c\n1,1,0\n0,1,1\n",
        "Bit 1;Bit 2;Bit 3\n1;1;0\n0;1;1\n",
        "sep=;\n1,0;1,00;0,0\n0,0;1,0;1,0\n",
        '"1","1","0"\n"0","1","1"\n',
        ",0,1,2\n0,1,1,0\n1,0,1,1\n",
        '"","V1","V2","V3"\n"1",1,1,0\n"2",0,1,1\n',
        '"V1" "V2" "V3"\n"1" 1 1 0\n"2" 0 1 1\n',
        "check,a,b,c\nfirst,1,1,0\nsecond,0,1,1\n",
        "check,a,b,c\ncheck 1,1,1,0\ncheck 2,0,1,1\n",
        "r0 1 1 0\nr1 0 1 1\n",
        ",10,11,12\nX check,1,1,0\nZ check,0,1,1\n",
        ",a,b,c\nHomo sapiens sapiens,1,1,0\nMus,0,1,1\n",
        ",,a,b,c\nX,0,1,1,0\nX,1,0,1,1\n",
        '"V1" "V2" "V3"\n"3" 1 1 0\n"7" 0 1 1\n',
        "Hamming 7 4\n1 1 0\n0 1 1\n",
        "[1 1 0]\n[0 1 1]\n",
        "[[1, 1, 0],\n [0, 1, 1]]",
        "# name: h\n# type: matrix\n# rows: 2\n# columns: 3\n 1 1 0\n 0 1 1\n",
        ",1,1,0\n,0,1,1\n",
        "2 3\n1 1 0\n0 1 1\n",
        "2 3\n[1 1 0]\n[0 1 1]\n",
        "code = [[7,1,3]]\n1 1 0 #TODO!\n#H?\n0. 1. 1.# c\n",
        "P2\n1 1 0\n0 1 1\n",
    ],
)
def test_dense_spellings(load, text):
    assert_holds(load(text), H)


@given(st.integers(-(10**30), 10**30), st.integers(0, 5), st.integers(-40, 40))
def test_numerals_are_exact(load, digits, decimals, exponent):
    padded = f"{abs(digits):06}"
    split = len(padded) - decimals
    word = f"{'-' * (digits < 0)}{padded[:split]}.{padded[split:]}e{exponent}"
    value = digits * Fraction(10) ** (exponent - decimals)
    if value.denominator == 1:
        assert_holds(load(f"1 {word} 1"), [[1, value.numerator % 2, 1]])
    else:
        with pytest.raises(f2core.FormatError, match="not an integer"):
            load(f"1 {word} 1")


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_array])
def test_matrix_market_as_scipy_writes_it(load, symmetry, form):
    values = np.random.default_rng(3).integers(-9, 9, (7, 7))
    values = {"general": values[:5], "symmetric": np.tril(values) + np.tril(values, -1).T}.get(
        symmetry, values - values.T
    )
    scipy.io.mmwrite(written := io.BytesIO(), form(values), symmetry=symmetry)
    assert_holds(load(written.getvalue()), values % 2)


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
@pytest.mark.parametrize("cols", [1, 2, 3, 5])
def test_ordinary_integers_are_no_labels(load, rows, cols):
    for base in (1, 2) if rows * cols > 5 else (7,):
        values = base + 3 * np.arange(rows * cols).reshape(rows, cols)
        np.savetxt(written := io.BytesIO(), values, "%d")
        assert_holds(load(written.getvalue()), values % 2)


def test_options_never_drop_entries_that_the_file_has_settled(load):
    assert_holds(load('"V1" "V2" "V3"\n"1" 1 1 0\n"2" 0 1 1\n', header=True, labels=True), H)
    assert_holds(load("a,b,c\n1,1,0\n0,1,1\n", header=True), H)
    assert_holds(load("bits\n110\n011\n", header=True), H)
    assert_holds(load("a b c\n[1 1 0]\n[0 1 1]\n", header=True), H)
    assert_holds(load("Checks\n0,1\n1,0\n", header=True), [[1, 0]])
    with pytest.raises(f2core.FormatError, match="3 columns, not cols=2"):
        load("0 1 1\n1 1 0\n", cols=2)


def test_alist_details(load):
    assert_holds(load(ALIST, format="alist-rows-first"), np.transpose(H))
    assert_holds(load("3 2\n1 1\n0 1 0\n0 1\n\n2\n\n\n2\n"), [[0, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("text", "named", "options", "expected"),
    [
        ("0,1,2\n1,1,0\n0,1,1\n", "header=True", {"header": True}, H),
        ("0,1,2\n1,1,0\n", "header=False", {"header": False}, [[0, 1, 0], [1, 1, 0]]),
        ("2 2\n1 0\n1 1\n", "header=True", {"header": True}, [[1, 0], [1, 1]]),
        ("check,3,5,8\na,1,1,0\nb,0,1,1\n", "header=True", {"header": True}, H),
        ("Parity check matrix\n0 1 2\n1 1 0\n0 1 1\n", "header=True", {"header": True}, H),
        ("0,1,2,3\n3,5,2,4\n", "header=True", {"header": True}, [[1, 1, 0, 0]]),
        ("id,a,b,c\n1,1,1,0\n2,0,1,1\n", "labels=True", {"labels": True}, H),
        ("a,b,c\n0,1,1,0\n1,0,1,1\n", "labels=True", {"labels": True}, H),
        ("10,1\n12,0\n15,1\n", "labels=True", {"labels": True}, [[1], [0], [1]]),
        ("1,1,1\n2,0,1\n", "labels=False", {"labels": False}, [[1, 1, 1], [0, 0, 1]]),
        ("01 10\n11 00\n", 'format="01"', {"format": "01"}, [[0, 1, 1, 0], [1, 1, 0, 0]]),
        (
            "2 4\n0110\n1100\n",
            "header=True",
            {"format": "01", "header": True},
            [[0, 1, 1, 0], [1, 1, 0, 0]],
        ),
        ("", "cols=", {"cols": 3}, np.zeros((0, 3))),
    ],
)
def test_two_readings_name_the_option_that_decides(load, text, named, options, expected):
    with pytest.raises(f2core.FormatError, match=named):
        load(text)
    assert_holds(load(text, **options), expected)


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("alist", "", "line 1: the file ends"),
        ("alist", "9999999 9\n1 1\n", "line 2: the file ends before"),
        ("alist", "0 0 1\n0 0 0\n", "line 1: 1 is not the largest weight"),
        ("alist", "1,0,0\n0,0,0\n", "line 2: there are more numbers"),
        (None, ALIST[:-4], "line 8: the weights add up to 8, but 6"),
        (None, ALIST.replace("2 0", "2 1"), "line 9: the weights add up to 8, but 9"),
        (None, ALIST.replace("2 3", "2 4"), "line 9: index 4 exceeds 3"),
        (None, ALIST.replace("1 2 1", "1 9 1"), "line 3: a weight of 9"),
        (None, ALIST.replace("2 3", "1 3"), "line 6: .* disagree"),
        (None, ALIST.replace("2 0", "2 -1"), "line 7: '-1' is not a count"),
        (None, MTX[:-6], "line 5: the file ends after 3 of 4"),
        (None, MTX[:-3], "line 6: an entry has 3 numbers, but this line has 2"),
        (None, MTX + "1 3 1\n", "line 7: there are more entries than the 4"),
        (None, MTX.replace("2 3 1", "0 3 1"), "line 6: row '0' is not between 1 and 2"),
        (None, MTX.replace("2 2 1", "2 2 1.5"), "line 5: '1.5' is not an integer"),
        (None, MTX.replace("integer general", "complex hermitian"), "line 1: a complex matrix"),
        (None, MTX.replace("general", "lopsided"), "line 1: the banner says 'lopsided'"),
        (None, MTX.replace("general", "symmetric"), "line 2: a 2x3 matrix cannot be symmetric"),
        (None, MTX.replace("2 3 4", "% Field: GF(5)\n2 3 4"), r"line 2: .* over GF\(5\)"),
        (None, MTX.replace("2 3 4", "2 3"), "line 2: expected 'rows columns entries'"),
        (None, BANNER.replace("general", "symmetric") + "2 2 2\n1 2 1\n2 1 1", "line 4: .* both"),
        (None, BANNER, "line 1: the file ends before its size line"),
        (None, BANNER + "1000000000 1000000000 0\n", r"line 2: .* needs \d+ bytes"),
        (None, ARRAY[:-2], "line 7: the file ends after 5 of 6"),
        (None, SMS[:-6], "line 5: the file ends before its closing"),
        (None, SMS + "1 3 1\n", "line 7: entries follow the closing"),
        (None, SMS.replace("2 2 1", "0 2 1"), "line 4: SMS counts rows and columns from 1"),
        (None, SMS.replace("2 2 1", "2 4 1"), "line 4: column '4' is not between 1 and 3"),
        (None, "1 0 1\n\n0 1\n", "line 3: the first row has 3 entries, but this line has 2"),
        (None, "1 x 1\n0 1 1\n", "line 1: 'x' is not an integer"),
        (None, "x 0 1\n0 1 1\n", "line 1: 'x' is not an integer"),
        (None, "#DIV/0!,0,1\n0,1,1\n", "line 1: '#DIV/0!' is not an integer"),
        (None, "about 1,0,1\n0,1,1\n", "line 1: 'about' is not an integer"),
        (None, "100%,0%\n0%,0%\n", "line 1: '100%' is not an integer"),
        (None, "nan,nan,nan\n0,1,1\n", "line 1: 'nan' is not an integer"),
        (None, "1,,0,1\n1,1,,0\n", "line 2: this row's empty cells differ"),
        (None, "1,0,1,\n,1,1,0\n", "line 2: this row's empty cells differ"),
        (None, "1,000\t1\t0\n1\t1\t1\n", "line 1: .* decimals or thousands"),
        (None, "1,0;0,0", "line 1: the semicolons may end rows"),
        (None, "1 0 1; 0 1 1", "line 1: the semicolons may end rows"),
        (None, "1 0 1\n[0 1 1]", "line 2: with brackets"),
        (None, "1//1 0//1 1//1\n0//1 1//1 1//1", "line 1: '1//1' is not an integer"),
        (None, "1,#REF!\n1,1\n0,1", "line 1: '#REF!' is not an integer"),
        (None, "#¡REF!,1\n#N/D,0", "line 1: '#¡REF!' is not an integer"),
        (None, "1.0 1.0x\n1.0 1.0\n0.0 1.0", "line 1: '1.0x' is not an integer"),
        (None, "TRUE,FALSX\nTRUE,TRUE\nFALSE,TRUE", "line 1: 'FALSX' is not an integer"),
        (None, "TRUE TRUEFALSE\nTRUE TRUE TRUE", "line 1: 'TRUEFALSE' is not an integer"),
        (None, "#Н/Д;1\n1;1", "line 1: '#Н/Д' is not an integer"),  # noqa: RUF001
        (None, "1;#YOK\n1;#YOK", "line 1: '#YOK' is not an integer"),
        (None, "missing,1\nmissing,0", "line 1: 'missing' is not an integer"),
        (None, "1 ####\n0 ####", "line 1: '####' is not an integer"),
        (None, "# type: diagonal matrix\n1\n1\n", "line 2: this is Octave's diagonal text"),
        ("01", '["101","011"]', "line 1: this line holds a list of rows"),
        (None, "1,1\n1,####", "line 2: '####' is not an integer"),
        (None, "####\t1\n1\t1", "line 1: '####' is not an integer"),
        (None, "1 1.#INF\n0 1.#INF", "line 1: '1.#INF' is not an integer"),
        (None, "1,1\n1,", "line 2: this row has an empty cell"),
        (None, '"' * 1000 + "1", "line 1: this line starts with nothing but empty cells"),
        (None, "01" * 10_000 + "x", "line 1: '0101.*' is not an integer"),
        (None, "a,b,c\n1,,0\n0,,1\n", "line 2: the column 'b' is empty"),
        (None, "####,####\n0,1\n1,1\n", "line 1: '####' is not an integer"),
        (None, "Err:502,Err:502\n0,1\n1,1\n", "line 1: 'Err:502' is not an integer"),
        (None, ". . 1\n0 1 1\n", "line 1: '.' is not an integer"),
        (None, "# type: sparse matrix\n1 1 1\n", "line 2: this is Octave's sparse text"),
        (None, "# type: matrix\n# rows: 3\n1 1 0\n", "line 3: the file promises 3 rows"),
        (None, "3 3\n1 1 0\n0 1 1\n", "line 3: the file promises 3 rows"),
        (None, "just some words\n", "line 1: .* not a row of numbers"),
        (None, "1101\n0111\n011\n", "line 3: the first row has 4 bits"),
        (None, "1101\n0111\n0121\n", "line 3: '2' is neither 0 nor 1"),
        ("01", "x101\n0111\n", "line 1: 'x' is neither 0 nor 1"),
    ],
)
def test_a_fault_is_located(load, format, text, cause):
    with pytest.raises(f2core.FormatError, match=f"code.txt, {cause}"):
        load(text, format=format)


@pytest.mark.parametrize(("name", "text"), [("a.mtx", MTX), ("a.alist", ALIST), ("a.sms", SMS)])
def test_every_cut_between_lines_is_noticed(load, name, text):
    lines = text.splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises(f2core.FormatError):
            load("".join(lines[:count]), name)


def test_long_rows_and_many_lines(load):
    entries = bits(80, 70)
    np.savetxt(written := io.BytesIO(), entries, "%d", ",")
    assert_holds(load(written.getvalue()), entries)


@settings(max_examples=400)
@given(
    st.sampled_from([*SAMPLES, ",a,b\n0,1,1\n1,0,1\n", "x;y\n1,0;0,0\n1,0;1,0\n"]),
    st.lists(
        st.tuples(
            st.integers(0, 90), st.integers(0, 9), st.text('0129 \n\t,;."[]-ex#%\0é', max_size=4)
        ),
        max_size=3,
    ),
    st.sampled_from([None, None, "alist", "mtx", "sms", "txt", "01"]),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, True, False]),
)
def test_damage_gives_a_format_error_or_a_sound_matrix(load, text, edits, format, header, labels):
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    given = {"format": format, "header": header, "labels": labels}
    try:
        matrix = load(text, **given)
    except f2core.FormatError as error:
        # Whatever the error advises must work.
        for advice in filter(None, str(error).partition(": pass ")[2].split(" or ")):
            load(text, **given | eval(f"dict({advice.replace(' with ', ', ')})"))
    else:
        if len(matrix) * matrix.shape[1] < 10**6:
            assert_holds(matrix, matrix.to_numpy())


def test_bits_in_any_spelling_need_no_option(load_text):
    assert_holds(load_text("1.0e+00 TRUE -0\n0.0 +1 10e-1\n"), H)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_never_taken_for_raw_rows(load, encoding):
    assert_holds(load("1 1 0\n0 1 1\n".encode(encoding), "code.dat", cols=3), H)


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: "\n".join(" ".join(row) + " # 1 0 " * 40 for row in rows),
        lambda rows: "\n".join(map("".join, rows)),
        lambda rows: "\n".join(";".join(f"{x},0" for x in row) + ";" for row in rows),
        lambda rows: "\n".join(
            [",".join(["", *map(str, range(300))])]
            + [",".join([f"row {i}", *row]) for i, row in enumerate(rows)]
        ),
        lambda rows: "7 300\n" + "\n".join(map(" , ".join, rows)),
        lambda rows: str([list(map(int, row)) for row in rows]),
    ],
    ids=["comments", "01", "decimal commas", "pandas", "size line", "brackets"],
)
def test_lines_longer_than_a_piece(load_text, monkeypatch, write):
    monkeypatch.setattr("f2core.io.text.passages.PASSAGE_CHARACTERS", 29)
    monkeypatch.setattr("f2core.io.text.passages.LONGEST_WHOLE_LINE", 70)
    entries = bits(7, 300)
    text = write(entries.astype(str).tolist())
    assert_holds(load_text(text), entries)
    last = max(text.rfind(" 0 ", 0, len(text) - 300), text.rfind("0", 0, len(text) - 300))
    with pytest.raises(f2core.FormatError, match=r"line \d"):
        load_text(text[:last] + "x" + text[last + 1 :])
