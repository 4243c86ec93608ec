"""Streams over WebRTC in real time, as a camera would."""

from __future__ import annotations

import asyncio
import json
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from fractions import Fraction
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCDataChannel, RTCRtpSender, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from pydantic import TypeAdapter

from adheed.client.server import Server
from adheed.errors import AdheedError
from adheed.face.picture import Picture
from adheed.ingest import aiortc_patches
from adheed.ingest.channel import LABEL
from adheed.ingest.webrtc import SILENCE_SECONDS
from adheed.measurements import TICKS_PER_SECOND
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.marks import Mark
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Summary

_WEBCAM_PIXELS = 960 * 540
_LAST_FRAME_SECONDS = 0.3

Exchange = Callable[[str], Awaitable[str]]  # an SDP offer for its answer


class _Camera(MediaStreamTrack):
    kind = "video"

    def __init__(self, pictures: Iterator[tuple[int, Picture]]) -> None:
        super().__init__()
        self._pictures = pictures
        self._start: float | None = None
        self.over: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def end(self, error: Exception | None = None) -> None:
        if self.over.done():
            return
        if error:
            self.over.set_exception(error)
        else:
            self.over.set_result(None)

    async def recv(self) -> av.VideoFrame:
        try:
            frame = await asyncio.to_thread(self._next)
        except Exception as error:  # aiortc would only log it.
            self.end(error)
            frame = None
        if frame is None:
            self.end()
            # Ending the track would make aiortc forget the packets that the server may yet ask for again.
            await asyncio.sleep(2 * _LAST_FRAME_SECONDS)
            raise MediaStreamError
        self._start = self._start or time.monotonic()
        await asyncio.sleep(self._start + frame.time - time.monotonic())
        return frame

    def _next(self) -> av.VideoFrame | None:
        for tick, picture in self._pictures:
            frame = av.VideoFrame.from_ndarray(picture.within(_WEBCAM_PIXELS).to_i420(), "yuv420p")
            frame.pts, frame.time_base = tick, Fraction(1, TICKS_PER_SECOND)
            return frame
        return None


@asynccontextmanager
async def published(
    track: MediaStreamTrack, codec: str, host: str, exchange: Exchange
) -> AsyncIterator[RTCDataChannel]:
    """Sends the track to `host`. Gives the data channel, once it is open."""
    peer, opened = aiortc_patches.peer_connection(), asyncio.Event()
    try:
        wanted = (f"video/{codec}", "video/rtx")
        peer.addTransceiver(track, "sendonly").setCodecPreferences(
            [c for c in RTCRtpSender.getCapabilities("video").codecs if c.mimeType.lower() in wanted]
        )
        channel = peer.createDataChannel(LABEL)
        channel.on("open", opened.set)
        aiortc_patches.gather_only(peer, _local_address(host))
        await peer.setLocalDescription(await peer.createOffer())
        await peer.setRemoteDescription(RTCSessionDescription(await exchange(peer.localDescription.sdp), "answer"))
        try:
            await asyncio.wait_for(opened.wait(), SILENCE_SECONDS)
        except TimeoutError as error:
            raise AdheedError("WebRTC did not connect; is the server's UDP port open?", "no_connection") from error
        yield channel
    finally:
        await peer.close()


async def stream(
    server: Server,
    facts: DeviceFacts,
    pictures: Iterator[tuple[int, Picture]],
    show: Callable[[Verdict], None],
    codec: str = "vp8",
) -> Summary:
    """`show` gets the live verdicts, then the final ones."""
    camera, addresses = _Camera(pictures), list[str]()

    def receive(text: str) -> None:
        if (message := json.loads(text))["type"] == "verdict":
            show(_verdict(message))

    async def exchange(offer: str) -> str:
        headers = {"Content-Type": "application/sdp"}
        answer = await http.post("/v1/whip", params=_query(facts), content=offer, headers=headers)
        addresses.append(answer.headers["Location"])
        return answer.text

    async with server.http() as http:
        await http.get("/v1/service")  # A wrong address or key is told before any work.
        async with published(camera, codec, server.host, exchange) as channel:
            channel.on("message", receive)
            channel.on("close", lambda: camera.end(AdheedError("the server closed the connection before the end")))
            try:
                await camera.over
            finally:
                camera.end()
            await asyncio.sleep(_LAST_FRAME_SECONDS)
            outcome = (await http.delete(addresses[0])).json()
    for verdict in outcome["verdicts"]:
        show(_verdict(verdict))
    return TypeAdapter(Summary).validate_python(outcome["summary"])


def _verdict(fields: dict[str, Any]) -> Verdict:
    """A reason or cause from a later release is passed over, and the state stands."""
    known = {mark.word for mark in Mark}
    if fields.get("cause") not in known:
        fields.pop("cause", None)
    return Verdict.from_json(fields | {"reasons": [reason for reason in fields["reasons"] if reason in known]})


def _query(facts: DeviceFacts) -> dict[str, str]:
    width, height = facts.screen_cm or (None, None)
    given = {"device": facts.device, "camera": facts.camera, "screen_width_cm": width, "screen_height_cm": height}
    return {name: str(value) for name, value in given.items() if value}


def _local_address(host: str) -> str:
    """The address that routes to the server. Connecting a UDP socket sends nothing."""
    family, kind, _, _, address = min(socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
