"""The live sessions of this worker: letting them in, handing them over to another, and draining."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import NamedTuple

import structlog

from adheed import metrics
from adheed.errors import (
    AdheedError,
    DrainingError,
    ForbiddenError,
    NotFoundError,
    SessionEndedError,
)
from adheed.pipeline.live import LiveSession
from adheed.pipeline.pipeline import Pipeline
from adheed.pipeline.sink import Emit, Relay
from adheed.pipeline.slots import Slots
from adheed.schema.sessions import Ending, NewEvent
from adheed.sessions import rest_events
from adheed.sessions.recorder import FLUSH_SECONDS, Recorder
from adheed.stages.stages import Stages
from adheed.storage import base, records
from adheed.storage.lease import Lease, LeaseLostError, LeaseRecord
from adheed.storage.records import Records, SessionRef
from adheed.storage.rows import SessionRecord
from adheed.storage.worker_rpc import WorkerRpc
from adheed.studies.catalog import Catalog, ad_of, estimator_of
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

TAKEN = "taken"
ENDED = "ended"
ERASED = "erased"
_HANDOVER_SECONDS = 5
_LAST_WRITES_SECONDS = 10


def _reason(why: str) -> AdheedError:
    if why == ENDED:
        return SessionEndedError()
    if why == ERASED:
        return NotFoundError("the session was erased", "session_not_found")
    return LeaseLostError()


class _Connected(NamedTuple):
    """A study's session that has its connection on this worker."""

    live: LiveSession
    gone: asyncio.Event  # set once its last moments are stored


class Connections:
    def __init__(
        self, data: Records, catalog: Catalog, stages: Stages, slots: Slots, rpc: WorkerRpc, profile: Profile
    ) -> None:
        self.stages = stages
        self.slots = slots
        self._data = data
        self._catalog = catalog
        self._rpc = rpc
        self._profile = profile
        self._here: dict[SessionRef, _Connected] = {}
        self._live: dict[LiveSession, Recorder | None] = {}

    def has(self, ref: SessionRef) -> bool:
        return ref in self._here

    @asynccontextmanager
    async def unstored(self, source: str, facts: DeviceFacts, emit: Emit) -> AsyncIterator[LiveSession]:
        """A stream that belongs to no study. Its verdicts go to the caller, and nothing is kept."""
        with self.slots.take(source):
            pipeline = Pipeline(self.stages, Timeline(facts, self._profile))
            live = LiveSession(pipeline, Relay(emit), self.slots.governor, source)
            async with self._running(live):
                yield live

    @asynccontextmanager
    async def stored(
        self, ref: SessionRef, source: str, facts: DeviceFacts, emit: Emit | None = None
    ) -> AsyncIterator[LiveSession]:
        """Goes on where the session's last connection left off."""
        study = await self._catalog.load(ref.parent)
        # A server that is stopping must not cut the connection that it then refuses to replace.
        resuming = not self.slots.draining and await self.hand_over(ref, TAKEN)
        if not resuming:
            await self.stages.check_face()
        with self.slots.take(source, ref.session, resuming):
            lease = await self.lease_for_frames(ref, connected=True)
            past = await self._catalog.past(ref, study)
            if facts != DeviceFacts():
                past.timeline.set_facts(facts)
            recorder = Recorder(past, lease, {ad.id for ad in study.ads}, emit, estimator_of(study))
            live = LiveSession(
                Pipeline(self.stages, past.timeline), recorder, self.slots.governor, source, recorder.grid
            )
            connected = self._here[ref] = _Connected(live, asyncio.Event())
            self._rpc.offer(_name(ref), partial(_let_go, connected))
            rest_events.offer(self._rpc, ref, live)
            try:
                async with self._running(live, recorder):
                    yield live
            finally:
                if self._here.get(ref) is connected:
                    del self._here[ref]
                    self._rpc.withdraw(_name(ref))
                    rest_events.withdraw(self._rpc, ref)
                connected.gone.set()

    async def lease_for_frames(self, ref: SessionRef, connected: bool = False, if_ended: str = "") -> Lease:
        """The one way to a stored session's frames, and so the one place where consent is checked."""

        async def attempt() -> Lease | None:
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.ending:
                raise SessionEndedError(if_ended if session.ending is Ending.COMPLETED else "")
            if not session.consent:
                raise ForbiddenError("no frame is analysed before the participant consents", "no_consent")
            lease = Lease(self._data.store, ref, connected)
            return lease if await lease.take(unchanged) else None

        return await records.retried(attempt)

    async def hand_over(self, ref: SessionRef, why: str) -> bool:
        """Lets the session's connection, on any worker, store its last moments. Gives whether it ever had one."""
        if connected := self._here.get(ref):
            await _let_go(connected, why)
            return True
        raw = await base.value(self._data.store, ref.lease)
        if not raw:
            return False
        lease = LeaseRecord.model_validate_json(raw)
        seems_alive = lease.written_at > time.time() - FLUSH_SECONDS - 0.2
        # A viewer does not wait for an owner that seems dead. An ending does: it may only have lost the store.
        if lease.connected and (seems_alive or why != TAKEN):
            await self._rpc.ask(_name(ref), why)
        return bool(lease.writes)

    async def add_event(self, ref: SessionRef, event: NewEvent) -> None:
        """For an event that came by REST."""
        arrived_at = time.time()
        session, _ = await self._data.read(ref.key, SessionRecord, "session")
        if session.ending:
            raise SessionEndedError
        if event.kind is EventKind.PLAYING:
            ad_of(await self._catalog.load(ref.parent), event.ad)
        await rest_events.send(self._rpc, ref, event, arrived_at)

    async def drain(self, seconds: float, hurried: asyncio.Event) -> None:
        """Admits nobody. A browser is sent elsewhere as soon as it is between ads; all others, when time is up."""
        self.slots.draining = True
        deadline = time.monotonic() + seconds
        while self.slots.active and time.monotonic() < deadline and not hurried.is_set():
            for live, _ in self._here.values():
                if live.source == "webrtc" and live.between_ads:
                    live.stop(DrainingError())
            await asyncio.sleep(0.1)
        deadline = time.monotonic() + _LAST_WRITES_SECONDS
        while self._live and time.monotonic() < deadline:
            for live in self._live:
                live.stop(DrainingError())
            await asyncio.sleep(0.02)
        for recorder in filter(None, self._live.values()):
            recorder.give_up()

    @asynccontextmanager
    async def _running(self, live: LiveSession, recorder: Recorder | None = None) -> AsyncIterator[None]:
        self._live[live] = recorder
        try:
            async with recorder.writing(live.stop) if recorder else nullcontext(), aclosing(live):
                yield
        except Exception as error:
            if not isinstance(error, AdheedError):
                live.cause = "error"
            raise
        finally:
            del self._live[live]
            if live.stopped.done():
                live.cause = "draining" if isinstance(live.stopped.result(), DrainingError) else "server"
            metrics.CONNECTIONS_ENDED.labels(live.source, live.cause).inc()
            structlog.get_logger().info("connection ended", source=live.source, cause=live.cause)


async def _let_go(connected: _Connected, why: str) -> bytes:
    connected.live.stop(_reason(why))
    with suppress(TimeoutError):
        await asyncio.wait_for(connected.gone.wait(), _HANDOVER_SECONDS)
    return b""


def _name(ref: SessionRef) -> str:
    return "/".join(("session", *ref))
