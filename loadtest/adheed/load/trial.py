"""So many viewers at once, for so long: what their verdicts and the server's costs were."""

from __future__ import annotations

import asyncio
import json
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import httpx
import numpy as np

from adheed.client.server import Server
from adheed.errors import AdheedError, BusyError
from adheed.load import usage, viewers
from adheed.load.clips import EncodedClip

Joined = TypeVar("Joined")

MAX_LAG_SECONDS, MIN_MEASURED = 1.5, 0.99
# The golden ratio spreads the viewers' seconds, and their frames, evenly over the clock's.
_ARRIVAL_SECONDS = 0.1618
_SETTLE_SECONDS = 2
_LAST_VERDICT_SECONDS = 3
_ANALYSED = "adheed_frames_total", "analysed"


@dataclass(frozen=True)
class Trial:
    sessions: int
    refused: int
    failed: dict[str, int]  # by cause
    measured: float  # the share of the admitted viewers' seconds with a live verdict other than unmeasured
    lag_median_seconds: float  # from a second's end to its verdict at a subscriber; infinite if none came
    lag_p99_seconds: float
    analysed_per_second: float  # frames, in one session
    cpu_ms: float  # the server's, for one session-second
    megabytes: float
    generator_cores: float

    @property
    def admitted(self) -> int:
        return self.sessions - self.refused - sum(self.failed.values())

    @property
    def held(self) -> bool:
        """Whether those who were admitted were served well."""
        return self.lag_p99_seconds < MAX_LAG_SECONDS and self.measured >= MIN_MEASURED and not self.failed

    @property
    def passed(self) -> bool:
        return self.held and not self.refused


@dataclass
class Crowd(Generic[Joined]):
    joined: list[Joined]
    turned_away: list[AdheedError]


@asynccontextmanager
async def crowd(
    count: int,
    clips: Sequence[EncodedClip],
    viewer: Callable[[int, EncodedClip, int], AbstractAsyncContextManager[Joined]],
) -> AsyncIterator[Crowd[Joined]]:
    """Enters when every `viewer(number, clip, phase)` has joined or been turned away, and all has settled."""
    found, leave = Crowd[Joined]([], []), asyncio.Event()

    async def visit(number: int, decided: asyncio.Event) -> None:
        try:
            await asyncio.sleep(number * _ARRIVAL_SECONDS)
            async with viewer(number, clips[number % len(clips)], number // len(clips)) as joined:
                found.joined.append(joined)
                decided.set()
                await leave.wait()
                await asyncio.sleep(number * _ARRIVAL_SECONDS / 4)
        except AdheedError as error:
            found.turned_away.append(error)
        except httpx.HTTPError as error:
            found.turned_away.append(AdheedError(str(error), type(error).__name__))
        finally:
            decided.set()

    decisions = [asyncio.Event() for _ in range(count)]
    visits = [asyncio.create_task(visit(*pair)) for pair in enumerate(decisions)]
    try:
        for decided in decisions:
            await decided.wait()
        await asyncio.sleep(_SETTLE_SECONDS)
        yield found
        leave.set()
        await asyncio.gather(*visits)
    finally:
        for task in visits:
            task.cancel()
        await asyncio.gather(*visits, return_exceptions=True)


async def run(
    server: Server, meter: usage.Meter | None, clips: Sequence[EncodedClip], count: int, seconds: float
) -> Trial:
    """In a study of its own, which is deleted afterwards."""
    async with server.http() as http:
        new = {"name": "adheed loadtest", "ads": {viewers.AD: {"name": "Load"}}}
        study = (await http.post("/v1/studies", json=new)).json()
        path, arrived = f"/v1/studies/{study['id']}", dict[tuple[str, int], tuple[float, bool]]()
        following = asyncio.create_task(_follow(http, path, arrived))
        meter = meter or usage.as_reported(http)
        try:
            async with crowd(count, clips, lambda *given: viewers.watching(server, http, study, *given)) as found:
                frames, before, generator = (await usage.metrics(http))[_ANALYSED], await meter(), time.process_time()
                await asyncio.sleep(seconds)
                after, generator = await meter(), time.process_time() - generator
                frames = (await usage.metrics(http))[_ANALYSED] - frames
                ends = {
                    (session, second): began + second + 1
                    for session, began in found.joined
                    for second in range(math.ceil(before.at - began - 1), math.ceil(after.at - began - 1))
                }
                while not ends.keys() <= arrived.keys() and time.monotonic() < after.at + _LAST_VERDICT_SECONDS:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                verdicts = [arrived.get(key, (math.inf, False)) for key in ends]
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            await http.delete(path)
    lags = [at - end for (at, _), end in zip(verdicts, ends.values(), strict=True)] or [math.inf]
    median, p99 = np.percentile(lags, (50, 99), method="higher").tolist()
    causes, session_seconds = Counter(error.code for error in found.turned_away), max(len(ends), 1)
    return Trial(
        sessions=count,
        refused=causes.pop(BusyError.code, 0),
        failed=dict(causes),
        measured=sum(measured for _, measured in verdicts) / session_seconds,
        lag_median_seconds=median,
        lag_p99_seconds=p99,
        analysed_per_second=frames / session_seconds,
        cpu_ms=1000 * (after.cpu_seconds - before.cpu_seconds) / max(len(found.joined), 1) / (after.at - before.at),
        megabytes=after.megabytes,
        generator_cores=generator / (after.at - before.at),
    )


async def _follow(http: httpx.AsyncClient, study: str, arrived: dict[tuple[str, int], tuple[float, bool]]) -> None:
    """Notes when each live verdict came, and whether it was measured."""
    with suppress(httpx.HTTPError):  # What does not come counts as late.
        async with http.stream("GET", f"{study}/verdicts", timeout=None) as events:
            async for line in events.aiter_lines():
                if line.startswith("data:") and (verdict := json.loads(line[5:])).get("final") is False:
                    arrived[verdict["session"], verdict["second"]] = time.monotonic(), verdict["state"] != "unmeasured"
