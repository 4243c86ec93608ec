"""Reading what a study found, and scoring it again."""

from __future__ import annotations

import dataclasses
import itertools
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import numpy as np

from adheed.errors import NotFoundError
from adheed.measurements import FIELDS, TICKS_PER_SECOND, Status
from adheed.store import base
from adheed.studies import verdict_log, views
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.studies.fieldwork import Fieldwork
from adheed.studies.lease import LeaseRecord
from adheed.studies.models import (
    Exposure,
    FollowedVerdict,
    LabelSpan,
    LiveNow,
    Page,
    Rescored,
    SessionMeasurements,
    Verdict,
)
from adheed.studies.records import LEASES, ExposureRecord, Records, SessionRecord, SessionRef, StudyRef
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.timeline import Timeline

_RESCORED_AT_ONCE = 50
# A connection renews its lease about once a second.
_LIVE_SECONDS = 4


class Results:
    def __init__(self, data: Records, catalog: Catalog, fieldwork: Fieldwork) -> None:
        self._data, self._catalog, self._fieldwork = data, catalog, fieldwork

    async def exposures(self, caller: Caller, study: str, after: str, limit: int) -> Page[Exposure]:
        await self._catalog.load(caller.study(study))
        page = await self._data.page(caller.study(study).table("exposures"), ExposureRecord, after, limit)
        return Page(items=list(map(views.exposure, page.items)), next=page.next)

    async def verdicts(self, caller: Caller, study: str, session: str, after: str, limit: int) -> Page[Verdict]:
        """Final verdicts once the session has ended, and the live ones until then."""
        found = await self.all_verdicts(caller.study(study).session(session))
        start = int(after) if after.isascii() and after.isdigit() else 0
        return Page(items=found[start : start + limit], next=str(start + limit) if start + limit < len(found) else None)

    async def all_verdicts(self, ref: SessionRef) -> list[Verdict]:
        session, exposures = await self._data.session_with_exposures(ref)
        if session.ending:
            return [views.verdict(ref.session, verdict) for exposure in exposures for verdict in exposure.verdicts()]
        batches = [json.loads(raw) async for _, raw in base.rows(self._data.store, ref.table("verdicts"))]
        return [Verdict(**fields, session=ref.session) for batch in batches for fields in batch]

    async def live(self, ref: StudyRef) -> Page[LiveNow]:
        await self._catalog.load(ref)
        found = []
        async for lease in self._data.each(LEASES, LeaseRecord):
            if lease.ref.parent == ref and lease.writes and lease.written_at > time.time() - _LIVE_SECONDS:
                with suppress(NotFoundError):  # erased meanwhile
                    session, _ = await self._data.read(lease.ref.key, SessionRecord, "session")
                    latest = next(reversed(await self.all_verdicts(lease.ref)), None)
                    found.append(LiveNow(session=session.id, participant=session.participant, latest=latest))
        return Page(items=found)

    async def follow(
        self,
        caller: Caller,
        study: str,
        cursor: str,
        session: str | None,
        wait: bool,
        key_is_good: Callable[[], Awaitable[object]],
    ) -> AsyncIterator[list[FollowedVerdict]]:
        """Whatever is wrong with the request is raised by this call, before the first verdict."""
        ref = caller.study(study)

        async def still_allowed() -> None:
            await key_is_good()
            await (
                self._data.read(ref.session(session).key, SessionRecord, "session")
                if session
                else self._catalog.load(ref)
            )

        start = verdict_log.parse_cursor(cursor)
        await still_allowed()
        if session:  # The end first: whoever has not consented after that has no verdict before it.
            end = await self._data.store.last(ref.table("log"))
            record, _ = await self._data.read(ref.session(session).key, SessionRecord, "session")
            start = max(start, (1 + (record.log_after if record.consent else end), 0))
        return verdict_log.follow(self._data.store, ref, start, session, wait, still_allowed)

    async def measurements(self, ref: SessionRef) -> SessionMeasurements:
        await self._data.read(ref.key, SessionRecord, "session")
        timeline = (await self._catalog.past(ref, await self._catalog.load(ref.parent))).timeline
        ticks = np.flatnonzero(timeline.log.rows["status"] != Status.NO_FRAME)
        return SessionMeasurements(
            device=timeline.summary().device,
            fields=list(FIELDS),
            ticks=ticks.tolist(),
            rows=timeline.log.rows[ticks].tolist(),
            events=list(map(dataclasses.asdict, timeline.events)),
            labels=_labels(timeline),
        )

    async def rescore(self, caller: Caller, study: str, after: str) -> Rescored:
        """The next sessions, under the study's profile as it is now."""
        caller.must_be_platform()
        ref = caller.study(study)
        found = await self._catalog.load(ref)
        page = await self._data.page(ref.table("sessions"), SessionRecord, after, _RESCORED_AT_ONCE)
        done = [await self._fieldwork.rescore(ref.session(session.id), found) for session in page.items]
        return Rescored(sessions=sum(done), next=page.next, **self._catalog.profile_of(found).versions)


def _labels(timeline: Timeline) -> list[LabelSpan]:
    """A label lasts until the next one. One that a hidden page or a lost connection cut short is left out."""
    kinds, length = (EventKind.LABEL, EventKind.HIDDEN), len(timeline.log.rows) / TICKS_PER_SECOND
    events = sorted(
        (event for event in timeline.events if event.kind in kinds), key=lambda event: event.capture_seconds
    )
    return [
        LabelSpan(
            start_seconds=round(event.capture_seconds, 2),
            end_seconds=round(then.capture_seconds, 2),
            behaviour=event.label,
        )
        for event, then in itertools.pairwise(events)
        if event.label
        and then.kind is EventKind.LABEL
        and 0 <= event.capture_seconds < then.capture_seconds - 0.1 < length
    ]
