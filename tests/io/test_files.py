"""Every format both ways, the binary ones under damage, gzip, mapping and atomic saving."""

import bz2
import csv
import gzip
import hashlib
import io
import lzma
import os
import struct
import sys
import threading
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import f2core
from f2core import FormatError, Matrix
from f2core.io.binary import native
from support import assert_holds, bits, corpus_folder, pack, peak_bytes, product, run_python

FORMATS = ["f2", "alist", "mtx", "sms", "npy", "npz", "txt", "csv", "01", "b8", "limbs"]
FORMATS += ["mat"]
CODECS = gzip, bz2, lzma
H = [[1, 1, 0], [0, 1, 1]]


def f2_version_1(rows, cols, payload, version=1):
    """From the layout in docs/formats.md. Never change it: it stands for what users have stored."""
    header = b"\x89F2C\r\n\x1a\n" + struct.pack("<IIQQ", version, 0, rows, cols) + bytes(28)
    chunks = [payload[i : i + 2**22] for i in range(0, len(payload), 2**22)]
    checksums = [zlib.crc32(part).to_bytes(4, "little") for part in (header, *chunks)]
    return header + checksums[0] + payload + b"".join(checksums[1:])


def as_bytes(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(data, file="matrix.dat", **options):
        (tmp_path / file).unlink(missing_ok=True)
        (tmp_path / file).write_bytes(data)
        return f2core.load(tmp_path / file, **options)

    return load


@pytest.fixture
def saved(tmp_path):
    def saved(entries, format):
        f2core.save(tmp_path / "saved", entries, format=format)
        return (tmp_path / "saved").read_bytes()

    return saved


@pytest.mark.parametrize("format", [*FORMATS, "supports", "hits"])
@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_round_trips(tmp_path, format, suffix):
    path, headerless = tmp_path / f"a.{format}{suffix}", format in ("01", "b8", "limbs", "hits")
    shapes = [(0, 0), (0, 5), (1, 1), (2, 2), (9, 2), (9, 1), (1, 9), (3, 3), (7, 64), (70, 131)]
    for shape in shapes + [(3, 0)] * (not headerless):
        for density in (0, 0.3, 1):
            entries = bits(*shape, density=density)
            f2core.save(path, Matrix(entries.T).T)
            order = format if format == "alist" and shape[0] > shape[1] else None
            loaded = f2core.load(path, format=order, cols=shape[1] if headerless else None)
            assert_holds(loaded, entries)


def test_other_binary_data_is_not_taken_for_packed_rows(load):
    with pytest.raises(FormatError, match='format="b8" or format="limbs"'):
        load(bits(3, 8).tobytes(), "h.bin", cols=8)


@pytest.mark.parametrize("format", FORMATS)
def test_the_content_tells_the_format(load, saved, device, format):
    entries = bits(35, 3 * 64 if format == "limbs" else 131)
    data = saved(Matrix(entries, device=device), format)
    cols = entries.shape[1] if format in ("b8", "limbs") else None
    for content in (data, *(codec.compress(data) for codec in CODECS)):
        matrix = load(content, "misnamed.txt", format=cols and format, cols=cols, device=device)
        assert matrix.device.startswith(device)
        assert_holds(matrix, entries)


def test_other_programs_read_what_is_saved(saved):
    entries = bits(20, 131, density=0.2)
    readers = {
        "mtx": lambda file: scipy.io.mmread(file, spmatrix=False).toarray(),
        "npz": lambda file: scipy.sparse.load_npz(file).toarray(),
        "npy": np.load,
        "txt": np.loadtxt,
        "csv": lambda file: np.loadtxt(file, delimiter=","),
    }
    for format, read in readers.items():
        np.testing.assert_array_equal(read(io.BytesIO(saved(entries, format))), entries)
    assert saved(entries, "limbs") == pack(entries).tobytes()
    assert saved(entries, "b8") == np.packbits(entries, axis=1, bitorder="little").tobytes()
    assert saved(H, "01") == b"110\n011\n"
    assert saved(H, "sms") == b"2 3 M\n1 1 1\n1 2 1\n2 2 1\n2 3 1\n0 0 0\n"
    alist = b"3 2\n2 2\n1 2 1\n2 2\n1 0\n1 2\n2 0\n1 2\n2 3\n"
    assert saved(H, "alist") == saved(np.transpose(H), "alist-rows-first") == alist


@pytest.mark.parametrize("mmap", [False, True])
def test_native_version_1(load, saved, mmap):
    entries = bits(530, 64_001)  # more than one chunk, and the cut falls inside a row
    stored = f2_version_1(*entries.shape, pack(entries).tobytes())
    assert_holds(load(stored, mmap=mmap), entries)
    assert saved(entries, "f2") == stored


@pytest.mark.parametrize("mmap", [False, True])
def test_every_damaged_or_missing_byte_of_a_native_file_is_noticed(load, saved, mmap):
    data = saved(H, "f2")
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :], data + b"\0"):
            with pytest.raises(FormatError, match=r"a\.f2"):
                load(damaged, "a.f2", mmap=mmap)


