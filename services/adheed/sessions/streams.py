"""Which session a WebRTC or gRPC stream may feed, and what its end means."""

from __future__ import annotations

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from adheed.errors import InputError
from adheed.ingest.webrtc import OpenSession
from adheed.pipeline.live import LiveSession
from adheed.pipeline.sink import Emit
from adheed.schema.sessions import Ending
from adheed.sessions.connections import Connections
from adheed.sessions.finalize import Finalizer
from adheed.sessions.visits import Browser, Visits
from adheed.storage.records import Records, SessionRef
from adheed.studies.access import KEY_PREFIX, Access, Purpose
from adheed.studies.catalog import Catalog, ad_of
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Timeline


class Streams:
    def __init__(
        self,
        data: Records,
        access: Access,
        catalog: Catalog,
        visits: Visits,
        connections: Connections,
        finalizer: Finalizer,
    ) -> None:
        self._data = data
        self._access = access
        self._catalog = catalog
        self._visits = visits
        self._connections = connections
        self._finalizer = finalizer

    async def over_webrtc(self, browser: Browser, facts: DeviceFacts, ad: str | None = None) -> tuple[str, OpenSession]:
        """The tenant, and the session that this key or token may stream to."""
        unstored = partial(self._connections.unstored, "webrtc", facts)
        if browser.token.startswith(KEY_PREFIX) or not browser.token:
            caller = await self._access.caller(browser.token)
            caller.must_be_platform()
            return caller.tenant, unstored
        token = self._access.verify(browser.token, Purpose.VISIT, Purpose.TRY)
        if token.purpose is Purpose.TRY:
            return token.tenant, unstored
        ref = await self._visits.session_of(browser)
        if ad:
            ad_of(await self._catalog.load(ref.parent), ad)
        return token.tenant, partial(self._connections.stored, ref, "webrtc", facts)

    def over_grpc(self, joined: SessionRef | None, emit: Emit) -> AbstractAsyncContextManager[LiveSession]:
        if joined:
            return self._connections.stored(joined, "grpc", DeviceFacts(), emit)
        return self._connections.unstored("grpc", DeviceFacts(), emit)

    async def complete(self, ref: SessionRef, timeline: Timeline) -> list[Verdict]:
        """For a gRPC sender that has closed its side. Gives the final verdicts."""
        if await asyncio.to_thread(_has_frames_but_no_ad, timeline):
            raise InputError(
                "no ad played, so no second counts; join again and send its `playing` event, "
                "with ad_seconds within the ad"
            )
        await self._finalizer.end(ref, Ending.COMPLETED)
        _, exposures = await self._data.session_with_exposures(ref)
        return [verdict for exposure in exposures for verdict in exposure.verdicts()]


def _has_frames_but_no_ad(timeline: Timeline) -> bool:
    if any(event.kind is EventKind.LABEL for event in timeline.events):  # A labelling session needs no ad.
        return False
    return bool(len(timeline.log.rows)) and not any(second.exposure for second in timeline.ad_seconds())
