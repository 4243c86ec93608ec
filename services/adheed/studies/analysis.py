"""What analysts ask of a study. All of it is computed afresh from the exposures' summaries, off the event loop."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Sequence

from pydantic_core import from_json

from adheed.analytics import comparison, curves, measures
from adheed.analytics.quality import Grade
from adheed.analytics.table import Chosen, Selection, Table
from adheed.errors import InputError
from adheed.studies import models
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog, ad_of
from adheed.studies.lease import LeaseRecord
from adheed.studies.models import Ad, Ending
from adheed.studies.records import LEASES, Records, SessionRecord, StudyRef
from adheed.studies.results import Results

# A connection renews its lease about once a second.
_LIVE_SECONDS = 4


class Analysis:
    def __init__(self, data: Records, catalog: Catalog, results: Results) -> None:
        self._data, self._catalog, self._results = data, catalog, results

    async def curves(self, caller: Caller, study: str, ad_id: str, selection: Selection) -> models.Curves:
        ref = caller.study(study)
        chosen = await self.choose(ref, ad_of(await self._catalog.load(ref), ad_id), selection)

        def work() -> list[models.GroupCurve]:
            return [
                models.GroupCurve(group=g.name, exposures=len(g.people), points=curves.curve(g.seconds))
                for g in chosen.groups
            ]

        found = await asyncio.to_thread(work)
        return models.Curves(
            ad=ad_id, curves=found, left_out=chosen.left_out, versions=chosen.versions, values=chosen.values
        )

    async def measures(self, caller: Caller, study: str, ad_id: str, selection: Selection) -> models.AdMeasures:
        ref = caller.study(study)
        ad = ad_of(await self._catalog.load(ref), ad_id)
        chosen = await self.choose(ref, ad, selection, with_ticks=True)

        def work() -> list[models.GroupMeasures]:
            return [
                models.GroupMeasures(
                    group=group.name,
                    whole=measures.measure(ad.name, group, 0, group.seconds.exposed.shape[1]),
                    scenes=[measures.measure(s.name, group, s.start_seconds, s.end_seconds) for s in ad.scenes],
                )
                for group in chosen.groups
            ]

        return models.AdMeasures(
            ad=ad_id, groups=await asyncio.to_thread(work), left_out=chosen.left_out, versions=chosen.versions
        )

    async def compare(
        self, caller: Caller, study: str, ad_ids: Sequence[str], selection: Selection
    ) -> models.Comparison:
        """The ads with each other; or with a split, one ad's groups with each other."""
        ref = caller.study(study)
        found = await self._catalog.load(ref)
        ads = [ad_of(found, ad_id) for ad_id in dict.fromkeys(ad_ids)] or found.ads
        if selection.split and len(ads) != 1:
            raise InputError("a split compares the groups of one ad; name that ad")
        chosen = {ad.id: await self.choose(ref, ad, selection) for ad in ads}
        groups = {group.name if selection.split else ad: group for ad, one in chosen.items() for group in one.groups}
        left_out: Counter[str] = Counter()
        for one in chosen.values():
            left_out.update(one.left_out)
        return models.Comparison(
            differences=await asyncio.to_thread(comparison.compare, groups),
            left_out=left_out,
            versions=sorted({version for one in chosen.values() for version in one.versions}),
        )

    async def funnel(self, caller: Caller, study: str) -> models.Funnel:
        """Each step counts the sessions that reached it or went further."""
        await self._catalog.load(caller.study(study))
        counts = dict.fromkeys(models.Funnel.model_fields, 0)
        async for session in self._data.each(caller.study(study).table("sessions"), SessionRecord):
            finished = session.ending is Ending.COMPLETED
            usable = finished and session.quality in (Grade.GOOD, Grade.FAIR)
            reached = [True, session.opened_at, session.consent, session.passed_camera_check, finished, usable]
            for index, step in enumerate(counts):
                counts[step] += any(reached[index:])
        return models.Funnel(**counts)

    async def live(self, caller: Caller, study: str) -> models.Page[models.LiveNow]:
        await self._catalog.load(caller.study(study))
        found = []
        async for lease in self._data.each(LEASES, LeaseRecord):
            if (
                lease.ref.parent == caller.study(study)
                and lease.writes
                and lease.written_at > time.time() - _LIVE_SECONDS
            ):
                session, _ = await self._data.read(lease.ref.key, SessionRecord, "session")
                latest = (await self._results.all_verdicts(lease.ref))[-1:]
                found.append(
                    models.LiveNow(
                        session=session.id, participant=session.participant, latest=latest[0] if latest else None
                    )
                )
        return models.Page(items=found)

    async def choose(
        self, ref: StudyRef, ad: Ad, selection: Selection, with_ticks: bool = False, keep: Sequence[str] = ()
    ) -> Chosen:
        table, prefix = Table(with_ticks, keep), f"{ad.id}."
        after = prefix

        def add(page: list[tuple[str, bytes]]) -> None:
            table.add(from_json(b"[" + b",".join([raw for name, raw in page if name.startswith(prefix)]) + b"]"))

        while after.startswith(prefix) and (page := await self._data.store.scan(ref.table("exposures"), after)):
            await asyncio.to_thread(add, page)
            after = page[-1][0]
        return await asyncio.to_thread(table.choose, selection, int((ad.duration_seconds or 0) + 0.5))
