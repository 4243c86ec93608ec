"""One viewer's WebRTC connection: video in, and live verdicts out on its data channel."""

from __future__ import annotations

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress

import av
from aiortc import RTCSessionDescription
from av.video.codeccontext import VideoCodecContext

from adheed import metrics
from adheed.errors import InputError
from adheed.ingest import aiortc_patches, frames
from adheed.ingest.aiortc_patches import Encoded, Link
from adheed.ingest.channel import Channel
from adheed.ingest.clocks import RtpClock
from adheed.ingest.shared_port import SharedPort
from adheed.measurements import TICKS_PER_SECOND
from adheed.pipeline.live import LiveSession
from adheed.pipeline.pipeline import Outcome
from adheed.pipeline.sink import Emit
from adheed.verdicts.ad_clock import EventKind, PlayerEvent

# A live browser sends reports or consent checks more often than this, even with its camera off.
SILENCE_SECONDS = 8.0
# Every frame sent must be decoded, so the answer asks for no more than the analysis can use.
MAX_KILOBITS = 1000
# The jitter buffer waits a second for a lost packet, then lets a second of frames go at once.
_MAX_WAITING_FRAMES = TICKS_PER_SECOND + 2
_OUTAGE_SECONDS = 1.5
_DROPPED, _UNDECODABLE = (metrics.FRAMES.labels(outcome) for outcome in ("dropped", "undecodable"))


OpenSession = Callable[[Emit], AbstractAsyncContextManager[LiveSession]]


@contextmanager
def _unusable_offer() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # aiortc fails on a bad offer in many ways, with no common type.
        raise InputError(f"the SDP offer cannot be used: {error or type(error).__name__}") from error


def _transport_shared(offer: str) -> str:
    """A bundle-only section may leave its transport to the first (RFC 9143), but aiortc wants it said for each."""
    if "\na=bundle-only" not in offer:
        return offer
    lines = (re.search(rf"\na={name}:.*", offer) for name in ("ice-ufrag", "ice-pwd", "fingerprint", "setup"))
    offer = offer.replace("\nm=", "".join(line[0] for line in lines if line) + "\nm=", 1)
    return offer.replace("\na=bundle-only", "\na=rtcp-mux\r\na=bundle-only")


