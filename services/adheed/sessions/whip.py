"""The WebRTC connections of this worker, by the id in their WHIP resource's address. Any worker can end one."""

from __future__ import annotations

import asyncio
import dataclasses
import json
import secrets
from collections import OrderedDict
from typing import NamedTuple

import structlog

from adheed.errors import NotFoundError
from adheed.ingest.shared_port import SharedPort
from adheed.ingest.webrtc import Connection, OpenSession
from adheed.pipeline.pipeline import Outcome
from adheed.storage.worker_rpc import WorkerRpc

# A client that lost its connection, or the answer to its DELETE, can still collect its final verdicts.
KEEP_SECONDS = 600
_MAX_KEPT = 1000


class _Ended(NamedTuple):
    answer: bytes
    expiry: asyncio.TimerHandle


class Whip:
    def __init__(self, port: SharedPort, rpc: WorkerRpc) -> None:
        self._port = port
        self._rpc = rpc
        self._running: dict[str, tuple[Connection, asyncio.Task[bytes]]] = {}
        self._ended: OrderedDict[str, _Ended] = OrderedDict()

    async def open(
        self, tenant: str, offer: str, open_session: OpenSession, host: str, ad: str | None
    ) -> tuple[str, str]:
        """The connection's id and the SDP answer."""
        connection = Connection(self._port, ad)
        connection_id = secrets.token_urlsafe(16)
        answer = await connection.answer(offer, open_session, host)
        name = _name(tenant, connection_id)
        self._running[name] = connection, asyncio.create_task(self._run(name, connection))
        self._rpc.offer(name, lambda _: self._end_here(name))
        return connection_id, answer

    async def end(self, tenant: str, connection_id: str) -> bytes:
        """JSON: the final verdicts and summary, for a stream that is not stored."""
        if outcome := await self._rpc.ask(_name(tenant, connection_id)):
            return outcome
        raise NotFoundError("there is no such connection, or it ended over ten minutes ago")

    async def aclose(self) -> None:
        await asyncio.gather(*map(self._end_here, list(self._running)))
        for name in list(self._ended):
            self._forget(name)

    async def _end_here(self, name: str) -> bytes:
        if running := self._running.get(name):
            connection, task = running
            connection.end()
            return await asyncio.shield(task)
        return self._ended[name].answer if name in self._ended else b""

    async def _run(self, name: str, connection: Connection) -> bytes:
        try:
            told = _as_json(await connection.run())
        except Exception:
            structlog.get_logger().exception("session failed")
            told = b""
        finally:
            del self._running[name]
        self._ended[name] = _Ended(told, asyncio.get_running_loop().call_later(KEEP_SECONDS, self._forget, name))
        if len(self._ended) > _MAX_KEPT:
            self._forget(next(iter(self._ended)))
        return told

    def _forget(self, name: str) -> None:
        self._ended.pop(name).expiry.cancel()
        self._rpc.withdraw(name)


def _as_json(outcome: Outcome | None) -> bytes:
    if not outcome:
        return b"{}"
    verdicts = [verdict.to_json() for verdict in outcome.verdicts]
    return json.dumps({"verdicts": verdicts, "summary": dataclasses.asdict(outcome.summary)}).encode()


def _name(tenant: str, connection_id: str) -> str:
    return f"whip/{tenant}/{connection_id}"
