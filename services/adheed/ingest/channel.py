"""The data channel: the page's events and device facts in; heartbeats, the camera check and verdicts out."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Annotated, Literal

from aiortc import RTCDataChannel
from pydantic import Field, TypeAdapter, ValidationError

from adheed import metrics
from adheed.analytics import camera_check
from adheed.errors import AdheedError, InputError, explain
from adheed.ingest.clocks import PageClock
from adheed.pipeline.live import LiveSession
from adheed.strictness import Strict
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.rule import Verdict

LABEL = "adheed"
MAX_MESSAGE_BYTES = 4096
_BEAT_SECONDS, _CHECK_SECONDS = 1.0, 0.4
_MAX_UNSENT_BYTES = 64 << 10


class _Message(Strict):
    sent: float  # the page's clock, in seconds


class _Beat(_Message):
    type: Literal["beat"]
    check: bool = False  # asks for the camera check with each of our beats


class _Event(_Message):
    type: Literal["event"]
    number: Annotated[int, Field(ge=0, lt=2**53)] = 0
    at: float
    kind: EventKind
    ad: str = ""
    ad_seconds: float = 0
    label: str = ""
    duration_seconds: float = 0
    new_page: bool = False  # with `stopped`: it is the last page's player that stopped, when that page went


class _Facts(_Message):
    type: Literal["device"]
    device: Device | None = None
    camera: Camera | None = None
    screen_cm: tuple[float, float] | None = None


_MESSAGES = TypeAdapter[_Beat | _Event | _Facts](Annotated[_Beat | _Event | _Facts, Field(discriminator="type")])


class Channel:
    def __init__(self, session: LiveSession, now: Callable[[], float]) -> None:
        self._session, self._now, self._clock = session, now, PageClock()
        self._channel: RTCDataChannel | None = None
        self._next_beat = 0.0
        self.last_heard: float | None = None

    def attach(self, channel: RTCDataChannel) -> None:
        if channel.label == LABEL and self._channel is None:
            self._channel = channel
            channel.on("message", self.receive)

    def note_frame(self, capture_seconds: float, arrival: float) -> None:
        self._clock.note_frame(capture_seconds, arrival)

    def capture_now(self) -> float:
        """The capture time of a frame that arrived now."""
        return self._now() - self._clock.frame_delay

    def receive(self, text: str | bytes) -> None:
        """A bad message is answered, and the session goes on."""
        try:
            self._apply(_parse(text))
        except InputError as error:
            self._problem("error", error)

    def _apply(self, message: _Beat | _Event | _Facts) -> None:
        self.last_heard = self._now()
        self._clock.note_message(message.sent, self.last_heard)
        if isinstance(message, _Beat):
            self._session.checking = message.check
        elif isinstance(message, _Facts):
            self._session.set_facts(DeviceFacts(message.device, message.camera, message.screen_cm))
        elif message.new_page:
            self._session.stop_last_player(message.number)
        else:
            at = min(self._clock.capture_seconds(message.at), self._now())  # Nothing has happened in the future.
            event = PlayerEvent(
                at, message.kind, message.ad, message.ad_seconds, message.label, message.duration_seconds
            )
            self._session.add_event(event, message.number)

    def beat(self) -> None:
        """If one is due."""
        if self._now() >= self._next_beat and self._channel:
            self._next_beat = self._now() + (_CHECK_SECONDS if self._session.checking else _BEAT_SECONDS) - 0.05
            check = {"check": camera_check.check(self._session.timeline.log.rows)} if self._session.checking else {}
            self._send({"type": "beat", "kept": self._session.sink.events_kept} | check)

    async def send_verdict(self, verdict: Verdict) -> None:
        if not self._session.sink.stores:  # A participant is not shown their verdicts, since that would change them.
            self._send({"type": "verdict"} | verdict.to_json())
        elif verdict.wandering is not None:
            self._send(
                {"type": "wandering", "ad": verdict.ad, "second": verdict.second, "probability": verdict.wandering}
            )

    def close(self) -> None:
        """Says why, if it was not the client's wish. Later messages would be stored nowhere."""
        if self._channel:
            self._channel.remove_all_listeners("message")
        if self._session.stopped.done():
            self._problem("closed", self._session.stopped.result())

    def _problem(self, kind: str, error: AdheedError) -> None:
        self._send({"type": kind, "code": error.code, "detail": str(error)})

    def _send(self, message: dict[str, object]) -> None:
        if self._channel and self._channel.readyState == "open":
            if self._channel.bufferedAmount > _MAX_UNSENT_BYTES:
                metrics.MESSAGES_DROPPED.inc()
            else:
                self._channel.send(json.dumps(message))


def _parse(text: str | bytes) -> _Beat | _Event | _Facts:
    if len(text) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message can have at most {MAX_MESSAGE_BYTES} bytes", "too_large")
    try:
        return _MESSAGES.validate_json(text)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from error
