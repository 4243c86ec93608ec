"""Turns the sheets of an .xlsx workbook into CSV, so that one reader serves both."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta

from adheed.errors import InputError, TooLargeError

_XLSX = b"PK\x03\x04"
_OLD_XLS = b"\xd0\xcf\x11\xe0"  # An .xlsx with a password starts like this too.
# A sheet's XML is about five times the size of its CSV.
_XML_PER_CSV_BYTE = 5


def is_workbook(content: bytes) -> bool:
    return content.startswith((_XLSX, _OLD_XLS))


def sheets_as_csv(content: bytes, name: str, most_bytes: int) -> Iterator[bytes]:
    """The visible sheets, in order. A formula gives the value that it had when the workbook was saved."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _XML_PER_CSV_BYTE * most_bytes:
                raise _too_large(name, most_bytes)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet short.
                    yield _as_csv(sheet.iter_rows(values_only=True), name, most_bytes)
    except InputError:
        raise
    except Exception as error:  # openpyxl fails on a bad file in many ways, with no common type.
        raise InputError(
            f"{name}: it is a workbook that cannot be read; save it as .xlsx with no password, or as CSV UTF-8"
        ) from error


def _as_csv(rows: Iterable[tuple[object, ...]], name: str, most_bytes: int) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_cell, row))
        if text.tell() > most_bytes:
            raise _too_large(name, most_bytes)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        # Past 15 digits a spreadsheet has rounded it, and an id must show that.
        return int(value) if abs(value) < 1e15 else f"{value:E}"
    return value


def _too_large(name: str, most_bytes: int) -> TooLargeError:
    return TooLargeError(f"{name}: the limit is {most_bytes >> 20} MB, as CSV")
