"""Reading alist files: our own samples, and the public ones in the folder F2CORE_CORPUS."""

import contextlib
import csv
import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import f2core
from support import assert_holds

PADDED = "3 2\n2 2\n1 2 1\n2 2\n1 0\n1 2\n2 0\n1 2\n2 3\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "code.txt").write_bytes(text.encode())
        return f2core.load(tmp_path / "code.txt", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        PADDED,
        PADDED.replace(" 0", ""),
        "\ufeff# a title\n\n" + PADDED.replace("\n", "\r\n").replace(" ", "\t").strip(),
        PADDED.replace("\n", "\r").replace(" ", ", "),
    ],
)
def test_both_orientations_however_saved(load, device, text):
    assert_holds(load(text, device=device), [[1, 1, 0], [0, 1, 1]])
    assert_holds(load(text, format="alist-rows-first"), [[1, 0], [1, 1], [0, 1]])


def test_empty_lists(load):
    assert_holds(load("3 2\n1 1\n0 1 0\n0 1\n\n2\n\n\n2\n"), [[0, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: the file ends"),
        ("99999999999 9\n1 1\n", "line 2: the file ends before"),
        ("0 0 1\n0 0 0\n", "line 1: 1 is not the largest weight"),
        ("1,0,0\n0,0,0\n", "line 2: there are more numbers"),
        ("%%MatrixMarket matrix\n1 1 0\n", "line 1: this is a MatrixMarket file"),
        (PADDED[:-4], "line 8: the weights add up to 8, but 6"),
        (PADDED.replace("2 0", "2 1"), "line 9: the weights add up to 8, but 9"),
        (PADDED.replace("2 3", "2 4"), "line 9: index 4 exceeds 3"),
        (PADDED.replace("1 2 1", "1 9 1"), "line 3: a weight of 9"),
        (PADDED.replace("2 3", "1 3"), "line 6: .* disagree"),
        (PADDED.replace("2 0", "2 -1"), "line 7: .* not '-1'"),
    ],
)
def test_a_fault_is_located(load, text, cause):
    with pytest.raises(f2core.FormatError, match=f"code.txt, {cause}"):
        load(text)


def test_an_unknown_format_is_named(load):
    with pytest.raises(ValueError, match="'xlsx'"):
        load(PADDED, format="xlsx")


@given(st.integers(0, len(PADDED)), st.integers(0, 3), st.text("0123 \n-x", max_size=3))
def test_damage_is_refused_or_harmless(load, start, length, inserted):
    with contextlib.suppress(f2core.FormatError):
        assert load(PADDED[:start] + inserted + PADDED[start + length :]).count_nonzero() == 4


def test_the_public_files_give_their_hash_and_rank(device):
    if not (folder := os.environ.get("F2CORE_CORPUS")):
        pytest.skip("F2CORE_CORPUS is not set")
    manifest = csv.DictReader(Path(folder, "manifest.csv").read_text().splitlines())
    entries = [entry for entry in manifest if entry["format"] == "alist"]
    assert entries
    for entry in entries:
        matrix = f2core.load(Path(folder, entry["file"]), device=device)
        assert matrix.shape == (int(entry["rows"]), int(entry["cols"]))
        packed = matrix.to_limbs().view("u1")[:, : (matrix.shape[1] + 7) // 8]
        assert hashlib.sha256(packed.tobytes()).hexdigest() == entry["sha256_packbits"]
        assert f2core.rank(matrix) == int(entry["rank_gf2"])
