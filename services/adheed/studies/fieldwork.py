"""How sessions end: the final pass, and scoring again."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from weakref import WeakValueDictionary

from adheed import metrics
from adheed.analytics import quality
from adheed.errors import ConflictError, NotFoundError, StoreUnavailableError
from adheed.pipeline import scoring
from adheed.store import base
from adheed.store.base import Delete, Expect, Key, Step
from adheed.studies import chunks, records, verdict_log, webhooks
from adheed.studies.catalog import Catalog, estimator_of
from adheed.studies.connections import ENDED, Connections
from adheed.studies.journal import Entry, Journal
from adheed.studies.lease import Lease, LeaseRecord
from adheed.studies.models import Ending, Study
from adheed.studies.records import LEASES, ExposureRecord, Records, SessionRecord, SessionRef
from adheed.verdicts.ad_clock import EventKind

_RETURN_SECONDS = 60  # as long as the browser SDK keeps trying


class Fieldwork:
    def __init__(
        self, data: Records, catalog: Catalog, connections: Connections, journal: Journal, grace_seconds: float
    ) -> None:
        """A session with no connection for `grace_seconds` is ended as abandoned."""
        self._data, self._catalog, self._connections, self._journal = data, catalog, connections, journal
        self.stages, self.grace_seconds = connections.stages, grace_seconds
        self._back_at = time.monotonic()
        self._ending: WeakValueDictionary[SessionRef, asyncio.Lock] = WeakValueDictionary()

    async def end(self, ref: SessionRef, ending: Ending, *only_if: Expect) -> SessionRecord:
        """Scores the session for the last time. Ending it again changes nothing, unless consent is taken back."""
        study = await self._catalog.load(ref.parent)
        await self._connections.hand_over(ref, ENDED)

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
                await self._journal.note(Entry.DECLINED, ref.session)
                steps = records.measured(ref, session)
                session.exposures, session.quality = [], None
            else:
                steps = await self._scored(ref, session, study)
            steps += [webhooks.announce(ref)] if study.webhook_url else []
            if not await lease.end(unchanged, records.put(ref.key, session), *steps):
                return session if only_if else None
            metrics.SESSIONS_ENDED.labels(ending).inc()
            if ending is Ending.DECLINED and session.consent:
                await self._data.store.scrub()
            return session

        async with self._ending.setdefault(ref, asyncio.Lock()):  # Two at once would keep taking each other's lease.
            return await records.retried(attempt)

    async def rescore(self, ref: SessionRef, study: Study) -> bool:
        """False for a session that has no exposures, or is erased meanwhile."""
        with suppress(NotFoundError):
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.exposures:
                steps = await self._scored(ref, session, study, all_signals=True)
                return await self._data.store.commit(unchanged, records.put(ref.key, session), *steps) is not None
        return False

    async def end_lapsed(self) -> None:
        """While the store or this server was away no lease could be renewed, so their owners get time to come back."""
        try:
            await self._data.check()
        except StoreUnavailableError:
            self._back_at = time.monotonic()
            raise
        if time.monotonic() < self._back_at + min(self.grace_seconds, _RETURN_SECONDS):
            return
        async for row, raw in base.rows(self._data.store, LEASES):
            lease, lapsed = LeaseRecord.model_validate_json(raw), Expect(Key(LEASES, row), raw)
            if lease.written_at < time.time() - self.grace_seconds and not self._connections.has(lease.ref):
                with suppress(NotFoundError):
                    await self.end(lease.ref, Ending.ABANDONED, lapsed)
                await self._data.store.commit(lapsed, Delete(lapsed.key))

    async def _scored(
        self, ref: SessionRef, session: SessionRecord, study: Study, all_signals: bool = False
    ) -> list[Step]:
        """Fills in the session's results, and gives the steps that store its exposures and final verdicts."""
        timeline = (await chunks.load(self._data.store, ref, self._catalog.profile_of(study))).timeline
        summaries = await scoring.exposures(timeline, self.stages.signals, all_signals)
        if estimator := estimator_of(study):
            summaries = await asyncio.to_thread(estimator.beside, summaries, timeline)
        session.exposures = [(summary.ad, summary.number) for summary in summaries]
        session.quality = quality.worst([summary.quality.grade for summary in summaries]) if summaries else None
        session.passed_camera_check = any(
            e.kind in (EventKind.TARGET_SHOWN, EventKind.PLAYING) for e in timeline.events
        )
        verdicts = [verdict for summary in summaries for verdict in summary.verdicts()]
        for verdict in verdicts:
            metrics.count(verdict)
        person = self._data.pairing(ref.tenant, session.participant)
        stored = [
            ExposureRecord(**dict(summary), session=ref.session, person=person, segments=session.segments)
            for summary in summaries
        ]
        return [
            *(records.put(ref.exposure(one.ad, one.number), one) for one in stored),
            *verdict_log.append(ref, verdicts),
        ]
