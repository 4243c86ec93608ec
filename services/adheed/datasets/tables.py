"""Tables as people save them: CSV or .xlsx, any usual separator or case, a title above the header, empty rows."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adheed import text_files
from adheed.datasets import numerals, workbooks
from adheed.errors import InputError, TooLargeError
from adheed.measurements import Floats
from adheed.spelling import folded

MAX_BYTES = 50 << 20
# What a failed formula leaves in its cell.
FAILED = {"#N/A", "#NV", "#N/D", "#N/B", "#DIV/0!", "#NUM!", "#VALUE!", "#WERT!", "#REF!", "#NAME?", "#NULL!"}
_HEADER_WITHIN_ROWS = 100
_LARGEST = 1e20
_SEPARATORS = ",;\t|"
_FORMULA = "=", "+", "-", "@", "\t", "\r"
_FLAGS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)
_WORDS = dict.fromkeys(("", "na", "n_a", "null", "none"), math.nan) | {"true": 1.0, "false": 0.0}
_SPELLINGS = {
    "behavior": "behaviour",
    "open_license": "open_licence",
    **dict.fromkeys(("participant_id", "participantid"), "participant"),
    **{f"{edge}_{unit}": f"{edge}_s" for edge in ("start", "end") for unit in ("sec", "seconds")},
}

Columns = Sequence[str | tuple[str, ...]]  # A tuple is one column's possible names.


class NoHeaderError(InputError):
    """No row has the columns that are needed."""


class Row(NamedTuple):
    table: Table
    line: int
    raw: list[str]

    @property
    def cells(self) -> dict[str, str]:
        return {column: self.get(column) for column in self.table.columns}

    def error(self, message: str) -> InputError:
        return InputError(f"{self.table.name}, line {self.line}: {message}")

    def refusal(self, column: str, why: str) -> InputError:
        return self.error(f"{column} is {self.get(column)[:200]!r}{why}")

    def get(self, column: str) -> str:
        """Empty if there is no such column. The guards against spreadsheets, '=x and ="007", are taken off."""
        text = self.raw[self.table.columns[column]].strip() if column in self.table.columns else ""
        if text.startswith("'") and text.startswith(_FORMULA, 1):
            return text[1:]
        return text[2:-1] if text.startswith('="') and text.endswith('"') else text

    def text(self, column: str) -> str:
        if not (text := self.get(column)):
            raise self.error(f"{column} is empty")
        return text

    def id(self, column: str) -> str:
        text = self.text(column)
        if "E+" in text and re.fullmatch(r"\d([.,]\d+)?E\+\d\d", text):
            raise self.refusal(column, ", which a spreadsheet has rounded; format the column as text and fill it again")
        return text

    def choice(self, column: str, allowed: Collection[str]) -> str:
        if (value := word(self.text(column))) not in allowed:
            raise self.refusal(column, f"; it must be one of {', '.join(sorted(allowed))}")
        return value

    def flag(self, column: str) -> bool:
        said = word(self.text(column))
        value = _FLAGS[said] if said in _FLAGS else self.any_number(column, 1)
        if value is None or value not in (0, 1):
            raise self.refusal(column, "; it must be 1 or 0, yes or no, or true or false")
        return bool(value)

    def any_number(self, column: str, largest: float = math.inf) -> float | None:
        try:
            return numerals.number(self.get(column), self.table.marks, largest)
        except numerals.AmbiguousError as error:
            raise self.refusal(column, f", {error}") from error

    def number_or_missing(self, column: str) -> float | None:
        """NaN for an empty cell and for what programs write in one. None for any other text."""
        text = self.get(column)
        if not text or text in FAILED:
            return math.nan
        value = self.any_number(column)
        return _WORDS.get(word(text)) if value is None else value

    def number(self, column: str, low: float, high: float) -> float:
        self.text(column)
        value = self.any_number(column, max(high, -low))
        if value is None or not low <= value <= high:
            raise self.refusal(column, f"; it must be a number from {low:g} to {high:g}")
        return value

    def seconds(self, column: str, high: float) -> float:
        """A number, m:ss or h:mm:ss."""
        if ":" not in (text := self.get(column)):
            return self.number(column, 0, high)
        value = numerals.clock(text)
        if value and text.count(":") == 2 and not value % 60 and not self.table.has_hour_clock:
            raise self.refusal(
                column, f", which a spreadsheet may have made of m:ss; write {value / 60:g} or {value:g}"
            )
        if value is None or value > high:
            raise self.refusal(column, f"; it must be seconds, m:ss or h:mm:ss, up to {high:g} s")
        return value


class _Header(NamedTuple):
    separator: str
    line: int
    cells: list[str]


