"""The WebRTC sessions of this worker, by the id in their WHIP resource's address."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import OrderedDict

import structlog

from adheed.ingest.aiortc_patches import SharedPort
from adheed.ingest.webrtc import Connection
from adheed.pipeline.session import Outcome
from adheed.pipeline.sessions import Sessions
from adheed.verdicts.device import DeviceFacts

# A client that lost its connection, or the answer to its DELETE, can still collect its final verdicts.
KEEP_SECONDS = 600
_MAX_KEPT = 1000


class Whip:
    def __init__(self, sessions: Sessions, port: SharedPort) -> None:
        self._sessions, self._port = sessions, port
        self._running: dict[str, tuple[Connection, asyncio.Task[Outcome]]] = {}
        self._ended: OrderedDict[str, tuple[float, Outcome]] = OrderedDict()

    async def open(self, offer: str, facts: DeviceFacts, host: str) -> tuple[str, str]:
        """The session's id and the SDP answer."""
        connection, name = Connection(), secrets.token_urlsafe(16)
        answer = await connection.answer(offer, self._sessions, facts, self._port, host)
        task = asyncio.create_task(connection.run())
        self._running[name] = connection, task
        task.add_done_callback(lambda _: self._keep(name))
        return name, answer

    async def end(self, name: str) -> Outcome | None:
        if name in self._running:
            connection, task = self._running[name]
            connection.end()
            return await asyncio.shield(task)
        self._forget()
        return self._ended[name][1] if name in self._ended else None

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.end, list(self._running)), return_exceptions=True)

    def _keep(self, name: str) -> None:
        _, task = self._running.pop(name)
        if task.cancelled():
            return
        if error := task.exception():
            structlog.get_logger().error("session failed", exc_info=error)
        else:
            self._ended[name] = time.monotonic(), task.result()
        self._forget()

    def _forget(self) -> None:
        oldest = time.monotonic() - KEEP_SECONDS
        while self._ended and (len(self._ended) > _MAX_KEPT or next(iter(self._ended.values()))[0] < oldest):
            self._ended.popitem(last=False)
