"""What analysts ask of a study. All of it is computed afresh from the exposures' summaries, off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from pydantic_core import from_json

from adheed.analytics.quality import Grade
from adheed.analytics.selection import Selection
from adheed.analytics.table import Chosen, ExposureTable
from adheed.errors import InputError
from adheed.studies import chunks
from adheed.studies.catalog import Catalog, ad_of
from adheed.studies.findings import AdResult, Comparison, Funnel, Span
from adheed.studies.models import Ad, Ending, Study
from adheed.studies.records import Records, SessionRecord, StudyRef

Answer = TypeVar("Answer", bound=AdResult)


class Analysis:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data, self._catalog = data, catalog

    async def of_ad(self, kind: type[Answer], ref: StudyRef, ad_id: str, selection: Selection) -> Answer:
        study = await self._catalog.load(ref)
        ad = ad_of(study, ad_id)
        return await asyncio.to_thread(kind.of, study, ad, await self.choose(ref, ad, selection, kind.reads))

    async def compare(self, ref: StudyRef, ad_ids: Sequence[str], selection: Selection, span: Span) -> Comparison:
        """The ads with each other; or with a split, one ad's groups with each other."""
        study = await self._catalog.load(ref)
        ads = [ad_of(study, ad_id) for ad_id in dict.fromkeys(ad_ids)] or ads_to_compare(study, span)
        if selection.split and len(ads) != 1:
            raise InputError("a split compares the groups of one ad; name that ad")
        chosen = {ad.id: await self.choose(ref, ad, selection) for ad in ads}
        return await asyncio.to_thread(Comparison.of, study, chosen, span, bool(selection.split))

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

    async def choose(self, ref: StudyRef, ad: Ad, selection: Selection, reads: Sequence[str] = ()) -> Chosen:
        table = ExposureTable(selection, reads)
        prefix = f"{ad.id}."
        after = prefix

        def add(page: list[tuple[str, bytes]]) -> None:
            table.add(from_json(b"[" + b",".join([raw for name, raw in page if name.startswith(prefix)]) + b"]"))

        while after.startswith(prefix) and (page := await self._data.store.scan(ref.table("exposures"), after)):
            await asyncio.to_thread(add, page)
            after = page[-1][0]
        return await asyncio.to_thread(table.choose, ad.duration_seconds)


def ads_to_compare(study: Study, span: Span) -> list[Ad]:
    """Where none are named: all of them, or all that have the scene."""
    return [ad for ad in study.ads if span.scene and span.scene_of(ad)] or study.ads
