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

from adheed.studies.dictionary import DICTIONARY
from adheed.studies.export_tables import Rows, TableName, Tables
from adheed.tables import write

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


async def csv(tables: Tables, name: TableName) -> AsyncIterator[bytes]:
    """With a byte order mark, without which Excel spoils accents."""
    encoding, header = "utf-8-sig", True
    async for rows in tables.rows(name):
        yield (await asyncio.to_thread(write, rows, header)).encode(encoding)
        encoding, header = "utf-8", header and not rows


async def workbook(tables: Tables) -> AsyncIterator[bytes]:
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
        book = xlsxwriter.Workbook(file, options | {"tmpdir": scratch})
        styles, about = {name: book.add_format(style) for name, style in _STYLES.items()}, book.add_worksheet("About")
        about.set_column(0, 1, 40)
        about.fit_to_pages(1, 0)
        for index, (name, value) in enumerate(tables.about().items()):
            about.write_string(index, 0, name, styles["heading"])
            about.write_string(index, 1, value)
        for name in _SHEETS:
            sheet, written = book.add_worksheet(name.title()), 0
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


async def report(tables: Tables) -> AsyncIterator[bytes]:
    study, by_ad, (of_ads, of_groups) = tables.study, await tables.by_ad(), await tables.comparisons()
    content = {
        "about": tables.about(),
        "dictionary": DICTIONARY,
        "study": study.model_dump(mode="json", include={"name": True, "ads": {"__all__": {"id", "name", "scenes"}}}),
        "funnel": (await tables.analysis.funnel(tables.ref)).model_dump(),
        "comparison": of_ads.model_dump(),
        "groups": {ad: one.model_dump() for ad, one in of_groups.items()},
        "curves": [curves.model_dump() for curves, _ in by_ad],
        "measures": [measures.model_dump() for _, measures in by_ad],
    }
    style, parts = ((_DASHBOARD / name).read_text("utf-8") for name in ("dashboard.css", "parts.js"))
    data = json.dumps(content).replace("<", "\\u003c")  # so that no name can end the script
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(study.name)}</title>'.encode()
    yield f"<style>{style}</style><main></main><script>".encode() + await asyncio.to_thread(PLOTLY.read_bytes)
    yield f'</script><script type="module">{parts}\nreport({data});</script></html>'.encode()


def _fill(sheet: Any, written: int, rows: Rows, styles: dict[str, Any]) -> None:
    for column, name in enumerate(rows[0] if rows and not written else ()):
        texts = [row[name] for row in rows if isinstance(row[name], str)]
        sheet.set_column(column, column, min(max(map(len, [name, "100.0%", *texts])), 110) * 1.1 + 3)
        sheet.write_string(0, column, name, styles["heading" if texts else "number heading"])
    for index, row in enumerate(rows, written + 1):
        for column, (name, value) in enumerate(row.items()):
            if isinstance(value, str):
                sheet.write_string(index, column, value, styles["text"])
            elif isinstance(value, float):
                sheet.write_number(index, column, value, styles["share" if name.endswith(_SHARES) else "number"])
            elif value is not None:
                sheet.write(index, column, value)
