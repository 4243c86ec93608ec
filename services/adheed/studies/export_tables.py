"""A study as tables. Those with a row for each exposure or second pass through a page at a time."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Literal

from adheed.analytics.measures import Measures
from adheed.analytics.selection import SEGMENT, Selection
from adheed.studies import records, views
from adheed.studies.analysis import Analysis, ads_to_compare
from adheed.studies.dictionary import DICTIONARY
from adheed.studies.findings import AdMeasures, Comparison, Curves, Result, Span
from adheed.studies.models import Study
from adheed.studies.records import ExposureRecord, Records, SessionRecord, StudyRef

TableName = Literal["curves", "measures", "comparison", "exposures", "seconds", "dictionary"]
Rows = list[dict[str, Any]]

_PAGE = 200
_OF_AN_EXPOSURE = {"position", "viewing", "device", "calibrated", "gaze_validity"}
_OF_AN_EXPOSURE |= {"exposed_seconds", "measured_seconds", "attentive_seconds"}


@dataclass
class Tables:
    data: Records
    analysis: Analysis
    ref: StudyRef
    study: Study
    selection: Selection
    span: Span
    _by_ad: list[tuple[Curves, AdMeasures]] = field(default_factory=list)

    def about(self) -> dict[str, str]:
        chosen = {name: getattr(self.selection, name) for name in Selection.model_fields}
        chosen |= {f"compared {name}": value for name in Span.model_fields if (value := getattr(self.span, name))}
        return {"study": self.study.name, "exported": f"{records.now():%Y-%m-%d %H:%M} UTC"} | {
            name: (", ".join(value) if isinstance(value, list) else str(value or "")) or "none"
            for name, value in chosen.items()
        }

    async def comparisons(self) -> tuple[Comparison, dict[str, Comparison]]:
        """Of the ads; and with a split, of each ad's groups."""
        of_groups = {}
        if self.selection.split:
            for ad in ads_to_compare(self.study, self.span):
                of_groups[ad.id] = await self.analysis.compare(self.ref, [ad.id], self.selection, self.span)
        unsplit = self.selection.model_copy(update={"split": None})
        return await self.analysis.compare(self.ref, [], unsplit, self.span), of_groups

    async def by_ad(self) -> list[tuple[Curves, AdMeasures]]:
        """From one reading of each ad's exposures, so that they agree while sessions are still ending."""
        for ad in self.study.ads[len(self._by_ad) :]:
            found = self.study, ad, await self.analysis.choose(self.ref, ad, self.selection, AdMeasures.reads)
            self._by_ad.append(
                (await asyncio.to_thread(Curves.of, *found), await asyncio.to_thread(AdMeasures.of, *found))
            )
        return self._by_ad

    async def rows(self, name: TableName) -> AsyncIterator[Rows]:
        if name == "dictionary":
            yield [{"column": column, "meaning": meaning} for column, meaning in DICTIONARY.items()]
        elif name == "curves":
            for curves, _ in await self.by_ad():
                provenance = _provenance(curves)
                yield [row | provenance for row in curves.rows()]
        elif name == "measures":
            for _, found in await self.by_ad():
                parts = ((group.group, part) for group in found.groups for part in (group.whole, *group.scenes))
                yield [{"ad": found.ad, "group": group} | _flat(part) | _provenance(found) for group, part in parts]
        elif name == "comparison":
            of_ads, of_groups = await self.comparisons()
            for ad, compared in [(None, of_ads), *of_groups.items()]:
                yield [{"ad": ad} | pair.model_dump() | _provenance(compared) for pair in compared.differences]
        else:
            self.selection.check_signals()
            sessions = self.data.each(self.ref.table("sessions"), SessionRecord)
            fields = sorted({field async for session in sessions for field in session.segments})
            after: str | None = ""
            while after is not None:
                page = await self.data.page(self.ref.table("exposures"), ExposureRecord, after, _PAGE)
                owners = await self.data.store.get([self.ref.session(one.session).key for one in page.items])
                exposures = [one.without(self.selection.without) for one in page.items]
                yield await asyncio.to_thread(_exposure_rows, exposures, owners, fields, name == "seconds")
                after = page.next


def _exposure_rows(
    exposures: list[ExposureRecord], owners: list[bytes | None], fields: list[str], by_second: bool
) -> Rows:
    rows: Rows = []
    for one, owner in zip(exposures, owners, strict=True):
        if owner is None:  # erased meanwhile
            continue
        participant = json.loads(owner)["participant"]
        who = {"participant": participant, "session": one.session, "exposure": one.number, "ad": one.ad}
        versions = {"model_version": one.model_version, "profile_version": one.profile_version}
        if by_second:
            for verdict in (verdict.to_json() for verdict in one.verdicts()):
                rows.append(
                    who | {name: verdict.get(name) for name in ("second", "state", "reasons", "cause")} | versions
                )
        else:
            facts = views.exposure(one).model_dump(mode="json", include=_OF_AN_EXPOSURE)
            grade = {"quality": one.quality.grade.value, "quality_reasons": " ".join(one.quality.reasons)}
            rows.append(who | facts | grade | {SEGMENT + field: one.segments.get(field) for field in fields} | versions)
    return rows


def _flat(part: Measures) -> dict[str, Any]:
    second, reason = (part.drops[0].second, part.drops[0].reason) if part.drops else (None, None)
    drop = {"steepest_drop_second": second, "steepest_drop_reason": reason}
    shifts = {f"shifts_{kind}": count for kind, count in part.shifts.items()}
    return part.model_dump(exclude={"drops", "shifts"}) | drop | shifts


def _provenance(result: Result) -> dict[str, str]:
    left_out = ", ".join(f"{count} by {name}" for name, count in result.left_out.items() if count)
    return {"left_out": left_out or "nobody", "versions": "; ".join(result.versions)}
