"""What analysts ask of a study. All of it is computed afresh from the exposures' summaries, off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from pydantic_core import from_json

from adheed.analytics.quality import Grade
from adheed.analytics.table import Chosen, Selection, Table
from adheed.errors import InputError
from adheed.studies.catalog import Catalog, ad_of
from adheed.studies.findings import AdResult, Comparison, Funnel
from adheed.studies.models import Ad, Ending
from adheed.studies.records import Records, SessionRecord, StudyRef

Answer = TypeVar("Answer", bound=AdResult)


class Analysis:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data, self._catalog = data, catalog

    async def of_ad(self, kind: type[Answer], ref: StudyRef, ad_id: str, selection: Selection) -> Answer:
        study = await self._catalog.load(ref)
        ad = ad_of(study, ad_id)
        return await asyncio.to_thread(kind.of, study, ad, await self.choose(ref, ad, selection, kind.reads))

    async def compare(self, ref: StudyRef, ad_ids: Sequence[str], selection: Selection) -> Comparison:
        """The ads with each other; or with a split, one ad's groups with each other."""
        study = await self._catalog.load(ref)
        ads = [ad_of(study, ad_id) for ad_id in dict.fromkeys(ad_ids)] or study.ads
        if selection.split and len(ads) != 1:
            raise InputError("a split compares the groups of one ad; name that ad")
        chosen = {ad.id: await self.choose(ref, ad, selection) for ad in ads}
        groups = {group.name if selection.split else ad: group for ad, one in chosen.items() for group in one.groups}
        return await asyncio.to_thread(Comparison.of, groups, list(chosen.values()))

    async def funnel(self, ref: StudyRef) -> Funnel:
        """Each step counts the sessions that reached it or went further."""
        await self._catalog.load(ref)
        counts = dict.fromkeys(Funnel.model_fields, 0)
        async for session in self._data.each(ref.table("sessions"), SessionRecord):
            finished = session.ending is Ending.COMPLETED
            usable = finished and session.quality in (Grade.GOOD, Grade.FAIR)
            reached = [True, session.opened_at, session.consent, session.passed_camera_check, finished, usable]
            for index, step in enumerate(counts):
                counts[step] += any(reached[index:])
        return Funnel(**counts)

    async def choose(self, ref: StudyRef, ad: Ad, selection: Selection, reads: Sequence[str] = ()) -> Chosen:
        table, prefix = Table(reads), f"{ad.id}."
        after = prefix

        def add(page: list[tuple[str, bytes]]) -> None:
            table.add(from_json(b"[" + b",".join([raw for name, raw in page if name.startswith(prefix)]) + b"]"))

        while after.startswith(prefix) and (page := await self._data.store.scan(ref.table("exposures"), after)):
            await asyncio.to_thread(add, page)
            after = page[-1][0]
        return await asyncio.to_thread(table.choose, selection, int((ad.duration_seconds or 0) + 0.5))
