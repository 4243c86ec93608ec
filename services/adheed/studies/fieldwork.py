"""Sessions while they run: connecting, recording, and the final pass when they end."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from weakref import WeakValueDictionary

from adheed import metrics
from adheed.analytics import quality
from adheed.errors import AdheedError, ConflictError, ForbiddenError, NotFoundError
from adheed.pipeline import scoring
from adheed.pipeline.live import Emit, LiveSession
from adheed.pipeline.session import Session
from adheed.pipeline.slots import Slots
from adheed.stages.stages import Stages
from adheed.store import base
from adheed.store.base import Delete, Expect, Key, Step
from adheed.studies import chunks, records, verdict_log, webhooks
from adheed.studies.catalog import Catalog
from adheed.studies.lease import Lease, LeaseLostError, LeaseRecord
from adheed.studies.models import Ending
from adheed.studies.recorder import Recorder
from adheed.studies.records import LEASES, ExposureRecord, Records, SessionRecord, SessionRef
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

# A session with no connection for this long is ended as abandoned.
GRACE_SECONDS = 300
_HANDOVER_SECONDS = 5


class Fieldwork:
    def __init__(self, data: Records, catalog: Catalog, stages: Stages, slots: Slots, profile: Profile) -> None:
        self._data, self._catalog, self._profile = data, catalog, profile
        self.stages, self.slots = stages, slots
        self._here: dict[SessionRef, tuple[Recorder, asyncio.Event]] = {}
        self._ending: WeakValueDictionary[SessionRef, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def unstored(self, source: str, facts: DeviceFacts, emit: Emit) -> AsyncIterator[LiveSession]:
        """A stream that belongs to no study. Its verdicts go to the caller, and nothing is kept."""
        with self.slots.take(source):
            session = Session(self.stages, Timeline(facts, self._profile))
            async with aclosing(LiveSession(session, emit, self.slots.governor)) as live:
                yield live

    @asynccontextmanager
    async def connect(
        self, ref: SessionRef, source: str, facts: DeviceFacts, emit: Emit | None = None
    ) -> AsyncIterator[LiveSession]:
        """Goes on where the session's last connection left off."""
        study = await self._catalog.load(ref.parent)
        await self.hand_over(ref)
        with self.slots.take(source, ref.session):
            lease = await self.lease_for_frames(ref)
            past = await chunks.load(self._data.store, ref, self._catalog.profile_of(study))
            if facts != DeviceFacts():
                past.timeline.set_facts(facts)
            entry = self._here[ref] = (
                Recorder(self.stages, self.slots.governor, past, lease, {ad.id for ad in study.ads}, emit),
                asyncio.Event(),
            )
            try:
                async with aclosing(entry[0]) as recorder:
                    yield recorder
            finally:
                if self._here.get(ref) is entry:
                    del self._here[ref]
                entry[1].set()

    async def lease_for_frames(self, ref: SessionRef) -> Lease:
        """The one way to a stored session's frames, and so the one place where consent is checked."""

        async def attempt() -> Lease | None:
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.ending:
                raise ConflictError("the session has ended", "session_ended")
            if not session.consent:
                raise ForbiddenError("no frame is analysed before the participant consents", "no_consent")
            lease = Lease(self._data.store, ref)
            return lease if await lease.take(unchanged) else None

        return await records.retried(attempt)

    async def hand_over(self, ref: SessionRef, reason: AdheedError | None = None) -> None:
        """Lets a connection in this process store its last moments. One elsewhere finds its lease gone."""
        if entry := self._here.get(ref):
            entry[0].stop(reason or LeaseLostError())
            with suppress(TimeoutError):
                await asyncio.wait_for(entry[1].wait(), _HANDOVER_SECONDS)

    async def end(self, ref: SessionRef, ending: Ending, *only_if: Expect) -> SessionRecord:
        """Scores the session for the last time. Ending it again changes nothing, unless consent is taken back."""
        study = await self._catalog.load(ref.parent)
        await self.hand_over(ref, ConflictError("the session has ended", "session_ended"))

        async def attempt() -> SessionRecord | None:
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.ending and (ending is not Ending.DECLINED or session.ending is ending):
                return session
            if ending is Ending.COMPLETED and not session.consent:
                raise ConflictError("a session without consent cannot be completed", "no_consent")
            lease = Lease(self._data.store, ref)
            if not await lease.take(unchanged, *only_if):
                return session if only_if else None
            session.ending, session.ended_at = ending, records.now()
            if ending is Ending.DECLINED:  # Consent that is taken back takes its measurements with it.
                steps = records.measured(ref, session)
                session.exposures, session.quality = [], None
            else:
                steps = await self._scored(ref, session, self._catalog.profile_of(study))
            steps += [webhooks.announce(ref)] if study.webhook_url else []
            if not await lease.end(unchanged, records.put(ref.key, session), *steps):
                return session if only_if else None
            metrics.SESSIONS_ENDED.labels(ending).inc()
            if ending is Ending.DECLINED and session.consent:
                await self._data.store.scrub()
            return session

        async with self._ending.setdefault(ref, asyncio.Lock()):  # Two at once would keep taking each other's lease.
            return await records.retried(attempt)

    async def rescore(self, ref: SessionRef, profile: Profile) -> bool:
        """False for a session that has no exposures, or is erased meanwhile."""
        with suppress(NotFoundError):
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.exposures:
                steps = await self._scored(ref, session, profile, all_signals=True)
                return await self._data.store.commit(unchanged, records.put(ref.key, session), *steps) is not None
        return False

    async def end_lapsed(self) -> None:
        async for row, raw in base.rows(self._data.store, LEASES):
            lease, lapsed = LeaseRecord.model_validate_json(raw), Expect(Key(LEASES, row), raw)
            if lease.written_at < time.time() - GRACE_SECONDS and lease.ref not in self._here:
                with suppress(NotFoundError):
                    await self.end(lease.ref, Ending.ABANDONED, lapsed)
                await self._data.store.commit(lapsed, Delete(lapsed.key))

    async def _scored(
        self, ref: SessionRef, session: SessionRecord, profile: Profile, all_signals: bool = False
    ) -> list[Step]:
        """Fills in the session's results, and gives the steps that store its exposures and final verdicts."""
        timeline = (await chunks.load(self._data.store, ref, profile)).timeline
        summaries = await scoring.exposures(timeline, self.stages.signals, all_signals)
        session.exposures = [(summary.ad, summary.number) for summary in summaries]
        session.quality = quality.worst([summary.quality.grade for summary in summaries]) if summaries else None
        session.passed_camera_check = any(
            e.kind in (EventKind.TARGET_SHOWN, EventKind.PLAYING) for e in timeline.events
        )
        verdicts = [verdict for summary in summaries for verdict in summary.verdicts()]
        for verdict in verdicts:
            metrics.VERDICTS.labels(verdict.state).inc()
        person = self._data.digest("pairing", ref.tenant, session.participant).hex()[:16]
        stored = [
            ExposureRecord(**dict(summary), session=ref.session, person=person, segments=session.segments)
            for summary in summaries
        ]
        return [
            *(records.put(ref.exposure(one.ad, one.number), one) for one in stored),
            *verdict_log.append(ref, verdicts),
        ]
