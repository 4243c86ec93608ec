"""The live sessions of this worker: letting them in, handing them over to another, and draining."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import structlog

from adheed import metrics
from adheed.errors import (
    AdheedError,
    ConflictError,
    DrainingError,
    ForbiddenError,
    InputError,
    NotFoundError,
    SessionEndedError,
)
from adheed.pipeline.live import Emit, LiveSession
from adheed.pipeline.session import Session
from adheed.pipeline.slots import Slots
from adheed.stages.stages import Stages
from adheed.studies import records
from adheed.studies.catalog import Catalog, ad_of, estimator_of
from adheed.studies.errands import Errands
from adheed.studies.lease import Lease, LeaseLostError, LeaseRecord
from adheed.studies.models import NewEvent
from adheed.studies.recorder import FLUSH_SECONDS, Recorder
from adheed.studies.records import Records, SessionRecord, SessionRef
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

TAKEN, ENDED, ERASED = "taken", "ended", "erased"
_NOT_WEBRTC = b"not webrtc"
_HANDOVER_SECONDS = 5
_LAST_WRITES_SECONDS = 10


def _reason(why: str) -> AdheedError:
    if why == ENDED:
        return SessionEndedError()
    return NotFoundError("the session was erased", "session_not_found") if why == ERASED else LeaseLostError()


class Connections:
    def __init__(
        self, data: Records, catalog: Catalog, stages: Stages, slots: Slots, errands: Errands, profile: Profile
    ) -> None:
        self._data, self._catalog, self._errands, self._profile = data, catalog, errands, profile
        self.stages, self.slots = stages, slots
        self._here: dict[SessionRef, tuple[Recorder, asyncio.Event]] = {}
        self._live: set[LiveSession] = set()

    def has(self, ref: SessionRef) -> bool:
        return ref in self._here

    @asynccontextmanager
    async def unstored(self, source: str, facts: DeviceFacts, emit: Emit) -> AsyncIterator[LiveSession]:
        """A stream that belongs to no study. Its verdicts go to the caller, and nothing is kept."""
        with self.slots.take(source):
            live = LiveSession(Session(self.stages, Timeline(facts, self._profile)), emit, self.slots.governor, source)
            async with self._running(live):
                yield live

    @asynccontextmanager
    async def stored(
        self, ref: SessionRef, source: str, facts: DeviceFacts, emit: Emit | None = None
    ) -> AsyncIterator[LiveSession]:
        """Goes on where the session's last connection left off."""
        study, name = await self._catalog.load(ref.parent), _name(ref)
        # A server that is stopping must not cut the connection that it then refuses to replace.
        resuming = not self.slots.draining and await self.hand_over(ref, TAKEN)
        if not resuming:
            await self.stages.check_face()
        with self.slots.take(source, ref.session, resuming):
            lease = await self.lease_for_frames(ref, connected=True)
            past = await self._catalog.past(ref, study)
            if facts != DeviceFacts():
                past.timeline.set_facts(facts)
            ads = {ad.id for ad in study.ads}
            recorder = Recorder(self.stages, self.slots.governor, source, past, lease, ads, emit, estimator_of(study))
            entry = self._here[ref] = recorder, asyncio.Event()
            self._errands.offer(name, lambda why: self._let_go(entry, why))
            self._errands.offer(_events_name(ref), lambda question: _add_event(recorder, question))
            try:
                async with self._running(recorder):
                    yield recorder
            finally:
                if self._here.get(ref) is entry:
                    del self._here[ref]
                    self._errands.withdraw(name)
                    self._errands.withdraw(_events_name(ref))
                entry[1].set()

    async def lease_for_frames(self, ref: SessionRef, connected: bool = False) -> Lease:
        """The one way to a stored session's frames, and so the one place where consent is checked."""

        async def attempt() -> Lease | None:
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.ending:
                raise SessionEndedError
            if not session.consent:
                raise ForbiddenError("no frame is analysed before the participant consents", "no_consent")
            lease = Lease(self._data.store, ref, connected)
            return lease if await lease.take(unchanged) else None

        return await records.retried(attempt)

    async def hand_over(self, ref: SessionRef, why: str) -> bool:
        """Lets the session's connection, on any worker, store its last moments. Gives whether it ever had one."""
        if entry := self._here.get(ref):
            await self._let_go(entry, why)
            return True
        (raw,) = await self._data.store.get([ref.lease])
        lease = LeaseRecord.model_validate_json(raw) if raw else None
        # A viewer does not wait for an owner that seems dead. An ending does: it may only have lost the store.
        if lease and lease.connected and (why != TAKEN or lease.written_at > time.time() - FLUSH_SECONDS - 0.2):
            await self._errands.ask(_name(ref), why)
        return bool(lease and lease.writes)

    async def add_event(self, ref: SessionRef, event: NewEvent) -> None:
        """Passes an event that came by REST to the session's WebRTC connection, on any worker."""
        question = json.dumps([time.time() - event.seconds_ago, event.model_dump()])
        session, _ = await self._data.read(ref.key, SessionRecord, "session")
        if session.ending:
            raise SessionEndedError
        if event.kind is EventKind.PLAYING:
            ad_of(await self._catalog.load(ref.parent), event.ad)
        if entry := self._here.get(ref):
            answer: bytes | None = await _add_event(entry[0], question)
        else:
            answer = await self._errands.ask(_events_name(ref), question)
        if answer is None or answer == _NOT_WEBRTC:
            raise ConflictError("the session has no WHIP connection; connect its camera first", "not_connected")
        if answer:
            raise InputError(answer.decode())

    async def drain(self, seconds: float, hurried: asyncio.Event) -> None:
        """Admits nobody. A browser is sent elsewhere as soon as it is between ads; all others, when time is up."""
        self.slots.draining, deadline = True, time.monotonic() + seconds
        while self.slots.active and time.monotonic() < deadline and not hurried.is_set():
            for live in self._live:
                if live.source == "webrtc" and isinstance(live, Recorder) and live.between_ads:
                    live.stop(DrainingError())
            await asyncio.sleep(0.1)
        deadline = time.monotonic() + _LAST_WRITES_SECONDS
        while self._live and time.monotonic() < deadline:
            for live in self._live:
                live.stop(DrainingError())
            await asyncio.sleep(0.02)
        for live in self._live:
            if isinstance(live, Recorder):
                live.give_up()

    async def _let_go(self, entry: tuple[Recorder, asyncio.Event], why: str) -> bytes:
        entry[0].stop(_reason(why))
        with suppress(TimeoutError):
            await asyncio.wait_for(entry[1].wait(), _HANDOVER_SECONDS)
        return b""

    @asynccontextmanager
    async def _running(self, live: LiveSession) -> AsyncIterator[None]:
        self._live.add(live)
        try:
            async with aclosing(live):
                yield
        except Exception as error:
            live.cause = live.cause if isinstance(error, AdheedError) else "error"
            raise
        finally:
            self._live.remove(live)
            if live.stopped.done():
                live.cause = "draining" if isinstance(live.stopped.result(), DrainingError) else "server"
            metrics.CONNECTIONS_ENDED.labels(live.source, live.cause).inc()
            structlog.get_logger().info("connection ended", source=live.source, cause=live.cause)


def _name(ref: SessionRef) -> str:
    return "/".join(("session", *ref))


def _events_name(ref: SessionRef) -> str:
    return "/".join(("events", *ref))


async def _add_event(live: LiveSession, question: str) -> bytes:
    """Gives what was wrong with it, or nothing."""
    happened_at, fields = json.loads(question)
    sent = NewEvent.model_validate(fields)
    if not live.now:
        return _NOT_WEBRTC
    at = live.now() - max(time.time() - happened_at, 0)
    try:
        live.add_event(
            PlayerEvent(at, sent.kind, sent.ad, sent.ad_seconds, sent.label, sent.duration_seconds), sent.number
        )
    except InputError as error:
        return str(error).encode()
    return b""
