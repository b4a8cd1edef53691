"""Kinds of file that f2core knows and cannot read. They are refused by name, never misread."""

import re

from f2core.io import compression
from f2core.io.source import Source

_UNPACK = "unpack it first"
_AS_CSV = "save the matrix as CSV"
_AS_NUMPY = "save the matrix with np.save or scipy.sparse.save_npz"
_AS_STIM = "have Stim write the format 01, b8 or hits"
_OF_PICTURE = "save the matrix's entries, as npy or as text"

# What it is, and what to do about it: its signature, and its suffixes.
_BINARY = {
    f"compressed with zstd: {_UNPACK}, or use gzip, bzip2 or xz": (rb"\x28\xb5\x2f\xfd", "zst"),
    f"compressed with LZ4: {_UNPACK}, or use gzip, bzip2 or xz": (rb"\x04\x22\x4d\x18", "lz4"),
    f"a 7-Zip archive: {_UNPACK}": (rb"7z\xbc\xaf\x27\x1c", "7z"),
    f"a RAR archive: {_UNPACK}": (rb"Rar!\x1a\x07", "rar"),
    f"a tar archive: {_UNPACK}": (rb".{257}ustar(\x0000|  \x00)", "tar tgz"),
    f"a PNG picture: {_OF_PICTURE}": (rb"\x89PNG\r\n", "png"),
    f"a JPEG picture: {_OF_PICTURE}": (rb"\xff\xd8\xff[\xdb\xe0\xe1]", "jpg jpeg"),
    f"a GIF picture: {_OF_PICTURE}": (rb"GIF8[79]a", "gif"),
    f"a PDF document: {_AS_CSV}": (rb"%PDF-\d", "pdf"),
    "a MATLAB 7.3 file, which is HDF5: save it with -v7": (rb"MATLAB 7\.3 MAT", ""),
    f"an HDF5 file: {_AS_NUMPY}": (rb"(.{512})?\x89HDF\r\n\x1a\n", "h5 hdf5 jld jld2 nc"),
    "in Octave's binary format: save it with -v7": (rb"Octave-1-[LB]", ""),
    f"an Excel workbook (xls): {_AS_CSV}": (rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "xls"),
    f"an Excel workbook (xlsx): {_AS_CSV}": (None, "xlsx xlsm"),
    f"an OpenDocument spreadsheet: {_AS_CSV}": (rb"PK\x03\x04.{26}mimetype", "ods"),
    f"a Parquet file: {_AS_CSV}": (rb"PAR1\x15", "parquet"),
    f"an Arrow file: {_AS_CSV}": (rb"ARROW1\x00", "arrow feather"),
    f"an SQLite database: {_AS_CSV}": (rb"SQLite format 3\x00", "sqlite"),
    f"one of R's data files: {_AS_CSV}": (rb"(RDX[23]\n)?X\n\x00\x00\x00[\x02\x03]", "rds rdata"),
    f"a pickle, which is never loaded: {_AS_NUMPY}": (
        rb"\x80[\x04\x05]\x95.{4}\x00{4}",
        "pkl pickle sobj pt pth",
    ),
    f"in Stim's r8 format: {_AS_STIM}": (None, "r8"),
    f"in Stim's ptb64 format: {_AS_STIM}": (None, "ptb64"),
}
_TEXT = {
    f"a PBM or PGM picture: {_OF_PICTURE}": (
        rb"P[1-6]\s++(#.*?\n\s*+)*+[1-9]\d*+[ \t]++[1-9]\d*+[ \t]*+[\r\n]",
        "pbm pgm ppm",
    ),
    f"in Stim's dets format: {_AS_STIM}": (rb"shot( [MDL]\d++)*+\r?\nshot\b", "dets"),
    "a Stim circuit: write its error model with `stim analyze_errors`": (None, "stim"),
}
# Every byte is a valid length of a run, so these files may look like text.
_MAY_LOOK_LIKE_TEXT = ("r8", "ptb64")


def refuse_by_signature(source: Source, opening: bytes) -> None:
    """A caller who names a format may overrule the signatures that are ordinary text."""
    if source.zipped and (codec := compression.of_content(opening)):
        raise source.fault(f"it is compressed twice, the inner time with {codec.name}: {_UNPACK}")
    for kind, (signature, _) in (_BINARY if source.hints.format else _BINARY | _TEXT).items():
        if signature and re.match(signature, opening, re.DOTALL):
            raise source.fault(f"it is {kind}")


def refuse_by_suffix(source: Source, *, is_text: bool) -> None:
    """Text under a binary format's name, such as CSV in an .xls file, is still read."""
    harmless = is_text and source.suffix not in _MAY_LOOK_LIKE_TEXT
    for kind, (_, suffixes) in (_TEXT if harmless else _BINARY | _TEXT).items():
        if source.suffix in suffixes.split():
            raise source.fault(f"by its name it is {kind}")
