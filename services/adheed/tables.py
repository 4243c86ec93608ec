"""CSV as people save and open it: any usual separator or case, a title above the header, empty rows."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from adheed.errors import InputError, TooLargeError

MAX_BYTES = 50 << 20
_HEADER_WITHIN_ROWS = 20
_UNKNOWN, _LARGEST = {"", "na", "n_a", "nan", "null", "none", "inf", "div_0", "num"}, 1e20
_SPELLINGS = {"behavior": "behaviour", "participant_id": "participant"}


Columns = Collection[str | tuple[str, ...]]  # A tuple is one column's possible names.


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]
    decimal_comma: bool = False  # Other numbers in its file show that a comma marks no thousands.

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(f"{column} is empty")
        return self.cells[column]

    def choice(self, column: str, allowed: Collection[str]) -> str:
        if (value := word(self.text(column))) not in allowed:
            raise self.error(f"{column} is {self.text(column)!r}; it must be one of {', '.join(sorted(allowed))}")
        return value

    def number(self, column: str, low: float, high: float) -> float:
        """With a decimal point or comma."""
        text = self.text(column)
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) and low <= float(text.replace(",", "")) <= high:
            raise self.error(f"{column} is {text!r}, which could be thousands or a decimal; use a decimal point")
        if not low <= (value := _number(text)) <= high:
            raise self.error(f"{column} is {text!r}; it must be a number from {low:g} to {high:g}")
        return value

    def has_number(self, column: str) -> bool:
        return math.isfinite(_number(self.cells[column]))

    def number_or_nan(self, column: str) -> float:
        """Of any size. NaN for an empty cell, and for what programs write in one."""
        if word(self.cells[column]) in _UNKNOWN:
            return math.nan
        if not self.has_number(column):
            raise self.error(f"{column} is {self.cells[column]!r}, which is not a number")
        if self.decimal_comma and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", self.cells[column]):
            raise self.error(f"{column} is {self.cells[column]!r}, which could be thousands or a decimal")
        return _number(self.cells[column]) if self.decimal_comma else self.number(column, -_LARGEST, _LARGEST)


def _number(text: str) -> float:
    # Beside a decimal mark, or by a space, thousands are marked beyond doubt.
    if marked := re.fullmatch(
        r"-?\d{1,3}(?:(,)\d{3})+\.\d+|-?\d{1,3}(?:(\.)\d{3})+,\d+|-?\d{1,3}(?:(\s)\d{3})+(?:[.,]\d+)?", text
    ):
        text = text.replace(marked[marked.lastindex or 0], "")
    try:
        return math.nan if "_" in text else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def word(text: str) -> str:
    """`Start (s)` and `start_s` are one name."""
    plain = re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
    return _SPELLINGS.get(plain, plain)


def read(path: Path, required: Columns) -> list[Row]:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), str(path), required)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def parse(content: bytes, name: str, required: Columns) -> list[Row]:
    if len(content) > MAX_BYTES:
        raise TooLargeError(f"{name}: the limit is {MAX_BYTES >> 20} MB")
    try:
        text = content.decode("utf-8-sig")
        for separator in ",;\t|":
            if (rows := _rows(name, text, separator, required)) is not None:
                return rows
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: it is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"{name}: {error}") from error
    names = (one if isinstance(one, str) else " or ".join(one) for one in required)
    raise InputError(f"{name}: found no header row with the columns {', '.join(names)}")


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
        return "'" * value.startswith(("=", "+", "-", "@", "\t", "\r")) + value
    return "" if value is None or value != value else str(value).lower()


def _rows(path: str, text: str, separator: str, required: Columns) -> list[Row] | None:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        header = list(map(word, cells))
        if all(set(header) & set([one] if isinstance(one, str) else one) for one in required):
            break
        if reader.line_num > _HEADER_WITHIN_ROWS:
            return None
    else:
        return None
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path}: the column {repeated.pop()} is there twice")
    rows, commas = [], separator != "," and bool(re.search(r"\d,(\d{1,2}|\d{4,})\b|\b0,\d", text))
    for cells in reader:
        cells, where = [cell.strip() for cell in cells], f"{path}, line {reader.line_num}"
        if any(cells[len(header) :]):
            raise InputError(f"{where}: it has more cells than the header")
        if any(cells) and list(map(word, cells)) != header:
            cells += [""] * (len(header) - len(cells))
            rows.append(Row(where, {name: cell for name, cell in zip(header, cells, strict=False) if name}, commas))
    return rows
