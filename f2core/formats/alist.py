"""MacKay's alist format for sparse binary matrices.

    columns rows
    the largest column weight, and the largest row weight
    each column's weight
    each row's weight
    a line for each column: its rows, counted from 1, perhaps padded with zeros
    a line for each row: its columns, likewise

An unpadded empty list is a blank line, and files have stray blank lines too, so the weights say
where each list ends.
"""

import codecs
import re
from collections.abc import Callable

import numpy as np

from f2core import cpu
from f2core.blocks import Indices
from f2core.errors import FormatError
from f2core.matrix import Matrix, wrap
from f2core.storage import Storage

_COMMENT = re.compile(rb"[#%][^\n]*")
_NOT_A_COUNT = re.compile(rb"[^0-9\s]|[0-9]{19}")
# Parsing a piece at a time leaves room for Ctrl-C and other threads.
_PIECE = re.compile(rb".{1,1000000}[0-9]*", re.DOTALL)

# Makes the error for a fault at the number with this index in the file.
Fault = Callable[[int, str], FormatError]


def read(data: bytes, name: str, *, rows_first: bool) -> Matrix:
    numbers, fault = _numbers(data, name)
    if len(numbers) < 4:
        raise fault(len(numbers), "the file ends inside the alist header")
    sizes = int(numbers[0]), int(numbers[1])
    lists_start = 4 + sum(sizes)
    if len(numbers) < lists_start:
        raise fault(len(numbers), f"the file ends before the {sum(sizes)} weights that it promises")
    weights = numbers[4:lists_start]
    bounds = np.repeat([sizes[1], sizes[0]], sizes)
    if (heavy := np.flatnonzero(weights > bounds)).size:
        first = int(heavy[0])
        raise fault(4 + first, f"a weight of {weights[first]} exceeds the size {bounds[first]}")

    room = 0
    for half, own in enumerate(np.split(weights, [sizes[0]])):
        largest = int(numbers[2 + half])
        if not own.max(initial=0) <= largest <= sizes[1 - half]:
            raise fault(2 + half, f"{largest} is not the largest weight, as an alist file needs")
        room += largest * len(own)
    if len(numbers) > lists_start + room:
        raise fault(len(numbers), "there are more numbers than an alist file of this size holds")

    places = lists_start + np.flatnonzero(numbers[lists_start:])
    promised = int(weights.sum())
    if len(places) != promised:
        where = int(places[promised]) if len(places) > promised else len(numbers)
        raise fault(
            where, f"the weights add up to {promised}, but {len(places)} entries are listed"
        )
    entries, limits = numbers[places] - 1, np.repeat(bounds, weights)
    if (outside := np.flatnonzero(entries >= limits)).size:
        first = int(outside[0])
        raise fault(int(places[first]), f"index {entries[first] + 1} exceeds {limits[first]}")

    owners = np.repeat(np.concatenate([np.arange(size) for size in sizes]), weights)
    split = int(weights[: sizes[0]].sum())
    first_lists, second_lists = (owners[:split], entries[:split]), (entries[split:], owners[split:])
    _require_agreement(first_lists, second_lists, places, fault)
    if rows_first:
        return _from_entries(sizes, *first_lists)
    return _from_entries((sizes[1], sizes[0]), first_lists[1], first_lists[0])


def _numbers(data: bytes, name: str) -> tuple[Indices, Fault]:
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = _COMMENT.sub(b"", text).replace(b",", b" ").replace(b";", b" ")

    def fault_at(offset: int, cause: str) -> FormatError:
        line = text.count(b"\n", 0, offset) + 1
        return FormatError(f"{name}, line {line}: {cause}")

    def fault(index: int, cause: str) -> FormatError:
        starts = [number.start() for number in re.finditer(rb"[0-9]+", text)] or [0]
        return fault_at(starts[min(index, len(starts) - 1)], cause)

    if data[:200].lstrip().lower().startswith(b"%%matrixmarket"):
        raise fault_at(0, "this is a MatrixMarket file, and only alist files can be read")
    if bad := _NOT_A_COUNT.search(text):
        word = text[bad.start() :][:24].split()[0].decode(errors="replace")
        raise fault_at(bad.start(), f"an alist file holds only counts and indices, not {word!r}")
    pieces = (np.fromiter(map(int, piece[0].split()), np.int64) for piece in _PIECE.finditer(text))
    return np.concatenate([np.empty(0, np.int64), *pieces]), fault


def _require_agreement(
    first: tuple[Indices, Indices], second: tuple[Indices, Indices], places: Indices, fault: Fault
) -> None:
    """The file gives every entry twice, once in each half."""
    width = 1 + max(int(pairs[1].max(initial=0)) for pairs in (first, second))
    keys = [outer * width + inner for outer, inner in (first, second)]
    if np.array_equal(np.sort(keys[0]), np.sort(keys[1])):
        return
    lonely = np.concatenate([~np.isin(keys[0], keys[1]), ~np.isin(keys[1], keys[0])])
    raise fault(int(places[lonely.argmax()]), "the column lists and the row lists disagree")


def _from_entries(shape: tuple[int, int], rows: Indices, cols: Indices) -> Matrix:
    """Repeated entries add."""
    block = cpu.BACKEND.constant(*shape, 0)
    np.bitwise_xor.at(block.limbs, (rows, cols >> 6), np.uint64(1) << (cols & 63).astype(np.uint64))
    return wrap(Storage(cpu.BACKEND, block))
