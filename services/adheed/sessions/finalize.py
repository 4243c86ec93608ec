"""How sessions end: the final pass, and scoring again."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from weakref import WeakValueDictionary

from adheed import metrics
from adheed.analytics import quality
from adheed.errors import ConflictError, NotFoundError, StoreUnavailableError
from adheed.measurements import Status
from adheed.pipeline import scoring
from adheed.schema.sessions import Ending
from adheed.schema.studies import Study
from adheed.sessions.connections import ENDED, Connections
from adheed.storage import base, chunks, records, verdict_log
from adheed.storage.base import Delete, Expect, Key, Step
from adheed.storage.journal import Entry, Journal
from adheed.storage.lease import Lease, LeaseRecord
from adheed.storage.records import LEASES, Records, SessionRef
from adheed.storage.rows import ExposureRecord, SessionRecord
from adheed.studies import webhooks
from adheed.studies.catalog import Catalog, estimator_of
from adheed.verdicts.timeline import Timeline

_NO_AD = "video arrived, but no ad played, so there are no verdicts; send a `playing` event, or give WHIP ?ad="
_RETURN_SECONDS = 60  # as long as the browser SDK keeps trying


class Finalizer:
    def __init__(
        self, data: Records, catalog: Catalog, connections: Connections, journal: Journal, grace_seconds: float
    ) -> None:
        """A session with no connection for `grace_seconds` is ended as abandoned."""
        self._data = data
        self._catalog = catalog
        self._connections = connections
        self._journal = journal
        self.stages = connections.stages
        self.grace_seconds = grace_seconds
        self._back_at = time.monotonic()
        self._ending: WeakValueDictionary[SessionRef, asyncio.Lock] = WeakValueDictionary()

    async def end(self, ref: SessionRef, ending: Ending, *only_if: Expect) -> SessionRecord:
        """Scores the session for the last time. Ending it again changes nothing, unless consent is taken back."""
        study = await self._catalog.load(ref.parent)
        if not only_if:  # Otherwise its lease has lapsed, and a connection could only be that of a viewer who is back.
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
            session.ending = ending
            session.ended_at = records.now()
            if ending is Ending.DECLINED:  # Consent that is taken back takes its measurements with it.
                await self._journal.note(Entry.DECLINED, ref.session)
                steps = records.measured(ref, session)
                session.exposures = []
                session.quality = None
            else:
                steps = await self._scored(ref, session, study, again=False)
            steps += [webhooks.announce(ref)] if study.webhook_url else []
            if not await lease.end(unchanged, records.put(ref.key, session), *steps):
                return session if only_if else None
            metrics.SESSIONS_ENDED.labels(ending).inc()
            if ending is Ending.DECLINED:
                if session.consent:
                    await self._data.store.scrub()
                await self._journal.finish(Entry.DECLINED, ref.session)
            return session

        async with self._ending.setdefault(ref, asyncio.Lock()):  # Two at once would keep taking each other's lease.
            return await records.retried(attempt)

    async def rescore(self, ref: SessionRef, study: Study) -> bool:
        """False for a session that has no exposures, or is erased meanwhile."""
        with suppress(NotFoundError):
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            # One with no exposures may have had all of its seconds past an ad's end, by a length that is now mended.
            if session.exposures or (session.passed_camera_check and session.ending is not Ending.DECLINED):
                steps = await self._scored(ref, session, study, again=True)
                stored = await self._data.store.commit(unchanged, records.put(ref.key, session), *steps)
                return stored is not None and bool(session.exposures)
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
            lease = LeaseRecord.model_validate_json(raw)
            lapsed = Expect(Key(LEASES, row), raw)
            if lease.written_at < time.time() - self.grace_seconds and not self._connections.has(lease.ref):
                with suppress(NotFoundError):
                    await self.end(lease.ref, Ending.ABANDONED, lapsed)
                await self._data.store.commit(lapsed, Delete(lapsed.key))

    async def _scored(self, ref: SessionRef, session: SessionRecord, study: Study, again: bool) -> list[Step]:
        """Fills in the session's results, and gives the steps that store its exposures and final verdicts."""
        store = self._data.store
        timeline = (await self._catalog.past(ref, study)).timeline
        summaries = await scoring.exposures(timeline, self.stages.signals, all_signals=again)
        if estimator := estimator_of(study):
            summaries = await asyncio.to_thread(estimator.with_probabilities, summaries, timeline)
        steps: list[Step] = [Delete(ref.exposure(*one)) for one in session.exposures]
        session.exposures = [(summary.ad, summary.number) for summary in summaries]
        session.quality = quality.worst([summary.quality.grade for summary in summaries]) if summaries else None
        session.passed_camera_check = await chunks.passed_camera_check(store, ref)
        has_video = (timeline.log.rows["status"] != Status.NO_FRAME).any()
        session.warnings = _wrong_lengths(timeline)
        if has_video and not summaries and session.ending is Ending.COMPLETED:
            session.warnings.append(_NO_AD)

        for summary in summaries:
            exposure = ExposureRecord(
                **dict(summary),
                session=ref.session,
                person=self._data.pairing(ref.tenant, session.participant),
                consented_at=session.consent.given_at.timestamp() if session.consent else None,
                segments=session.segments,
            )
            steps.append(records.put(ref.exposure(summary.ad, summary.number), exposure))
        verdicts = [verdict for summary in summaries for verdict in summary.verdicts()]
        if again:
            return steps + await verdict_log.replace_final(store, ref, verdicts)
        for verdict in verdicts:
            metrics.count(verdict)
        return steps + verdict_log.append(ref, verdicts)


def _wrong_lengths(timeline: Timeline) -> list[str]:
    """If the study's length is too long, every viewer seems to leave early."""
    return [
        f"the player says that the ad {ad} lasts {seconds:.1f} s, but the study says {timeline.durations[ad]:g} s"
        for ad, seconds in timeline.reported_durations().items()
        if abs(seconds - timeline.durations.get(ad, seconds)) > 1
    ]
