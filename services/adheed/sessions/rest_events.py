"""Player events that come by REST, on their way to the session's WebRTC connection on any worker."""

from __future__ import annotations

import json
import time
from functools import partial

from adheed.errors import ConflictError, InputError
from adheed.pipeline.live import LiveSession
from adheed.schema.sessions import NewEvent
from adheed.storage.records import SessionRef
from adheed.storage.worker_rpc import WorkerRpc
from adheed.verdicts.ad_clock import PlayerEvent

_NOT_WEBRTC = b"not webrtc"


def offer(rpc: WorkerRpc, ref: SessionRef, live: LiveSession) -> None:
    rpc.offer(_name(ref), partial(_receive, live))


def withdraw(rpc: WorkerRpc, ref: SessionRef) -> None:
    rpc.withdraw(_name(ref))


async def send(rpc: WorkerRpc, ref: SessionRef, event: NewEvent, arrived_at: float) -> None:
    answer = await rpc.ask(_name(ref), json.dumps([arrived_at - event.seconds_ago, event.model_dump()]))
    if answer is None or answer == _NOT_WEBRTC:
        raise ConflictError("the session has no WHIP connection; connect its camera first", "not_connected")
    if answer:
        raise InputError(answer.decode())


async def _receive(live: LiveSession, question: str) -> bytes:
    """Gives what was wrong with the event, or nothing."""
    if not live.now:
        return _NOT_WEBRTC
    happened_at, fields = json.loads(question)
    sent = NewEvent.model_validate(fields, extra="ignore")
    at = live.now() - max(time.time() - happened_at, 0)
    event = PlayerEvent(at, sent.kind, sent.ad, sent.ad_seconds, sent.label, sent.duration_seconds)
    try:
        live.add_event(event, sent.number)
    except InputError as error:
        return str(error).encode()
    return b""


def _name(ref: SessionRef) -> str:
    return "/".join(("events", *ref))
