"""Reads a CSV file as people save it: any usual separator or case, a title above the header, empty rows."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from adheed.errors import InputError

MAX_BYTES = 50 << 20
_HEADER_WITHIN_ROWS = 20
_SPELLINGS = {"behavior": "behaviour"}


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]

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
        """With a decimal point or comma. Values here are too small to have thousands marked."""
        text = self.text(column)
        if re.fullmatch(r"[1-9]\d?,\d{3}", text) and float(text.replace(",", "")) <= high:
            raise self.error(f"{column} is {text!r}, which could be thousands or a decimal; use a decimal point")
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise self.error(f"{column} is {text!r}; it must be a number from {low:g} to {high:g}")
        return value


def word(text: str) -> str:
    """`Start (s)` and `start_s` are one name."""
    plain = re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
    return _SPELLINGS.get(plain, plain)


def read(path: Path, required: Collection[str]) -> list[Row]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: the limit is {MAX_BYTES >> 20} MB")
        text = path.read_text("utf-8-sig")
        for separator in ",;\t|":
            if (rows := _rows(path, text, separator, required)) is not None:
                return rows
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    raise InputError(f"{path}: found no header row with the columns {', '.join(required)}")


def _rows(path: Path, text: str, separator: str, required: Collection[str]) -> list[Row] | None:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        header = list(map(word, cells))
        if set(required) <= set(header):
            break
        if reader.line_num > _HEADER_WITHIN_ROWS:
            return None
    else:
        return None
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path}: the column {repeated.pop()} is there twice")
    rows = []
    for cells in reader:
        cells, where = [cell.strip() for cell in cells], f"{path}, line {reader.line_num}"
        if any(cells[len(header) :]):
            raise InputError(f"{where}: it has more cells than the header")
        if any(cells) and list(map(word, cells)) != header:
            cells += [""] * (len(header) - len(cells))
            rows.append(Row(where, {name: cell for name, cell in zip(header, cells, strict=False) if name}))
    return rows
