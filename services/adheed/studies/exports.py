"""A study as CSV, as a workbook, or as a report in one HTML file. Rows pass through a page at a time."""

from __future__ import annotations

import asyncio
import html
import json
import tempfile
from collections.abc import AsyncIterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Literal

from adheed import tables
from adheed.analytics.measures import Measures
from adheed.analytics.table import SEGMENT, Selection
from adheed.studies import models, records, views
from adheed.studies.access import Caller
from adheed.studies.application import Application
from adheed.studies.dictionary import DICTIONARY
from adheed.studies.records import ExposureRecord, SessionRecord

TableName = Literal["curves", "measures", "exposures", "seconds", "dictionary"]
Rows = list[dict[str, Any]]

PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
_DASHBOARD = Path(__file__).parents[1] / "web" / "dashboard"
_PAGE = 200


class Export:
    def __init__(self, app: Application, caller: Caller, study: models.Study, selection: Selection) -> None:
        self._app, self._caller, self._study, self._selection = app, caller, study, selection

    async def csv(self, table: TableName) -> AsyncIterator[bytes]:
        """With a byte order mark, without which Excel spoils accents."""
        encoding, header = "utf-8-sig", True
        async for rows in self._table(table):
            yield (await asyncio.to_thread(tables.write, rows, header)).encode(encoding)
            encoding, header = "utf-8", header and not rows

    async def xlsx(self) -> AsyncIterator[bytes]:
        import xlsxwriter

        options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
            book = xlsxwriter.Workbook(file, options | {"tmpdir": scratch})
            bold, about = book.add_format({"bold": True}), book.add_worksheet("About")
            about.set_column(0, 1, 40)
            for index, (name, value) in enumerate(self._about().items()):
                about.write_string(index, 0, name, bold)
                about.write_string(index, 1, value)
            sheets: tuple[TableName, ...] = ("curves", "measures", "exposures", "dictionary")
            for table in sheets:
                sheet, written = book.add_worksheet(table.title()), 0
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, 60, 18)
                async for rows in self._table(table):
                    await asyncio.to_thread(_write, sheet, written, rows, bold)
                    written += len(rows)
            await asyncio.to_thread(book.close)
            file.seek(0)
            while piece := file.read(1 << 20):
                yield piece

    async def html(self) -> AsyncIterator[bytes]:
        analysis, asked = self._app.analysis, (self._caller, self._study.id)
        unsplit = self._selection.model_copy(update={"split": None})
        content = {
            "about": self._about(),
            "dictionary": DICTIONARY,
            "study": self._study.model_dump(
                mode="json", include={"name": True, "ads": {"__all__": {"id", "name", "scenes"}}}
            ),
            "funnel": (await analysis.funnel(*asked)).model_dump(),
            "comparison": (await analysis.compare(*asked, [], unsplit)).model_dump(),
            "curves": [(await analysis.curves(*asked, ad.id, self._selection)).model_dump() for ad in self._study.ads],
            "measures": [
                (await analysis.measures(*asked, ad.id, self._selection)).model_dump() for ad in self._study.ads
            ],
        }
        style, parts = ((_DASHBOARD / name).read_text("utf-8") for name in ("dashboard.css", "parts.js"))
        data = json.dumps(content).replace("<", "\\u003c")  # so that no name can end the script
        title = html.escape(self._study.name)
        yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'.encode()
        yield f"<style>{style}</style><main></main><script>".encode() + await asyncio.to_thread(PLOTLY.read_bytes)
        yield f'</script><script type="module">{parts}\nreport({data});</script></html>'.encode()

    def _about(self) -> dict[str, str]:
        chosen = {
            name: json.dumps(value, ensure_ascii=False)
            for name, value in self._selection.model_dump(mode="json").items()
        }
        return {"study": self._study.name, "exported": records.now().isoformat(timespec="seconds")} | chosen

    async def _table(self, table: TableName) -> AsyncIterator[Rows]:
        asked = self._caller, self._study.id
        if table == "dictionary":
            yield [{"column": name, "meaning": meaning} for name, meaning in DICTIONARY.items()]
        elif table in ("exposures", "seconds"):
            async for rows in self._exposures(by_second=table == "seconds"):
                yield rows
        for ad in self._study.ads if table == "curves" else ():
            curves = await self._app.analysis.curves(*asked, ad.id, self._selection)
            provenance = _provenance(curves)
            yield [row | provenance for row in curves.rows()]
        for ad in self._study.ads if table == "measures" else ():
            found = await self._app.analysis.measures(*asked, ad.id, self._selection)
            parts = ((group.group, part) for group in found.groups for part in (group.whole, *group.scenes))
            yield [{"ad": ad.id, "group": group} | _flat(part) | _provenance(found) for group, part in parts]

    async def _exposures(self, by_second: bool) -> AsyncIterator[Rows]:
        ref, data = self._caller.study(self._study.id), self._app.data
        sessions = data.each(ref.table("sessions"), SessionRecord)
        fields = sorted({field async for session in sessions for field in session.segments})
        after: str | None = ""
        while after is not None:
            page = await data.page(ref.table("exposures"), ExposureRecord, after, _PAGE)
            owners = await data.store.get([ref.session(one.session).key for one in page.items])
            yield await asyncio.to_thread(_exposure_rows, page.items, owners, fields, by_second)
            after = page.next


def _exposure_rows(
    exposures: list[ExposureRecord], owners: list[bytes | None], fields: list[str], by_second: bool
) -> Rows:
    rows: Rows = []
    for one, owner in zip(exposures, owners, strict=True):
        if owner is None:  # erased meanwhile
            continue
        who = {
            "participant": json.loads(owner)["participant"],
            "session": one.session,
            "exposure": one.number,
            "ad": one.ad,
        }
        versions = {"model_version": one.model_version, "profile_version": one.profile_version}
        if by_second:
            for verdict in (verdict.to_json() for verdict in one.verdicts()):
                rows.append(
                    who | {name: verdict.get(name) for name in ("second", "state", "reasons", "cause")} | versions
                )
        else:
            wanted = {
                "position",
                "viewing",
                "device",
                "calibrated",
                "gaze_validity",
                "exposed_seconds",
                "measured_seconds",
                "attentive_seconds",
            }
            grade = {"quality": one.quality.grade.value, "quality_reasons": " ".join(one.quality.reasons)}
            segments = {SEGMENT + field: one.segments.get(field) for field in fields}
            rows.append(who | views.exposure(one).model_dump(mode="json", include=wanted) | grade | segments | versions)
    return rows


def _flat(part: Measures) -> dict[str, Any]:
    second, reason = (part.drops[0].second, part.drops[0].reason) if part.drops else (None, None)
    shifts = {f"shifts_{kind}": count for kind, count in part.shifts.items()}
    return (
        part.model_dump(exclude={"drops", "shifts"})
        | {"steepest_drop_second": second, "steepest_drop_reason": reason}
        | shifts
    )


def _provenance(result: models.Result) -> dict[str, str]:
    left_out = ", ".join(f"{count} by {name}" for name, count in result.left_out.items() if count)
    return {"left_out": left_out or "nobody", "versions": "; ".join(result.versions)}


def _write(sheet: Any, written: int, rows: Rows, bold: Any) -> None:
    for index, row in enumerate(rows, written + 1):
        for line, values, style in [(0, row.keys(), bold)] * (index == 1) + [(index, row.values(), None)]:
            for column, value in enumerate(values):
                (sheet.write_string if isinstance(value, str) else sheet.write)(line, column, value, style)