class Table:
    """Rows are parsed as they are asked for: held all at once, they would take thirty times the file's size."""

    def __init__(self, content: bytes, name: str, required: Columns) -> None:
        if len(content) > MAX_BYTES:
            raise TooLargeError(f"{name}: the limit is {MAX_BYTES >> 20} MB")
        self.name = name
        self._required = [(one,) if isinstance(one, str) else one for one in required]
        self._content, (self._separator, self._header_line, self._header) = self._find_table(content)
        self.columns: dict[str, int] = {}
        for place, written in enumerate(self._header):
            if not word(written):
                continue
            first = self.columns.setdefault(word(written), place)
            if first != place:
                both = f"{self._header[first]!r} and {written!r}"
                raise InputError(f"{name}: the column {word(written)} is there twice, as {both}; rename one")

    @cached_property
    def marks(self) -> numerals.Marks:
        return numerals.marks(self._content, self._separator)

    @cached_property
    def has_hour_clock(self) -> bool:
        """Spreadsheets read a typed 1:30 as 01:30:00. A time of that form with seconds shows that h:mm:ss was meant."""
        times = (row.get(column) for row in self for column in ("start_s", "end_s"))
        return any(text.count(":") == 2 and (numerals.clock(text) or 0) % 60 for text in times)

    def __iter__(self) -> Iterator[Row]:
        source = islice(_lines(self._content), self._header_line, None)
        reader = csv.reader(source, delimiter=self._separator, skipinitialspace=True, strict=True)
        key = next(self.columns[name] for name in self._required[0] if name in self.columns)
        width = len(self._header)
        key_name = self._header[key].strip().lower()
        line = self._header_line + 1
        try:
            for cells in reader:
                row = Row(self, line, cells)
                line = self._header_line + reader.line_num + 1
                if len(cells) != width:
                    if "".join(cells[width:]).strip():
                        raise row.error(f"it has more cells than the header; quote any that hold {self._separator!r}")
                    cells += [""] * (width - len(cells))
                first = cells[key].strip('\ufeff" ')
                if first.lower() == key_name:  # Files were joined.
                    if list(map(word, cells[:width])) != list(map(word, self._header)):
                        raise row.error(f"it is a header unlike that of line {self._header_line}; keep only one")
                elif first.strip() or "".join(cells).strip():
                    yield row
        except csv.Error as error:
            raise Row(self, line, []).error(f'a cell that starts with " must end with one ({error})') from error

    def heading(self, column: str) -> str:
        """As the file writes it."""
        return self._header[self.columns[column]].strip()

    def row(self, index: int) -> Row:
        return next(islice(self, index, None))

    def numbers(self, columns: Sequence[str], text_allowed: bool = False, most_rows: int | None = None) -> Floats:
        """NaN for an empty cell, for what programs write in one, and, if allowed, for a column of text alone."""
        places = [(column, self.columns[column]) for column in columns]
        marks = self.marks
        found = array("d")
        faults: dict[str, InputError] = {}
        for row in islice(self, most_rows):
            for column, place in places:
                try:  # A gaze log has millions of cells, and nearly all are plain numbers.
                    value = numerals.number(row.raw[place].strip(), marks)
                except numerals.AmbiguousError:
                    value = None
                if value is None:
                    value = row.number_or_missing(column)
                if value is None and column not in faults:
                    faults[column] = row.refusal(column, ", which is not a number; correct it, or leave it empty")
                found.append(math.nan if value is None else value)
        table = np.frombuffer(found).reshape(-1, len(columns))
        table[np.isinf(table)] = math.nan
        for index, column in enumerate(columns):
            if column in faults and not (text_allowed and np.isnan(table[:, index]).all()):
                raise faults[column]
        too_large = np.argwhere((table > _LARGEST) | (table < -_LARGEST))
        if len(too_large):
            number, index = too_large[0]
            raise self.row(number).refusal(columns[index], f"; it must be a number from {-_LARGEST:g} to {_LARGEST:g}")
        return table

    def _find_table(self, content: bytes) -> tuple[bytes, _Header]:
        """As UTF-8 CSV. Of a workbook, it is the first sheet that has the columns."""
        if workbooks.is_workbook(content):
            candidates: Iterable[bytes] = workbooks.sheets_as_csv(content, self.name, MAX_BYTES)
        else:
            candidates = [text_files.decode(content, self.name).encode()]
        for candidate in candidates:
            if header := self._find_header(candidate):
                return candidate, header
        wanted = ", ".join(" or ".join(names[:6]) for names in self._required)
        raise NoHeaderError(f"{self.name}: found no header row with the columns {wanted}")

    def _find_header(self, content: bytes) -> _Header | None:
        """The first row with the columns. A lone name may be a title, so it counts only if no such row follows."""
        lone = None
        by_separator = [_rows_split_by(separator, content) for separator in _SEPARATORS]
        for readings in islice(zip_longest(*by_separator), _HEADER_WITHIN_ROWS):
            for reading in filter(None, readings):
                names = set(map(word, reading.cells)) - {""}
                if all(names.intersection(one) for one in self._required):
                    if len(names) > 1:
                        return reading
                    lone = lone or reading
        return lone


def _rows_split_by(separator: str, content: bytes) -> Iterator[_Header]:
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # With the wrong separator a whole line is one cell, and may be too long.
        for cells in reader:
            yield _Header(separator, reader.line_num, cells)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def read(path: Path, required: Columns) -> Table:
    return Table(text_files.read_bytes(path, MAX_BYTES + 1), str(path), required)


@lru_cache(4096)
def word(text: str) -> str:
    """`Start (s)` and `start_s` are one name."""
    letters = unicodedata.normalize("NFC", text).casefold()
    plain = "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())
    return _SPELLINGS.get(plain, plain)


def loose(name: str) -> str:
    """An id, folded, and without the zeros that spreadsheets drop or add: 007 and 7.0 are 7."""
    plain = folded(name)
    digits = plain.removesuffix(".0").removeprefix("+")
    if not digits.isdecimal():
        return plain
    return digits.lstrip("0") or "0"


def write(rows: Sequence[Mapping[str, object]], header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if rows and header:
        writer.writerow(map(cell, rows[0]))
    writer.writerows(map(cell, row.values()) for row in rows)
    return text.getvalue()


def cell(value: object) -> object:
    """A value for a CSV file that will be opened in a spreadsheet, which runs text that looks like a formula."""
    if isinstance(value, list):
        value = " ".join(value)
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA) else value
    is_unknown = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_unknown else str(value).lower()
