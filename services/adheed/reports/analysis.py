"""What analysts ask of a study. All of it is computed afresh from the exposures' summaries, off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import TypeVar

from adheed.analytics.quality import Grade
from adheed.analytics.selection import Selection
from adheed.analytics.table import Chosen
from adheed.errors import InputError
from adheed.reports import answers, exports, probes, reading
from adheed.reports.export_tables import ExportTables
from adheed.schema.reports import (
    AdMeasures,
    Comparison,
    ComparisonQuery,
    Curves,
    ExportQuery,
    Funnel,
    Heatmaps,
    WanderingCurves,
)
from adheed.schema.sessions import Ending
from adheed.schema.studies import Ad
from adheed.storage import chunks
from adheed.storage.records import Records, StudyRef
from adheed.storage.rows import SessionRecord
from adheed.studies.catalog import Catalog, ad_of, estimator_of

Answer = TypeVar("Answer")


class Reports:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data = data
        self._catalog = catalog

    async def curves(self, ref: StudyRef, ad: str, selection: Selection) -> Curves:
        return await self._of_ad(answers.curves, (), ref, ad, selection)

    async def measures(self, ref: StudyRef, ad: str, selection: Selection) -> AdMeasures:
        return await self._of_ad(answers.measures, answers.MEASURES_READ, ref, ad, selection)

    async def heatmaps(self, ref: StudyRef, ad: str, selection: Selection) -> Heatmaps:
        return await self._of_ad(answers.heatmaps, answers.HEATMAPS_READ, ref, ad, selection)

    async def wandering(self, ref: StudyRef, ad: str, selection: Selection) -> WanderingCurves:
        study = await self._catalog.load(ref)
        if not (estimator := estimator_of(study)):
            return WanderingCurves(ad=ad_of(study, ad).id, left_out={}, versions=[], model_auc=None, curves=[])
        answer = partial(answers.wandering, estimator.detector)
        return await self._of_ad(answer, answers.WANDERING_READS, ref, ad, selection)

    async def compare(self, ref: StudyRef, query: ComparisonQuery) -> Comparison:
        """The ads with each other; or with a split, one ad's groups with each other."""
        study = await self._catalog.load(ref)
        ads = [ad_of(study, ad_id) for ad_id in dict.fromkeys(query.ad)] or answers.ads_to_compare(study, query)
        if query.split and len(ads) != 1:
            raise InputError("a split compares the groups of one ad; name that ad")
        chosen = {ad.id: await reading.choose(self._data, ref, ad, query) for ad in ads}
        if query.split:
            return await asyncio.to_thread(answers.compare_groups, ads[0], chosen[ads[0].id], query)
        return await asyncio.to_thread(answers.compare_ads, ads, chosen, query)

    async def export(self, ref: StudyRef, query: ExportQuery) -> AsyncIterator[bytes]:
        tables = ExportTables(self._data, ref, await self._catalog.load(ref), query)
        if query.ending == "csv":
            return exports.csv(tables, query.table or "curves")
        if query.ending == "xlsx":
            return exports.workbook(tables)
        return exports.report(tables, await self.funnel(ref))

    def probes(self, ref: StudyRef, window_seconds: int) -> AsyncIterator[bytes]:
        return probes.as_csv(self._data, self._catalog, ref, window_seconds)

    async def funnel(self, ref: StudyRef) -> Funnel:
        await self._catalog.load(ref)
        funnel = Funnel(**dict.fromkeys(Funnel.model_fields, 0))
        async for session in self._data.each(ref.table("sessions"), SessionRecord):
            finished = session.ending is Ending.COMPLETED
            funnel.invited += 1
            funnel.opened += bool(session.opened_at or session.consent)  # A platform's own session has no link.
            funnel.consented += bool(session.consent)
            if session.consent and not session.ending:
                funnel.passed_camera_check += await chunks.passed_camera_check(
                    self._data.store, ref.session(session.id)
                )
            else:
                funnel.passed_camera_check += session.passed_camera_check
            funnel.finished += finished
            funnel.usable += finished and session.quality in (Grade.GOOD, Grade.FAIR)
        return funnel

    async def _of_ad(
        self,
        answer: Callable[[Ad, Chosen], Answer],
        reads: Sequence[str],
        ref: StudyRef,
        ad_id: str,
        selection: Selection,
    ) -> Answer:
        ad = ad_of(await self._catalog.load(ref), ad_id)
        return await asyncio.to_thread(answer, ad, await reading.choose(self._data, ref, ad, selection, reads))
