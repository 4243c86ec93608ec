"""A study as tables. Those with a row for each exposure or second pass through a page at a time."""

from __future__ import annotations

import asyncio
import dataclasses
import json
from collections.abc import AsyncIterator, Sequence
from typing import Any

from adheed.analytics.measures import Measures
from adheed.analytics.selection import SEGMENT, Selection
from adheed.analytics.table import Chosen
from adheed.reports import answers, reading
from adheed.reports.dictionary import DICTIONARY
from adheed.schema.reports import AdMeasures, ComparedSelection, Comparison, Curves, Result, TableName
from adheed.schema.studies import Ad, Study
from adheed.storage import records, replies
from adheed.storage.records import Records, StudyRef
from adheed.storage.rows import ExposureRecord, SessionRecord

Rows = list[dict[str, Any]]

_PAGE = 200
_OF_AN_EXPOSURE = {"position", "viewing", "device", "calibrated", "gaze_validity"}
_OF_AN_EXPOSURE |= {"exposed_seconds", "measured_seconds", "attentive_seconds"}


class ExportTables:
    """Each ad's exposures are read once, so that the tables agree while sessions are still ending."""

    def __init__(self, data: Records, ref: StudyRef, study: Study, selection: ComparedSelection) -> None:
        self.study = study
        self._data = data
        self._ref = ref
        self._selection = selection
        self._chosen: dict[str, Chosen] = {}
        self._measures: dict[str, AdMeasures] = {}

    def about(self) -> dict[str, str]:
        about = {"study": self.study.name, "exported": f"{records.now():%Y-%m-%d %H:%M} UTC"}
        for name in ComparedSelection.model_fields:
            value = getattr(self._selection, name)
            text = ", ".join(value) if isinstance(value, list) else str(value or "")
            if name in Selection.model_fields:
                about[name] = text or "none"
            elif text:
                about[f"compared {name}"] = text
        return about

    async def measures(self) -> list[AdMeasures]:
        """Ask for these first, if at all: they need more of each exposure than the other tables do."""
        for ad in self.study.ads:
            if ad.id not in self._measures:
                chosen = await reading.choose(self._data, self._ref, ad, self._selection, answers.MEASURES_READ)
                self._measures[ad.id] = await asyncio.to_thread(answers.measures, ad, chosen)
                self._chosen[ad.id] = _without_ticks(chosen)
        return list(self._measures.values())

    async def curves(self) -> list[Curves]:
        chosen = await self._read(self.study.ads)
        return [await asyncio.to_thread(answers.curves, ad, chosen[ad.id]) for ad in self.study.ads]

    async def comparisons(self) -> tuple[Comparison, dict[str, Comparison]]:
        """Of the ads; and with a split, of each ad's groups."""
        ads = answers.ads_to_compare(self.study, self._selection)
        chosen = await self._read(ads)
        of_groups = {}
        if self._selection.split:
            for ad in ads:
                of_groups[ad.id] = await asyncio.to_thread(answers.compare_groups, ad, chosen[ad.id], self._selection)
        return await asyncio.to_thread(answers.compare_ads, ads, chosen, self._selection), of_groups

    async def rows(self, name: TableName) -> AsyncIterator[Rows]:
        if name == "dictionary":
            yield [{"column": column, "meaning": meaning} for column, meaning in DICTIONARY.items()]
        elif name == "curves":
            for curves in await self.curves():
                provenance = _provenance(curves)
                yield [row | provenance for row in curves.rows()]
        elif name == "measures":
            for found in await self.measures():
                parts = ((group.group, part) for group in found.groups for part in (group.whole, *group.scenes))
                yield [{"ad": found.ad, "group": group} | _flat(part) | _provenance(found) for group, part in parts]
        elif name == "comparison":
            of_ads, of_groups = await self.comparisons()
            for ad, compared in [(None, of_ads), *of_groups.items()]:
                yield [{"ad": ad} | pair.model_dump() | _provenance(compared) for pair in compared.differences]
        else:
            async for rows in self._row_level(by_second=name == "seconds"):
                yield rows

    async def _read(self, ads: Sequence[Ad]) -> dict[str, Chosen]:
        for ad in ads:
            if ad.id not in self._chosen:
                self._chosen[ad.id] = await reading.choose(self._data, self._ref, ad, self._selection)
        return self._chosen

    async def _row_level(self, by_second: bool) -> AsyncIterator[Rows]:
        self._selection.check_signals()
        sessions = self._data.each(self._ref.table("sessions"), SessionRecord)
        fields = sorted({field async for session in sessions for field in session.segments})
        after: str | None = ""
        while after is not None:
            page = await self._data.page(self._ref.table("exposures"), ExposureRecord, after, _PAGE)
            owners = await self._data.store.get([self._ref.session(one.session).key for one in page.items])
            exposures = [one.without(self._selection.without) for one in page.items]
            yield await asyncio.to_thread(_exposure_rows, exposures, owners, fields, by_second)
            after = page.next


def _without_ticks(chosen: Chosen) -> Chosen:
    """They take ten times the room of the seconds."""
    groups = [dataclasses.replace(group, ticks=None) for group in chosen.groups]
    return dataclasses.replace(chosen, groups=groups, everyone=dataclasses.replace(chosen.everyone, ticks=None))


def _exposure_rows(
    exposures: list[ExposureRecord], owners: list[bytes | None], fields: list[str], by_second: bool
) -> Rows:
    rows: Rows = []
    for one, owner in zip(exposures, owners, strict=True):
        if owner is None:  # erased meanwhile
            continue
        session = json.loads(owner)
        who = {"participant": session["participant"], "session": one.session, "exposure": one.number, "ad": one.ad}
        provenance = {"model_version": one.model_version, "profile_version": one.profile_version}
        provenance["consented_at"] = session["consent"]["given_at"] if session["consent"] else ""
        if by_second:
            for verdict in one.verdicts():
                said = verdict.to_json()
                rows.append(
                    who | {name: said.get(name) for name in ("second", "state", "reasons", "cause")} | provenance
                )
        else:
            facts = replies.exposure(one).model_dump(mode="json", include=_OF_AN_EXPOSURE)
            grade = {"quality": one.quality.grade.value, "quality_reasons": " ".join(one.quality.reasons)}
            segments = {SEGMENT + field: one.segments.get(field) for field in fields}
            rows.append(who | facts | grade | segments | provenance)
    return rows


def _flat(part: Measures) -> dict[str, Any]:
    steepest = part.drops[0] if part.drops else None
    drop = {
        "steepest_drop_second": steepest.second if steepest else None,
        "steepest_drop_reason": steepest.reason if steepest else None,
    }
    shifts = {f"shifts_{kind}": count for kind, count in part.shifts.items()}
    return part.model_dump(exclude={"drops", "shifts"}) | drop | shifts


def _provenance(result: Result) -> dict[str, str]:
    left_out = ", ".join(f"{count} by {name}" for name, count in result.left_out.items() if count)
    return {"left_out": left_out or "nobody", "versions": "; ".join(result.versions)}