def test_a_mapped_matrix_is_a_value(tmp_path, route):
    path, entries = tmp_path / "a.f2", bits(700, 1900)
    f2core.save(path, entries)
    stored = path.read_bytes()
    first, second, third = (f2core.load(path, mmap=True, device=route) for _ in range(3))
    assert_holds(first @ second.T, product(entries, entries.T))
    assert f2core.rank(first) == 700
    first[0] = 1
    second += first
    out = f2core.load(path, mmap=True, device=route)
    f2core.matmul(Matrix.identity(700, device=route), first, out=out)
    assert path.read_bytes() == stored
    f2core.save(path, H)
    assert_holds(third, entries)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_mapping_reads_nothing_into_the_process(tmp_path):
    f2core.save(tmp_path / "a.f2", Matrix.random(2**14, 2**15))
    program = f"""
        import resource, f2core
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        before = resident()
        matrix = f2core.load("{tmp_path}/a.f2", mmap=True)
        print(resident() - before)
    """
    assert int(run_python(program)) < 2**25


@pytest.mark.parametrize("dtype", ["?", "i1", ">i4", "u8", "f2", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_numpy_arrays(load, dtype, order):
    array = (bits(9, 70) * 3 + bits(9, 70, 1) * 2).astype(dtype, order=order)
    for write in (np.save, np.savez, np.savez_compressed):
        assert_holds(load(as_bytes(write, array), mod2=True), array % 2)
    assert_holds(load(as_bytes(np.save, array[0]), mod2=True), array[:1] % 2)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_scipy_archives(load, layout, monkeypatch):
    monkeypatch.setattr("f2core.io.binary.npz.ENTRIES_AT_A_TIME", 4)
    values = np.random.default_rng(2).integers(-2, 4, (6, 70))
    sparse = scipy.sparse.csr_array(values)
    sparse = sparse.tobsr((2, 5)) if layout == "bsr" else sparse.asformat(layout)
    assert_holds(load(as_bytes(scipy.sparse.save_npz, sparse)), values % 2)


@pytest.mark.parametrize("order", "CF")
def test_coordinates_in_one_array(load, order):
    coords = np.array(np.nonzero(H), order=order)
    assert_holds(
        load(as_bytes(np.savez, format="coo", shape=(2, 3), coords=coords, data=[1] * 4)), H
    )


def test_one_array_of_several(load):
    data = as_bytes(np.savez, hx=H, hz=bits(3, 70), note=["text"])
    assert_holds(load(data, name="hz"), bits(3, 70))
    with pytest.raises(FormatError, match=r'pass name="hx" or name="hz"$'):
        load(data)


@pytest.mark.parametrize("format", ["txt", "01", "npy", "b8"])
def test_rows_longer_than_a_piece(tmp_path, monkeypatch, format):
    monkeypatch.setattr("f2core.io.writing.ENTRIES_AT_A_TIME", 100)
    monkeypatch.setattr("f2core.io.binary.raw.READ_BYTES", 100)
    f2core.save(path := tmp_path / f"a.{format}", entries := bits(3, 1001))
    monkeypatch.undo()
    assert_holds(f2core.load(path, cols=1001), entries)
    monkeypatch.setattr("f2core.io.text.growing.READ_BYTES", 100)
    monkeypatch.setattr(f"f2core.io.binary.{'npy' if format == 'npy' else 'raw'}.READ_BYTES", 100)
    assert_holds(f2core.load(path, cols=1001), entries)


@pytest.mark.parametrize(
    ("start", "file", "kind"),
    [
        (b"\x28\xb5\x2f\xfd", "a.b8", "zstd"),
        (b"\x89PNG\r\n\x1a\n", "a", "PNG"),
        (b"\x89HDF\r\n\x1a\n", "a.mat", "HDF5"),
        (b"MATLAB 7.3 MAT-file", "a.mat", "-v7"),
        (b"\x80\x04\x95\x10" + bytes(7), "a", "pickle"),
        (b"\x01\x02", "a.r8", "r8"),
        (b"1" * 64, "a.r8", "r8"),
        (b"\x01\x02", "a.xlsx", "xlsx"),
        (b"\x01\x02", "a.b8.bz2", "does not start as bzip2"),
        (b"P1\n2 3\n1 1\n0 1\n1 0".ljust(64), "a", "PBM"),
        (b"shot D0\nshot\n".ljust(64), "a", "dets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_known_kinds_of_file_are_refused_by_name(load, start, file, kind):
    with pytest.raises(FormatError, match=f": .*{kind}"):
        load(start.ljust(64, b"\0"), file, cols=64)


@pytest.mark.parametrize(
    ("member", "cause"), [("[Content_Types].xml", "xlsx"), ("h.csv", "unpack")]
)
def test_other_zip_archives_are_refused_by_name(load, member, cause):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member, "1,0")
    with pytest.raises(FormatError, match=cause):
        load(file.getvalue())


def test_a_signature_counts_for_more_than_a_width_and_a_name(load, saved):
    assert_holds(load(saved(bits(5, 64), "mat"), cols=64), bits(5, 64))
    assert_holds(load(b"1,1,0\n0,1,1\n", "export.xls"), H)
    assert_holds(load(b"1 1 0\n0 1 1\n", "ascii.mat"), H)
    assert load(b"\x89PNG\r\n\x1a\n", format="b8", cols=8).shape == (8, 8)
    for codec, suffix in ((bz2, "bz2"), (lzma, "xz")):
        assert load(codec.compress(b"\x01\x02"), f"a.b8.{suffix}", cols=8).to_ints() == [1, 2]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a matrix file was unpickled",)


def csr(**changes):
    parts = {"format": b"csr", "shape": (1, 3), "data": [1], "indices": [2], "indptr": [0, 1]}
    return as_bytes(np.savez, **parts | changes)


def hiding_members(archive):
    """A long comment on the first member swallows the others."""
    length = archive.index(b"PK\x01\x02") + 33
    return archive[:length] + b"\x40" + archive[length + 1 :]


def npy_header(shape):
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    return as_bytes(np.lib.format.write_array_header_1_0, fields)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (as_bytes(np.save, np.array([[Trap()]])), {}, "pickled objects"),
        (csr(data=np.array([Trap()])), {}, "pickled objects"),
        (as_bytes(np.save, np.array([[1, 0], [0.5, 1]]).T), {}, r"\(0, 1\) is 0.5"),
        (as_bytes(np.save, np.zeros((2, 2, 2))), {}, "not a matrix"),
        (as_bytes(np.save, np.array([["1"]])), {}, "must be integers"),
        (as_bytes(np.save, H)[:-1], {}, "cut short"),
        (as_bytes(np.save, H) * 2, {}, "goes on after"),
        (as_bytes(np.savez, hx=H, hz=H), {}, "'hx', 'hz'"),
        (csr(indices=[3]), {}, r"\(0, 3\) is outside"),
        (csr(indices=[-1]), {}, "outside"),
        (csr(indptr=[0, 2]), {}, "indptr"),
        (csr(data=[1, 1]), {}, "differ in number"),
        (csr(format=b"lil"), {}, "'lil'"),
        (f2_version_1(1, 3, bytes(8), version=2), {}, "version 2.*upgrade"),
        (f2_version_1(1, 3, b"\x08" + bytes(7)), {}, "past the last column"),
        (f2_version_1(1, 3, bytes(8)), {"cols": 4}, "3 columns, not cols=4"),
        (bytes(16), {}, 'cols= and format="b8"'),
        (bytes(16), {"cols": 8}, 'format="b8" or format="limbs"'),
        (bytes(16), {"format": "b8"}, "give cols="),
        (bytes(16), {"format": "b8", "cols": 24}, "not whole rows of 3"),
        (b"\x01\x80", {"format": "b8", "cols": 7}, "row 1 has a one past"),
        (gzip.compress(bytes(range(256)))[:160], {"format": "b8", "cols": 8}, "gzip stream"),
        (gzip.compress(b"1 0 1\n")[:-3], {}, "gzip stream is damaged"),
        (bz2.compress(b"1 0 1\n")[:-3], {}, "bzip2 stream is damaged"),
        (lzma.compress(b"1 0 1\n")[:-3], {}, "xz stream is damaged"),
        (gzip.compress(bz2.compress(b"1")), {"cols": 8}, "compressed twice"),
        (as_bytes(np.savez, indices=[0, 2]), {}, "as a sparse matrix would"),
        (hiding_members(as_bytes(np.savez, hx=H, hz=H)), {}, "lists 1 of its 2 members"),
        (as_bytes(np.savez, hx=H), {"name": "hz"}, "'hx', and no 'hz'"),
        (as_bytes(np.save, H), {"name": "hz"}, "name= is for npz and mat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(load, data, options, cause):
    with pytest.raises(FormatError, match=f"matrix.dat.*{cause}"):
        load(data, **options)


@pytest.mark.parametrize(
    "data",
    [
        f2_version_1(2**30, 2**30, b""),
        f2_version_1(0, 2**63, b""),
        npy_header((2**30, 2**30)),
        csr(shape=(2**30, 2**30)),
        b"1073741824 1073741824 M\n",
        b"1073741824 1073741824\n1 1\n1\n",
    ],
    ids=range(6),
)
def test_a_header_larger_than_memory_is_refused(load, data):
    with pytest.raises(MemoryError, match=r"matrix.dat.* needs \d+ bytes") as refusal:
        load(data)
    assert isinstance(refusal.value, FormatError)


def test_the_unzip_limit(load):
    rows = b"0 0 1\n" * 10_000
    ones = np.ones((10_000, 3), "u2")
    arrays = (
        as_bytes(np.savez_compressed, ones),
        as_bytes(scipy.io.savemat, {"H": ones}, do_compression=True),
    )
    for data in (*(codec.compress(rows) for codec in CODECS), *arrays):
        with pytest.raises(FormatError, match=r"more than 59999 bytes.*unzip_limit="):
            load(data, unzip_limit=59_999)
        assert len(load(data, unzip_limit=61_000)) == 10_000
    with pytest.raises(FormatError, match=f"more than {2**30} bytes"):
        load(gzip.compress(npy_header((2**15, 2**15 + 1))))


def test_a_gzip_bomb_fills_no_memory(load):
    bomb = gzip.compress(b"# nothing here" * 70 + b"\n") * 60_000

    def refuse():
        with pytest.raises(FormatError, match="unzips to more"):
            load(bomb, unzip_limit=50_000_000)

    assert peak_bytes(refuse) < 20_000_000


def test_raw_rows_may_start_like_gzip_and_limbs_may_have_strays(load):
    assert load(b"\x1f\x8b\x08\x01", "a.b8", cols=8).to_ints() == [0x1F, 0x8B, 8, 1]
    assert_holds(load(b"\xfd" * 8, "a.limbs", cols=3), [[1, 0, 1]])


@settings(max_examples=400)
@given(st.sampled_from(["npy", "npz", "stored npz", "f2", "gzip"]), st.data())
def test_damage_gives_a_format_error_or_a_sound_matrix(load, saved, kind, data):
    makers = {"stored npz": csr, "gzip": lambda: gzip.compress(saved(H, "mtx"), mtime=0)}
    content = bytearray(makers.get(kind, lambda: saved(H, kind))())
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    try:
        matrix = load(content)
    except FormatError:
        return
    assert_holds(matrix, matrix.to_numpy())


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, failure):
    def fail_midway(label, done, total):
        if done:
            raise failure

    f2core.save(path := tmp_path / "a.f2", H)
    monkeypatch.setattr(native, "CHUNK_BYTES", 64)
    with f2core.config(progress=fail_midway), pytest.raises(type(failure)):
        f2core.save(path, bits(70, 131))
    assert os.listdir(tmp_path) == ["a.f2"]
    assert_holds(f2core.load(path), H)


def test_saving_keeps_links_and_modes(tmp_path):
    f2core.save(real := tmp_path / "real.txt", [[1]])
    real.chmod(0o640)
    (link := tmp_path / "link.txt").symlink_to(real)
    f2core.save(link, H)
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("1 1 0\n0 1 1\n", 0o640)


def test_named_pipes(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.npz")
    writer = threading.Thread(target=f2core.save, args=(pipe, H))
    writer.start()
    assert_holds(f2core.load(pipe), H)
    writer.join()


@pytest.mark.parametrize(
    ("misuse", "error", "cause"),
    [
        (lambda path: f2core.load(path, format="xlsx"), ValueError, "'xlsx'"),
        (lambda path: f2core.load(path, mmap=True), ValueError, "mmap=True needs an f2"),
        (lambda path: f2core.load(path, header=0), TypeError, "header"),
        (lambda path: f2core.save(path.with_suffix(".dat"), H), ValueError, "format="),
        (lambda path: f2core.save(path, H, format="qc"), ValueError, "only read"),
        (lambda path: f2core.load(path, base=2), ValueError, "base must be 0 or 1"),
        (lambda path: f2core.load(path, lift=0), ValueError, "lift"),
        (lambda path: f2core.save(Matrix(H), path), TypeError, "a path and then a matrix"),
        (lambda path: f2core.save(path, [[0.5]]), ValueError, "0.5"),
        (lambda path: f2core.save(path, np.zeros((3, 0)), format="b8"), ValueError, "no columns"),
        (lambda path: f2core.save(path.parent / "no" / "a.f2", H), FileNotFoundError, "no/a.f2"),
    ],
)
def test_misuse_is_explained_and_changes_nothing(tmp_path, misuse, error, cause):
    (path := tmp_path / "a.txt").write_text("1 0 1\n")
    with pytest.raises(error, match=cause):
        misuse(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["a.txt"], "1 0 1\n")


@pytest.mark.unsanitized
def test_the_public_files_give_their_hash_and_rank(device):
    folder = corpus_folder()
    entries = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    assert entries
    for entry in entries:
        path, cols = folder / entry["file"], int(entry["cols"])
        if "coordinate complex" in entry["notes"]:
            continue  # its hash is of each x beside its z, and test_paulis reads it
        options = {"b8": {"cols": cols}}.get(entry["format"], {})
        if path.name.startswith("lcs"):  # the manifest has them as they read with columns first
            with pytest.raises(FormatError, match="as ldpc writes it"):
                f2core.load(path)
            options = {"format": "alist"}
        matrix = f2core.load(path, device=device, **options)
        assert matrix.shape == (int(entry["rows"]), cols)
        packed = matrix.to_packed(bitorder="little")
        assert hashlib.sha256(packed).hexdigest() == entry["sha256_packbits"]
        assert f2core.rank(matrix) == int(entry["rank_gf2"])
