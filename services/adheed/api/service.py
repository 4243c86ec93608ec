"""Starts and stops the whole service."""

from __future__ import annotations

import asyncio
import gc
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn

from adheed import processes, wire
from adheed.api import first_key, grpc_api, http
from adheed.api.crew import Crew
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
    max_sessions: int = 200  # for each worker
    workers: int = 1
    stages: Mapping[str, str] = field(default_factory=dict)

    @property
    def wanted_grpc_port(self) -> int:
        return (self.port and self.port + 1) if self.grpc_port is None else self.grpc_port


@dataclass(frozen=True)
class Place:
    url: str
    udp_port: int
    grpc_port: int


@dataclass(frozen=True)
class Running(Place):
    app: Application


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command line stops the service, and HTTP only as one part of it."""
        yield


def listen(host: str, port: int) -> socket.socket:
    with _listening(host, port):
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # asyncio sets this only on sockets that it made. Without it every small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _listening(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AdheedError(f"cannot listen on {wire.address(host, port)}: {error.strerror}") from error


def run(
    settings: Settings,
    make_engine: Callable[[], Engine],
    ready: Callable[[Place], None],
    listener: socket.socket | None = None,
    crew: Crew | None = None,
) -> None:
    """As all that this process does, until it is told to stop."""

    async def serve() -> None:
        async with running(settings, make_engine, listener, crew) as up:
            gc.freeze()  # Or each full collection walks every library, and holds up live sessions.
            stopped = processes.stop_signal()
            ready(Place(up.url, up.udp_port, up.grpc_port))
            await stopped.wait()

    asyncio.run(serve())


@asynccontextmanager
async def running(
    settings: Settings,
    make_engine: Callable[[], Engine],
    listener: socket.socket | None = None,
    crew: Crew | None = None,
) -> AsyncIterator[Running]:
    host, index = settings.host, crew.index if crew else 0
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listener or listen(host, settings.port))
        listeners, udp_port = [listener], settings.port and settings.port + index
        with _listening(host, udp_port):
            udp = await stack.enter_async_context(SharedPort.opened(host, udp_port))
        data = await stack.enter_async_context(records.opened(open_store(settings.data, settings.store)))
        stages = await stack.enter_async_context(client.connect(settings.stages, make_engine))
        media = settings.media or settings.data / "media"
        application = Application(
            data, stages, settings.profile, media, settings.max_sessions, settings.private_webhooks
        )
        await first_key.ensure(settings.data, application.access)
        if crew:
            application.fieldwork.slots.report = crew.report
            crew.socket(index).unlink(missing_ok=True)
            listeners.append(stack.enter_context(socket.create_server(str(crew.socket(index)), family=socket.AF_UNIX)))
        await stack.enter_async_context(application.upkeep())
        whip = await stack.enter_async_context(aclosing(Whip(udp, index)))
        grpc_port = await stack.enter_async_context(
            grpc_api.serving(application, host, settings.wanted_grpc_port, bool(crew))
        )

        app = http.application(
            Backend(application, whip, stages, grpc_port, settings.public_address, settings.public_url, crew)
        )
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2)
        server = _Http(config)
        serving = asyncio.create_task(server.serve(listeners))
        try:
            yield Running(f"http://{wire.address(host, listener.getsockname()[1])}", udp.port, grpc_port, application)
        finally:
            server.should_exit = True
            await serving
