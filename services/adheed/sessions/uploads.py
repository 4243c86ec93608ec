"""A recording that a platform made itself, as an exposure of one of its sessions."""

from __future__ import annotations

import asyncio
import dataclasses
import tempfile
from collections.abc import AsyncIterator

import numpy as np

from adheed.errors import ConflictError, InputError, StageUnavailableError
from adheed.ingest.receiving import receive
from adheed.ingest.recording import Recording, in_runs
from adheed.measurements import FIELDS, MAX_SESSION_SECONDS, TICKS_PER_SECOND, Status
from adheed.pipeline.pipeline import Pipeline
from adheed.schema.sessions import Ending, Uploaded
from adheed.schema.studies import Ad
from adheed.sessions.connections import TAKEN, Connections
from adheed.sessions.finalize import Finalizer
from adheed.signals.signal import CONTEXT_SECONDS
from adheed.storage import chunks, replies
from adheed.storage.lease import Lease
from adheed.storage.records import Records
from adheed.storage.rows import SessionRecord
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog, ad_of
from adheed.verdicts.ad_clock import RECORDING_RAN_OUT, EventKind, PlayerEvent, whole_seconds
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import Timeline

_ENDED_HINT = "; a recording ends its session unless it has more=true"


class Uploads:
    def __init__(self, data: Records, catalog: Catalog, connections: Connections, finalizer: Finalizer) -> None:
        self._data = data
        self._catalog = catalog
        self._connections = connections
        self._finalizer = finalizer

    async def add(
        self,
        caller: Caller,
        study_id: str,
        session_id: str,
        content: AsyncIterator[bytes],
        *,
        ad_id: str,
        ad_starts_seconds: float,
        facts: DeviceFacts,
        more: bool,
        key: str | None,
    ) -> Uploaded:
        """The file has no name on disk at any time, so it is gone with this request, even after a crash."""
        caller.must_be_platform()
        ref = caller.study(study_id).session(session_id)
        study = await self._catalog.load(ref.parent)
        ad = ad_of(study, ad_id)
        request = repr((ad_id, ad_starts_seconds, facts))
        upload = " ".join(self._data.digest("upload", part).hex() for part in (key, request)) if key else None
        warnings: list[str] = []
        earlier = (await self._catalog.past(ref, study)).uploads
        if upload not in earlier:
            if upload and upload.split()[0] in {one.split()[0] for one in earlier}:
                raise ConflictError("this Idempotency-Key was used for another recording", "idempotency_key_reused")
            await self._connections.hand_over(ref, TAKEN)
            with self._connections.slots.take("upload", session_id), tempfile.TemporaryFile() as file:
                lease = await self._connections.lease_for_frames(ref, if_ended=_ENDED_HINT)
                try:
                    past = await self._catalog.past(ref, study)
                    await receive(content, file, lease.keep)
                    recording = await asyncio.to_thread(Recording, file)
                    facts = dataclasses.replace(facts, device=facts.device or recording.device)
                    header = await self._measure(recording, past.timeline, lease, facts)
                    header.events = _playing(header, ad, ad_starts_seconds, recording.warnings)
                except InputError as error:
                    raise type(error)(f"the recording cannot be used: {error}") from error
                if upload not in past.uploads:
                    header.upload = upload
                    warnings = recording.warnings
                    await lease.write(chunks.append(ref, header, past.timeline.log.rows))
        if more:
            session, _ = await self._data.read(ref.key, SessionRecord, "session")
        else:
            session = await self._finalizer.end(ref, Ending.COMPLETED)
        return Uploaded(warnings=warnings, session=replies.session(session))

    async def _measure(
        self, recording: Recording, timeline: Timeline, lease: Lease, facts: DeviceFacts
    ) -> chunks.Header:
        """Onto the end of the session, after a gap, so that no episode runs from one recording into the next."""
        start = len(timeline.log.rows)
        if start:
            start += CONTEXT_SECONDS * TICKS_PER_SECOND
        if start / TICKS_PER_SECOND + recording.seconds >= MAX_SESSION_SECONDS - 1:
            raise InputError(f"a session can have at most {MAX_SESSION_SECONDS // 3600} hours in all")
        timeline.set_facts(facts)
        session = Pipeline(self._connections.stages, timeline)
        runs = in_runs(recording.pictures())
        ticks: list[int] = []
        while run := await asyncio.to_thread(next, runs, None):
            for tick, picture in run:
                self._connections.slots.governor.note_tick()
                ticks.append(start + tick)
                await session.see(ticks[-1], picture)
            await lease.keep()
        if np.any(timeline.log.rows["status"][ticks] == Status.STAGE_FAILED):
            raise StageUnavailableError("the face stage failed, so nothing was stored; send the recording again")
        return chunks.Header(ticks=ticks, fields=list(FIELDS), facts=timeline.facts)


def _playing(header: chunks.Header, ad: Ad, ad_starts_seconds: float, warnings: list[str]) -> list[PlayerEvent]:
    start = header.ticks[0] / TICKS_PER_SECOND + ad_starts_seconds
    seconds = (header.ticks[-1] + 1) / TICKS_PER_SECOND - start
    if seconds < 0.5:
        raise InputError("it has under half a second of video once the ad starts")
    duration = ad.duration_seconds or seconds
    label = ""
    if whole_seconds(seconds) < whole_seconds(duration):
        label = RECORDING_RAN_OUT
        warnings.append(f"it covers {seconds:.1f} s of the ad's {duration:g} s; the viewer counts as having left then")
    return [
        PlayerEvent(start, EventKind.PLAYING, ad.id),
        PlayerEvent(start + min(seconds, duration), EventKind.ENDED, label=label),
    ]
