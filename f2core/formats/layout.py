"""What surrounds the entries of dense text: headers, row labels, empty cells, decimal commas.

Text is never an entry, so it is dropped. Numbers might be entries, so where they might also be
labels, the caller must say which.
"""

import re

from f2core.formats import numerals, text
from f2core.formats.source import Source
from f2core.formats.text import Line

_COMMA_IN_NUMBER = re.compile(rb"(?<=\d),(?=\d)")
_OTHER_SEPARATOR = re.compile(rb'\d(?:"?[ ;\t]+"?|",")[-+]?\d')
_THOUSANDS = re.compile(rb"(?<![\d,])[1-9]\d{0,2},\d{3}(?!\d)")


class Layout:
    """Worked out from the first lines, and then held against all the others."""

    def __init__(self, source: Source, titles: list[Line], first: list[Line]) -> None:
        self.source, self.hints = source, source.hints
        self.decimal_comma = self._has_decimal_commas(first)
        if self.decimal_comma:
            first = [self._with_decimal_points(line) for line in first]
        self.delimiter = next((d for d in (b";", b",", b"\t") if d in first[-1].text.strip()), None)
        self.promised_rows: int | None = None
        header, first = self._split_header(titles, first)
        self.labelled = self._has_labels(header, first)
        self.first, self.first_line = first, first[0].number
        row = self._without_labels(first[0].text)
        self.cols = len(row.translate(text.TO_SPACES).split())
        self.cells = self._filled_cells(row)
        if self.cols == 0:
            raise source.fault("this row has a label and no entries", self.first_line)

    def entries_of(self, first_line: int, piece: bytes) -> bytes:
        if self.decimal_comma:
            piece = self._with_decimal_points(Line(first_line, piece, [])).text
        piece = self._without_labels(piece)
        self._require_same_cells(first_line, piece)
        return piece

    def require_rows(self, rows: int, last_line: int) -> None:
        if self.promised_rows not in (None, rows):
            cause = f"the size line promises {self.promised_rows} rows, and {rows} follow"
            raise self.source.fault(cause, last_line)
        top, *others = (_values(line) for line in self.first)
        if self.hints.header is None and top == [rows - 1, 2] and _are_bits(others):
            raise self._unsure_of_header(self.first[0], "give the size")
        is_list = len(top) == 3 and top[2] == rows - 1 and max(top[:2]) > 1 and others
        guessing = is_list and self.hints.format is None
        if guessing and all(1 <= row[i] <= top[i] for row in others for i in (0, 1)):
            raise self.source.fault(
                "this may be a list of coordinates or a matrix of 3 columns: "
                'add a %%MatrixMarket banner, or pass format="txt"',
                self.first_line,
            )

    def _has_decimal_commas(self, first: list[Line]) -> bool:
        mixed = any(
            _COMMA_IN_NUMBER.search(line.text) and _OTHER_SEPARATOR.search(line.text)
            for line in first
        )
        if mixed and len(first) == 1 and b";" in first[0].text:
            cause = "the commas may be decimal marks, or the semicolons may end rows"
            raise self.source.fault(f"{cause}: put each row on a line", first[0].number)
        return mixed

    def _with_decimal_points(self, line: Line) -> Line:
        if found := _THOUSANDS.search(line.text):
            number = line.number + line.text.count(b"\n", 0, found.start())
            cause = f"the comma in {text.quoted(found[0])} may mark decimals or thousands"
            raise self.source.fault(f"{cause}: write plain integers", number)
        changed = _COMMA_IN_NUMBER.sub(b".", line.text)
        return Line(line.number, changed, line.words and changed.translate(text.TO_SPACES).split())

    def _split_header(
        self, titles: list[Line], first: list[Line]
    ) -> tuple[Line | None, list[Line]]:
        title, (top, *rest) = titles[-1] if titles else None, first
        if not rest or self.hints.header is False:
            return title, first
        width = len(rest[0].words)
        if title and len(top.words) == width and self._cell_count(title) == self._cell_count(top):
            return title, first
        if self._starts_empty(top) and not self._starts_empty(rest[0]):  # as pandas writes it
            if _is_numbering(_values(top)) and len(top.words) == width - 1:
                return top, rest
        elif self.hints.header:
            return top, rest
        size = _values(top)
        if len(size) == 2 and width != 2 and width in size and min(size) > 0:
            self.promised_rows = sum(size) - width
            return None, rest
        skip = not numerals.is_number(top.words[0])
        numbers, others = _values(top)[skip:], [_values(line)[1:] for line in rest]
        if _is_numbering(numbers) and numbers[-1] > 1 and _are_bits(others):
            raise self._unsure_of_header(top, "number the columns")
        return title, first

    def _has_labels(self, header: Line | None, first: list[Line]) -> bool:
        if header and self._starts_empty(header) and not self._starts_empty(first[0]):
            return self._cell_count(header) == self._cell_count(first[0])
        names = [line.words[0] for line in first]
        if len(first) > 1 and all(map(_is_name, names)):
            return True
        column, width = [numerals.count(name) for name in names], len(first[0].words)
        if width == 1 or not _is_numbering(column):
            return False
        if header and header.text.startswith(b'"') and len(header.words) == width - 1:
            return True  # R names every column but this one
        if self.hints.cols is not None:
            return self.hints.cols == width - 1
        if column[-1] > 1 and _are_bits([_values(line)[1:] for line in first]):
            raise self.source.fault(
                f"the first column may number the rows: pass cols={width - 1} to drop it, "
                f"or cols={width} to keep it",
                first[0].number,
            )
        return False

    def _without_labels(self, piece: bytes) -> bytes:
        if not self.labelled:
            return piece
        plain = rb"[^\n%s]*" % self.delimiter if self.delimiter else rb"\S*"
        return re.sub(rb'(?m)^ *(?:"[^"\n]*"|%s)[;,\t]?' % plain, b"", piece)

    def _require_same_cells(self, first_line: int, piece: bytes) -> None:
        """Rows that each lack an entry would otherwise pass for whole, shorter ones."""
        if self.delimiter is None:
            return
        compact = b"\n" + piece.translate(None, b' "')
        has_gaps = 2 * self.delimiter in compact or b"\n" + self.delimiter in compact
        if has_gaps or self.cells[-1] >= len(self.cells):
            for number, line in enumerate(piece.split(b"\n"), first_line):
                cells = self._filled_cells(line)
                if cells and cells != self.cells:
                    cause = "this row's empty cells differ from those of the first row"
                    raise self.source.fault(f"{cause}: write 0 for a zero", number)

    def _filled_cells(self, line: bytes) -> list[int]:
        cells = line.split(self.delimiter)
        return [index for index, cell in enumerate(cells) if cell.translate(text.TO_SPACES).strip()]

    def _cell_count(self, line: Line) -> int:
        return self._filled_cells(line.text)[-1] + 1

    def _starts_empty(self, line: Line) -> bool:
        return self._filled_cells(line.text)[0] > 0

    def _unsure_of_header(self, line: Line, purpose: str) -> Exception:
        cause = f"this line may {purpose}, or be the first row: pass header=True or header=False"
        return self.source.fault(cause, line.number)


def _values(line: Line) -> list[int]:
    return [numerals.count(word) for word in line.words]


def _is_name(word: bytes) -> bool:
    return word[:1].isalpha() and not text.is_value(word)


def _is_numbering(values: list[int]) -> bool:
    return any(values == list(range(base, base + len(values))) for base in (0, 1)) and bool(values)


def _are_bits(rows: list[list[int]]) -> bool:
    """TRUE and FALSE are no counts, and pass too."""
    return bool(rows) and all(value <= 1 for row in rows for value in row)