class Connection:
    def __init__(self, port: SharedPort, ad: str | None = None) -> None:
        """`ad` plays from the first frame to the last, for a sender that cannot say what its player does."""
        self._ad = ad
        self._ad_started = False
        self._peer, self._port = aiortc_patches.peer_connection(), port
        self._link: Link
        self._resources = AsyncExitStack()
        self._session: LiveSession
        self._channel: Channel
        self._decoders: dict[str, VideoCodecContext] = {}
        self._clock, self._convert = RtpClock(), frames.Converter()
        self._waiting: deque[tuple[int, av.VideoFrame]] = deque(maxlen=_MAX_WAITING_FRAMES)
        self._wake = asyncio.Event()
        # Wall time, so that a session can go on at another server; but steady while this connection lasts.
        self._epoch = time.time() - time.monotonic()
        self._ending = self._has_connected = False

    async def answer(self, offer: str, open_session: OpenSession, host: str) -> str:
        """After this succeeds, `run` must be called."""
        async with AsyncExitStack() as resources:
            resources.push_async_callback(self._close_peer)
            with _unusable_offer():
                await self._accept(offer)
                self._port.attach(self._link, host)
                resources.callback(self._port.detach, self._link)
                answer = await self._peer.createAnswer()
            if "\na=recvonly" not in answer.sdp:  # aiortc turns down such a track, and accepts the offer.
                raise InputError(
                    "the SDP offer must send its video, as VP8 or H.264 Baseline with packetization-mode=1"
                )
            # Only a good offer may take the session from the connection that has it.
            self._session = await resources.enter_async_context(open_session(lambda v: self._channel.send_verdict(v)))
            self._channel = Channel(self._session, self._now)
            self._session.use_clock(self._channel.capture_now)
            self._session.stopped.add_done_callback(lambda _: self.end())
            self._peer.on("datachannel", self._channel.attach)
            self._peer.on("connectionstatechange", self._wake.set)
            with _unusable_offer():
                await self._peer.setLocalDescription(answer)
            self._resources, self._link.heard_at = resources.pop_all(), time.monotonic()
        return re.sub(r"(m=video .*\r\nc=.*\r\n)", rf"\g<1>b=AS:{MAX_KILOBITS}\r\n", self._peer.localDescription.sdp)

    async def _accept(self, offer: str) -> None:
        kinds = re.findall(r"^m=(\w+)", offer, re.MULTILINE)
        if kinds.count("video") != 1:
            raise InputError(f"the SDP offer must have one video track, not {kinds.count('video')}")
        if missing := [name for name in ("fingerprint", "ice-ufrag", "ice-pwd") if f"\na={name}:" not in offer]:
            raise InputError(f"the SDP offer cannot be used: it has no a={missing[0]}")
        if len(kinds) > 1 and len(
            re.findall(r"^a=group:BUNDLE(.*)", offer + "\na=group:BUNDLE", re.M)[0].split()
        ) != len(kinds):
            raise InputError("the SDP offer must BUNDLE all of its media")
        # Without candidates we only ever answer packets: we probe no address that a client names.
        offer = re.sub(r"^a=(candidate:|end-of-candidates).*\n?", "", offer, flags=re.MULTILINE)
        await self._peer.setRemoteDescription(RTCSessionDescription(_transport_shared(offer), "offer"))
        for transceiver in self._peer.getTransceivers():
            if transceiver.kind == "video":
                self._link = Link(self._peer, transceiver.receiver, self._on_frame)
            else:
                transceiver.direction = "inactive"

    async def _close_peer(self) -> None:
        with suppress(AttributeError):  # aiortc cannot close what a bad offer left half made, nor needs to.
            await self._peer.close()

    def end(self) -> None:
        self._ending = True
        self._wake.set()

    async def run(self) -> Outcome | None:
        """Until the client ends the session, closes the connection or falls silent."""
        async with self._resources:
            try:
                await self._analyse()
            except InputError as error:  # The session has reached its limit of length; what was measured stands.
                self._session.stop(error)
            self._ending = True
            self._decoders.clear()  # Their megabytes must not wait for the collection of aiortc's cycles.
            self._channel.close()
            if self._ad_started:
                self._session.end_ad()
            return await self._session.finish()

    async def _analyse(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            while self._waiting:
                tick, frame = self._waiting.popleft()
                await self._session.see(tick, self._convert(frame))
            now = self._now()
            self._channel.beat()
            silent = time.monotonic() - self._link.heard_at > SILENCE_SECONDS
            self._has_connected |= self._peer.connectionState == "connected"
            if not self._ending and (silent or self._peer.connectionState == "failed"):
                self._session.cause = "silence" if self._has_connected else "ice_failed"
            if self._ending or silent or self._peer.connectionState in ("closed", "failed"):
                return
            self._session.no_frames_before(now - _OUTAGE_SECONDS, self._channel.last_heard)
            self._wake.clear()
            timer = loop.call_later(0.5, self._wake.set)
            await self._wake.wait()
            timer.cancel()

    def _now(self) -> float:
        return self._epoch + time.monotonic()

    def _on_frame(self, encoded: Encoded) -> None:
        asyncio.get_running_loop().call_soon(self._decode, encoded)  # after every viewer's packets

    def _decode(self, encoded: Encoded) -> None:
        if self._ending:
            return
        if encoded.codec not in self._decoders:
            self._decoders[encoded.codec] = frames.live_decoder(encoded.codec)
        packet, arrival = av.Packet(encoded.data), self._epoch + encoded.arrival
        packet.pts = encoded.timestamp
        try:
            decoded = self._decoders[encoded.codec].decode(packet)
        except av.FFmpegError:
            _UNDECODABLE.inc()
            self._link.ask_for_keyframe()
            return
        finally:
            self._port.read()
        for frame in decoded:
            try:
                frames.check_size(frame.width, frame.height, frames.MAX_LIVE_PIXELS)
                capture_seconds = self._clock.capture_seconds(frame.pts or 0, arrival)
                self._channel.note_frame(capture_seconds, arrival)
                self._start_ad(capture_seconds)
                tick = self._session.choose(capture_seconds)
            except InputError:
                _UNDECODABLE.inc()
                continue
            if tick is not None:
                if len(self._waiting) == _MAX_WAITING_FRAMES:
                    _DROPPED.inc()  # the oldest
                self._waiting.append((tick, frame))
                self._wake.set()

    def _start_ad(self, capture_seconds: float) -> None:
        if self._ad and not self._ad_started:
            self._session.stop_last_player()
            self._session.add_event(PlayerEvent(capture_seconds, EventKind.PLAYING, self._ad))
            self._ad_started = True
