"""A study's tables as CSV, as a workbook, or as a report in one HTML file."""

from __future__ import annotations

import asyncio
import html
import json
import tempfile
from collections.abc import AsyncIterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from adheed.datasets.tables import write
from adheed.reports.dictionary import DICTIONARY
from adheed.reports.export_tables import ExportTables, Rows
from adheed.schema.reports import Funnel, TableName

PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
_DASHBOARD = Path(__file__).parents[1] / "web" / "dashboard"
_STYLES = {
    "heading": {"bold": True, "indent": 1, "align": "left"},
    "number heading": {"bold": True, "align": "right"},
    "share": {"num_format": "0.0%"},
    "number": {"num_format": "0.00"},
    "text": {"indent": 1, "align": "left"},
}
_SHARES = ("share", "low", "high", "difference", "completion", "gaze_validity", "_while_watching")
_SHEETS: tuple[TableName, ...] = ("curves", "measures", "comparison", "exposures", "dictionary")


async def csv(tables: ExportTables, name: TableName) -> AsyncIterator[bytes]:
    """With a byte order mark, without which Excel spoils accents."""
    encoding = "utf-8-sig"
    header = True
    async for rows in tables.rows(name):
        yield (await asyncio.to_thread(write, rows, header)).encode(encoding)
        encoding = "utf-8"
        if rows:
            header = False


async def workbook(tables: ExportTables) -> AsyncIterator[bytes]:
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
        book = xlsxwriter.Workbook(file, options | {"tmpdir": scratch})
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        about = book.add_worksheet("About")
        about.set_column(0, 1, 40)
        about.fit_to_pages(1, 0)
        for index, (name, value) in enumerate(tables.about().items()):
            about.write_string(index, 0, name, styles["heading"])
            about.write_string(index, 1, value)
        await tables.measures()  # first, so that one reading serves the other sheets too
        for name in _SHEETS:
            sheet = book.add_worksheet(name.title())
            written = 0
            sheet.freeze_panes(1, 0)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
            async for rows in tables.rows(name):
                await asyncio.to_thread(_fill, sheet, written, rows, styles)
                written += len(rows)
        await asyncio.to_thread(book.close)
        file.seek(0)
        while piece := file.read(1 << 20):
            yield piece


async def report(tables: ExportTables, funnel: Funnel) -> AsyncIterator[bytes]:
    study = tables.study
    measures = await tables.measures()
    of_ads, of_groups = await tables.comparisons()
    content = {
        "about": tables.about(),
        "dictionary": DICTIONARY,
        "study": study.model_dump(mode="json", include={"name": True, "ads": {"__all__": {"id", "name", "scenes"}}}),
        "funnel": funnel.model_dump(),
        "comparison": of_ads.model_dump(),
        "groups": {ad: one.model_dump() for ad, one in of_groups.items()},
        "curves": [one.model_dump() for one in await tables.curves()],
        "measures": [one.model_dump() for one in measures],
    }
    style, parts = ((_DASHBOARD / name).read_text("utf-8") for name in ("dashboard.css", "parts.js"))
    data = json.dumps(content).replace("<", "\\u003c")  # so that no name can end the script
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(study.name)}</title>'.encode()
    yield f"<style>{style}</style><main></main><script>".encode() + await asyncio.to_thread(PLOTLY.read_bytes)
    yield f'</script><script type="module">{parts}\nreport({data});</script></html>'.encode()


def _fill(sheet: Any, written: int, rows: Rows, styles: dict[str, Any]) -> None:
    if rows and not written:
        _write_headings(sheet, rows, styles)
    for index, row in enumerate(rows, written + 1):
        for column, (name, value) in enumerate(row.items()):
            if isinstance(value, str):
                sheet.write_string(index, column, value, styles["text"])
            elif isinstance(value, float):
                sheet.write_number(index, column, value, styles["share" if name.endswith(_SHARES) else "number"])
            elif value is not None:
                sheet.write(index, column, value)


def _write_headings(sheet: Any, rows: Rows, styles: dict[str, Any]) -> None:
    for column, name in enumerate(rows[0]):
        texts = [row[name] for row in rows if isinstance(row[name], str)]
        characters = min(max(map(len, [name, "100.0%", *texts])), 110)
        sheet.set_column(column, column, characters * 1.1 + 3)
        sheet.write_string(0, column, name, styles["heading" if texts else "number heading"])
