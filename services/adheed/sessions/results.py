"""Reading what a study found, and scoring it again."""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import numpy as np

from adheed.errors import NotFoundError
from adheed.measurements import FIELDS, TICKS_PER_SECOND, Status
from adheed.schema.base import Page
from adheed.schema.results import (
    Exposure,
    FollowedVerdict,
    LabelSpan,
    LiveNow,
    Rescored,
    SessionMeasurements,
    SessionVerdict,
)
from adheed.sessions.finalize import Finalizer
from adheed.storage import replies, verdict_log
from adheed.storage.lease import LeaseRecord
from adheed.storage.records import LEASES, Records, SessionRef, StudyRef
from adheed.storage.rows import ExposureRecord, SessionRecord
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.timeline import Timeline

_RESCORED_AT_ONCE = 50
# A connection renews its lease about once a second.
_LIVE_SECONDS = 4


class Results:
    def __init__(self, data: Records, catalog: Catalog, finalizer: Finalizer) -> None:
        self._data = data
        self._catalog = catalog
        self._finalizer = finalizer

    async def exposures(self, caller: Caller, study: str, after: str, limit: int) -> Page[Exposure]:
        await self._catalog.load(caller.study(study))
        page = await self._data.page(caller.study(study).table("exposures"), ExposureRecord, after, limit)
        return Page(items=list(map(replies.exposure, page.items)), next=page.next)

    async def session_exposures(self, ref: SessionRef) -> Page[Exposure]:
        _, exposures = await self._data.session_with_exposures(ref)
        return Page(items=list(map(replies.exposure, exposures)))

    async def verdicts(self, caller: Caller, study: str, session: str, after: str, limit: int) -> Page[SessionVerdict]:
        """Final verdicts once the session has ended, and the live ones until then."""
        found = await self.all_verdicts(caller.study(study).session(session))
        start = int(after) if after.isascii() and after.isdigit() else 0
        end = start + limit
        return Page(items=found[start:end], next=str(end) if end < len(found) else None)

    async def all_verdicts(self, ref: SessionRef) -> list[SessionVerdict]:
        session, exposures = await self._data.session_with_exposures(ref)
        if session.ending:
            return [replies.verdict(ref.session, verdict) for exposure in exposures for verdict in exposure.verdicts()]
        return await verdict_log.of_session(self._data.store, ref)

    async def live(self, ref: StudyRef) -> Page[LiveNow]:
        await self._catalog.load(ref)
        found = []
        async for lease in self._data.each(LEASES, LeaseRecord):
            if lease.ref.parent == ref and lease.writes and lease.written_at > time.time() - _LIVE_SECONDS:
                with suppress(NotFoundError):  # erased meanwhile
                    session, _ = await self._data.read(lease.ref.key, SessionRecord, "session")
                    latest = await verdict_log.latest(self._data.store, lease.ref)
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

        async def still_allowed() -> SessionRecord | None:
            await key_is_good()
            if not session:
                await self._catalog.load(ref)
                return None
            record, _ = await self._data.read(ref.session(session).key, SessionRecord, "session")
            return record

        start = verdict_log.parse_cursor(cursor)
        # The log's end is read first: whoever has not consented after that has no verdict before it.
        end = await self._data.store.last(ref.table("log"))
        if record := await still_allowed():
            last_before_it = record.log_after if record.consent else end
            start = max(start, (last_before_it + 1, 0))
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
        done = [await self._finalizer.rescore(ref.session(session.id), found) for session in page.items]
        return Rescored(sessions=sum(done), next=page.next, **self._catalog.profile_of(found).versions)


def _labels(timeline: Timeline) -> list[LabelSpan]:
    """A label lasts until the next one. One that a hidden page or a lost connection cut short is left out."""
    events = [event for event in timeline.events if event.kind in (EventKind.LABEL, EventKind.HIDDEN)]
    events.sort(key=lambda event: event.capture_seconds)
    length = len(timeline.log.rows) / TICKS_PER_SECOND
    spans = []
    for event, following in itertools.pairwise(events):
        start = event.capture_seconds
        end = following.capture_seconds
        was_seen_whole = 0 <= start < end - 0.1 < length
        if event.label and following.kind is EventKind.LABEL and was_seen_whole:
            spans.append(LabelSpan(start_seconds=round(start, 2), end_seconds=round(end, 2), behaviour=event.label))
    return spans
