"""The WebRTC connections of this worker, by the id in their WHIP resource's address."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import OrderedDict

import structlog

from adheed.errors import NotFoundError
from adheed.ingest.shared_port import SharedPort
from adheed.ingest.webrtc import Connection, OpenSession
from adheed.pipeline.session import Outcome

# A client that lost its connection, or the answer to its DELETE, can still collect its final verdicts.
KEEP_SECONDS = 600
_MAX_KEPT = 1000

Name = tuple[str, str]  # tenant and id


class Whip:
    def __init__(self, port: SharedPort, worker: int) -> None:
        self._port, self._worker = port, worker
        self._running: dict[Name, tuple[Connection, asyncio.Task[Outcome | None]]] = {}
        self._ended: OrderedDict[Name, tuple[float, Outcome | None]] = OrderedDict()

    async def open(self, tenant: str, offer: str, open_session: OpenSession, host: str) -> tuple[str, str]:
        """The connection's id and the SDP answer."""
        connection, name = Connection(self._port), (tenant, f"{self._worker}.{secrets.token_urlsafe(16)}")
        answer = await connection.answer(offer, open_session, host)
        task = asyncio.create_task(connection.run())
        self._running[name] = connection, task
        task.add_done_callback(lambda _: self._keep(name))
        return name[1], answer

    async def end(self, tenant: str, connection_id: str) -> Outcome | None:
        if running := self._running.get((tenant, connection_id)):
            running[0].end()
            return await asyncio.shield(running[1])
        self._forget()
        if ended := self._ended.get((tenant, connection_id)):
            return ended[1]
        raise NotFoundError("there is no such connection, or it ended over ten minutes ago")

    async def aclose(self) -> None:
        await asyncio.gather(*(self.end(*name) for name in list(self._running)), return_exceptions=True)

    def _keep(self, name: Name) -> None:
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
