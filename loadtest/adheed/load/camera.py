"""One viewer's browser on the wire: a clip over WebRTC in real time, and the SDK's messages on the data channel."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from fractions import Fraction

import av
from aiortc import MediaStreamTrack

from adheed.client import over_webrtc
from adheed.load.clips import EncodedClip

Send = Callable[[dict[str, object]], None]


async def in_real_time(clip: EncodedClip, phase: int) -> AsyncIterator[tuple[int, bytes]]:
    """A generator that falls behind catches up, so its own lateness counts against the server and not for it."""
    start = time.monotonic()
    for index, data in enumerate(clip.looped(phase)):
        await asyncio.sleep(start + index / clip.fps - time.monotonic())
        yield index, data


class _Track(MediaStreamTrack):
    kind = "video"

    def __init__(self, clip: EncodedClip, phase: int) -> None:
        super().__init__()
        self._frames, self._time_base = in_real_time(clip, phase), Fraction(1, clip.fps)

    async def recv(self) -> av.Packet:  # type: ignore[type-arg]
        index, data = await anext(self._frames)
        packet = av.Packet(data)
        packet.pts, packet.time_base = index, self._time_base
        return packet


@asynccontextmanager
async def streaming(clip: EncodedClip, phase: int, host: str, exchange: over_webrtc.Exchange) -> AsyncIterator[Send]:
    async with over_webrtc.published(_Track(clip, phase), clip.codec, host, exchange) as channel:

        def send(message: dict[str, object]) -> None:
            if channel.readyState == "open":
                channel.send(json.dumps(message | {"sent": time.monotonic()}))

        async def beat() -> None:
            while True:
                send({"type": "beat"})
                await asyncio.sleep(1)

        beating = asyncio.create_task(beat())
        try:
            yield send
        finally:
            beating.cancel()
            await asyncio.gather(beating, return_exceptions=True)
