"""How long a simulated viewer's live verdicts take while the server has other work."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator

from adheed.client import over_grpc
from adheed.client.server import Server
from adheed.face.picture import Picture
from adheed.measurements import TICKS_PER_SECOND
from adheed.simulate import portrait
from adheed.verdicts.device import Device, DeviceFacts
from adheed.verdicts.rule import Verdict

_SECONDS, _SETTLED = 24, 4


async def measure(server: Server, busy_with: str | None) -> list[float]:
    """Milliseconds from the end of each second to its verdict, while the path `busy_with` is read again and again."""
    pictures, delays = list(portrait.pictures([(portrait.Act.WATCH, _SECONDS)])), []
    started = time.perf_counter()

    def paced() -> Iterator[tuple[int, Picture]]:
        for tick, picture in pictures:
            time.sleep(max(started + tick / TICKS_PER_SECOND - time.perf_counter(), 0))
            yield tick, picture

    def note(verdict: Verdict) -> None:
        if not verdict.final and _SETTLED <= verdict.second < _SECONDS - 2:
            delays.append(1000 * (time.perf_counter() - started - verdict.second - 1))

    viewer = asyncio.create_task(over_grpc.stream(server, DeviceFacts(Device.DESKTOP), paced(), note))
    async with server.http() as http:
        while busy_with and not viewer.done():
            async with http.stream("GET", busy_with) as response:
                async for _ in response.aiter_raw():
                    pass
    await viewer
    return delays
