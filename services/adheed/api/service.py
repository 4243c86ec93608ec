"""Starts and stops the whole service."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn

from adheed import wire
from adheed.api import first_key, grpc_api, http
from adheed.api.requests import Backend
from adheed.api.whip import Whip
from adheed.errors import AdheedError
from adheed.face.jobs import Engine
from adheed.ingest.shared_port import SharedPort
from adheed.stages import client
from adheed.store.opening import open_store
from adheed.studies import records
from adheed.studies.application import Application
from adheed.verdicts.profile import Profile


@dataclass(frozen=True)
class Settings:
    data: Path
    profile: Profile
    host: str = "127.0.0.1"
    port: int = 0  # HTTP on TCP, and WebRTC on UDP. 0 takes free ports.
    grpc_port: int | None = None  # by default, the one after `port`
    public_address: str | None = None
    public_url: str | None = None
    store: str | None = None  # a Redis URL; SQLite in `data` if None
    media: Path | None = None
    private_webhooks: bool = False
    max_sessions: int = 100
    stages: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Running:
    url: str
    udp_port: int
    grpc_port: int
    app: Application


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command line stops the service, and HTTP only as one part of it."""
        yield


@asynccontextmanager
async def running(settings: Settings, make_engine: Callable[[], Engine]) -> AsyncIterator[Running]:
    host = settings.host
    async with AsyncExitStack() as stack:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = stack.enter_context(socket.create_server((host, settings.port), family=family))
            # asyncio sets this only on sockets that it made. Without it every small answer waits 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            udp = await stack.enter_async_context(SharedPort.opened(host, settings.port))
        except OSError as error:
            raise AdheedError(f"cannot listen on {wire.address(host, settings.port)}: {error.strerror}") from error
        data = await stack.enter_async_context(records.opened(open_store(settings.data, settings.store)))
        stages = await stack.enter_async_context(client.connect(settings.stages, make_engine))
        media = settings.media or settings.data / "media"
        application = Application(
            data, stages, settings.profile, media, settings.max_sessions, settings.private_webhooks
        )
        await first_key.ensure(settings.data, application.access)
        await stack.enter_async_context(application.upkeep())
        whip = await stack.enter_async_context(aclosing(Whip(udp)))
        wanted = (settings.port and settings.port + 1) if settings.grpc_port is None else settings.grpc_port
        grpc_port = await stack.enter_async_context(grpc_api.serving(application, host, wanted))

        app = http.application(
            Backend(application, whip, stages, grpc_port, settings.public_address, settings.public_url)
        )
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2)
        server = _Http(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield Running(f"http://{wire.address(host, listener.getsockname()[1])}", udp.port, grpc_port, application)
        finally:
            server.should_exit = True
            await serving
